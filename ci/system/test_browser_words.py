"""Errors in the page's words, forms that send only their edits, and things that do not exist."""

import re

import pytest
from browsing import axe_violations, fill, finish, heading, keep_picture, log_in, new_page, press
from playwright.sync_api import expect

from lab.api import peers_path

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

NOT_FOR_PAGES = re.compile(r"`|\[\d+\]|Errno|private_key")


@pytest.fixture(scope="module")
def site(plan):
    plan.add_peer()
    plan.add_peer()
    plan.add_route("10.4.0.0/16", "10.1.0.9")
    plan.start()
    return plan


@pytest.fixture(scope="module")
def page(site, browser):
    with new_page(browser) as opened:
        log_in(opened, site.gateway)
        yield opened


def expect_complaint(form, label, text):
    """At that box, and nowhere else in the form."""
    expect(form.get_by_label(label, exact=True)).to_have_accessible_description(re.compile(text))
    expect(form.get_by_role("alert")).to_have_count(1)
    expect(form.get_by_role("alert")).not_to_contain_text(NOT_FOR_PAGES)


def test_a_clash_is_shown_at_the_box_that_was_changed(site, gateway, page):
    dialog = page.get_by_role("dialog")
    page.goto("/network")
    press(page, "Edit lan")
    fill(dialog, {"Addresses": "10.11.0.1/24"})
    press(dialog, "Save")
    expect_complaint(dialog, "Addresses", "The route to 10.4.0.0/16 needs the address")
    keep_picture(page, "an address that a route needs")
    assert axe_violations(page) == []
    finish(page, "Cancel")

    press(page, "Remove lan")
    toast = page.locator(".toast")
    expect(toast).to_contain_text("Port 'lan' cannot be removed while the route to 10.4.0.0/16")
    expect(toast).not_to_contain_text(NOT_FOR_PAGES)
    keep_picture(page, "a port that a route needs")
    press(toast, "Dismiss")

    press(page, "Add a route")
    fill(dialog, {"Destination": "10.5.0.0/16", "Next hop": "10.77.0.1"})
    press(dialog, "Add the route")
    expect_complaint(dialog, "Next hop", "No port reaches 10.77.0.1")

    later = gateway.api.get(peers_path(site.tunnel.name, "peer 3"))
    page.goto(f"/tunnels/{site.tunnel.name}/peer?name=peer+2")
    press(page, "Edit")
    fill(dialog, {"Public key": later["public_key"]})
    press(dialog, "Save")
    expect_complaint(dialog, "Public key", "has the same key as peer 'peer 3'")


def test_a_complaint_about_something_else_is_not_put_at_a_box_of_the_same_name(site, page):
    """The request is made to spoil another route than the form's, as no form could."""

    def spoil_the_first(route):
        first, *others = site.gateway.api.get("routes")
        routes = [first | {"via": "10.77.0.1"}, *others, route.request.post_data_json]
        route.continue_(method="PUT", post_data=routes)

    page.goto("/network")
    page.route("**/api/v1/routes?*", spoil_the_first, times=1)
    press(page, "Add a route")
    dialog = page.get_by_role("dialog")
    fill(dialog, {"Destination": "10.5.0.0/16", "Next hop": "10.1.0.9"})
    press(dialog, "Add the route")
    expect(dialog.get_by_role("alert")).to_contain_text("Route 0.0.0.0/0, next hop: no port")
    expect(dialog.locator("[aria-invalid=true]")).to_have_count(0)
    keep_picture(page, "a complaint about another route")


def test_the_tunnel_after_the_last_is_refused_for_the_limit(site, gateway, page):
    """The form's tunnel is sent with 1,023 more, as making them would take a minute."""
    document = gateway.api.get("config")

    def among_many(route):
        many = [{"name": f"t{n}", "listen_port": 1000 + n} for n in range(1023)]
        tunnels = [*document["wireguard"], *many, route.request.post_data_json]
        url = route.request.url.replace("/wireguard", "/config")
        route.continue_(method="PUT", url=url, post_data=document | {"wireguard": tunnels})

    page.goto("/new-tunnel")
    page.route("**/api/v1/wireguard?dry_run=true", among_many, times=1)
    press(page, "Create and continue")
    complaint = page.locator("form").get_by_role("alert")
    expect(complaint).to_have_text("WireGuard: there would be 1,025 tunnels; the limit is 1,024.")


def test_the_port_form_sends_only_what_was_changed_in_it(gateway, page):
    page.goto("/network")
    press(page, "Edit lan")
    dialog = page.get_by_role("dialog")
    addresses = [*gateway.api.get("ports")[0]["addresses"], "10.12.0.1/24"]
    gateway.api.call("PATCH", "ports/lan", {"addresses": addresses})
    expect(page.locator("td", has_text="10.12.0.1/24")).to_be_attached()
    fill(dialog, {"Device": "linux:undone"})
    fill(dialog, {"Device": "linux:eth-lan", "MTU": "1400"})
    with page.expect_request(lambda request: request.method == "PATCH") as sent:
        press(dialog, "Save")
    assert sent.value.post_data_json == {"mtu": 1400}


def test_what_does_not_exist_says_so_and_offers_nothing(site, gateway, page):
    main = page.get_by_role("main")
    for path, kind in {
        "/changes/999": "revision",
        "/changes/latest": "revision",
        "/system/nothing": "page",
        "/system/appliance": "page",
        "/nowhere": "page",
    }.items():
        page.goto(path)
        expect(main).to_contain_text(f"There is no such {kind}")
        expect(main.get_by_role("button")).to_have_count(0)
    keep_picture(page, "no such page")
    assert axe_violations(page) == []

    page.goto("/changes/1")
    expect(main.get_by_role("button", name="Download")).to_be_visible()
    page.route(
        "**/api/v1/revisions/1", lambda route: route.continue_(url=route.request.url + "999")
    )
    # A change has the page read again.
    gateway.api.call("PATCH", f"wireguard/{site.tunnel.name}", {"clamp_mss": False})
    expect(heading(page, "Not found")).to_be_visible()
    expect(main.get_by_role("button")).to_have_count(0)
