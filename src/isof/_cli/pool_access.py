"""Which pool a command means: that of `--pool`, `isof exec` or ISOF_POOL, or an embedded one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import isof
from isof import IsofError, PoolError

if TYPE_CHECKING:
    from isof._pool.model import Overview
    from isof._pool.remote import Remote


def is_under_exec(pool: Path | None) -> bool:
    return pool is None and bool(os.environ.get("ISOF_LEASES"))


def is_embedded(pool: Path | None) -> bool:
    return pool is None and not (is_under_exec(pool) or os.environ.get("ISOF_POOL"))


def is_served(pool: Path | None) -> bool:
    return not (is_under_exec(pool) or is_embedded(pool))


def access_file(pool: Path | None) -> Path:
    """For a command that needs a manager."""
    if is_under_exec(pool):
        raise PoolError("under `isof exec` a program has only its devices; give --pool ACCESS_FILE")
    if is_embedded(pool):
        raise PoolError(
            "this needs a served pool, as an embedded one ends with its command; "
            "give --pool ACCESS_FILE, or set ISOF_POOL"
        )
    return pool or Path(os.environ["ISOF_POOL"])


def connect_to_leases(pool: Path | None, *, plain: bool = False) -> "isof.Pool":
    """For a command that uses leases taken before it began."""
    return isof.connect(None if is_under_exec(pool) else access_file(pool), plain=plain)


@contextmanager
def manager_of(pool: Path | None) -> Iterator["Remote"]:
    from isof._pool.connecting import remote

    with closing(remote(access_file(pool))) as manager:
        yield manager


def overview_of(pool: Path | None) -> "Overview":
    from isof._pool.model import Overview

    with manager_of(pool) as manager:
        return Overview.model_validate(manager.call("GET", "overview"))


def try_all(names: Sequence[str], act: Callable[[str], None]) -> None:
    """One stale name doesn't keep the others from being dealt with."""
    from isof._pool.remote import ManagerLostError

    problems = []
    for name in dict.fromkeys(names):
        try:
            act(name)
        except IsofError as error:
            problems.append(str(error))
            if isinstance(error, ManagerLostError):
                break
    if problems:
        raise PoolError("; ".join(dict.fromkeys(problems)))
