"""`isof run` on files that it should handle."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

JOB = ("run", "add_one", "source=in.npy", "result=out.npy")
CUBE = np.arange(2 * 3 * 5, dtype=np.uint32).reshape(2, 3, 5)


def test_the_main_job(cli, numbers):
    text = cli.succeed(*JOB)
    assert_array_equal(np.load("out.npy"), numbers + 1, strict=True)
    assert "software" in text
    assert "out.npy" in text
    assert sorted(map(str, cli.files())) == ["in.npy", "out.npy"]


@pytest.mark.parametrize("mode", [[], ["--plain"]], ids=["sealed", "plain"])
def test_on_a_named_node(cli, numbers, mode):
    node = cli.serve("--plain")
    report = cli.report(*JOB, *node.options, *mode)
    assert_array_equal(np.load("out.npy"), numbers + 1, strict=True)
    assert report["device"]["address"] == node.address
    assert report["device"]["path"] == "network"
    assert report["device"]["sealed"] == (not mode)
    assert report["scalars"] == {"count": 1000}
    assert report["outputs"] == {
        "result": {"file": "out.npy", "dtype": "uint32", "shape": [10, 100]}
    }


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(np.asfortranarray(CUBE), id="fortran"),
        pytest.param(CUBE.astype(">u4"), id="big-endian"),
        pytest.param(np.array(41, np.uint32), id="0-d"),
        pytest.param(np.empty((3, 0), np.uint32), id="empty"),
        pytest.param(np.array([2**32 - 1], np.uint32), id="wraps"),
    ],
)
def test_npy_layouts(cli, array):
    np.save("in.npy", array)
    cli.succeed(*JOB)
    expected = ((array.astype(np.uint64) + 1) % 2**32).astype(np.uint32)
    assert_array_equal(np.load("out.npy"), expected, strict=True)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_npy_versions(cli, version):
    with Path("in.npy").open("wb") as stream:
        np.lib.format.write_array(stream, CUBE, version)
    cli.succeed(*JOB)
    assert_array_equal(np.load("out.npy"), CUBE + 1, strict=True)


@pytest.mark.parametrize(("dtype", "order"), [("<u4", "C"), (">u4", "F")])
def test_a_file_of_several_pieces(cli, dtype, order):
    array = np.random.default_rng(1).integers(2**32, size=(3001, 3001), dtype=np.uint32)
    np.save("in.npy", array.astype(dtype, order=order))
    cli.succeed(*JOB)
    assert_array_equal(np.load("out.npy"), array + 1, strict=True)


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ("in.bin", CUBE.tobytes()),
        ("in", CUBE.tobytes()),
        ("in.RAW", b"\xff" * 64),
        ("in.u32", b""),
        ("raw:in.txt", b"1,2\n3,4\n"),
    ],
    ids=["bin", "no suffix", "all ones", "empty", "forced"],
)
def test_raw_files(cli, value, data):
    Path(value.removeprefix("raw:")).write_bytes(data)
    cli.succeed("run", "add_one", f"source={value}", "result=out.bin")
    assert Path("out.bin").read_bytes() == (np.frombuffer(data, "<u4") + 1).tobytes()


@pytest.mark.parametrize("count", [0, 7])
def test_a_smaller_count_takes_the_first_items_in_c_order(cli, count):
    np.save("in.npy", np.asfortranarray(CUBE))
    cli.succeed(*JOB, f"count={count}")
    assert_array_equal(np.load("out.npy"), CUBE.ravel()[:count] + 1, strict=True)


def test_the_full_count_keeps_the_shape(cli, numbers):
    cli.succeed(*JOB, f"count={numbers.size:#x}")
    assert_array_equal(np.load("out.npy"), numbers + 1, strict=True)


def test_source_and_result_may_be_one_file(cli, numbers):
    cli.succeed("run", "add_one", "source=in.npy", "result=in.npy")
    assert_array_equal(np.load("in.npy"), numbers + 1, strict=True)


def test_a_replaced_file_keeps_its_links_and_mode(cli, numbers):
    Path("out.npy").chmod(0o640)
    Path("link.npy").symlink_to("out.npy")
    cli.succeed("run", "add_one", "source=in.npy", "result=link.npy")
    assert Path("link.npy").is_symlink()
    assert stat.S_IMODE(Path("out.npy").stat().st_mode) == 0o640
    assert_array_equal(np.load("out.npy"), numbers + 1)


def test_a_new_file_follows_the_umask(cli, numbers):
    cli.succeed("run", "add_one", "source=in.npy", "result=new.npy", umask=0o027)
    assert stat.S_IMODE(Path("new.npy").stat().st_mode) == 0o640


@pytest.mark.parametrize(
    "name", ["[bold]a=b c.NPY", "结果.npy", os.fsdecode(b"\xff.npy")], ids=ascii
)
def test_odd_file_names(cli, numbers, name):
    cli.succeed("run", "add_one", "source=in.npy", f"result={name}")
    assert_array_equal(np.load(name), numbers + 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "(local path, irdma)"),
        (("--path", "network", "--protocol", "idma"), "(network path, idma)"),
    ],
)
def test_it_says_which_path_and_protocol_ran(cli, numbers, options, words):
    assert words in cli.succeed("run", "add_one", "source=in.npy", "result=out.npy", *options)
    assert np.array_equal(np.load("out.npy"), numbers + 1)
