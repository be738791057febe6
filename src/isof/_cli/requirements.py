"""The options with which `isof lease` and `isof exec` say which devices they want."""

from typing import TYPE_CHECKING, Annotated

import typer

from isof._cli.durations import duration_option
from isof._cli.options import parse_labels, size_option

if TYPE_CHECKING:
    from isof._pool.pool import Requirements

CountOption = Annotated[
    int, typer.Option("--count", metavar="N", min=1, help="How many devices: all or nothing.")
]
OnNodeOption = Annotated[
    str | None, typer.Option("--node", metavar="NODE", help="On the node with this name or id.")
]
KindOption = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="software, card or gateware.")
]
SubnetOption = Annotated[
    str | None, typer.Option("--subnet", metavar="NAME", help="In this subnet.")
]
LeastMemoryOption = Annotated[
    int | None,
    typer.Option("--memory", metavar="SIZE", parser=size_option, help="With at least this much."),
]
TimeoutOption = Annotated[
    float,
    typer.Option(
        "--timeout",
        metavar="TIME",
        parser=duration_option,
        help="How long to wait in the queue: seconds, a time such as 10m, or inf.",
    ),
]


def requirements(
    node: str | None,
    kind: str | None,
    labels: list[str] | None,
    subnet: str | None,
    memory: int | None,
) -> "Requirements":
    return {
        "node": node,
        "kind": kind,
        "labels": parse_labels(labels),
        "subnet": subnet,
        "memory": memory,
    }
