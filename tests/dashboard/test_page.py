"""The dashboard against a real manager and real nodes."""

import re

import pytest
from playwright.sync_api import expect

from isof._pool.model import Links, NodeChange

from .activity import lossy_node, waiting_for, writing
from .browsers import sign_in
from .web import token_of

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)"><b>&amp;'


@pytest.fixture(scope="module")
def user_file(served):
    served.add_node("plain")
    served.add_node("marked")
    change = NodeChange(name=MARKUP, subnet="<i>net", labels={"<u>": "</dd>"})
    served.call("PATCH", "nodes", change, node="marked")
    return served.issue("<s>ci")


def row(page, name):
    return page.locator("#nodes tr", has=page.get_by_role("button", name=name, exact=True))


def test_the_token_lasts_for_the_tab_and_signing_out_leaves_nothing(page, served, user_file):
    token = token_of(user_file)
    page.goto(f"https://{served.address}/")
    page.get_by_label("Or paste its token").fill(f" {token} ")
    page.keyboard.press("Enter")
    expect(row(page, "plain")).to_contain_text("online")
    page.reload()
    expect(row(page, "plain")).to_be_visible()
    assert token not in page.url + page.content()
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Or paste its token")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    assert served.node("plain")["node"] not in page.content()


def test_wrong_files_and_tokens_are_explained(page, served, user_file):
    page.goto(f"https://{served.address}/")
    chooser, notice = page.get_by_label("Choose your access file"), page.get_by_role("alert")
    chooser.set_input_files(served.folder / "plain.key")
    expect(notice).to_contain_text("plain.key is not an ISOF access file")
    chooser.set_input_files(served.join_file)
    expect(notice).to_contain_text("this needs a user's access file")
    for token, reason in [("ünï", "not a token"), ("x" * 43, "doesn't know this token")]:
        page.get_by_label("Or paste its token").fill(token)
        page.keyboard.press("Enter")
        expect(notice).to_contain_text(reason)


def test_leases_and_the_queue_show_names_as_text(page, served, user_file):
    sign_in(page, served, user_file)
    with served.connect(user_file).lease(node=MARKUP) as device:
        with waiting_for(served, user_file, MARKUP):
            expect(page.locator("#queue td")).to_contain_text(["<s>ci", f"on node {MARKUP}"])
            expect(page.locator("#leases td")).to_contain_text([f"<s>ci{device.lease}", MARKUP])
            expect(row(page, MARKUP)).to_contain_text("1 leased")
            expect(page.locator("#topology")).to_contain_text("<i>net")
            page.locator("#topology .node.leased").click()
            expect(page.get_by_role("dialog", name=MARKUP)).to_contain_text("<u>=</dd>")
            assert page.locator(":is(main, dialog) :is(img, b, i, s, u)").count() == 0
        expect(page.locator("#queue")).to_have_text("Nobody is waiting.")
    expect(page.locator("#leases")).to_have_text("Nothing is leased.")


def test_traffic_and_retransmits_show_for_their_node_and_in_total(page, served, user_file):
    sign_in(page, served, user_file)
    with (
        lossy_node(served, "lossy"),
        served.connect().lease(node="lossy", path="network") as device,
    ):
        with writing(device):
            busy, some = re.compile(r"[1-9].* [kM]B/s"), re.compile(r"[1-9].*/s")
            expect(row(page, "lossy").locator(".number")).to_have_text(
                [re.compile("s$"), busy, "0 B/s", some]
            )
            expect(page.locator("#summary [data-rate]")).to_have_text([busy, "0 B/s", some])
            expect(page.locator("#summary path.bytes_in")).to_have_attribute("d", re.compile("L"))
            expect(row(page, "plain").locator(".number").nth(1)).to_have_text("0 B/s")
        expect(page.locator("#summary [data-rate]").first).to_have_text("0 B/s")


def test_a_dead_node_shows_its_problem_and_its_links_as_down(page, served, user_file):
    doomed = served.add_node("doomed")
    served.call("PUT", "links", Links(links=[("plain", "doomed"), ("plain", MARKUP)]))
    sign_in(page, served, user_file)
    expect(page.locator("#topology .link:not(.down)")).to_have_count(2)
    doomed.kill()
    expect(row(page, "doomed")).to_contain_text("offline")
    expect(row(page, "doomed").locator(".remark")).to_contain_text(doomed.address)
    expect(page.locator("#topology .link.down")).to_have_count(1)
    expect(page.locator("#topology .node", has_text="doomed")).to_contain_text("✕ offline")


def test_the_keyboard_reaches_a_node_and_keeps_its_place_through_updates(page, served, user_file):
    sign_in(page, served, user_file)
    page.get_by_label("Filter nodes").fill("PLAIN")
    expect(page.locator("#nodes tbody tr")).to_have_count(1)
    page.keyboard.press("Tab")
    served.call("PATCH", "nodes", NodeChange(is_drained=True), node="plain")
    expect(row(page, "plain")).to_contain_text("drained")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(served.node("plain")["address"])
    page.keyboard.press("Escape")
    expect(row(page, "plain").get_by_role("button")).to_be_focused()


def test_a_revoked_token_ends_the_view(page, served, user_file):
    sign_in(page, served, served.issue("nightly"))
    served.call("DELETE", "members", name="nightly")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    expect(page.get_by_label("Or paste its token")).to_be_visible()
    assert served.node("plain")["node"] not in page.content()
    assert page.evaluate("sessionStorage.length") == 0


def test_it_says_that_the_manager_is_gone_and_recovers(page, served, user_file):
    sign_in(page, served, user_file)
    served.kill()
    try:
        expect(page.get_by_role("alert")).to_contain_text("unreachable. This is the pool as of")
        expect(page.get_by_role("status")).to_contain_text("Not live")
    finally:
        served.start()
    expect(page.get_by_role("status")).to_contain_text("Live")
    expect(page.locator("#notice")).to_be_hidden()
