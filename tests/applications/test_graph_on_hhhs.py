"""A partitioned graph on a 4 x 4 HHHS of nodes, between which only the topology's links exist."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from harness.jobs import check_copy, noise
from harness.native import compile_library

import isof
from isof._image.container import pack_native
from isof.planner import Topology, read_topology, write_topology

from .wired_pool import wired_pool

pytestmark = [pytest.mark.slow, pytest.mark.root]

LANES = STAGES = 4
WORDS = {"tile": 16_384, "edge": 256}
ITEMS = 6
RELAYS = {"fpga0", "fpga4", "fpga8", "fpga12"}


@pytest.fixture(scope="module")
def hhhs():
    return read_topology("hhhs:4x4")


@pytest.fixture(scope="module")
def topology_file(hhhs, tmp_path_factory):
    path = tmp_path_factory.mktemp("topology") / "hhhs.toml"
    write_topology(path, hhhs)
    return path


@pytest.fixture(scope="module")
def wired(topology_file, tmp_path_factory):
    with wired_pool(tmp_path_factory.mktemp("hhhs"), topology_file) as wired:
        yield wired


@pytest.fixture
def pool(wired):
    with isof.connect(wired.served.admin_file) as pool:
        yield pool


@pytest.fixture(scope="module")
def halo_image(tmp_path_factory):
    def buffer(name, offset, direction, length):
        place = {"offset": offset, "direction": direction, "length": length}
        return {"name": name, "kind": "buffer", "dtype": "uint32", **place}

    arguments = [
        buffer("tile", 0x10, "in", "tile_words"),
        buffer("left", 0x18, "in", "edge_words"),
        buffer("right", 0x20, "in", "edge_words"),
        buffer("next", 0x28, "out", "tile_words"),
        buffer("edge", 0x30, "out", "edge_words"),
        *(
            {"name": name, "kind": "scalar", "dtype": "uint32", "offset": offset}
            for name, offset in (("tile_words", 0x38), ("edge_words", 0x3C), ("salt", 0x40))
        ),
    ]
    folder = tmp_path_factory.mktemp("halo")
    library = compile_library("halo", folder, Path(__file__).parent).read_bytes()
    (folder / "halo.isof").write_bytes(
        pack_native({"name": "halo", "arguments": arguments}, library)
    )
    return folder / "halo.isof"


def steps():
    """Stage by stage, so that taking nodes in order sends each tile to another cluster.

    A lane's tiles are large, and belong in one cluster. Its edges branch to the two lanes beside
    it at three stages. They can't all start or end at a relay, so some take three hops.
    """
    for salt, (stage, lane) in enumerate(itertools.product(range(STAGES), range(LANES))):
        inputs = {
            "tile": f"tile {stage} {lane}",
            "left": f"edge {stage} {(lane - 1) % LANES}",
            "right": f"edge {stage} {(lane + 1) % LANES}",
        }
        yield inputs, {"next": f"tile {stage + 1} {lane}", "edge": f"edge {stage + 1} {lane}"}, salt


def buffers_at(stage):
    return {f"{kind} {stage} {lane}": WORDS[kind] for kind in WORDS for lane in range(LANES)}


@pytest.fixture
def stencil(halo_image):
    graph = isof.Graph()
    for inputs, outputs, salt in steps():
        graph.add(halo_image, inputs, outputs, {"salt": salt}, name=f"step {salt}")
    for stage in range(STAGES + 1):
        for name, words in buffers_at(stage).items():
            graph.buffer(name, words, np.uint32)
    return graph


def expected_of(item):
    buffers = dict(item)
    for inputs, outputs, salt in steps():
        tile, left, right = (buffers[name] for name in inputs.values())
        rows = 3 * tile.reshape(-1, left.size) + left + 5 * right + np.uint32(salt)
        buffers |= {outputs["next"]: rows.ravel(), outputs["edge"]: rows[-1]}
    return {name: buffers[name].tobytes() for name in buffers_at(STAGES)}


def byte_hops_of(pipeline, pool, hhhs):
    """Of one item."""
    numbers = {device.node: hhhs.names.index(device.name) for device in pool.devices()}
    places = {salt: numbers[pipeline.placement[f"step {salt}"].node] for _, _, salt in steps()}
    assert len(set(places.values())) == 16
    writers = {name: places[salt] for _, outputs, salt in steps() for name in outputs.values()}
    return sum(
        4 * WORDS[name.split()[0]] * (len(hhhs.route(writers[name], places[salt])) - 1)
        for inputs, _, salt in steps()
        for name in inputs.values()
        if name in writers
    )


def check_run(wired, pipeline, byte_hops):
    assert all(device.path == "network" and device.sealed for device in pipeline.devices)
    seeds = itertools.count()
    items = [
        {name: noise(words, np.uint32, next(seeds)) for name, words in buffers_at(0).items()}
        for _ in range(ITEMS)
    ]
    before = wired.traffic()
    for item, result in zip(items, pipeline.map(items, progress=False), strict=True):
        assert {name: array.tobytes() for name, array in result.items()} == expected_of(item)
    traffic = wired.traffic().since(before)
    assert traffic.packets_by_hop.keys() == {1, 2, 3}
    assert traffic.forwarded.keys() == RELAYS
    # Only a lower bound, since a busy machine adds retransmits.
    assert traffic.link_bytes > ITEMS * byte_hops


def test_a_node_reaches_only_its_neighbours(wired):
    assert (len(wired.addresses), len(wired.links)) == (16, 30)
    assert wired.pairs_in_reach() == {pair for link in wired.links for pair in (link, link[::-1])}


def test_a_partitioned_graph_takes_three_hops_at_most_and_fewer_than_in_lease_order(
    wired, pool, hhhs, stencil
):
    with stencil.place(pool, path="network") as pipeline:
        partitioned = byte_hops_of(pipeline, pool, hhhs)
        check_run(wired, pipeline, partitioned)
    with pool.lease_many(16, path="network") as devices, stencil.place(devices) as pipeline:
        in_lease_order = byte_hops_of(pipeline, pool, hhhs)
        check_run(wired, pipeline, in_lease_order)
    assert partitioned < 0.75 * in_lease_order


def test_the_counters_would_show_a_fourth_hop(wired, pool, hhhs, topology_file, tmp_path):
    without_a_global_link = hhhs.graph.copy()
    without_a_global_link.remove_edge(0, 4)
    write_topology(tmp_path / "detour.toml", Topology("detour", without_a_global_link))
    wired.set_links(tmp_path / "detour.toml")
    try:
        with pool.lease(node="fpga1") as source, pool.lease(node="fpga5") as destination:
            before = wired.traffic()
            check_copy(source, destination, 4096)
            assert wired.traffic().since(before).packets_by_hop.keys() == {1, 2, 3, 4}
    finally:
        wired.set_links(topology_file)
