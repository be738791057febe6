"""What the library, as well as the command, shows on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


def printable(text: str) -> str:
    """Escape what would break a line or drive the terminal: file and node names may hold it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def progress(label: str, total: int | None = None, *, is_wanted: bool = True) -> Iterator[Advance]:
    """Show a bar on standard error if that is a terminal, and yield the way to advance it."""
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda _amount: None
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # Lines printed meanwhile go above the bar.
        refresh_per_second=4,  # Each refresh takes the GIL from whatever is being timed.
    ) as display:
        task = display.add_task(printable(label), total=total)
        yield lambda amount: display.advance(task, amount)
