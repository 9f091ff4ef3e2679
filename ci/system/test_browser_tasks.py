"""What an operator does in the browser, against the real gateway."""

import json
import re

import pytest
from api_checks import PASSWORD, bring_up, new_key, peer_named
from browsing import (
    axe_violations,
    fill,
    finish,
    heading,
    keep_picture,
    log_in,
    new_page,
    press,
    saved,
)
from playwright.sync_api import expect

from lab.addresses import HOST
from lab.api import peers_path
from lab.keys import KeyPair, text
from lab.traffic import reach

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


def test_the_first_account(site, gateway, browser):
    """It comes first: the others make accounts."""
    with new_page(browser) as page:
        page.goto("/tunnels")
        expect(heading(page, "Set up this gateway")).to_be_visible()
        assert axe_violations(page) == []
        fill(page, {"One-time secret": "a guess", "Name": "admin"})
        fill(page, {"Password": PASSWORD, "Password again": PASSWORD})
        press(page, "Create the account")
        expect(page.get_by_role("alert")).to_contain_text("not the one-time secret")
        fill(page, {"One-time secret": (gateway.state_dir / "setup-secret").read_text()})
        page.keyboard.press("Enter")
        expect(heading(page, "Tunnels")).to_be_visible()
        press(page, "Log out")
        expect(heading(page, "Log in")).to_be_visible()


def test_an_mtu_is_automatic_until_one_is_typed(site, page):
    name, api = site.bench.tunnel_name(), site.gateway.api
    api.call("POST", "wireguard", {"name": name, "listen_port": 51990})
    page.goto(f"/tunnels/{name}")
    for before, typed, shown in (("", "1420", "1420"), ("1420", "", "1420 (automatic)")):
        press(page, "Edit")
        page.get_by_text("More settings").click()
        expect(page.get_by_label("MTU", exact=True)).to_have_value(before)
        fill(page, {"MTU": typed})
        press(page, "Save")
        expect(page.get_by_text(shown, exact=True)).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
    api.call("DELETE", f"wireguard/{name}")


def test_a_tunnel_made_in_the_browser_carries_a_ping(site, page):
    name = site.bench.tunnel_name()
    press(page, "New tunnel")
    fill(page, {"Name": name, "Address in the tunnel": "10.97.0.1/24"})
    press(page, "Create and continue")
    expect(heading(page, "The far side")).to_be_visible()
    fill(page, {"Name": "Lisbon office", "Networks behind it": "10.96.0.0/24"})
    press(page, "Add the peer")
    expect(page.get_by_text("Waiting for the first handshake")).to_be_visible()
    expect(page.get_by_text("ip route add 10.96.0.0/24 via 10.1.0.1")).to_be_visible()
    assert page.get_by_alt_text("QR code").evaluate("image => image.decode().then(() => true)")
    assert axe_violations(page) == []

    reach(bring_up(site, 200, saved(page, f"Download {name}.conf").decode()), HOST[4])
    expect(page.get_by_text("Connected.")).to_be_visible()
    press(page, "Go to the peer")
    expect(page.get_by_text("Up", exact=True)).to_be_visible()


@pytest.mark.parametrize(("encoding", "port"), [("utf-8-sig", 51901), ("utf-16", 51902)])
def test_an_import_is_previewed_first(site, gateway, page, encoding, port):
    name, file = site.bench.tunnel_name(), site.bench.folder / "office.conf"
    content = (
        f"[Interface]\r\nPrivateKey = {text(KeyPair().private)}\r\nListenPort = {port}\r\n"
        f"PostUp = reboot\r\n[Peer]\r\n# Name = Depot Süd\r\nPublicKey = {new_key()}\r\n"
    )
    page.goto("/import")
    fill(page, {"Name of the tunnel": name, "Or paste it": content.replace(str(port), "many")})
    press(page, "Preview")
    expect(page.get_by_role("alert")).to_contain_text("Line 3: ListenPort")
    file.write_bytes(content.encode(encoding))
    page.get_by_label("Choose a file").set_input_files(file)
    expect(page.get_by_label("Or paste it")).to_have_value(re.compile(str(port)))
    press(page, "Preview")
    expect(page.get_by_role("region", name="Preview")).to_contain_text("PostUp")
    assert gateway.api.request("GET", f"wireguard/{name}").status_code == 404
    press(page, "Import with 1 peer")
    expect(page.get_by_role("link", name="Depot Süd")).to_be_visible()


def test_a_refused_edit_is_shown_at_its_field_and_kept(site, gateway, page):
    page.goto(f"/tunnels/{site.tunnel.name}/peer?name=peer+2")
    press(page, "Edit")
    fill(page, {"Networks": "10.2.3.0/24", "Keepalive, in seconds": "15"})
    press(page, "Save")
    networks = page.get_by_label("Networks", exact=True)
    expect(networks).to_have_accessible_description(re.compile("'peer 2'.*'peer 3'"))
    expect(networks).to_have_value("10.2.3.0/24")
    expect(networks).to_be_focused()
    assert axe_violations(page) == []

    fill(page, {"Networks": "10.95.0.0/24"})
    press(page, "Save")
    expect(page.get_by_text("The traffic of peer 'peer 2'")).to_be_visible()
    assert axe_violations(page) == []
    finish(page, "Apply")
    expect(page.get_by_role("region", name="Settings")).to_contain_text("10.95.0.0/24")
    assert gateway.api.get(peers_path(site.tunnel.name, "peer 2"))["persistent_keepalive"] == 15


def test_a_countdown_and_a_rollback(site, gateway, page):
    revision, path = gateway.api.get("status")["revision"], peers_path(site.tunnel.name, "peer 4")
    page.goto(f"/tunnels/{site.tunnel.name}/peer?name=peer+4")
    press(page, "Delete")
    page.get_by_label("unless I keep it").check()
    finish(page, "Apply")
    expect(page.get_by_role("timer")).to_be_visible()
    press(page, "Keep it")
    expect(page.get_by_role("timer")).to_be_hidden()
    assert gateway.api.request("GET", path).status_code == 404

    page.get_by_role("link", name="Changes").click()
    page.get_by_role("link", name=f"Revision {revision}", exact=True).click()
    press(page, "Roll back to this")
    expect(page.get_by_role("dialog")).to_contain_text("peer 4")
    finish(page, "Apply")
    expect(page.get_by_role("cell", name=f"Rolled back to revision {revision}")).to_be_visible()
    assert gateway.api.get(path)["name"] == "peer 4"


def test_a_viewer_cannot_write(site, gateway, browser):
    revision = gateway.api.get("status")["revision"]
    with new_page(browser) as page:
        log_in(page, gateway, "viewer")
        page.goto(f"/tunnels/{site.tunnel.name}")
        for name in ("Add a peer", "Edit", "Disable", "Delete"):
            expect(page.get_by_role("button", name=name)).to_be_disabled()
        page.get_by_role("button", name="Delete").press("Enter")
        expect(page.get_by_text("takes the role operator, and yours is viewer")).to_be_visible()
        page.goto("/system/users")
        expect(page.get_by_text("For admins only")).to_be_visible()
        status = page.evaluate(
            """async (path) => {
                const session = await (await fetch("/api/v1/session")).json();
                const headers = {"X-CSRF-Token": session.csrf_token};
                return (await fetch(path, {method: "DELETE", headers})).status;
            }""",
            f"/api/v1/wireguard/{site.tunnel.name}",
        )
    assert status == 403 and gateway.api.get("status")["revision"] == revision


def test_markup_in_a_name_stays_text(site, gateway, page):
    name = """<img src=x onerror=alert(1)>/../%41 #?&"'"""
    gateway.api.call("POST", peers_path(site.tunnel.name), peer_named(name))
    page.goto(f"/tunnels/{site.tunnel.name}")
    page.get_by_label("Search peers").fill("<img")
    page.get_by_role("link", name=name).click()
    expect(heading(page, name)).to_be_visible()
    press(page, "Disable")
    expect(page.get_by_role("dialog")).to_contain_text(name)
    finish(page, "Apply")
    expect(page.get_by_text("Disabled", exact=True)).to_be_visible()
    assert page.locator("img[src=x]").count() == 0


def test_peers_are_sorted_and_paged_and_the_view_is_in_the_url(site, page, flow):
    first = page.get_by_role("group", name="Peers").get_by_role("link").first
    page.goto(f"/tunnels/{site.tunnel.name}?search=peer")
    press(page, "Peer")
    press(page, "Next")
    expect(first).to_have_text("peer 52")
    page.reload()
    expect(first).to_have_text("peer 52")
    press(page, "Received")
    expect(first).to_have_text(flow.peer.peer.document()["name"])
    press(page, "Received")
    expect(first).to_have_text("peer 2")


def test_routes_ping_and_downloads(gateway, page):
    page.goto("/network")
    press(page, "Add a route")
    fill(page, {"Destination": "10.94.0.0/16", "Next hop": "203.0.113.1"})
    press(page, "Add the route")
    expect(page.get_by_label("Next hop")).to_have_accessible_description(re.compile("No port"))
    fill(page, {"Next hop": HOST[4]})
    press(page, "Add the route")
    expect(page.get_by_role("cell", name="10.94.0.0/16", exact=True)).to_be_visible()

    page.goto("/diagnostics")
    fill(page, {"Address": HOST[4], "Seconds, at most": "1"})
    press(page, "Ping")
    expect(page.get_by_text(re.compile(r"(\d) of \1 answered"))).to_be_visible()
    assert saved(page, "Capture") and saved(page, "Support bundle")
    page.goto("/network")
    expect(page.get_by_role("group", name="Neighbours")).to_contain_text(HOST[4])

    page.goto("/system/backup")
    page.get_by_label("Do not encrypt it").check()
    backup = saved(page, "Download a backup")
    assert json.loads(backup)["content"]["config"]["routes"][-1]["to"] == "10.94.0.0/16"
    gateway.api.call("PUT", "routes", gateway.document["routes"])
    upload = {"name": "b", "mimeType": "text/plain", "buffer": backup}
    page.get_by_label("Backup file").set_input_files(upload)
    press(page, "Review")
    finish(page, "Apply")
    expect(page.get_by_text("Added route '10.94.0.0/16'")).to_be_visible()


def test_stages_are_pinned_and_the_automatic_plan_is_one_click_away(gateway, page):
    core = gateway.api.get("hardware")["cores"][0]["id"]
    page.goto("/hardware")
    page.get_by_role("radio", name="pipeline").click()
    page.get_by_role("radio", name="rx").click()
    page.get_by_role("button", name=f"Core {core} ").click()
    press(page.get_by_role("region", name="Cores"), "Review")
    finish(page, "Apply and restart")
    expect(page.get_by_text("Changed the dataplane settings")).to_be_visible()
    assert gateway.api.get("dataplane")["stage_cores"]["rx"] == core
    # The message also leaves by itself, so a click must not wait for its button.
    page.get_by_label("Dismiss").evaluate_all("buttons => buttons.forEach(b => b.click())")
    expect(page.get_by_text("Changed the dataplane settings")).to_be_hidden()
    press(page, "Use the automatic plan")
    finish(page, "Apply and restart")
    expect(page.get_by_text("Changed the dataplane settings")).to_be_visible()
    assert gateway.api.get("dataplane")["mode"] == "auto"
    gateway.wait_until_healthy()


def test_capacity_is_estimated_for_this_server_and_for_another(gateway, page):
    page.goto("/hardware")
    panel = page.get_by_role("region", name="Capacity")
    press(panel, "Estimate")
    expect(panel.get_by_role("status")).to_contain_text("The limit is its packet cores")
    expect(panel).to_contain_text(gateway.api.get("capacity", size=1420)["summary"])
    panel.get_by_label("Server").select_option("Another")
    panel.get_by_label("Packet cores").fill("many")
    press(panel, "Estimate")
    expect(panel.get_by_label("Packet cores")).to_have_attribute("aria-invalid", "true")
    panel.get_by_label("Packet cores").fill("16")
    press(panel, "Estimate")
    expect(panel).to_contain_text("Projected to encrypt 3.29 Mpps")
    expect(panel.get_by_role("row", name="100 Gbit/s")).to_contain_text("(projection)")
    keep_picture(page, "capacity")
    assert not axe_violations(page)
