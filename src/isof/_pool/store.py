"""A pool's state in SQLite. Each method has written to the disk when it returns."""

import dataclasses
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import PoolError
from .model import Member
from .roster import Lease, NodeRecord

SCHEMA_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE nodes (virtual_id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE leases (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE members (name TEXT PRIMARY KEY, role TEXT NOT NULL, token_hash TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class Store:
    """For one thread at a time. With no path, nothing outlives it."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.problem: str | None = None  # Why the latest write failed.
        with self._explained("open"):
            self._database = sqlite3.connect(path or ":memory:", check_same_thread=False)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                self._database.close()
                raise PoolError(
                    f"{path} has schema version {version}, and this ISOF reads version "
                    f"{SCHEMA_VERSION}; upgrade ISOF"
                )
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            )
            if version == 0:
                self._database.executescript(_SCHEMA)

    def nodes(self) -> list[NodeRecord]:
        rows = self._read("SELECT virtual_id, record FROM nodes ORDER BY virtual_id")
        return [NodeRecord(**json.loads(record) | {"virtual_id": own}) for own, record in rows]

    def put_node(self, record: NodeRecord) -> NodeRecord:
        """A virtual id of 0 is replaced by one that no node has ever had."""
        with self._writing():
            row = self._database.execute(
                "REPLACE INTO nodes VALUES (?, ?)", (record.virtual_id or None, _encode(record))
            )
        return dataclasses.replace(record, virtual_id=row.lastrowid or 0)

    def remove_node(self, record: NodeRecord) -> None:
        with self._writing():
            self._database.execute("DELETE FROM nodes WHERE virtual_id = ?", (record.virtual_id,))

    def leases(self) -> list[Lease]:
        rows = self._read("SELECT record FROM leases ORDER BY rowid")
        return [Lease(**json.loads(record)) for (record,) in rows]

    def change_leases(self, added: Iterable[Lease], removed: Iterable[str]) -> None:
        with self._writing():
            self._database.executemany("DELETE FROM leases WHERE id = ?", zip(removed))
            self._database.executemany(
                "INSERT INTO leases VALUES (?, ?)", ((each.id, _encode(each)) for each in added)
            )

    def members(self) -> dict[str, Member]:
        """By their tokens' hashes."""
        rows = self._read("SELECT token_hash, name, role FROM members ORDER BY name")
        return {digest: Member.checked(name=name, role=role) for digest, name, role in rows}

    def put_member(self, member: Member, token_hash: str) -> None:
        with self._writing():
            self._database.execute(
                "REPLACE INTO members VALUES (?, ?, ?)", (member.name, member.role, token_hash)
            )

    def remove_member(self, name: str) -> None:
        with self._writing():
            self._database.execute("DELETE FROM members WHERE name = ?", (name,))

    def links(self) -> list[tuple[str, str]] | None:
        rows = self._read("SELECT value FROM settings WHERE name = 'links'")
        links = json.loads(rows[0][0]) if rows else None
        return None if links is None else [(one, other) for one, other in links]

    def put_links(self, links: list[tuple[str, str]] | None) -> None:
        with self._writing():
            self._database.execute("REPLACE INTO settings VALUES ('links', ?)", [json.dumps(links)])

    def close(self) -> None:
        self._database.close()

    def _read(self, query: str) -> list[tuple[str, ...]]:
        with self._explained("read"):
            return self._database.execute(query).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained("write"), self._database:
            yield
        self.problem = None

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self.problem = f"the manager can't {verb} its state in {self._path}: {error}"
            raise StoreError(self.problem) from None


class StoreError(PoolError):
    pass


def _encode(record: NodeRecord | Lease) -> str:
    return json.dumps(vars(record))
