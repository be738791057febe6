"""`isof lease`, `isof leases` and `isof release`."""

import time
from contextlib import suppress
from typing import Annotated

import typer

import isof
from isof._cli.durations import duration_option, format_duration
from isof._cli.options import JsonOption, LabelsOption, PoolOption
from isof._cli.output import print_json, print_line, print_table
from isof._cli.pool_access import access_file, overview_of, try_all
from isof._cli.requirements import (
    CountOption,
    KindOption,
    LeastMemoryOption,
    OnNodeOption,
    SubnetOption,
    TimeoutOption,
    requirements,
)
from isof._terminal import progress


def lease(
    *,
    hold_s: Annotated[
        float,
        typer.Option(
            "--for", metavar="TIME", parser=duration_option, help="Such as 15m, 2h or 1d."
        ),
    ],
    count: CountOption = 1,
    node: OnNodeOption = None,
    kind: KindOption = None,
    labels: LabelsOption = None,
    subnet: SubnetOption = None,
    memory: LeastMemoryOption = None,
    timeout: TimeoutOption = 60,
    pool: PoolOption = None,
    as_json: JsonOption = False,
) -> None:
    """Hold devices across programs and debugger stops.

    It prints the leases' ids, one on each line, for --lease and `isof release`.
    """
    from isof._pool.model import MAX_HOLD_S

    if not 1 <= hold_s <= MAX_HOLD_S:
        raise typer.BadParameter(
            f"a lease lasts from 1 s to {MAX_HOLD_S // 86_400} days",
            param_hint="--for",
        )
    wanted = requirements(node, kind, labels, subnet, memory)
    with isof.connect(access_file(pool)) as source:
        with progress("waiting for the pool"):
            ids = source.hold(hold_s, count=count, timeout=timeout, **wanted)
        try:
            if as_json:
                print_json([each.model_dump() for each in source.leases() if each.id in ids])
            else:
                for each in ids:
                    print_line(each)
        except BaseException:
            # Nobody has learnt the ids, so nobody would give the devices back.
            with suppress(isof.IsofError):
                try_all(ids, source.release)
            raise


def leases(pool: PoolOption = None, as_json: JsonOption = False) -> None:
    """List every user's leases, and the queue."""
    overview = overview_of(pool)
    if as_json:
        print_json(overview.model_dump(include={"leases", "queue"}))
        return
    now = time.time()
    print_table(
        ("LEASE", "USER", "NODE", "SLOT", "AGE", "ENDS"),
        (
            (
                each.id,
                each.user,
                each.name,
                each.slot,
                format_duration(now - each.began_at),
                f"in {format_duration(each.ends_at - now)}" if each.ends_at else "with its program",
            )
            for each in overview.leases
        ),
    )
    if overview.queue:
        print_line()
        print_table(
            ("QUEUE", "USER", "WAITED", "WANTS"),
            (
                (place, each.user, format_duration(each.waited_s), each.wish)
                for place, each in enumerate(overview.queue, 1)
            ),
        )


def release(
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="As `isof leases` shows them.")],
    pool: PoolOption = None,
) -> None:
    """End leases of yours or, as an admin, anyone's."""
    with isof.connect(access_file(pool)) as source:
        try_all(ids, source.release)
