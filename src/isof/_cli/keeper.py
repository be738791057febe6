"""Keeps a lease for `isof exec`. A node does so while any of the lease's connections lives."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import isof
from isof._cli.output import print_error
from isof._cli.signals import blocked
from isof._wire.registers import ShellRegister

if TYPE_CHECKING:
    from isof._pool.model import Ticket

_CHECK_S = 0.5


@contextmanager
def kept(pool: isof.Pool, ticket: "Ticket") -> Iterator[None]:
    is_over = threading.Event()

    def visit() -> isof.Device:
        return pool._open(ticket, "network", None, is_visitor=True)

    def watch() -> None:
        # A host gives its connection up after 4 s of silence, but a node its lease only after 10.
        is_connected = True
        while not is_over.wait(_CHECK_S):
            try:
                if not is_connected:
                    visits[0], is_connected = visit(), True
                visits[0]._connection.client.read_register(ShellRegister.RUNS_STARTED)
            except isof.UnreachableError:
                is_connected = False
            except isof.IsofError as error:
                if not is_over.is_set():
                    print_error(f"the lease {ticket.lease} is lost: {error}")
                return

    with blocked():
        visits = [visit()]
        watcher = threading.Thread(target=watch, name="isof-keeper", daemon=True)
        watcher.start()
    try:
        yield
    finally:
        is_over.set()
        visits[0].close()
        watcher.join()
