import dataclasses
import itertools
import json

import numpy as np
import onnx
import pytest

import isof
from isof._node import onnx_stages

from .models import example, noise, reference, save

LINEAR = "(float[1, 8] x) => (float[1, 4] y) { y = MatMul(x, w) }"


def check(pool, path, items, **options):
    results = list(isof.infer(path, items, pool=pool, threads=1, path="network", **options))
    np.testing.assert_equal(results, list(map(reference(path), items)))
    assert not pool.leases()


def test_replicas_match_onnx_runtime(pool, tmp_path):
    path = save(tmp_path, LINEAR, w=noise(8, 4))
    check(pool, path, [noise(1, 8, seed=seed) for seed in range(30)], devices=2)


def test_shapes_may_vary_and_depend_on_the_data(pool, tmp_path):
    text = """(float[n] x, bool flip, string[m] words) => (int64[1, k] where, float16[n] half,
        string[m] same, bool flopped) {
        where = NonZero(x)
        half = Cast<to = 10>(x)
        same = Identity(words)
        flopped = Not(flip)
    }"""
    items = [
        {"x": noise(size).clip(0), "flip": np.array(size > 9), "words": np.array(["ä", "b" * size])}
        for size in (5, 50_000, 0, 7, 90_000, 90_001)
    ]
    check(pool, save(tmp_path, text), items)


def test_a_split_carries_skips_branches_and_early_outputs(pool, tmp_path):
    text = """(float[n, 256] x, float[n, 256] late, float[1] unused)
        => (float[n, 256] y, float[n, 256] b, int64[2, k] where, float[n, 256] late) {
        a = MatMul(x, w1)
        b = Tanh(a)
        c = MatMul(b, w2)
        d = Tanh(c)
        e = MatMul(d, w3)
        top = ReduceMax<keepdims = 0>(e)
        zero = Constant<value = float {0}>()
        is_up = Greater(top, zero)
        f = If(is_up) <
            then_branch = up () => (float[n, 256] sum) { sum = Add(e, a) },
            else_branch = down () => (float[n, 256] less) { less = Sub(e, a) }>
        y = Mul(f, late)
        kept = Relu(y)
        where = NonZero(kept)
    }"""
    path = save(tmp_path, text, **{f"w{n}": noise(256, 256, seed=n) / 16 for n in (1, 2, 3)})
    items = [
        {"x": noise(64, 256, seed=n), "late": noise(64, 256, seed=9 + n), "unused": noise(1)}
        for n in range(8)
    ]
    with isof.Model(path).place(pool, devices=3, split=True, example=items[0]) as engine:
        np.testing.assert_equal(list(engine.map(items)), list(map(reference(path), items)))
        assert len({device.node for device in engine.devices}) == 3
        assert "a" in engine.stages[2].inputs
        with pytest.raises(isof.ArgumentError, match=r"split for 'x' of the shape \[64, 256\]"):
            engine(items[0] | {"x": noise(3, 256)})


def test_an_old_and_untidy_model_splits(pool, tmp_path):
    text = """(float[2] self, int64[1] size) => (float[2] y, float[2] y) {
        idle = Exp(self) w = ConstantOfShape<value = float[1] {3}>(size)
        a = Mul(self, w) y = Tanh(a) after = Exp(y) }"""
    path = save(tmp_path, text, ir_version=3, size=np.array([2]))
    check(pool, path, [noise(2)])
    check(pool, path, [noise(2)], devices=2, split=True)
    with pytest.raises(isof.ModelError, match="at most 2 stages, not 3"):
        isof.Model(path).place(pool, devices=3, split=True)


@pytest.mark.parametrize("devices", [1, 2])
def test_shapes_that_follow_from_values_are_not_taken_for_fixed(pool, tmp_path, devices):
    text = """(float[64, 256] x, int64[1] rows) => (float[50, 256] y, float[1, 64, 256] a) {
        a = Neg(x) b = Slice(a, start, rows) c = MatMul(b, w) d = Tanh(c) y = MatMul(d, w) }"""
    path = save(tmp_path, text, start=np.array([0]), w=noise(256, 256))
    items = [{"x": noise(64, 256), "rows": np.array([rows])} for rows in (50, 20)]
    check(pool, path, items, devices=devices, split=True)


@pytest.mark.slow
def test_squeezenet_split_over_four_nodes_gives_the_same_bits(pool, tmp_path):
    onnx.save(example("squeezenet")["squeezenet"](), path := tmp_path / "squeezenet.onnx")
    items = [noise(1, 3, 224, 224, seed=seed) for seed in range(4)]
    check(pool, path, items, devices=4, split=True)


def test_a_saved_image_is_an_ordinary_one(pool, tmp_path):
    path = save(tmp_path, LINEAR.replace("[1,", "[n,"), w=noise(8, 4))
    isof.Model(path).save_image(tmp_path / "linear.isof")
    with pool.lease() as device:
        kernel = device.load(tmp_path / "linear.isof")
        x, y = device.to_device(noise(5, 8)), device.allocate((5, 4), np.float32)
        kernel(x=x, y=y)
        np.testing.assert_allclose(y.read(), noise(5, 8) @ noise(8, 4), atol=1e-5)

        kernel.registers["x"] = device.memory_bytes - 4
        kernel.registers["control"] = 1
        with pytest.raises(isof.KernelError):
            device.interrupts.wait(10)
        assert "x lies outside the slot's memory" in kernel.output()


@pytest.mark.parametrize(
    ("types", "words"), [(["i4"], "y holds int32, not a tensor"), ([], "1 buffers for 2 inputs")]
)
def test_an_image_that_misdescribes_its_model_is_refused(pool, tmp_path, types, words):
    whole = isof.Model(save(tmp_path, LINEAR, w=noise(8, 4)))._whole
    outputs = [dataclasses.replace(whole.outputs[0], dtype=np.dtype(each)) for each in types]
    with pool.lease() as device, pytest.raises(isof.ImageError, match=words):
        device.load(dataclasses.replace(whole, outputs=outputs).image("wrong", 1))


def test_an_input_on_which_the_model_fails_is_named(pool, tmp_path):
    path = save(tmp_path, "(int32[1] at) => (float[1] y) { y = Gather(w, at) }", w=noise(4))
    with isof.Model(path).place(pool) as engine:
        with pytest.raises(isof.KernelError, match=r"input 1, step model: .*out of data bounds"):
            list(engine.map([[1], [9], [2]]))
        assert engine([3]) == noise(4)[3]

        results = engine.map([[0.5], [9]], return_errors=True)
        assert "input 0" in str(next(results))
        with pytest.raises(isof.KernelError, match="input 1"):
            next(results)

        many = iter([[0.5]] * 599 + [[3]] + [[0.5]] * 900)
        *errors, last = itertools.islice(engine.map(many, return_errors=True), 600)
        assert [str(each).split(":")[0] for each in errors] == [f"input {n}" for n in range(599)]
        assert last == noise(4)[3]
        assert next(many, None), "errors piled up until the inputs ended"


def test_the_runtime_is_confined(pool, tmp_path, monkeypatch):
    (mine := tmp_path / "mine").write_text("private")
    probe = f"""if True:
        import json, os, socket, sys
        def is_refused(action, *arguments):
            try: action(*arguments)
            except PermissionError: return True
            return False
        attempts = [(open, sys.executable), (open, {str(mine)!r}), (open, {f"{mine}.new"!r}, "w"),
                    (socket.socket,), (os.kill, os.getppid(), 0)]
        os.write(int(sys.argv[1]), json.dumps([is_refused(*each) for each in attempts]).encode())"""
    start = onnx_stages.Worker

    def probing(program, _arguments, *rest, **options):
        return start(program, lambda channel: ["-c", probe, channel], *rest, **options)

    monkeypatch.setattr(onnx_stages, "Worker", probing)
    with pytest.raises(isof.ImageError) as caught:
        isof.Model(save(tmp_path, LINEAR, w=noise(8, 4))).place(pool)
    assert json.dumps([False, True, True, True, True]) in str(caught.value)


def test_inputs_that_do_not_fit_keep_their_places(pool, tmp_path):
    path = save(tmp_path, "(int8[2] x) => (int8[2] y) { y = Neg(x) }")
    items = [[1], [1, 2], [0.5, 1], [300, 0], np.array([3, 4], ">i2"), tmp_path / "no.npy"]
    results = list(isof.infer(path, items, pool=pool, return_errors=True))
    assert [each.tolist() for each in results[1::3]] == [[-1, -2], [-3, -4]]
    assert str(results[0]) == "input 0: the model's input 'x' takes int8[2], not int64[1]"
    assert "not float64[2]" in str(results[2])
    assert "don't fit the int8" in str(results[3])
    assert "no.npy: No such file" in str(results[5])


def test_inputs_are_converted_only_without_harm(tmp_path):
    text = "(float16[2] x, string[1] s) => (float16[2] y) { y = Neg(x) }"
    model, words = isof.Model(save(tmp_path, text)), np.array(["ä"], object)
    read = model._reader.read({"x": [1e-30, np.inf], "s": words})
    np.testing.assert_equal(read, {"x": [0, np.inf], "s": ["ä"]})

    np.savez_compressed(damaged := tmp_path / "damaged.npz", x=np.arange(999.0))
    damaged.write_bytes((whole := damaged.read_bytes())[:60] + b"\xff" * 20 + whole[80:])
    for item, message in [
        ({"x": [1e6, 0], "s": words}, "don't fit the float16"),
        (damaged, "not a whole .npz file"),
        (tmp_path, "it is a folder"),
    ]:
        with pytest.raises(isof.ArgumentError, match=message):
            isof.infer(model, [item])


def test_a_wrong_shape_is_refused_before_any_lease(pool, tmp_path):
    path = save(tmp_path, LINEAR, w=noise(8, 4))
    with pytest.raises(isof.ArgumentError, match=r"input 1: .*float32\[1, 8\], not float32\[2, 8"):
        isof.infer(path, [noise(8), noise(2, 8)], pool=pool)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[1] x) => (float[1] y) { y = acme.Frobnicate(x) }", "Frobnicate"),
        ("(float[1] x) => (float[1] y) { y = Frobnicate(x) }", "Frobnicate"),
        ("(float[1] x) => (float[1] y) { y = Add(x, nowhere) }", "nowhere"),
        ("(float[1] x) => (seq(float[1]) y) { y = SequenceConstruct(x) }", "'y' is a seq"),
        ("() => (float y) { y = Constant<value = float {1}>() }", "takes no input"),
    ],
)
def test_a_model_that_cannot_run_is_refused(tmp_path, text, words):
    with pytest.raises(isof.ModelError, match=rf"model\.onnx.*{words}") as caught:
        isof.Model(save(tmp_path, text))
    assert ".cc:" not in str(caught.value)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda whole: whole[:-40], "corrupt or cut short"),
        (lambda whole: b"", "not an ONNX model"),
        (lambda whole: b"<!DOCTYPE html><html>", "not an ONNX model"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, words):
    path = save(tmp_path, LINEAR, w=noise(8, 4))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(isof.ModelError, match=words):
        isof.Model(path)


def test_weights_may_lie_beside_the_model_but_nowhere_else(pool, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    path = save(folder, LINEAR, w=noise(8, 4))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w", size_threshold=0)
    check(pool, path, [noise(1, 8)])

    (folder / "w").rename(tmp_path / "w")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(isof.ModelError, match="can't read the weights"):
        isof.Model(path)


def test_a_model_too_large_for_one_device_fits_when_split(tmp_path):
    text = """(float[1, 256] x) => (float[1, 256] y) {
        a = MatMul(x, w1) b = Tanh(a) c = MatMul(b, w2) d = Tanh(c) y = MatMul(d, w3) }"""
    path = save(tmp_path, text, **{f"w{n}": noise(256, 256, seed=n) for n in (1, 2, 3)})
    model = isof.Model(path)
    with isof.embedded(nodes=3, memory="400KiB") as pool:
        with pytest.raises(isof.ModelError, match=r"needs 77\d.* has only 400 KiB; split it"):
            model.place(pool)
        with pytest.raises(isof.ModelError, match="can't be cut into 2 stages of at most 400 KiB"):
            model.place(pool, devices=2, split=True)
        check(pool, path, [noise(1, 256)], devices=3, split=True)


def test_a_model_has_only_so_many_stages(pool, tmp_path):
    with pytest.raises(isof.ModelError, match="at most 1 stage"):
        isof.Model(save(tmp_path, LINEAR, w=noise(8, 4))).place(pool, devices=2, split=True)
    assert not pool.leases()
