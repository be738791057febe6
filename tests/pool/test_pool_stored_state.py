"""State folders outlive versions of ISOF. The schema here is frozen: never change it to fit."""

import hashlib
import json
import sqlite3
import time
from contextlib import closing

import pytest
from harness.programs import Program
from harness.waiting import PATIENCE_S

from isof._pool.access import read_access_file

TOKEN = "anns-token-of-version-1"

VERSION_1 = """
CREATE TABLE nodes (virtual_id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE leases (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE members (name TEXT PRIMARY KEY, role TEXT NOT NULL, token_hash TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO settings VALUES ('links', 'null');
PRAGMA user_version = 1;
"""
NODE = {
    "node": "00000000000000aa",
    "virtual_id": 0,
    "name": "old",
    "key": "1" * 32,
    "next_key": None,
    "address": None,
    "subnet": "lab",
    "box": "left",
    "own_labels": {"board": "u50"},
    "admin_labels": {"rack": "2"},
    "is_drained": True,
    "power_command": ["true"],
    "kind": "software",
    "slots": 2,
    "memory_bytes": 4096,
}
LEASE = {
    "id": "0123456789ab",
    "request": "request-1",
    "user": "ann",
    "node": NODE["node"],
    "slot": 1,
    "boot": 5,
    "epoch": 3,
    "began_at": 1_700_000_000.0,
}


@pytest.fixture
def database(tmp_path):
    (tmp_path / "state").mkdir()
    return tmp_path / "state" / "pool.sqlite"


def write(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def refusal_to_serve(database):
    options = ["--state", database.parent, "--listen", "127.0.0.1:0"]
    with Program("-m", "isof", "pool", "serve", *options) as program:
        line = program.line()
        assert "listening on" not in line
        assert program.process.wait(PATIENCE_S) != 0
        assert not program.process.stdout.read(), "more than one line"
    return line


def test_a_state_of_version_1_opens(database, start_pool, tmp_path):
    ends_at = time.time() + 3600
    rows = f"""
        INSERT INTO nodes VALUES (7, '{json.dumps(NODE)}');
        INSERT INTO leases VALUES ('{LEASE["id"]}', '{json.dumps(LEASE | {"ends_at": ends_at})}');
        INSERT INTO members VALUES ('ann', 'user', '{hashlib.sha256(TOKEN.encode()).hexdigest()}');
    """
    write(database, VERSION_1 + rows)
    served = start_pool()
    read_access_file(served.admin_file).model_copy(update={"token": TOKEN}).write(tmp_path / "ann")
    (lease,) = served.connect(tmp_path / "ann").leases()
    assert (lease.id, lease.user, lease.name, lease.slot) == (LEASE["id"], "ann", "old", 1)
    assert lease.ends_at == pytest.approx(ends_at, abs=1)
    node = served.node("old")
    assert (node["virtual_id"], node["subnet"], node["is_drained"]) == (7, "lab", True)
    assert (node["labels"], node["slots"]) == ({"board": "u50", "rack": "2"}, ["offline", "leased"])


def test_a_newer_state_is_refused_and_left_as_it_is(database):
    write(database, "CREATE TABLE novelties (name TEXT); PRAGMA user_version = 99;")
    before = database.read_bytes()
    assert "schema version 99" in refusal_to_serve(database)
    assert database.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_by_name(database):
    database.write_text("not a database " * 100)
    assert str(database) in refusal_to_serve(database)


def test_a_database_restored_with_a_loose_mode_is_made_private(database, start_pool):
    write(database, VERSION_1)
    database.chmod(0o644)
    start_pool()
    assert not [path for path in database.parent.glob("pool.*") if path.stat().st_mode & 0o077]
