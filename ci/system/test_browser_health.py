"""Nothing is green while traffic fails, and every face of the gateway gives the same account."""

import io
import json
import re
import zipfile

import pytest
from browsing import axe_violations, heading, keep_picture, press
from cli_support import Cli
from playwright.sync_api import expect

from lab import addresses, keys
from lab.api import peers_path
from lab.certificates import issue
from lab.flow import Flow
from lab.traffic import reach
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]

CALM = "Nothing is holding traffic up"
ODD_NAME = "depot <b>&?"


@pytest.fixture(scope="module")
def laptop(plan):
    peer = plan.add_peer()
    peer.allowed_ips = [f"{peer.host[4]}/32"]
    return peer


@pytest.fixture(scope="module")
def site(plan, laptop):
    plan.add_stock_peer()
    plan.add_tunnel()
    plan.start()
    plan.gateway.api.call("PATCH", f"wireguard/{plan.gateway.tunnels[1].name}", {"enabled": False})
    reach(plan.host, plan.stock_peers[0].host[4])
    return plan


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def stat(page, label):
    return page.locator(".stat").filter(has=page.get_by_text(label, exact=True))


def items(gateway, kind):
    return [item for item in gateway.api.status()["health"] if item["kind"] == kind]


def changes(gateway, item):
    events = gateway.api.get("events")["items"]
    return [event["change"] for event in reversed(events) if event["item"]["id"] == item["id"]]


def expect_healthy(page):
    expect(stat(page, "Gateway")).to_contain_text("Healthy")
    expect(page.locator(".verdict .good")).to_contain_text(CALM)
    expect(region(page, "Problems")).to_have_count(0)


def expect_failing(page, words):
    expect(region(page, "Health")).to_contain_text(words)
    expect(region(page, "Problems")).to_be_visible()
    expect(stat(page, "Gateway")).to_contain_text("Traffic is failing")
    expect(page.locator(".verdict .bad")).to_be_visible()
    expect(region(page, "WireGuard tunnels").locator(".badge.good")).to_have_count(0)


def test_a_slow_trickle_that_is_all_dropped(site, gateway, page):
    expect_healthy(page)
    expect(stat(page, "Tunnels up")).to_contain_text("1 of 11 of 2 peers, 1 disabled")
    keep_picture(page, "health healthy")
    stock = site.stock_peers[0]
    stock.namespace.add_addresses(stock.device, "10.91.0.1/32")
    ping = stock.namespace.spawn("ping", "-w", 120, "-I", "10.91.0.1", addresses.HOST[4])
    expect_failing(page, "from 10.91.0.1")
    expect(region(page, "Health")).to_contain_text("allowed IPs")
    expect(stat(page, "Tunnels up")).to_contain_text("1 degraded")
    keep_picture(page, "health dropping")
    region(page, "Health").get_by_role("link").click()
    expect(page).to_have_url(re.compile(r"/drops\?reason=source_not_allowed$"))
    ping.stop()


def test_the_only_tunnel_dies_with_a_session(site, gateway, laptop, page):
    """Meanwhile a laptop leaves too, and is sent packets, which is no problem."""
    stock, cli = site.stock_peers[0], Cli.beside(gateway)
    gateway.api.call("PATCH", peers_path(site.tunnel.name, "peer 3"), {"name": ODD_NAME})
    reach(site.host, stock.host[4])
    scripted = site.script(laptop)
    scripted.initiate()
    assert Flow(site.host, scripted).works()
    stock.stop()
    for target in (laptop.host[4], stock.host[4]):
        site.host.run("ping", "-c", 1, "-W", 0.1, target, check=False)

    sentence = f"Peer '{ODD_NAME}' of tunnel '{site.tunnel.name}' is down."
    expect_failing(page, sentence)
    expect(stat(page, "Tunnels up")).to_contain_text("0 of 1")
    expect(region(page, "Timeline")).to_contain_text(sentence)
    laptop_path = peers_path(site.tunnel.name, "peer 2")
    wait_for(lambda: gateway.api.get(laptop_path)["state"]["away"], "the laptop to be away")
    assert gateway.api.get(laptop_path)["state"]["reason"] == "no_reply"
    assert re.search(r"State +away\n", cli("peer", "show", site.tunnel.name, "peer 2"))
    by_state = gateway.api.get(f"wireguard/{site.tunnel.name}/peers?sort=state")["items"]
    assert [peer["name"] for peer in by_state] == [ODD_NAME, "peer 2"]
    keep_picture(page, "health peer down")
    assert axe_violations(page) == []

    status = gateway.api.status()
    (item,) = status["health"]
    text = f"{sentence} {item['remedy']}"
    assert status["warnings"] == [text] and status["healthy"] and gateway.health() == 200
    assert re.match(r"Health +traffic is failing", cli("status")) and text in cli("status")
    assert sentence in cli("top") and sentence in cli("events")
    metrics = gateway.api.request("GET", "/metrics").text
    assert f'_item{{severity="critical",kind="peer_down",subject="{ODD_NAME}"}} 1' in metrics
    assert metrics.count("penstock_peer_down{") == 1 and "_config_warnings 0\n" in metrics
    bundle = gateway.api.request("POST", "diagnostics/support-bundle").content
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        assert sentence in [e["item"]["sentence"] for e in json.loads(archive.read("events.json"))]

    page.get_by_role("navigation").get_by_role("link", name="Pipeline").click()
    expect(page.locator(".verdict .bad")).to_contain_text("Traffic is failing")
    banner = region(page, "Problems")
    press(banner, "Details")
    expect(banner).to_contain_text(item["remedy"])
    keep_picture(page, "health banner")
    assert axe_violations(page) == []
    banner.get_by_role("link", name="View").click()
    expect(heading(page, ODD_NAME)).to_be_visible()

    page.goto(f"/tunnels/{site.tunnel.name}")
    row = page.get_by_role("row").filter(has_text="peer 2")
    expect(row.locator(".badge.plain")).to_have_text("Away")
    keep_picture(page, "health laptop row")
    row.get_by_role("link", name="peer 2").click()
    expect(page.locator(".notice.plain").filter(has_text="It has left")).to_be_visible()
    keep_picture(page, "health laptop away")

    other_name, events = site.bench.tunnel_name(), gateway.api.get("events")["items"]
    for old, new in ((site.tunnel.name, other_name), (other_name, site.tunnel.name)):
        gateway.api.call("PATCH", f"wireguard/{old}", {"name": new})

        def is_reworded(new=new):
            (listed,) = gateway.api.status()["health"]
            assert (listed["since"], listed["tunnels"]) == (item["since"], [new])
            return f"'{new}'" in listed["sentence"]

        wait_for(is_reworded, "the new name")
    assert gateway.api.get("events")["items"] == events

    gateway.stop()
    gateway.start_stored()
    assert wait_for(lambda: items(gateway, "peer_down"), "the peer")[0]["since"] == item["since"]
    stock.start()
    reach(site.host, stock.host[4])
    wait_for(lambda: changes(gateway, item) == ["began", "ended"], "its end")
    assert gateway.output().count(text) == 1
    page.goto("/")
    expect_healthy(page)
    expect(region(page, "Timeline").get_by_role("listitem").first).to_contain_text("Ended")


@pytest.mark.holds_packets
def test_a_crowd_of_peers_an_ipsec_tunnel_its_certificate_and_a_link(site, gateway, page):
    document = gateway.api.get("config")
    document["wireguard"][0]["peers"] += [
        {
            "name": f"shop {n}",
            "public_key": keys.text(keys.KeyPair().public),
            "endpoint": f"198.51.100.200:{1000 + n}",
            "persistent_keepalive": 25,
        }
        for n in range(200)
    ]
    authority = issue("Root", days_left=50)
    own = issue("Gateway", authority, addresses.GATEWAY_WAN[4], days_left=10)
    proof = {"certificate": own.pem, "private_key": own.key_pem, "remote_ca": authority.pem}
    document["ipsec"] = [site.add_ipsec(name="cloud", psk=None, **proof).document()]
    gateway.api.call("PUT", "config", document)
    expect_failing(page, "200 peers are down: shop")
    expect(region(page, "Health")).to_contain_text("IPsec tunnel 'cloud' is down.")
    expect(region(page, "Health")).to_contain_text("tunnel 'cloud' (CN=Gateway) expires on")
    assert len(items(gateway, "peer_down")) == len(items(gateway, "certificate_expiring")) == 1
    before = gateway.api.get("events")["items"][0]["number"]
    gateway.api.call("PATCH", "ipsec/cloud", {"name": "sky"})
    expect(region(page, "Health")).to_contain_text("IPsec tunnel 'sky' is down.")
    expect(region(page, "Health")).to_contain_text("tunnel 'sky' (CN=Gateway) expires on")
    later = [e["item"]["link"] for e in gateway.api.get("events")["items"] if e["number"] > before]
    assert not [link for link in later if link.startswith("/ipsec/")]
    site.host.ip("link set dev eth0 down")
    expect(region(page, "Health")).to_contain_text("Port 'lan' has no link.")
    keep_picture(page, "health many")
    assert axe_violations(page) == [] and "Unexpected" not in gateway.output()
