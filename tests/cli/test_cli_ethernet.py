"""The commands on raw Ethernet, inside a private segment."""

import json

import numpy as np
import pytest
from harness import needs
from harness.ethernet import Segment

pytestmark = pytest.mark.root

JOB = ("run", "add_one", "source=in.npy", "result=out.npy")
NOBODY = f"{Segment.HOST}/02:00:00:00:ff:ff"


@pytest.fixture(autouse=True)
def segment():
    with Segment.private() as segment, segment.namespace.entered():
        yield segment


@pytest.fixture
def without_raw_rights():
    return {"wrapper": [needs.tool("setpriv"), "--bounding-set=-net_raw", "--inh-caps=-net_raw"]}


def test_a_node_is_found_used_and_diagnosed(cli, segment, numbers):
    assert cli.report("devices", "--scan", segment.HOST) == []
    station = segment.add_station()
    node = cli.serve("--ethernet", station, "--slots", "2")
    address = segment.address_of(station)
    assert f"Ethernet {station}/{address.partition('/')[2]}" in node.line
    assert node.address.startswith("127.0.0.1:")

    slots = cli.report("devices", "--scan", segment.HOST)
    assert [(slot["address"], slot["slot"]) for slot in slots] == [(address, 0), (address, 1)]
    assert cli.report("devices", "--node", address) == slots

    options = ("--node", address, "--key-file", "node.key")
    device = cli.report(*JOB, *options)["device"]
    assert (device["path"], device["protocol"], device["sealed"]) == ("network", "idma", True)
    assert np.array_equal(np.load("out.npy"), numbers + 1)
    findings = {each["check"]: each for each in cli.report("doctor", *options)["findings"]}
    assert findings["MTU"]["status"] == findings["kernel"]["status"] == "ok"
    assert "takes only iDMA" in cli.fail(*JOB, *options, "--protocol", "irdma")


@pytest.mark.parametrize(
    "arguments",
    [
        f"node --key-file other.key --ethernet {Segment.HOST}",
        f"devices --scan {Segment.HOST}",
        f"devices --node {NOBODY}",
        f"bench --node {NOBODY} --key-file other.key",
    ],
)
def test_without_the_right_it_says_which(cli, wrong_key, without_raw_rights, arguments):
    assert "needs CAP_NET_RAW" in cli.fail(*arguments.split(), **without_raw_rights)


def test_doctor_names_the_missing_right(cli, without_raw_rights):
    outcome = cli.run("doctor", "--json", "--node", NOBODY, **without_raw_rights)
    assert "needs CAP_NET_RAW" in json.loads(outcome.stdout)["findings"][-1]["detail"]
    cli.error_line(outcome)


@pytest.mark.parametrize("arguments", ["node --key-file other.key --ethernet", "devices --scan"])
def test_a_missing_interface_is_named_beside_the_real_ones(cli, wrong_key, arguments):
    line = cli.fail(*arguments.split(), "eth9")
    assert "no interface 'eth9'" in line
    assert Segment.HOST in line
