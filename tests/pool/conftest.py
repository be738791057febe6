"""Served pools. Tests that don't harm the manager share one, which is emptied after each."""

import itertools
from contextlib import ExitStack, closing, suppress

import pytest
from harness.pools import ServedPool
from harness.waiting import eventually

import isof
from isof._pool.model import Links

_numbers = itertools.count()


@pytest.fixture(scope="package")
def shared_pool(tmp_path_factory):
    with closing(ServedPool(tmp_path_factory.mktemp("pool"))) as served:
        yield served


@pytest.fixture
def served(shared_pool):
    """A manager with no nodes."""
    yield shared_pool
    eventually(lambda: _empty(shared_pool))
    shared_pool.close_nodes_and_clients()
    shared_pool.call("PUT", "links", Links())


def _empty(served):
    overview = served.call("GET", "overview")
    # A lease may end by itself meanwhile, and a request may still be giving up its slots.
    with suppress(isof.LeaseEndedError, isof.BusyError):
        for lease in overview["leases"]:
            served.call("DELETE", f"leases/{lease['id']}")
        for node in overview["nodes"]:
            served.call("DELETE", "nodes", node=node["node"])
        return not overview["queue"]
    return False


@pytest.fixture
def new_user(served):
    """Makes a `Pool` of a new user, with the user's `name` and `access_file` added."""

    def new_user():
        name = f"user{next(_numbers)}"
        access_file = served.issue(name)
        pool = served.connect(access_file)
        pool.name, pool.access_file = name, access_file
        return pool

    return new_user


@pytest.fixture
def ann(new_user):
    return new_user()


@pytest.fixture
def bob(new_user):
    return new_user()


@pytest.fixture
def start_pool(tmp_path):
    """Starts a manager of the test's own."""
    with ExitStack() as started:
        yield lambda *options: started.enter_context(closing(ServedPool(tmp_path, *options)))
