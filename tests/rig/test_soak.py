"""The soak's short form, and that its checks can fail."""

from collections import Counter
from dataclasses import replace

import pytest
from harness import needs
from harness.programs import Program

from benchmarks.errors import BenchmarkError
from benchmarks.rig import Count
from benchmarks.soak.course import Outcome, Plan, shortcomings, soak
from benchmarks.soak.growth import holdings_of, leaks
from benchmarks.soak.jobs import JOBS, check_sequence
from benchmarks.soak.killer import VICTIMS

SHORT = Plan(seconds=6, seed=1, pause_s=0.2, kill_gap_s=0.3)


@pytest.mark.slow
@pytest.mark.root
def test_a_pool_comes_through_loss_and_kills_whole(tmp_path):
    needs.tool("nft")
    needs.tool("cc")
    assert shortcomings(SHORT, soak(SHORT, tmp_path)) == []


@pytest.mark.parametrize(
    ("results", "wording"),
    [
        ([b"ab", b"cx"], "result 1 is wrong from byte 1"),
        ([b"ab", b"c"], "result 1 is wrong from byte 1"),
        ([b"ab", b"ab", b"cd"], "result 1 is wrong from byte 0"),
        ([b"ab"], "result 1 is missing"),
        ([b"ab", b"cd", b"cd"], "result 2 is one too many"),
    ],
)
def test_a_wrong_missing_or_doubled_result_fails(results, wording):
    with pytest.raises(BenchmarkError, match=wording):
        check_sequence(results, [b"ab", b"cd"], "result")


def test_each_kind_of_leak_is_seen():
    source = """
        import socket, threading
        print("ready")
        input()
        memory, descriptors = b"x" * (16 << 20), os.pipe()
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        print("leaked")
        input()
    """
    with Program.from_source(source) as program:
        assert program.line() == "ready"
        before = holdings_of(program.process.pid)
        assert leaks("it", before, holdings_of(program.process.pid)) == []
        program.process.stdin.write(b"\n")
        assert program.line() == "leaked"
        found = leaks("it", before, holdings_of(program.process.pid))
    assert [leak.split()[1] for leak in found] == list(before._fields)


@pytest.mark.parametrize(
    ("change", "wording"),
    [
        ({"done": Counter(dict.fromkeys(JOBS, 100)) - Counter(graph=99)}, "only 1 graph jobs"),
        ({"kills": Counter(client=9, box=9, node=9)}, "a manager was killed only 0 times"),
        ({"kills_at_work": Counter()}, "only 0 kills struck work"),
        ({"packets": Count(100_000, 10)}, "which is not 1% loss"),
    ],
)
def test_a_run_that_was_too_gentle_fails(change, wording):
    kills = Counter(dict.fromkeys(VICTIMS, 9))
    fair = Outcome(Counter(dict.fromkeys(JOBS, 100)), Counter(), kills, kills, Count(1000, 10), {})
    assert shortcomings(SHORT, fair) == []
    [found] = shortcomings(SHORT, replace(fair, **change))
    assert wording in found
