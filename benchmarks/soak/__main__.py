"""Soak a pool of 32 software nodes in packet loss and kills. It needs root."""

import argparse
import secrets
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from isof import IsofError

from ..errors import BenchmarkError
from ..namespaces import require_root
from .course import Outcome, Plan, shortcomings, soak


def _positive(text: str) -> float:
    if not 0 < float(text) <= 86_400:
        raise argparse.ArgumentTypeError(f"it must be above 0 and at most a day, not {text}")
    return float(text)


def _plan() -> Plan:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    for option, default, meaning in (
        ("--seconds", 300, "of work, without the start and the rests"),
        ("--pause", 0.1, "the mean seconds between the jobs of a client's thread"),
        ("--kill-gap", 3, "the mean seconds between kills"),
    ):
        parser.add_argument(
            option, type=_positive, default=default, metavar="S", help=f"{meaning}; {default}"
        )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(1 << 32), metavar="N")
    given = parser.parse_args()
    return Plan(given.seconds, given.seed, given.pause, given.kill_gap)


def _tally(counts: Counter[str]) -> str:
    each = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    return f"{counts.total()} ({each})" if counts else "0"


def _show(outcome: Outcome) -> None:
    print(f"jobs done and checked: {_tally(outcome.done)}")
    print(f"jobs that ended in an IsofError: {_tally(outcome.errors)}")
    print(f"kills: {_tally(outcome.kills)}, of which {outcome.kills_at_work.total()} struck work")
    print(f"packets: {outcome.packets.dropped} of {outcome.packets.offered} dropped\n")
    print(
        "| Process | Memory, KiB | Descriptors | TCP connections | Threads |\n" + "|---" * 5 + "|"
    )
    for name, (before, after) in outcome.holdings.items():
        changes = (f"{then:,} → {now:,}" for then, now in zip(before, after, strict=True))
        print(f"| {name} | {' | '.join(changes)} |")


def main() -> None:
    plan = _plan()
    # So that it ends its processes and removes its namespaces.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        require_root()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
    folder = Path(tempfile.mkdtemp(prefix="isof-soak-"))
    print(f"software nodes, seed {plan.seed}", flush=True)
    try:
        _show(outcome := soak(plan, folder))
        problems = shortcomings(plan, outcome)
    except (BenchmarkError, IsofError) as error:
        problems = [str(error)]
    except KeyboardInterrupt:
        problems = ["interrupted"]
    if problems:
        sys.exit(f"error: {'; '.join(problems)}. The logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
