"""Who may do what, how much of it, and where the secrets stay."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from harness.jobs import check_add_one
from harness.waiting import PATIENCE_S

import isof
from isof._keys import read_key_file
from isof._manager import members
from isof._manager.guards import MAX_BODY_BYTES, refusal
from isof._manager.members import CALLS_PER_S
from isof._pool.access import read_access_file
from isof._pool.connecting import remote
from isof._pool.desk import MAX_WAITING_PER_USER
from isof._pool.manager import Manager
from isof._pool.model import Enrolment, LeaseRequest, Member
from isof._pool.store import Store

from .https import https
from .model_nodes import record

OPEN_TO = {
    "user": {"whoami", "devices", "overview", "leases", "requests"},
    "node": {"whoami", "join"},
    None: set(),
}


def saved(path, content):
    path.write_bytes(content)
    path.chmod(0o600)
    return path


@pytest.mark.parametrize("role", OPEN_TO)
def test_every_call_of_the_api_is_refused_to_the_roles_that_it_is_not_for(served, ann, role):
    with https(served, {"user": ann.access_file, "node": served.join_file}.get(role)) as call:
        paths = json.loads(call("GET", "/openapi.json")[1])["paths"]
        guarded = [path for path in paths if path.startswith("/v1/")]
        assert "/v1/members" in guarded
        for path in guarded:
            for method in paths[path]:
                status, _ = call(method.upper(), path)
                if path.split("/")[2] in OPEN_TO[role]:
                    assert status not in (401, 403), (method, path)
                else:
                    assert status == (403 if role else 401), (method, path)


def test_a_user_touches_only_their_own_leases_and_an_admin_can_only_end_them(served, ann, bob):
    served.add_inner_node("a")
    device, admin = ann.lease(), served.connect()
    for attempt in (bob.attach, bob.release, admin.attach):
        with pytest.raises(isof.LeaseEndedError, match="you have no lease"):
            attempt(device.lease)
    check_add_one(device)
    admin.release(device.lease)
    assert not ann.leases()


def test_a_nodes_file_cannot_lease(served):
    served.add_inner_node("a")
    with pytest.raises(isof.AuthenticationError, match="needs a user's access file"):
        served.connect(served.join_file).lease()


def test_a_join_file_cannot_replace_a_key_or_move_a_node(served, ann):
    node = served.add_inner_node("a")
    other = served.add_inner_node("b")
    enrolment = Enrolment(node=node.node, key="1" * 32, address=other.address)
    with (
        closing(remote(served.join_file)) as joiner,
        pytest.raises(isof.AuthenticationError, match="only an admin can replace"),
    ):
        joiner.call("POST", "join", enrolment)
    assert ann.lease(node="a").address == node.address


def test_revoking_access_ends_the_users_leases_and_waiting_requests(served, ann, bob):
    served.add_inner_node("a", slots=2)
    device, _ = ann.lease(), ann.hold(600)
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(ann.lease, timeout=PATIENCE_S)
        served.await_queue(1)
        served.call("DELETE", "members", name=ann.name)
        with pytest.raises(isof.AuthenticationError, match="revoked"):
            waiter.result()
    assert not served.call("GET", "overview")["queue"]
    bob.lease_many(2)
    with pytest.raises(isof.LeaseEndedError):
        device.load("add_one")
    with pytest.raises(isof.AuthenticationError, match="revoked"):
        isof.connect(ann.access_file)


def test_the_last_admin_cannot_be_revoked(served):
    with pytest.raises(isof.ArgumentError, match="the last admin"):
        served.call("DELETE", "members", name="admin")


def test_a_server_with_another_certificate_gets_no_request(served, ann, tmp_path):
    # The server would carry this request out, had it been sent.
    access = read_access_file(served.admin_file).model_copy(update={"fingerprint": "0" * 64})
    access.write(tmp_path / "access.json")
    with closing(remote(tmp_path / "access.json")) as misled:
        for _ in range(2):
            with pytest.raises(isof.AuthenticationError, match="lacks the certificate"):
                misled.call("DELETE", "members", name=ann.name)
    assert ann.leases() == []


def test_a_request_that_is_too_large_or_of_unstated_length_is_refused(served, ann):
    for headers in ({"Content-Length": str(MAX_BODY_BYTES + 1)}, {"Transfer-Encoding": "chunked"}):
        with https(served, ann.access_file) as call:
            status, answer = call("POST", "/v1/leases", **headers)
        assert (status, str(MAX_BODY_BYTES) in answer) == (413, True)


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"\xff\xfe\x00",
        b"[" * 100_000,
        b'{"id": "12345678", "timeout_s": NaN}',
        b'{"id": "12345678", "wish": {"count": 257}}',
        b'{"id": "12345678", "wish": {"node": "\\ud800"}}',
        b'{"id": "12345678", "\\ud800": 1}',
        b'{"id": "12345678", "wish": {"memory_bytes": 1' + b"0" * 5000 + b"}}",
    ],
    ids=lambda body: ascii(body[-24:]),
)
def test_a_malformed_request_is_the_callers_error(served, ann, body):
    with https(served, ann.access_file) as call:
        assert call("POST", "/v1/leases", body)[0] in (400, 422)


def test_a_user_who_calls_too_often_is_slowed_and_nobody_else(monkeypatch):
    # A real manager on a busy host may be unable to answer that many calls a second.
    with closing(Manager(Store())) as manager:
        everyone = members.Members(manager)
        eager, calm = (everyone.issue(Member(name=name, role="user")) for name in "ab")
    now = [1000.0]
    monkeypatch.setattr(members, "time", SimpleNamespace(monotonic=lambda: now[0]))
    for _ in range(2 * CALLS_PER_S - 1):
        everyone.admit(eager)
    with pytest.raises(isof.BusyError, match=f"more than {CALLS_PER_S} calls a second") as refused:
        for _ in range(3):
            everyone.admit(eager)
    assert refusal(refused.value).status_code == 429
    everyone.admit(calm)
    now[0] += 0.1
    everyone.admit(eager)


def test_a_user_can_have_only_so_many_requests_waiting():
    with closing(Manager(Store())) as manager:
        with manager.core.changing() as now:
            manager.core.ledger.put_node(record(1), now)
        for number in range(MAX_WAITING_PER_USER):
            manager.desk.ask("ann", LeaseRequest(id=f"request-{number}"))
        with pytest.raises(isof.BusyError, match=f"{MAX_WAITING_PER_USER} requests waiting"):
            manager.desk.ask("ann", LeaseRequest(id="one-too-many"))
        manager.desk.ask("bob", LeaseRequest(id="request-0"))


def test_secrets_stay_in_private_files_and_out_of_logs_listings_and_errors(served, ann):
    node, key_file = served.add_inner_node("a"), served.folder / "a.key"
    secrets = [node.key.secret.hex(), "hunter2"]
    served.change("a", power_command=["false", "hunter2"])
    assert served.call("POST", "nodes/key", node="a")
    secrets.append(read_key_file(key_file).secret.hex())
    device = served.connect().lease()
    secrets.append(served.call("GET", f"leases/{device.lease}/ticket")["key"])
    files = (served.admin_file, served.join_file, ann.access_file)
    tokens = [read_access_file(path).token for path in files]

    shown = [served.call("GET", path) for path in ("overview", "devices", "leases", "members")]
    with https(served, served.admin_file) as call:
        shown.append(call("POST", "/v1/nodes", json.dumps({"key": secrets[0]})))
        shown.append(call("POST", "/v1/nodes", json.dumps({"node": "a", "key": secrets[0] + "0"})))
    text = repr([shown, served.log(), read_access_file(ann.access_file), device])
    assert device.lease in repr(served.log())
    assert not [secret for secret in secrets + tokens if secret in text]

    state = served.admin_file.parent
    filled = [path for path in state.iterdir() if path.stat().st_size]
    assert {stat.S_IMODE(path.stat().st_mode) for path in [*filled, key_file, *files]} == {0o600}
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    stored = b"".join(path.read_bytes() for path in state.glob("pool.sqlite*"))
    assert not [token for token in tokens if token.encode() in stored]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text) | {"note": "für Ann"}, sort_keys=True).encode(),
    ],
    ids=["notepad", "powershell", "annotated"],
)
def test_an_access_file_works_as_people_save_it(ann, tmp_path, monkeypatch, resave):
    path = saved(tmp_path / "my pool (1).txt", resave(ann.access_file.read_text()))
    (tmp_path / "link").symlink_to(path)
    monkeypatch.setenv("ISOF_POOL", str(tmp_path / "link"))
    with isof.connect() as pool:
        assert pool.devices() == []


@pytest.mark.parametrize(
    ("damage", "mode", "wording"),
    [
        (lambda text: text, 0o644, "chmod 600"),
        (lambda text: text[:-9], 0o600, "not a whole ISOF access file"),
        (lambda text: "", 0o600, "not a whole ISOF access file"),
        (lambda text: text.replace('"version": 1', '"version": 2'), 0o600, "upgrade ISOF"),
    ],
)
def test_a_bad_access_file_is_explained_and_not_quoted(ann, tmp_path, damage, mode, wording):
    path = saved(tmp_path / "access.json", damage(ann.access_file.read_text()).encode())
    path.chmod(mode)
    with pytest.raises(isof.PoolError, match=wording) as failure:
        isof.connect(path)
    assert read_access_file(ann.access_file).token not in str(failure.value)
