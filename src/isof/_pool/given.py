"""The leases that `isof exec` holds for its program."""

import fcntl
import struct
import time
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from .._errors import BusyError, LeaseEndedError, PoolError
from .._secret_files import read_secret
from .model import DeviceInfo, LeaseInfo, Ticket, Wish

_RETRY_S = 0.02


class Given:
    """Giving a lease back doesn't end it. The program's processes claim each by a lock."""

    def __init__(self, path: str) -> None:
        def parse(fields: object) -> list[Ticket]:
            try:
                return TypeAdapter(list[Ticket]).validate_python(fields)
            except ValidationError:
                raise PoolError(
                    f"{path}, which ISOF_LEASES names, is not from `isof exec`"
                ) from None

        self._path = Path(path)
        tickets = read_secret(self._path, "the leases of `isof exec`,", PoolError, parse)
        self.tickets = {ticket.lease: ticket for ticket in tickets}
        self._claims: dict[str, BinaryIO] = {}

    def acquire(self, wish: Wish, timeout_s: float) -> list[Ticket]:
        if wish.hold_s or wish.labels or wish.subnet:
            raise PoolError("under `isof exec`, give it the labels, subnet and time instead")
        fitting = [
            ticket.lease
            for ticket in self.tickets.values()
            if wish.node in (None, ticket.node, ticket.name, ticket.address)
            and wish.takes_kind(ticket.kind)
            and wish.memory_bytes <= ticket.memory_bytes
        ]
        if len(fitting) < wish.count:
            raise PoolError(
                f"the pool can never give {wish}: `isof exec` leased {len(self.tickets)}, "
                f"of which {len(fitting)} fit"
            )
        deadline = time.monotonic() + timeout_s
        while not (claims := self._claim(fitting, wish.count)):
            if time.monotonic() >= deadline:
                raise BusyError(f"the pool did not have {wish} free within {timeout_s:g} s")
            time.sleep(_RETRY_S)
        self._claims.update(claims)
        return [self.tickets[lease] for lease in claims]

    def ticket(self, lease: str) -> Ticket:
        if lease not in self.tickets:
            raise LeaseEndedError(f"`isof exec` gave this program no lease {lease!r}")
        return self.tickets[lease]

    def release(self, lease: str) -> None:
        if claim := self._claims.pop(self.ticket(lease).lease, None):
            claim.close()

    def devices(self) -> list[DeviceInfo]:
        def is_free(lease: str) -> bool:
            claims = self._claim([lease], 1)
            for claim in claims.values():
                claim.close()
            return bool(claims)

        return [
            DeviceInfo(
                **ticket.model_dump(include=set(DeviceInfo.model_fields)),
                state="free" if is_free(lease) else "leased",
            )
            for lease, ticket in self.tickets.items()
        ]

    def leases(self) -> list[LeaseInfo]:
        raise PoolError("under `isof exec` a program has its devices, but no access to the pool")

    def links(self) -> None:
        """They are the pool's to know. Its routes still apply."""

    def close(self) -> None:
        for lease in list(self._claims):
            self.release(lease)

    def _claim(self, leases: list[str], count: int) -> dict[str, BinaryIO]:
        """All or nothing. Each lease has a byte of the file, locked while its claim is open."""
        claims: dict[str, BinaryIO] = {}
        with ExitStack() as opened:
            for lease in leases:
                one_byte = struct.pack(
                    "hhqqi", fcntl.F_WRLCK, 0, [*self.tickets].index(lease), 1, 0
                )
                try:
                    file = opened.enter_context(self._path.open("r+b"))
                    fcntl.fcntl(file, fcntl.F_OFD_SETLK, one_byte)
                except BlockingIOError:
                    file.close()
                    continue
                except OSError as error:
                    raise PoolError(
                        f"can't claim a lease of `isof exec`: {error.strerror}"
                    ) from None
                claims[lease] = file
                if len(claims) == count:
                    opened.pop_all()
                    return claims
        return {}
