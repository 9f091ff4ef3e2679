"""The far side's file and new keys, in the browser, with stock far ends that take them."""

import base64
import re

import pytest
from api_checks import files_holding, peer_named
from browsing import (
    URL,
    fill,
    finish,
    heading,
    log_in,
    look_at,
    new_page,
    press,
    saved,
)
from far_side_checks import Branch, setting, with_line
from playwright.sync_api import expect

from lab.addresses import HOST, LAN_PREFIX
from lab.api import peers_path
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

ADDRESS = "Its address in the tunnel"


@pytest.fixture(scope="module", autouse=True)
def strongswan(plan):
    return plan.add_stock_ipsec()


@pytest.fixture
def page(site, browser):
    with new_page(browser, permissions=["clipboard-write"]) as opened:
        log_in(opened, site.gateway)
        yield opened


def dialog(page, name):
    return page.get_by_role("dialog", name=name, exact=True)


def apply(page):
    press(dialog(page, "Review this change"), "Apply")
    expect(dialog(page, "Review this change")).to_have_count(0)


def answer(page, button, what="the private key"):
    question = dialog(page, f"Leave without {what}?")
    press(question, button)
    expect(question).to_have_count(0)


def add_peer(page, tunnel, name):
    page.goto(f"/tunnels/{tunnel}")
    press(page, "Add a peer")
    fill(page, {"Name": name})
    press(page, "Add the peer")
    expect(heading(page, "On the far side")).to_be_visible()


def test_two_branches_reach_each_other_by_the_files_that_were_chosen(site, gateway, page):
    tunnel, download = site.tunnel.name, f"Download {site.tunnel.name}.conf"
    request = {"name": "Porto", "allowed_ips": ["10.99.0.8/24", "10.61.0.0/24"]}
    first = gateway.api.call("POST", f"wireguard/{tunnel}/export/new-peer", request)["file"]
    porto = Branch(site, 208, first)
    porto.machine.add_addresses("lo", "10.61.0.1/32")

    page.goto(f"/tunnels/{tunnel}/new-peer")
    fill(page, {"Name": "Faro", "Networks behind it": "10.62.0.0/24", "Its DNS servers": "10.1"})
    page.get_by_label(LAN_PREFIX[6]).uncheck()
    expect(page.get_by_text(re.compile(r"These are the first 8 of \d{3}"))).to_be_visible()
    page.get_by_label("Search the branches").fill(" porto")
    page.get_by_label("10.61.0.0/24 Porto").check()
    press(page, "Add the peer")
    servers = page.get_by_label("Its DNS servers")
    expect(servers).to_have_accessible_description(re.compile("not an IP address"))
    page.get_by_text("More settings").click()
    fill(page, {"Its DNS servers": "10.1.0.53 corp.example", ADDRESS: "10.99.0.1/24"})
    press(page, "Add the peer")
    expect(page.get_by_label(ADDRESS)).to_have_accessible_description(re.compile("gateway's own"))
    look_at(page, "new peer on a hub")
    fill(page, {ADDRESS: "10.99.0.9/24, fd00:99:1::9/64"})
    press(page, "Add the peer")
    file = saved(page, download).decode()
    assert setting(file, "Address") == "10.99.0.9/24, fd00:99:1::9/64"
    assert setting(file, "DNS") == "10.1.0.53, corp.example"
    assert setting(file, "AllowedIPs") == "10.99.0.0/24, fd00:99:1::/64, 10.1.0.0/24, 10.61.0.0/24"
    allowed = gateway.api.get(peers_path(tunnel, "Faro"))["allowed_ips"]
    assert allowed == ["10.99.0.9/32", "fd00:99:1::9/128", "10.62.0.0/24"]
    faro = Branch(site, 209, file)
    faro.machine.add_addresses("lo", "10.62.0.1/32")
    reach(faro.machine, HOST[4])

    press(page, "Go to the peer")
    press(page, "Its file")
    private_key = f"PrivateKey = {setting(file, 'PrivateKey')}"
    again = with_line(saved(page, download).decode(), private_key)
    assert [line for line in again.splitlines() if "placeholder" not in line] == file.splitlines()

    reach(porto.machine, HOST[4])
    before = gateway.api.get(peers_path(tunnel, "Porto"))["state"]["last_handshake"]
    page.goto(f"/tunnels/{tunnel}/peer?name=Porto")
    press(page, "Its file")
    press(page, "Change its routes, DNS or endpoint")
    page.get_by_label("All of them").check()
    look_at(page, "a file's choices")
    press(page, "Save")
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text("10.2.")
    look_at(page, "a hub's file")
    state = gateway.api.get(peers_path(tunnel, "Porto"))["state"]
    assert state["up"] and state["last_handshake"] == before
    own_key = f"PrivateKey = {setting(first, 'PrivateKey')}"
    porto.take(with_line(saved(page, download).decode(), own_key))
    assert "10.61." not in setting(porto.file, "AllowedIPs")
    reach(porto.machine, HOST[4])
    faro.machine.run("ping", "-c1", "-w20", "-I", "10.62.0.1", "10.61.0.1")


def test_an_address_is_edited_as_it_is_typed(site, gateway, page):
    tunnel = site.tunnel.name
    peer = peer_named("Braga", allowed_ips=["10.99.0.20", "10.63.0.0/24"])
    gateway.api.call("POST", peers_path(tunnel), peer)
    page.goto(f"/tunnels/{tunnel}/peer?name=Braga")
    press(page, "Edit")
    expect(page.get_by_label(ADDRESS)).to_have_value("10.99.0.20/24")
    fill(page, {ADDRESS: "10.99.0.1/24"})
    press(page, "Save")
    expect(page.get_by_label(ADDRESS)).to_have_accessible_description(re.compile("gateway's own"))
    look_at(page, "a peer's address refused")
    fill(page, {ADDRESS: "10.99.0.21/25"})
    press(page, "Save")
    finish(page, "Apply")
    allowed = gateway.api.get(peers_path(tunnel, "Braga"))["allowed_ips"]
    assert allowed == ["10.99.0.21/32", "10.63.0.0/24"]
    press(page, "Its file")
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text("Address = 10.99.0.21/25")


def test_stock_wireguard_takes_each_new_key(site, gateway, page):
    tunnel = site.bench.tunnel_name()
    settings = {"name": tunnel, "listen_port": 51950, "addresses": ["10.95.0.1/24"]}
    gateway.api.call("POST", "wireguard", settings)
    add_peer(page, tunnel, "Sines")
    far = Branch(site, 210, saved(page, f"Download {tunnel}.conf").decode())
    reach(far.machine, HOST[4])
    press(page, "Go to the peer")

    def takes(file):
        assert far.is_cut_off_from(HOST[4])
        far.take(file)
        reach(far.machine, HOST[4])

    keys = dialog(page, "New keys for this peer")
    press(page, "Rotate keys")
    look_at(page, "rotate a peer's keys")
    press(keys, "New preshared key")
    apply(page)
    line = keys.locator("pre").inner_text()
    look_at(page, "a new preshared key")
    takes(with_line(far.file, line))
    expect(keys).to_contain_text("Connected.")
    finish(page, "Done")

    press(page, "Rotate keys")
    press(keys, "New key pair")
    apply(page)
    expect(keys.get_by_alt_text("QR code")).to_be_visible()
    look_at(page, "a new key pair")
    for close in (lambda: press(keys, "Close"), lambda: page.keyboard.press("Escape")):
        close()
        answer(page, "Stay")
    file = saved(page, f"Download {tunnel}.conf").decode()
    finish(page, "Done")
    assert all(
        setting(file, key) != setting(far.file, key) for key in ("PrivateKey", "PresharedKey")
    )
    takes(file)
    key = setting(file, "PrivateKey")
    raw = base64.b64decode(key)
    assert files_holding(gateway.state_dir, key.encode(), raw, raw.hex().encode()) == []
    assert key not in gateway.output()

    page.goto(f"/tunnels/{tunnel}")
    press(page, "Rotate the key")
    press(page, "New tunnel key")
    apply(page)
    told = dialog(page, f"A new key for {tunnel}")
    expect(told).to_contain_text("Peers that are back: 0 of 1")
    look_at(page, "a new tunnel key")
    old, new = told.locator("pre").all_inner_texts()
    takes(far.file.replace(old, new))


def test_strongswan_takes_a_new_preshared_key(site, page, strongswan):
    reach(site.host, strongswan.host[4])
    page.goto(f"/ipsec/{strongswan.name}")
    expect(page.get_by_role("button", name="Rotate the key")).to_be_visible()
    look_at(page, "an IPsec tunnel's actions")
    press(page, "Rotate the key")
    finish(page, "Apply")
    file = saved(page, f"Download penstock-{strongswan.name}.conf").decode()
    assert strongswan.tunnel.psk not in file
    expect(page.get_by_text("Waiting for the far side")).to_be_visible()
    look_at(page, "a new IPsec key")
    strongswan.far.load(file)
    expect(page.get_by_text(f"Connected to {strongswan.address}")).to_be_visible()
    reach(site.host, strongswan.host[4])


def test_links_and_back_ask_before_a_private_key_is_lost(site, page):
    tunnel = site.tunnel.name
    add_peer(page, tunnel, "not saved")
    file = page.get_by_role("region", name="On the far side").locator("pre")
    text, url = file.inner_text(), page.url
    link = page.get_by_role("navigation", name="Breadcrumb").get_by_role("link", name="Tunnels")
    link.click()
    expect(heading(page, "Leave without the private key?")).to_be_visible()
    look_at(page, "leaving a private key")
    answer(page, "Stay")
    for _ in range(2):
        page.evaluate("history.back()")
        answer(page, "Stay")
    assert (file.inner_text(), page.url) == (text, url)
    page.evaluate("history.back()")
    answer(page, "Leave anyway")
    expect(heading(page, tunnel)).to_be_visible()

    add_peer(page, tunnel, "given up")
    link.click()
    answer(page, "Leave anyway")
    expect(heading(page, "Tunnels")).to_be_visible()

    add_peer(page, tunnel, "copied")
    press(page, "Copy the file")
    may_unload = "dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    wait_for(lambda: page.evaluate(may_unload), "the copy to count")

    page.goto("/system/tokens")  # the browser's own question would be a fault
    press(page, "New token")
    fill(page, {"Name": "not copied"})
    press(page, "Make the token")
    press(page, "Done")
    answer(page, "Leave anyway", "the token")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_browser_asks_before_a_reload_or_closing_loses_a_private_key(site, browser):
    with browser.new_context(base_url=URL) as context:
        page = context.new_page()
        log_in(page, site.gateway)
        add_peer(page, site.tunnel.name, "reloaded")
        for leave in (
            lambda: page.evaluate("void setTimeout(() => location.reload())"),
            lambda: page.close(run_before_unload=True),
        ):
            with page.expect_event("dialog") as asked:
                leave()
            assert asked.value.type == "beforeunload"
            asked.value.dismiss()
            expect(heading(page, "On the far side")).to_be_visible()


def test_a_page_of_what_does_not_exist_offers_nothing(site, page):
    for path, kind in (
        ("tunnels/nope", "tunnel"),
        ("tunnels/nope/new-peer", "tunnel"),
        ("tunnels/nope/peer?name=x", "peer"),
        (f"tunnels/{site.tunnel.name}/peer?name=nope", "peer"),
        (f"tunnels/{site.tunnel.name}/peer", "peer"),
        ("ipsec/nope", "tunnel"),
        ("ipsec/nope/far-side", "tunnel"),
    ):
        page.goto(f"/{path}")
        expect(page.get_by_text(f"There is no such {kind}")).to_be_visible()
        expect(page.locator(".page-head, .empty").get_by_role("button")).to_have_count(0)
    look_at(page, "no such tunnel")
