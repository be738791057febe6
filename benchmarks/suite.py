"""The command line and the report that the benchmarks share."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Generic, TypeVar

import isof

from . import machine
from .errors import BenchmarkError
from .libfabric import Libfabric
from .namespaces import require_root
from .results import Curves, Findings, Result, markdown_curves, markdown_table
from .rounds import Settings
from .ucx import Ucx

Network = TypeVar("Network")


@dataclass(frozen=True)
class Row(Generic[Network]):
    """A measurement, on a network that is built for it alone."""

    network: Callable[[], AbstractContextManager[Network]]
    measure: Callable[[Network, Settings], Findings]

    def __call__(self, settings: Settings) -> Findings:
        with self.network() as network:
            return self.measure(network, settings)


Rows = Mapping[str, Callable[[Settings], Findings]]


@dataclass(frozen=True)
class Suite:
    name: str
    description: str | None
    rows: Rows
    full_rounds: int
    quick_rounds: int
    uses_libfabric: bool = False
    uses_ucx: bool = True
    needs_root: bool = True

    def main(self) -> None:
        arguments = self._parse_arguments()
        # Unwind as for Ctrl-C, so that no namespace or server is left behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            sys.exit(0 if self._benchmark(arguments) else 1)
        except (BenchmarkError, OSError) as error:
            sys.exit(f"error: {error}")
        except KeyboardInterrupt:
            sys.exit(130)

    def _rows_named(self, word: str) -> list[str]:
        names = [name for name in self.rows if word == name or word in name.split("-")]
        if not names:
            choices = ", ".join(self.rows)
            raise argparse.ArgumentTypeError(f"no row is named {word!r}; choose from {choices}")
        return names

    def _parse_arguments(self) -> argparse.Namespace:
        parser = argparse.ArgumentParser(
            prog=f"python -m benchmarks.{self.name}",
            description=self.description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
        parser.add_argument(
            "--rounds",
            type=_positive,
            metavar="N",
            help=f"default: {self.full_rounds}, or {self.quick_rounds} with --quick",
        )
        parser.add_argument(
            "--only",
            nargs="+",
            type=self._rows_named,
            default=[list(self.rows)],
            metavar="ROW",
            help=f"{', '.join(self.rows)}; half a name means every row that has it",
        )
        parser.add_argument(
            "--json", type=Path, metavar="FILE", help="also save every sample, and ISOF's counters"
        )
        if self.uses_ucx:
            parser.add_argument(
                "--ucx",
                type=Path,
                metavar="PREFIX",
                help="where UCX is installed (default: search PATH)",
            )
        if self.uses_libfabric:
            parser.add_argument(
                "--libfabric",
                type=Path,
                metavar="PREFIX",
                help="run PREFIX/lib/libfabric.so.1 instead of the system's; "
                "the headers come from the system's libfabric-dev either way",
            )
        return parser.parse_args()

    def _settings(self, arguments: argparse.Namespace) -> Settings:
        ucx = Ucx.find(arguments.ucx) if self.uses_ucx else None
        if self.uses_ucx and ucx is None:
            _log("ucx_perftest is not on PATH, so UCX is left out; name its prefix with --ucx")
        libfabric = Libfabric.find(arguments.libfabric) if self.uses_libfabric else None
        if self.uses_libfabric and libfabric is None:
            _log("libfabric's headers are missing, so it is left out; install libfabric-dev")
        rounds = arguments.rounds or (self.quick_rounds if arguments.quick else self.full_rounds)
        return Settings(arguments.quick, rounds, ucx, libfabric)

    def _benchmark(self, arguments: argparse.Namespace) -> bool:
        """Measure and report the chosen rows. False if any could not be measured."""
        if self.needs_root:
            require_root()
        settings = self._settings(arguments)
        where = machine.describe(settings)

        findings: list[Result | Curves] = []
        failures: dict[str, str] = {}
        for name in dict.fromkeys(name for names in arguments.only for name in names):
            start = time.monotonic()
            try:
                findings += self.rows[name](settings)
            except (BenchmarkError, isof.IsofError) as error:
                # The other rows are minutes of work, and still worth having.
                failures[name] = str(error)
                _log(f"{name}: failed: {error}")
            else:
                _log(f"{name}: measured in {time.monotonic() - start:.0f} s")

        results = [each for each in findings if isinstance(each, Result)]
        curves = [each for each in findings if isinstance(each, Curves)]
        tables = [markdown_table(results)] if results else []
        print(*tables, *map(markdown_curves, curves), where, sep="\n\n")
        for name, reason in failures.items():
            print(f"\nRow {name} failed: {reason}")
        if arguments.json:
            report = {
                "machine": where,
                "quick": settings.quick,
                "results": [result.as_json() for result in results],
                "curves": {each.name: asdict(each) for each in curves},
                "failures": failures,
            }
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
        return not failures


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {text!r}")
    return int(text)


def _log(message: str) -> None:
    print(message, file=sys.stderr)
