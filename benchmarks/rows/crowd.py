"""A lease's time in a large simulated pool with many clients, from asking until its ticket is here.

Each client is a user of its own, on a thread with a TLS connection that is already open.
"""

import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from isof._pool.connecting import remote
from isof._pool.desk import LONGEST_WAIT_S
from isof._pool.model import Wish
from isof._pool.sources import Served

from ..errors import BenchmarkError
from ..pools import SCARCE, SCARCE_NODES, SIMULATED_NODES, ServedPool, await_true
from ..processes import TIMEOUT_S
from ..results import Figure, Result, percentile_99
from ..rounds import Settings

_CLIENTS = 100
# Long enough for every waiting client to renew its request, as they all do at about one time.
_ROUND_S = LONGEST_WAIT_S


def all_asking(served: ServedPool, settings: Settings) -> list[Result]:
    """All begin at the same moment, and lease and release with no pause."""
    together = threading.Barrier(_CLIENTS, timeout=TIMEOUT_S)

    def loop(client: Served) -> list[float]:
        together.wait()
        return _lease_for_a_round(client)

    with _clients(served, _CLIENTS) as clients, ThreadPoolExecutor(_CLIENTS) as threads:
        rounds = [
            [each for times in threads.map(loop, clients) for each in times]
            for _ in range(settings.rounds)
        ]
    return [_result(f"{_CLIENTS} clients leasing at once", rounds)]


def past_the_queue(served: ServedPool, settings: Settings) -> list[Result]:
    """The others wait for the scarce nodes, which are all held. One client leases any other."""
    with (
        _clients(served, _CLIENTS + 1) as (client, *others),
        ThreadPoolExecutor(_CLIENTS) as threads,
    ):
        held = client.acquire(Wish(count=SCARCE_NODES, labels=SCARCE), TIMEOUT_S)
        try:
            waits = [threads.submit(_lease_ms, other, Wish(labels=SCARCE)) for other in others]
            await_true(lambda: len(served.overview().queue) == _CLIENTS, f"{_CLIENTS} waiting")
            rounds = [_lease_for_a_round(client) for _ in range(settings.rounds)]
            if (waiting := len(served.overview().queue)) != _CLIENTS:
                raise BenchmarkError(f"{waiting} clients were waiting at the end, not {_CLIENTS}")
        finally:
            for ticket in held:
                client.release(ticket.lease)
        for wait in waits:
            wait.result()  # Fails unless it was served in the end.
    return [_result(f"{_CLIENTS} clients waiting in the queue", rounds)]


def _lease_for_a_round(client: Served) -> list[float]:
    deadline = time.monotonic() + _ROUND_S
    times_ms = []
    while time.monotonic() < deadline:
        times_ms.append(_lease_ms(client, Wish()))
    return times_ms


def _lease_ms(client: Served, wish: Wish) -> float:
    start = time.perf_counter()
    [ticket] = client.acquire(wish, TIMEOUT_S)
    seconds = time.perf_counter() - start
    client.release(ticket.lease)
    return seconds * 1e3


@contextmanager
def _clients(served: ServedPool, count: int) -> Iterator[list[Served]]:
    with ExitStack() as stack:
        remotes = [stack.enter_context(closing(remote(served.issue()))) for _ in range(count)]
        for each in remotes:
            each.call("GET", "whoami")
        yield [Served(each) for each in remotes]


def _result(crowd: str, rounds: Sequence[Sequence[float]]) -> Result:
    work = f"Lease p99, {SIMULATED_NODES:,} simulated nodes, {crowd}"
    details = {
        "leases": [len(each) for each in rounds],
        "median_ms": [statistics.median(each) for each in rounds],
        "slowest_ms": [max(each) for each in rounds],
    }
    return Result(work, Figure([*map(percentile_99, rounds)], "ms"), "≤", 250, details=details)
