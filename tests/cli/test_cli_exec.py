"""`isof exec`."""

import json
import os
import pty
import signal
import sys
import textwrap
from pathlib import Path
from subprocess import PIPE

import pytest

from isof._keys import read_key_file

ISOF = Path(sys.executable).with_name("isof")


def python(source):
    return ("--", sys.executable, "-uc", "import os, signal, sys\n" + textwrap.dedent(source))


def with_default_signals():
    # A shell starts its background jobs with these ignored.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def test_the_embedded_pool_gives_as_many_as_asked(cli):
    program = python("""
        import isof
        one, other = isof.connect().lease_many(2)
        target = other.allocate(2, "u1")
        one.to_device(b"hi").copy_to(target)
        print(target.read().tobytes().decode())
    """)
    assert cli.succeed("exec", "--count", "2", *program) == "hi\n"


def test_the_program_gets_its_tickets_and_nothing_more(cli, team):
    script = 'echo "${ISOF_POOL-unset}"; stat -Lc %a "$ISOF_LEASES"; cat "$ISOF_LEASES"'
    output = cli.succeed("exec", "--label", "speed=high", "sh", "-c", script)
    pool, mode, tickets = output.splitlines()
    assert (pool, mode) == ("unset", "600")
    assert [ticket["node"] for ticket in json.loads(tickets)] == [team.node("large")["node"]]
    assert read_key_file(team.folder / "large.key").secret.hex() not in tickets
    assert team.connect().leases() == []


def test_a_lease_outlasts_each_step_of_a_script_and_the_manager(cli, empty_pool):
    empty_pool.add_node("one")
    script = '"$0" poke --memory 0 c0de; echo; read _; "$0" peek --memory 0 --size 2; read _'
    process = cli.start("exec", "--", "sh", "-c", script, ISOF, stdin=PIPE)
    cli.line(process)
    empty_pool.kill()
    print(file=process.stdin, flush=True)
    assert "c0 de" in cli.line(process)
    empty_pool.start()
    assert len(empty_pool.call("GET", "leases")) == 1
    print(file=process.stdin, flush=True)
    assert cli.finish(process).returncode == 0
    empty_pool.await_slots("one", "free")


def test_a_held_lease_is_used_and_kept(cli, team):
    pool = team.connect(team.ada)
    (lease,) = pool.hold(60)
    program = python("import isof; isof.connect().lease().to_device(b'kept')")
    cli.succeed("exec", "--lease", lease, *program)
    assert pool.attach(lease).allocate(4, "u1").read().tobytes() == b"kept"


@pytest.mark.parametrize(("script", "status"), [("exit 130", 130), ("kill -KILL $$", 137)])
def test_the_status_is_the_programs(cli, team, script, status):
    outcome = cli.run("exec", "sh", "-c", script)
    assert (outcome.returncode, outcome.stderr) == (status, "")
    assert team.connect().leases() == []


def test_a_program_that_cannot_run(cli, team):
    assert "no such program" in cli.fail("exec", "./missing", status=127)
    Path("data").write_bytes(b"\0")
    assert "not an executable" in cli.fail("exec", "./data", status=126)
    Path("data").chmod(0o700)
    assert "Exec format error" in cli.fail("exec", "./data", status=126)
    assert team.connect().leases() == []


REPORT_SIGNALS = python("""
    numbers = {signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    print("ready")
    while (number := signal.sigwait(numbers)) != signal.SIGTERM:
        print(number.name)
    sys.exit(7)
""")


def test_signals_are_passed_on(cli):
    process = cli.start("exec", *REPORT_SIGNALS, preexec_fn=with_default_signals)
    cli.line(process)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1):
        process.send_signal(number)
        assert cli.line(process).strip() == number.name
    process.terminate()
    outcome = cli.finish(process)
    assert (outcome.returncode, outcome.stderr) == (7, "")


def test_ctrl_c_on_a_terminal_arrives_once(cli):
    keyboard, terminal = pty.openpty()
    process = cli.start(
        *("exec", *REPORT_SIGNALS),
        wrapper=["setsid", "--ctty"],
        stdin=terminal,
        preexec_fn=with_default_signals,
    )
    cli.line(process)
    # Stopped, so that a copy from it would come late and not merge with the terminal's.
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    os.write(keyboard, b"\x03")
    assert cli.line(process) == "SIGINT\n"
    process.terminate()  # As a shell ends a stopped job. Any thread may take this signal.
    process.send_signal(signal.SIGCONT)
    outcome = cli.finish(process)
    os.close(keyboard)
    os.close(terminal)
    assert (outcome.returncode, outcome.stdout) == (7, "")


def test_killing_it_leaves_no_keys(cli, team):
    script = 'echo "$ISOF_LEASES"; read _'
    process = cli.start("exec", "--node", "small", "sh", "-c", script, stdin=PIPE)
    tickets = Path(cli.line(process).strip())
    assert tickets.exists()
    process.kill()
    cli.finish(process)
    assert not tickets.exists()
