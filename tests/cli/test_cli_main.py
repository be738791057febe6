"""What all commands share: help, usage errors, signals and output."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

import isof
from isof._keys import read_key_file

JOB = ("run", "add_one", "source=in.npy", "result=out.npy")
COMMANDS = ("run", "devices", "node", "bench", "doctor", "box", "exec", "lease", "peek", "pool")


def test_version(cli):
    assert cli.succeed("--version") == f"isof {version('isof')}\n"


def test_python_dash_m_keeps_the_status(cli):
    outcome = subprocess.run([sys.executable, "-m", "isof", "nope"], capture_output=True, text=True)
    assert "nope" in cli.error_line(outcome, status=2)


def test_no_arguments_lists_the_commands(cli):
    text = cli.succeed()
    assert all(f"\n  {command} " in text for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help(cli, command):
    assert cli.succeed(command, "--help").startswith(f"Usage: isof {command} ")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run", "IMAGE"),
        ("devices --jsno", "--jsno"),
        ("node", "--key-file"),
        ("node --key-file k --memory plenty", "--memory"),
        ("node --key-file k --slots 0", "--slots"),
        ("bench --size 0", "--size"),
        ("bench --node 127.0.0.1:1", "needs --key-file"),
        ("bench --key-file k", "needs --node"),
        ("doctor --plain", "needs --node"),
        ("run add_one --protocol tcp", "--protocol"),
        ("bench --path pcie", "--path"),
        ("node --key-file k --label a=b", "needs --join"),
        ("box --nodes 33 --join f", "--nodes"),
        ("box --nodes 1 --join f --label fast", "KEY=VALUE"),
        ("lease --for soon", "--for"),
        ("lease --for 31d", "30 days"),
        ("exec --lease a --count 2 true", "--count"),
        ("run add_one --lease a --node b", "--lease"),
        ("bench --pool f --node b --key-file k", "--pool"),
        ("peek 0 --size 4", "needs --memory"),
        ("peek 010", "0x10"),
        ("poke 0", "either"),
        ("devices --scan lo --node 127.0.0.1:1", "--scan"),
    ],
)
def test_usage_errors(cli, arguments, words):
    line = cli.fail(*arguments.split(), status=2)
    assert words in line
    assert f"isof {arguments.split()[0]} --help" in line


def test_a_name_with_control_codes_stays_on_its_line(cli):
    line = cli.fail("run", "add_one", "source=[/red]a\nb\x1b.npy", "result=out.npy")
    assert r"[/red]a\nb\x1b.npy" in line


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "stopped by SIGTERM")]
)
def test_a_signal_ends_the_work_and_frees_the_slot(cli, served, number, words):
    process = cli.start(
        *("bench", "--size", "1MiB", "--seconds", "30", *served.options),
        # A test run in the background of a shell would hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for_free_slots(served, 0)
    process.send_signal(number)
    assert cli.error_line(cli.finish(process), status=128 + number) == f"isof: {words}"
    wait_for_free_slots(served, 1)


def test_ctrl_c_while_the_command_starts_gives_one_line(cli):
    program = """
import os, signal, sys

class Keyboard:
    def find_spec(self, name, *_):
        if name == "numpy":
            os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Keyboard())
from isof._cli import main
sys.exit(main())
"""
    command = [sys.executable, "-c", program, "devices"]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert cli.error_line(outcome, status=130) == "isof: interrupted"


def wait_for_free_slots(served, count):
    deadline = time.monotonic() + 5  # Sooner than the node would end a silent lease by itself.
    while isof.discover(served.address).free_slots != count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_terminal_shows_progress_with_the_name_as_typed(cli, numbers, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    Path("in.npy").rename("[bold]in.npy")
    screen, terminal = pty.openpty()
    process = cli.start("run", "add_one", "source=[bold]in.npy", "result=out.npy", stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Reading fails once the process has closed its end.
        while data := os.read(screen, 65536):
            shown += data
    os.close(screen)
    assert process.wait() == 0
    assert b"sending [bold]in.npy" in shown


@pytest.mark.parametrize("arguments", [("devices",), ("devices", "--json")])
def test_a_closed_pipe_is_quiet(cli, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = cli.run(*arguments, stdout=writer)
    os.close(writer)
    assert (outcome.returncode, outcome.stderr) == (1, "")


def test_no_command_prints_the_key(cli, served, numbers):
    secret = read_key_file(served.key_file).secret.hex()
    outputs = [served.line]
    for arguments in (JOB, ("devices",), ("doctor",), ("bench", "--size", "1KiB")):
        outputs.append(cli.succeed(*arguments, "--json", *served.options))
    assert all(secret not in output for output in outputs)


def test_the_example_program(cli):
    example = Path(__file__).resolve().parents[2] / "examples" / "add_one.py"
    outcome = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert " ".join(outcome.stdout.split()) == "[ 1 2 3 ... 16382 16383 16384]"
