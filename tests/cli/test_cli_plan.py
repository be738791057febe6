"""The plan follows the manifest, also for signatures that no built-in image has."""

import numpy as np
import pytest

from isof import Argument, ArgumentError
from isof._cli.plan import make_plan


def buffer(name, direction, length="n", item_size=1, dtype="float32"):
    return Argument(
        name=name,
        kind="buffer",
        dtype=dtype,
        offset=0x10,
        direction=direction,
        length=length,
        item_size=item_size,
    )


def scalar(name, dtype="uint32"):
    return Argument(
        name=name, kind="scalar", dtype=dtype, offset=0x10, direction="in", length=None, item_size=1
    )


def plan(arguments, **values):
    made = make_plan("kernel", [*arguments, scalar("n")], values)
    return {each.name: each.shape for each in made.buffers}, made.scalars


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("twelve.npy", np.ones((4, 3), np.float32))
    np.save("five.npy", np.ones(5, np.float32))


def test_items_of_several_elements():
    arguments = [
        buffer("a", "in", item_size=3),
        buffer("b", "out"),
        buffer("c", "out", item_size=2),
    ]
    shapes, scalars = plan(arguments, a="twelve.npy", b="b.npy", c="c.npy")
    assert (shapes["b"], shapes["c"], scalars) == ((4,), (4, 2), {"n": 4})
    with pytest.raises(ArgumentError, match="not a whole number of items of 3"):
        plan(arguments, a="five.npy", b="b.npy", c="c.npy")
    with pytest.raises(ArgumentError, match="two outputs"):
        plan(arguments, a="twelve.npy", b="b.npy", c="./b.npy")


def test_inputs_of_different_lengths_need_a_count():
    arguments = [buffer("a", "in"), buffer("b", "in")]
    with pytest.raises(ArgumentError, match="differ in length"):
        plan(arguments, a="twelve.npy", b="five.npy")
    assert plan(arguments, a="twelve.npy", b="five.npy", n="5")[0] == {"a": (5,), "b": (5,)}


def test_a_file_changed_in_place_keeps_the_items_beyond_the_count():
    assert plan([buffer("a", "inout")], a="twelve.npy", n="2") == ({"a": (4, 3)}, {"n": 2})


def test_an_output_with_no_input_needs_its_length():
    with pytest.raises(ArgumentError, match="missing n"):
        plan([buffer("a", "out")], a="a.npy")
    assert plan([buffer("a", "out")], a="a.npy", n="9")[0] == {"a": (9,)}
    with pytest.raises(ArgumentError, match="no length for the output a"):
        plan([buffer("a", "out", length=None)], a="a.npy", n="9")


def test_scalars_follow_their_dtype():
    arguments = [scalar("gain", "float32"), scalar("shift", "int32")]
    assert plan(arguments, gain="0.5", shift="-3", n="010")[1] == {
        "gain": 0.5,
        "shift": -3,
        "n": 10,
    }
    with pytest.raises(ArgumentError, match="gain must be"):
        plan(arguments, gain="1e99", shift="0", n="0")
