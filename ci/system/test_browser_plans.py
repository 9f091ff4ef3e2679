"""Plans that move traffic, routes, and a change that cuts its author off, from the LAN."""

import re

import pytest
from api_checks import new_key, peer_named
from browsing import (
    PHONE,
    browser_in,
    fill,
    finish,
    keep_picture,
    log_in,
    look_at,
    new_page,
    press,
)
from cli_support import Cli
from playwright.sync_api import expect

from lab.addresses import GATEWAY_LAN, HOST
from lab.api import peers_path
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("single")

MOVED = "10.1.0.77"


@pytest.fixture(scope="module")
def browser(plan):
    plan.gateway.listen = ("0.0.0.0", 8443)
    with browser_in(plan.bench, plan.host) as started:
        yield started


@pytest.fixture(scope="module")
def site(plan, browser):
    plan.add_peer()
    plan.start()
    return plan


@pytest.fixture
def page(site, browser):
    before = site.gateway.api.get("config")
    with new_page(browser, base_url=f"https://{GATEWAY_LAN[4]}:8443") as opened:
        log_in(opened, site.gateway)
        yield opened
    site.gateway.api.call("PUT", "config", before)


def review(page):
    return page.get_by_role("group", name="The plan")


def test_a_peer_that_takes_from_the_lan_is_reviewed(site, gateway, page):
    tunnel = site.tunnel.name
    gateway.api.call("POST", peers_path(tunnel), peer_named("depot"))
    moves = f"Traffic to 10.1.0.128/25 moves from port 'lan' to peer 'depot' of tunnel '{tunnel}'."
    page.goto(f"/tunnels/{tunnel}/peer?name=depot")
    press(page, "Edit")
    fill(page, {"Networks": "10.1.0.128/25"})
    press(page, "Save")
    expect(review(page)).to_contain_text(moves)
    look_at(page, "a prefix changes hands")

    cli, command = Cli.beside(gateway), ("peer", "edit", tunnel, "depot", "--allowed-ips")
    assert moves in cli.refusal(*command, "10.1.0.128/25")
    assert gateway.api.get(peers_path(tunnel, "depot"))["allowed_ips"] != ["10.1.0.128/25"]
    assert moves in cli(*command, "10.1.0.128/25", "--yes")


def test_a_long_import_keeps_its_buttons_in_view_and_counts_the_rest(site, gateway, page):
    gateway.api.call(
        "PATCH", peers_path(site.tunnel.name, "peer 2"), {"allowed_ips": "10.2.0.0/16"}
    )
    text = f"[Interface]\nPrivateKey = {new_key()}\n" + "".join(
        f"[Peer]\nPublicKey = {new_key()}\nAllowedIPs = 10.2.{n // 256}.{n % 256}/32\n"
        for n in range(1100)
    )
    page.set_viewport_size(PHONE)
    page.goto("/import")
    # Chromium takes a minute to `fill` so many lines on a busy machine.
    box = page.get_by_label("Or paste it", exact=True)
    box.evaluate("(box, text) => box.setRangeText(text)", text)
    box.dispatch_event("input")
    fill(page, {"Name of the tunnel": site.bench.tunnel_name()})
    press(page, "Preview")
    press(page, "Import with 1,100 peers")
    expect(review(page)).to_contain_text("Traffic to 10.2.0.0/32 moves from peer 'peer 2'")
    expect(review(page)).to_contain_text("not named here: 100.")
    expect(review(page)).to_contain_text("And 901 more")
    for name in ("Apply", "Cancel"):
        expect(page.get_by_role("button", name=name, exact=True)).to_be_in_viewport(ratio=1)
    keep_picture(page, "a long plan")
    finish(page, "Cancel")


def test_a_route_is_edited_as_one_change(gateway, page):
    page.goto("/network")
    routes = page.get_by_role("group", name="Routes")
    expect(routes.get_by_role("row", name="0.0.0.0/0")).to_contain_text("Outside")
    press(page, "Add a route")
    fill(page, {"Destination": "0.0.0.0", "Next hop": HOST[4]})
    press(page, "Add the route")
    asked = re.compile(r"Did you mean 0\.0\.0\.0/0")
    expect(page.get_by_label("Destination")).to_have_accessible_description(asked)
    fill(page, {"Destination": "10.2.2.128/25"})
    press(page, "Add the route")
    expect(review(page)).to_contain_text("Traffic to 10.2.2.128/25 moves from peer 'peer 2'")
    finish(page, "Apply")
    expect(routes.get_by_role("row", name="10.2.2.128/25")).to_contain_text("Inside")
    look_at(page, "routes")

    revision = gateway.api.get("status")["revision"]
    press(page, "Edit 10.2.2.128/25")
    fill(page, {"Next hop": "10.1.0.9"})
    press(page, "Save")
    expect(review(page)).to_contain_text(f"from the router {HOST[4]} on port 'lan' to the router")
    finish(page, "Apply")
    expect(routes.get_by_role("row", name="10.2.2.128/25")).to_contain_text("10.1.0.9")
    latest = gateway.api.get("revisions")["items"][0]
    assert (latest["number"], latest["summary"]) == (revision + 1, "Changed route '10.2.2.128/25'")

    cli = Cli.beside(gateway)
    assert "Changed route" in cli("route", "edit", "10.2.2.128/25", "--via", "10.1.0.8", "--yes")
    cli("route", "add", "0.0.0.0/0", "--via", HOST[4])
    found = cli.json("route", "list", "--search", " 10.2.2.200 ")
    assert [(item["route"]["via"], item["zone"]) for item in found] == [
        ("192.0.2.254", "outside"),
        ("10.1.0.8", "inside"),
        (HOST[4], "inside"),
    ]
    assert "give --zone" in cli.refusal("route", "delete", "0.0.0.0/0")
    assert "[" not in cli.refusal("route", "add", "10.8.0.0/16", "--via", "203.0.113.1")
    cli("route", "delete", "0.0.0.0/0", "--zone", "inside", "--yes")
    assert len(gateway.api.get("routes")) == len(gateway.document["routes"]) + 1


def move_the_lan_port(page):
    page.goto("/network")
    press(page, "Edit lan")
    fill(page, {"Addresses": f"{MOVED}/24"})
    press(page, "Save")
    expect(review(page).get_by_role("link")).to_have_text(f"https://{MOVED}:8443/")
    press(page, "Apply")
    waiting = page.get_by_role("dialog", name="Waiting for the gateway")
    expect(waiting.get_by_role("timer")).to_be_visible()
    return waiting


@pytest.mark.holds_packets
def test_a_change_that_cuts_its_author_off_is_kept_at_the_new_address(gateway, browser, page):
    link = move_the_lan_port(page).get_by_role("link", name=MOVED)
    look_at(page, "cut off")
    wait_for(lambda: gateway.api.get("status")["pending"], "the change")
    with new_page(browser, base_url=link.get_attribute("href")) as moved:
        log_in(moved, gateway)
        press(moved, "Keep it")
        expect(moved.get_by_role("timer")).to_be_hidden()
    assert gateway.api.get("ports")[0]["addresses"] == [f"{MOVED}/24"]
    assert gateway.api.get("status")["lapsed"] is None


@pytest.mark.holds_packets
def test_a_lapse_says_that_it_was_rolled_back(gateway, page):
    move_the_lan_port(page)
    revision = wait_for(lambda: gateway.api.get("status")["pending"], "the change")["revision"]
    gateway.stop()  # which ends the time at once
    gateway.start_stored()
    lapse = f"Revision {revision} was rolled back, as nobody kept it in time"
    expect(page.get_by_role("dialog", name="The gateway is back")).to_contain_text(lapse)
    look_at(page, "back after a lapse")
    page.goto("/tunnels")
    expect(page.get_by_text(lapse)).to_be_visible()
    assert f"Revision {revision} was rolled back" in Cli.beside(gateway)("status")
    press(page, "Got it")
    expect(page.get_by_text(lapse)).to_be_hidden()
