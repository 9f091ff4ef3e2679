"""Drops with their samples, and long lists, in the browser."""

import json
import re

import pytest
from browsing import axe_violations, fill, heading, keep_picture, press
from cli_support import Cli
from playwright.sync_api import expect

from lab import packets
from lab.api import peers_path
from lab.keys import KeyPair, text
from lab.packets import flip_bit
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

OWN_STREAM = (
    "EventSource = class extends EventTarget {"
    " constructor() { super(); window.stream = this } close() {} }"
)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_drop_is_explained_with_its_peer_and_address(site, gateway, page, flow):
    name = flow.peer.peer.document()["name"]
    for _ in range(100):
        flow.peer.send(flip_bit(flow.sealed(b"forged"), -1))

    def stray():
        flow.peer.send_packet(packets.udp(("10.91.0.1", 4000), flow.near, b"stray"))

    stray()
    graph = region(page, "Drops")
    expect(graph).to_contain_text("The inner source address is not in the peer's allowed IPs")
    graph.get_by_role("link", name="All drops").click()
    rows = region(page, "By reason").get_by_role("row")
    expect(rows.filter(has_text="bad_tag")).to_contain_text("100 packets")
    row = rows.filter(has_text="source_not_allowed")
    expect(row).to_contain_text(re.compile(f"UDP from 10.91.0.1:4000 to .*, peer {name}"))
    wait_for(lambda: stray() or " pps" in row.inner_text(), "the current rate")
    keep_picture(page, "drops")
    assert axe_violations(page) == []

    row.get_by_role("link").click()
    expect(heading(page, "source_not_allowed")).to_be_visible()
    sample = region(page, "Samples").get_by_role("row").nth(1)
    expect(sample).to_contain_text("10.91.0.1:4000")
    expect(sample).to_contain_text(f"{name} in {site.tunnel.name}")
    keep_picture(page, "drops reason")
    assert axe_violations(page) == []

    page.goto(f"/tunnels/{site.tunnel.name}/peer?name={name}")
    expect(page.get_by_text("It sends from 10.91.0.1, which").last).to_be_visible()
    page.goto("/drops?reason=device_overflow")
    expect(region(page, "Samples")).to_contain_text("the NIC drops these")
    page.goto("/drops?reason=gremlins")
    expect(page.get_by_text("There is no such drop reason")).to_be_visible()


def test_a_trickle_is_drawn_after_floods(gateway, page):
    point = gateway.api.get("telemetry/sample")["point"]
    floods = dict.fromkeys(["overload", "bad_tag", "no_route", "too_big", "replayed"], 2e6)
    drops = [floods] * 50 + [{}] * 100 + [{"no_peer": 3}] * 100
    history = [point | {"drops": d, "time": point["time"] + n / 5} for n, d in enumerate(drops)]
    page.add_init_script(OWN_STREAM)
    page.goto("/pipeline")
    graph = region(page, "Drops")
    expect(graph).to_be_visible()
    page.evaluate(
        "data => stream.dispatchEvent(new MessageEvent('history', {data}))", json.dumps(history)
    )
    expect(graph).to_contain_text("No peer 3 pps")
    expect(graph).to_contain_text("in no peer's allowed IPs")
    expect(graph).to_contain_text("And 2 more reasons")
    keep_picture(page, "drops graph")
    assert axe_violations(page) == []


def test_peers_are_found_sorted_and_paged(site, gateway, page, new_flow):
    flow, tunnel = new_flow(), site.tunnel.name
    name, seen_at = flow.peer.peer.document()["name"], flow.peer.peer.state().endpoint
    for _ in range(20):
        flow.send_in(flow.filler(1400))
    assert len(flow.delivered()) == 20
    page.goto(f"/tunnels/{tunnel}")
    names = page.get_by_role("group", name="Peers").get_by_role("link")
    for wanted in (f"  {name} ", flow.peer.peer.host[4], flow.peer.peer.host[6].upper(), seen_at):
        fill(page, {"Search peers": "nobody"})
        expect(names).to_have_count(0)
        fill(page, {"Search peers": wanted})
        expect(names).to_have_text([name])
    found = Cli.beside(gateway).json("peer", "list", "--search", f" {seen_at} ")
    assert [peer["name"] for peer in found] == [name]

    fill(page, {"Search peers": ""})
    expect(names).to_have_count(50)
    press(page, "Next")
    expect(names.first).to_have_text("peer 52")
    expect(names.first).to_be_in_viewport()
    press(page, "Received")
    expect(names.first).to_have_text(name)


def test_cut_lists_say_so(site, gateway, page):
    for n in range(100, 160):
        site.box.run(
            "ip", "neighbour", "add", f"10.1.0.{n}", "lladdr", f"02:00:00:00:01:{n:x}", "dev", "lan"
        )
    page.goto("/network")
    neighbours = region(page, "Neighbours")
    expect(neighbours).to_contain_text(re.compile(r"1 to 50 of \d\d"))
    fill(page, {"Search neighbours": "10.1.0.159"})
    expect(neighbours.get_by_role("row")).to_have_count(2)
    keep_picture(page, "neighbours")

    gateway.api.call("PATCH", peers_path(site.tunnel.name, "peer 2"), {"persistent_keepalive": 9})
    cli = Cli.beside(gateway)
    assert "the newest 1; --limit 0" in cli.run("config", "history", "--limit", 1).stderr
    assert cli.run("config", "history").stderr == ""


def test_an_import_suggests_the_files_name_and_counts_its_peers(site, page):
    content = f"[Interface]\nPrivateKey = {text(KeyPair().private)}\nListenPort = 40000\n"
    content += "".join(f"[Peer]\nPublicKey = {text(KeyPair().public)}\n" for _ in range(53))
    name = page.get_by_label("Name of the tunnel")

    def choose(file_name):
        file = {"name": file_name, "mimeType": "text/plain", "buffer": content.encode()}
        fill(page, {"Or paste it": ""})
        page.get_by_label("Choose a file").set_input_files(file)
        expect(page.get_by_label("Or paste it")).to_have_value(content)

    page.goto("/import")
    free = name.input_value()
    for file_name, suggested in {
        "2024 the longest of names.conf": "wg-2024-the-lon",
        f"{site.tunnel.name}.conf": free,
        "Büro Süd.CONF.txt": "buro-sud",
    }.items():
        choose(file_name)
        expect(name).to_have_value(suggested)
    name.fill("typed")
    choose("other.conf")
    expect(name).to_have_value("typed")
    press(page, "Preview")
    expect(region(page, "Preview")).to_contain_text("And 3 more peers.")
    keep_picture(page, "import preview")
