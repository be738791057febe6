"""The page's pictures and sums, from made-up overviews."""

import itertools
import math

import pytest
from playwright.sync_api import expect

from .browsers import sign_in
from .overviews import full, mesh, node, overview, ring, star

pytestmark = pytest.mark.slow

BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"


def show(page, served, pool):
    page.route("**/v1/overview", lambda route: route.fulfill(json=pool))
    sign_in(page, served, served.admin_file)


@pytest.mark.parametrize(
    ("count", "pairs"),
    [
        (3, ring(3)),
        (32, star(32)),
        (32, full(30)),
        (1000, None),
        (1000, ring(13) + ring(1000)[13:-1]),
    ],
    ids=["3-ring", "32-star", "32-full", "1000-boxes", "1000-ring-and-chain"],
)
def test_every_node_is_drawn_inside_the_picture_and_covers_no_other(page, served, count, pairs):
    show(page, served, overview([node(at) for at in range(count)], pairs))
    boxes = page.locator("#topology .node rect").evaluate_all(BOXES)
    (frame,) = page.locator("#topology svg").evaluate_all(BOXES)
    assert len(boxes) == count
    assert page.locator("#topology .link").count() == len(pairs or ())
    for box in boxes:
        assert box["width"] >= 10
        assert frame["left"] <= box["left"] < box["right"] <= frame["right"]
        assert frame["top"] <= box["top"] < box["bottom"] <= frame["bottom"]
    for one, other in itertools.combinations(boxes, 2):
        assert abs(one["x"] - other["x"]) >= one["width"] or (
            abs(one["y"] - other["y"]) >= one["height"]
        )


def test_a_mesh_is_drawn_unfolded(page, served):
    show(page, served, overview([node(at) for at in range(32)], mesh(8, 4)))
    boxes = page.locator("#topology .node rect").evaluate_all(BOXES)
    places = [(box["x"] / box["width"], box["y"] / box["height"]) for box in boxes]
    for row in range(4):
        xs = [x for x, _ in places[8 * row : 8 * row + 8]]
        assert xs in (sorted(xs), sorted(xs, reverse=True))
    assert max(math.dist(places[one], places[other]) for one, other in mesh(8, 4)) < 3


def test_a_large_pool_lists_trouble_first_and_pages_and_filters_the_rest(page, served):
    nodes = [node(at) for at in range(118)]
    nodes.append(node(118, slots=["quarantined"]))
    nodes.append(node(119, state="found", slots=[], subnet=None, box=None))
    show(page, served, overview(nodes))
    rows = page.locator("#nodes tbody tr")
    expect(rows.first).to_contain_text("1 quarantined")
    expect(page.locator("#topology")).to_contain_text("Found, not enrolled")
    for _ in range(3):
        page.get_by_role("button", name="Next").click()
    expect(rows).to_have_count(20)
    page.get_by_label("Filter nodes").fill("found")
    expect(rows).to_contain_text(["Its key is not enrolled."])
    expect(page.locator("#topology .node:not(.dimmed)")).to_have_count(1)


def test_rates_come_from_the_readings_times_and_survive_restarts(page, served):
    show(page, served, overview([]))
    expect(page.locator("#topology")).to_contain_text("No nodes yet")
    steps = [
        # The page's clock, seen_at, bytes_in, and the rate to show.
        (0, 100, 5000, None),
        (1, 102, 7000, 1000),
        (2, 102.00001, 7000, 1000),  # The same reading again.
        (3, 103, 40, None),  # The node has restarted.
        (4, 104, 540, 500),
        (8, 104, 540, None),  # It has fallen silent.
        (9, 50, 600, None),  # The manager's clock was set back.
        (10, 51, 600, 0),
    ]
    script = """async (readings) => {
        const { Traffic, latest } = await import("/static/traffic.js");
        const traffic = new Traffic();
        return readings.map(([at, node]) => {
            traffic.record([node, { ...node, node: "twin" }], at);
            return [traffic.of(node.node), traffic.total].map((h) => latest(h)?.bytes_in ?? null);
        });
    }"""
    readings = [[at, node(1, seen_at=seen, bytes_in=n).model_dump()] for at, seen, n, _ in steps]
    assert page.evaluate(script, readings) == [[rate, rate and 2 * rate] for *_, rate in steps]
