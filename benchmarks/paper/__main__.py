"""Rerun the ISOF paper's experiments on software nodes and in simulation. Needs root.

For each experiment, DIR gets NAME.json with every sample, NAME.svg and NAME.md.
"""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import isof

from ..errors import BenchmarkError
from ..namespaces import require_root
from ..rounds import Settings
from . import publishing, running
from .drawing import draw
from .experiments import NAMES, Options
from .record import Record, file_of
from .tables import section

_ROUNDS, _QUICK_ROUNDS = 3, 1


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(words)
    try:
        return 0 if _evaluate(arguments) else 1
    except (BenchmarkError, OSError) as error:
        _log(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--quick", action="store_true", help="one round, and nothing of 1 GB")
    add("--only", nargs="+", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    add("--saved", action="store_true", help="measure nothing, and use the samples in DIR")
    add("--publish", action="store_true", help="rewrite the tables and plots of docs/evaluation.md")
    add(
        "--models",
        type=Path,
        metavar="FOLDER",
        help="has resnet50.onnx and squeezenet.onnx, or gets them (default: DIR)",
    )
    add("--all-batches", action="store_true", help="simulate all 8,192 exchanges on the RTL")
    return parser


def _evaluate(arguments: argparse.Namespace) -> bool:
    """False if any experiment failed."""
    folder: Path = arguments.out
    names = list(dict.fromkeys(arguments.only or NAMES))
    if arguments.saved and not arguments.only:
        names = [name for name in names if file_of(name, folder).exists()]
        if not names:
            raise BenchmarkError(f"{folder} holds no experiment's samples")
    if arguments.publish:
        publishing.require_markers(publishing.PAGE, names)
    if not arguments.saved:
        require_root()
        folder.mkdir(parents=True, exist_ok=True)
    was_busy = not arguments.saved and running.is_machine_busy()

    failed = []
    for name in names:
        try:
            record = (
                Record.load(name, folder)
                if arguments.saved
                else _measure(name, arguments, was_busy)
            )
            _report(record, arguments)
        except Exception as error:  # The others are minutes of work, and still worth having.
            is_expected = isinstance(error, BenchmarkError | isof.IsofError | OSError)
            _log(f"{name}: failed: {error if is_expected else repr(error)}")
            failed.append(name)
    if failed:
        _log(f"error: no new figures for {', '.join(failed)}")
    return not failed


def _measure(name: str, arguments: argparse.Namespace, was_busy: bool) -> Record:
    settings = Settings(arguments.quick, _QUICK_ROUNDS if arguments.quick else _ROUNDS, ucx=None)
    options = Options(settings, arguments.models or arguments.out, arguments.all_batches)
    record = running.run(name, options, was_busy=was_busy)
    record.save(arguments.out)
    _log(f"{name}: measured in {record.wall_s:.0f} s, with {record.cpu_s:.0f} s of CPU time")
    return record


def _report(record: Record, arguments: argparse.Namespace) -> None:
    plot = f"{record.name}.svg"
    draw(record, arguments.out / plot)
    text = f"## {record.name}\n\n{section(record, plot)}\n"
    (arguments.out / f"{record.name}.md").write_text(text, "utf-8")
    print(text, flush=True)
    if arguments.publish:
        publishing.publish(publishing.PAGE, [record])


def _log(message: str) -> None:
    print(message, file=sys.stderr)


if __name__ == "__main__":
    # Unwind as for Ctrl-C, so that no namespace or server is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
