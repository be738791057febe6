"""`isof peek` and `isof poke`."""

from pathlib import Path

import numpy as np
import pytest
from harness.programs import Program


@pytest.fixture
def lease(team):
    return team.connect(team.ada).hold(60, node="large")[0]


def test_beside_a_stopped_program(cli, team, lease):
    source = """
        device = isof.connect().attach(sys.argv[1])
        device.load("add_one")
        device.registers.write(0x10, 77)
        buffer = device.to_device(b"hello, \\x1bworld")
        print(buffer.address)
        input()
        print(buffer.read().tobytes(), device.registers.read_many([0x10, 0x14]))
    """
    with Program.from_source(source, lease) as program:
        assert program.line() == "0"
        with program.stopped():
            assert cli.succeed("peek", "0x10").split() == ["0x0010", "0x0000004d", "77"]
            assert cli.succeed("peek", "--memory", "1", "--size", "18").splitlines() == [
                "00000001  65 6c 6c 6f 2c 20 1b 77 6f 72 6c 64 00 00 00 00  |ello, .world....|",
                "00000011  00 00                                            |..|",
            ]
            cli.succeed("poke", "0x10", "5", "0xff")
            cli.succeed("poke", "--memory", "0", "4a", "45 4c")
        assert program.finish() == r"b'JELlo, \x1bworld' [5, 255]"
    assert cli.report("peek", "16", "--count", "2") == [
        {"offset": 16, "value": 5},
        {"offset": 20, "value": 255},
    ]


def test_a_file_of_several_pieces_goes_there_and_back(cli, lease):
    content = np.random.default_rng(1).bytes((17 << 20) + 1)
    Path("in.bin").write_bytes(content)
    cli.succeed("poke", "--memory", "3", "--file", "in.bin")
    cli.succeed("peek", "--memory", "0", "--size", str(len(content) + 4), "--out", "out.bin")
    assert Path("out.bin").read_bytes() == bytes(3) + content + bytes(1)


def test_what_is_refused_writes_nothing(cli, lease):
    last = str((40 << 20) - 1)
    Path("two.bin").write_bytes(b"ab")
    assert "passes the end" in cli.fail("poke", "--memory", last, "--file", "two.bin")
    assert "hex digits" in cli.fail("poke", "--memory", last, "0x12", status=2)
    assert "multiples of 4" in cli.fail("peek", "2")
    assert cli.report("peek", "--memory", last) == {"address": int(last), "hex": "00"}


def test_the_id_may_be_left_out_only_for_one_lease(cli, team):
    (bobs,) = team.connect(team.bob).hold(60)
    assert "you have no lease;" in cli.fail("peek", "--memory", "0")
    assert bobs in cli.fail("peek", "--memory", "0", "--lease", bobs)
    team.connect().release(bobs)

    first, second = team.connect(team.ada).hold(60, count=2)
    assert "--lease ID" in cli.fail("poke", "--memory", "0", "01")
    cli.succeed("poke", "--memory", "0", "02", "--lease", second)
    for lease, content in ((first, "00"), (second, "02")):
        assert cli.report("peek", "--memory", "0", "--size=1", "--lease", lease)["hex"] == content
