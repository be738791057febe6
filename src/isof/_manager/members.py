"""Who may call the manager. Only a hash of each token is kept."""

import hashlib
import secrets
import time

from .._errors import ArgumentError, AuthenticationError, BusyError
from .._pool.core import log
from .._pool.manager import Manager
from .._pool.model import Member

# Each member may make this many calls a second, and save up two seconds' worth.
CALLS_PER_S = 500
_MAX_MEMBERS = 10_000


class RateLimitError(BusyError):
    pass


class Members:
    def __init__(self, manager: Manager) -> None:
        self._core = manager.core
        self._desk = manager.desk
        with self._core.changing():
            self._by_hash = self._core.store.members()
        self._spent_until: dict[str, float] = {}

    def all(self) -> list[Member]:
        return list(self._by_hash.values())

    def knows(self, token: str) -> Member | None:
        return self._by_hash.get(_hash(token))

    def admit(self, token: str) -> Member:
        """Counts a call. For one thread only."""
        if not (member := self.knows(token)):
            raise AuthenticationError(
                "the pool doesn't know this token, or has revoked it; ask its admin for access"
            )
        now = time.monotonic()
        spent_until = max(self._spent_until.get(member.name, 0), now - 2)
        if spent_until > now:
            raise RateLimitError(f"{member.name} has made more than {CALLS_PER_S} calls a second")
        self._spent_until[member.name] = spent_until + 1 / CALLS_PER_S
        return member

    def issue(self, member: Member, *, replace: bool = False) -> str:
        with self._core.changing():
            others = {key: each for key, each in self._by_hash.items() if each.name != member.name}
            if len(others) < len(self._by_hash) and not replace:
                raise ArgumentError(f"{member.name} has access already; revoke that first")
            if len(others) >= _MAX_MEMBERS:
                raise ArgumentError(f"the pool has {_MAX_MEMBERS} members, the most it can have")
            token = secrets.token_urlsafe(32)
            self._core.store.put_member(member, _hash(token))
            self._by_hash = others | {_hash(token): member}
        log("access issued", name=member.name, role=member.role)
        return token

    def revoke(self, name: str) -> None:
        """Also ends the member's leases and requests."""
        with self._core.changing() as now:
            others = {key: each for key, each in self._by_hash.items() if each.name != name}
            if len(others) == len(self._by_hash):
                raise ArgumentError(f"the pool has no member named {name!r}")
            if not any(member.role == "admin" for member in others.values()):
                raise ArgumentError(f"{name} is the last admin; issue another admin's file first")
            self._desk.evict(name, now)
            self._core.save_leases()
            self._core.store.remove_member(name)
            self._by_hash = others
        log("access revoked", name=name)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
