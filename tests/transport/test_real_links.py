"""Real interfaces and addresses, in network namespaces of the tests' own."""

from contextlib import closing

import pytest
from harness.jobs import check_add_one
from harness.targets import SoftwareTarget

from benchmarks.namespaces import End, join, namespace

pytestmark = [pytest.mark.root, pytest.mark.slow]


@pytest.fixture
def ends():
    with namespace("host") as near, namespace("node") as far:
        yield End(near, "e0", "192.0.2.1"), End(far, "e0", "192.0.2.2")


@pytest.fixture
def open_across(ends, tmp_path):
    """Joins the ends, starts a node at one, and opens its device from the other."""
    near, far = ends
    nodes = []

    def open_across(mtu, family):
        join(near, far, mtu_bytes=mtu)
        if family == "ipv6":
            near.namespace.ip("address", "add", "2001:db8::1/64", "dev", "e0", "nodad")
            far.namespace.ip("address", "add", "2001:db8::2/64", "dev", "e0", "nodad")
        with far.namespace.entered():
            host = "[2001:db8::2]" if family == "ipv6" else far.address
            nodes.append(SoftwareTarget(tmp_path, host=host))
        with near.namespace.entered():
            return nodes[-1].open()

    yield open_across
    for node in nodes:
        node.close()


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
@pytest.mark.parametrize("mtu", [1280, 1500, 9000])
def test_the_link_is_used_at_its_mtu(open_across, mtu, family):
    device = open_across(mtu, family)
    assert (device.path, device.mtu) == ("network", mtu)
    check_add_one(device, 4 << 20)


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_connection_survives_a_shrinking_mtu(ends, open_across, family):
    device = open_across(9000, family)
    check_add_one(device)
    for end in ends:
        end.namespace.ip("link", "set", end.interface, "mtu", "1280")
    check_add_one(device)


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "[::]"])
def test_replies_come_from_the_address_that_was_asked(tmp_path, wildcard):
    with (
        namespace("addresses") as private,
        private.entered(),
        closing(SoftwareTarget(tmp_path, host=wildcard)) as node,
    ):
        # The host's socket is connected, so it would hear no reply from another address.
        for host in ("127.0.0.2", "127.0.0.3"):
            with node.open_at(f"{host}:{node.address.rpartition(':')[2]}") as device:
                check_add_one(device)
