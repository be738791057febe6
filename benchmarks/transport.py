"""Measure the transport beside its peers, and print a Markdown table. Needs root."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import isof

from . import machine
from .errors import BenchmarkError
from .namespaces import Link, loopback, require_root, veth
from .results import Result, markdown_table
from .rounds import Settings
from .rows import bandwidth, command, idle, latency, memory, scaling
from .ucx import Ucx


class Row(NamedTuple):
    link: Callable[[], AbstractContextManager[Link]]
    measure: Callable[[Link, Settings], list[Result]]


ROWS = {
    "plain-loopback": Row(loopback, bandwidth.plain_loopback),
    "plain-veth": Row(veth, bandwidth.plain_veth),
    "sealed-loopback": Row(loopback, bandwidth.sealed_loopback),
    "sealed-veth": Row(veth, bandwidth.sealed_veth),
    "register-loopback": Row(loopback, latency.register_read),
    "register-veth": Row(veth, latency.register_read),
    "kernel-loopback": Row(loopback, latency.empty_kernel),
    "kernel-veth": Row(veth, latency.empty_kernel),
    "memory": Row(loopback, memory.extra_memory),
    "scaling": Row(loopback, scaling.linear_time),
    "idle": Row(loopback, idle.idle_node),
    "run": Row(loopback, command.isof_run),
}


def _rows_named(word: str) -> list[str]:
    names = [name for name in ROWS if word == name or word in name.split("-")]
    if not names:
        raise argparse.ArgumentTypeError(f"no row is named {word!r}; choose from {', '.join(ROWS)}")
    return names


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transport", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer rounds, and nothing over 1 GB")
    parser.add_argument(
        "--only",
        nargs="+",
        type=_rows_named,
        default=[list(ROWS)],
        metavar="ROW",
        help=f"{', '.join(ROWS)}; half a name, such as plain or veth, means every row that has it",
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also save every sample, and ISOF's counters"
    )
    parser.add_argument(
        "--ucx", type=Path, metavar="PREFIX", help="where UCX is installed (default: search PATH)"
    )
    return parser.parse_args()


def _log(message: str) -> None:
    print(message, file=sys.stderr)


def _benchmark(arguments: argparse.Namespace) -> bool:
    """Measure and report the chosen rows. False if any could not be measured."""
    require_root()
    settings = Settings(arguments.quick, Ucx.find(arguments.ucx))
    if settings.ucx is None:
        _log("ucx_perftest is not on PATH, so UCX is left out; name its prefix with --ucx")
    where = machine.describe(settings.ucx)

    results: list[Result] = []
    failures: dict[str, str] = {}
    for name in dict.fromkeys(name for names in arguments.only for name in names):
        start = time.monotonic()
        try:
            with ROWS[name].link() as link:
                results += ROWS[name].measure(link, settings)
        except (BenchmarkError, isof.IsofError) as error:
            # The other rows are minutes of work, and still worth having.
            failures[name] = str(error)
            _log(f"{name}: failed: {error}")
        else:
            _log(f"{name}: measured in {time.monotonic() - start:.0f} s")

    print(markdown_table(results), where, sep="\n\n")
    for name, reason in failures.items():
        print(f"\nRow {name} failed: {reason}")
    if arguments.json:
        report = {
            "machine": where,
            "quick": settings.quick,
            "results": [result.as_json() for result in results],
            "failures": failures,
        }
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return not failures


def main() -> None:
    arguments = _parse_arguments()
    # Unwind as for Ctrl-C, so that no namespace or server is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(0 if _benchmark(arguments) else 1)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
