import json
import os
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
from harness import needs
from PIL import Image

import isof
from isof._cli.infer_results import Describer, saving

from .models import EXAMPLES, noise, reference, save

MEAN_COLOUR = """(float[1, 3, 4, 4] picture) => (float[1, 3] colour) {
    colour = ReduceMean<axes = [2, 3], keepdims = 0>(picture) }"""


def infer(folder, *words):
    environment = {name: value for name, value in os.environ.items() if name != "ISOF_POOL"}
    command = [sys.executable, "-m", "isof", "infer", *map(str, words)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_an_unreadable_picture_is_reported_and_the_others_are_done(tmp_path):
    model = save(tmp_path, MEAN_COLOUR)
    (tmp_path / "bad.jpg").write_text("not a picture")
    for colour in ("red", "blue"):
        Image.new("RGB", (9, 7), colour).save(tmp_path / f"{colour} [1].png")
    (tmp_path / "names.txt").write_bytes("\ufeffrot\r\ngrün\r\nblau\r\n\r\n".encode())
    inputs = ["bad.jpg", "red [1].png", "gone.png", "blue [1].png"]
    options = ["--classes", "names.txt", "--normalize", "unit", "--out", "out.npy"]
    ran = infer(tmp_path, model, *inputs, *options)

    assert ran.returncode == 1
    assert [line.split(":")[1] for line in ran.stderr.splitlines()] == [" bad.jpg", " gone.png"]
    for words in ("CPU inference", "red [1].png: rot (1)", "blue [1].png: blau (1)", "2 of 4"):
        assert words in ran.stdout
    expected = [[np.nan] * 3, [1, 0, 0], [np.nan] * 3, [0, 0, 1]]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_several_inputs_and_outputs_go_in_archives(tmp_path):
    text = "(float[n] a, float[n] b) => (float[n] s, float[n] d) { s = Add(a, b) d = Sub(a, b) }"
    model = save(tmp_path, text)
    np.savez(tmp_path / "one.npz", a=[5.0, 6.0], b=[1.0, 2.0])
    ran = infer(tmp_path, model, "one.npz", "--out", "out.npz", "--json", "--path", "network")
    report = json.loads(ran.stdout)
    assert report["devices"][0]["path"] == "network"
    assert report["results"][0]["outputs"]["s"]["shape"] == [2]
    saved = dict(np.load(tmp_path / "out.npz"))
    np.testing.assert_equal(saved, {"one.npz:s": [6, 8], "one.npz:d": [4, 4]})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["good.npy", "wrong.npy", "--out", "out.npy"], "wrong.npy: the model's input 'picture'"),
        (["good.npy", "--out", "good.npy"], "good.npy is one of the inputs"),
    ],
)
def test_a_refusal_is_one_line_before_any_work(tmp_path, words, message):
    np.save(tmp_path / "good.npy", noise(3, 4, 4))
    np.save(tmp_path / "wrong.npy", noise(4, 4, 3))
    ran = infer(tmp_path, save(tmp_path, MEAN_COLOUR), *words)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (1, "", 1)
    assert message in ran.stderr
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("name", ["out.npy", "out.npz"])
def test_a_run_with_no_result_keeps_the_earlier_file(tmp_path, name):
    model = isof.Model(save(tmp_path, MEAN_COLOUR))
    (out := tmp_path / name).write_text("earlier")
    with pytest.raises(isof.ArgumentError, match="no input"), saving(out, model, ["a"]) as write:
        write("a", None)
    for error in (BrokenPipeError, isof.DeadlineError):
        with pytest.raises(error), saving(out, model, ["a"]):
            raise error
    assert out.read_text() == "earlier"


def test_classes_are_held_to_an_output_whose_size_was_open(tmp_path):
    (names := tmp_path / "names.txt").write_text("one\ntwo\n")
    model = isof.Model(save(tmp_path, "(float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }"))
    with pytest.raises(isof.ArgumentError, match=r"names 2 classes, .* gives float32\[1, 3\]"):
        Describer(model, names).check({"y": noise(1, 3)})


@pytest.mark.slow
def test_resnet_names_real_photos_and_a_split_changes_no_bit(tmp_path):
    model = tmp_path / "resnet50.onnx"
    made = subprocess.run([sys.executable, EXAMPLES / "resnet50.py", model], capture_output=True)
    if b"huggingface_hub" in made.stderr and made.returncode:
        needs.lacking("needs ResNet-50's weights, from Hugging Face")
    assert made.returncode == 0, made.stderr
    subjects = {"coffee": "espresso", "camera": "tripod", "chelsea": "Egyptian cat"}
    photos = [files("skimage") / "data" / f"{name}.png" for name in subjects]

    ran = infer(tmp_path, model, *photos, "--devices", 2, "--split", "--json", "--out", "out.npy")
    report = json.loads(ran.stdout)
    named = [each["outputs"]["scores"]["highest"][0]["class"] for each in report["results"]]
    assert named == list(subjects.values())
    assert len(report["stages"]) == 2
    reader, whole = isof.Model(model)._reader, reference(model)
    expected = [whole(reader.read(photo))[0] for photo in photos]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
