"""Ping, packet capture and the audit log, in the browser."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from api_checks import PASSWORD, peer_named
from browsing import fill, heading, keep_picture, look_at, press
from cli_support import Cli
from playwright.sync_api import expect

from lab import addresses
from lab.addresses import GATEWAY_LAN, GATEWAY_TUNNEL, GATEWAY_WAN, HOST
from lab.api import Api, peers_path
from lab.namespace import run
from lab.traffic import ping, reach
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("browser")]


@pytest.fixture(scope="module", autouse=True)
def ends(plan):
    """The first two work. `narrow` takes a part of the LAN, and the others never answer."""
    swan = plan.add_strongswan()
    ends = {"branch": plan.add_stock_peer(), "cloud": plan.add_stock_ipsec(swan)}
    ends["narrow"] = plan.add_stock_ipsec(swan)
    ends["narrow"].child["remote_ts"] = ["10.1.0.128/25"]
    ends |= {"absent": plan.add_peer(), "dead": plan.add_ipsec(initiate=False)}
    ends["unplugged"] = plan.add_lan("spare", 1)
    plan.add_route("10.7.0.0/16", addresses.lan(77)[4])
    return ends


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_ping_leaves_from_the_chosen_address_and_says_why_it_failed(site, page, ends):
    page.goto("/diagnostics")
    card = region(page, "Ping")

    def ping_from(source, address):
        fill(card, {"Address": address})
        card.get_by_label("From", exact=True).select_option(label=source)
        press(card, "Ping")
        return card.get_by_role("status")

    lan, cloud, branch = f"{GATEWAY_LAN[4]} (port lan)", ends["cloud"], ends["branch"]
    for end, way in (
        (cloud, f"IPsec tunnel {cloud.name}"),
        (branch, f"tunnel {site.tunnel.name} to peer 'peer {branch.peer.number}'"),
    ):
        reach(site.host, end.host[4])
        result = ping_from(lan, end.host[4])
        expect(result).to_contain_text(f"From {GATEWAY_LAN[4]} to {end.host[4]}, through {way}.")
        expect(result).to_contain_text(re.compile(r"[1-4] of 4 answered"))
    look_at(page, "ping answered")
    result = ping_from(f"{GATEWAY_TUNNEL[4]} (tunnel {site.tunnel.name})", cloud.host[4])
    expect(result).to_contain_text(
        f"{GATEWAY_TUNNEL[4]} is outside the local traffic selectors of IPsec tunnel {cloud.name}"
    )
    look_at(page, "ping failed")
    ping_from(lan, "nowhere.invalid")
    expect(card.get_by_role("alert")).to_contain_text("'nowhere.invalid' does not resolve")


@pytest.mark.holds_packets
def test_each_kind_of_failure_has_its_words(site, gateway, ends):
    branch, absent, lan = ends["branch"], ends["absent"], GATEWAY_LAN
    forbidden, silent = (addresses.branch(branch.peer.number, n) for n in (9, 10))
    branch.namespace.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
    branch.namespace.ip(f"route add prohibit {forbidden[6]}", f"route add blackhole {silent[4]}")
    reach(site.host, branch.host[4])
    wait_for(lambda: gateway.ipsec_state(ends["narrow"].name)["children"], "the narrow tunnel")
    ends["unplugged"].ip("link set eth0 down")
    wait_for(lambda: not all(port["link_up"] for port in gateway.status()["ports"]), "no link")
    cases = [
        (lan[4], addresses.lan(2, 1)[4], "link_down", "Port spare has no link"),
        (lan[6], "fe80::77", "no_neighbour", "^fe80::77 does not answer .* on port lan"),
        (lan[4], "203.0.113.9", "no_route", "No route leads to 203.0.113.9 from the inside zone"),
        (
            lan[4],
            "10.7.0.1",
            "no_neighbour",
            "next hop, 10.1.0.77, does not answer ARP on port lan",
        ),
        (lan[6], addresses.lan(78)[6], "no_neighbour", "does not answer neighbour discovery"),
        (lan[4], "10.99.0.77", "no_peer", "has 10.99.0.77 in its allowed IPs"),
        (lan[4], absent.host[4], "peer_down", f"Peer 'peer {absent.number}' .* no endpoint"),
        (lan[6], ends["dead"].host[6], "tunnel_down", f"{ends['dead'].name} is down. The far end"),
        (lan[4], ends["narrow"].host[4], "outside_selectors", "agreed to: 10.1.0.128/25 to"),
        (lan[6], forbidden[6], "icmp_error", f"^{branch.host[6]} reports: .*prohibited"),
        (lan[4], silent[4], "no_reply", f"sent through tunnel .* to peer .* back to {lan[4]}"),
        (GATEWAY_WAN[4], HOST[4], "no_reply", "sent through port wan via 192.0.2.254"),
        (lan[4], "10.1.0.255", "not_sent", "broadcast address"),
    ]

    def ask(case):
        body = {"source": case[0], "address": case[1], "count": 1}
        return gateway.api.call("POST", "diagnostics/ping", body)

    with ThreadPoolExecutor(4) as pool:
        for (*_, reason, words), result in zip(cases, pool.map(ask, cases), strict=True):
            assert result["reason"] == reason and re.search(words, result["detail"]), result
    named = ask((None, "localhost"))
    assert (named["received"], named["path"]) == (1, "within the gateway")
    gateway.api.call(
        "PATCH", peers_path(site.tunnel.name, f"peer {absent.number}"), {"enabled": False}
    )
    assert ask((lan[4], absent.host[4]))["detail"].endswith(f"{site.tunnel.name} is disabled.")
    for source in (HOST[4], lan[6]):
        body = {"source": source, "address": HOST[4]}
        refusal = gateway.api.request("POST", "diagnostics/ping", body).json()
        assert [error["field"] for error in refusal["errors"]] == ["source"]


def test_a_capture_is_filtered_shows_its_progress_and_stops(site, page, ends):
    far, tunnel = ends["branch"].host[4], site.tunnel.name
    reach(site.host, far)
    page.goto("/diagnostics")
    card = region(page, "Packet capture")
    card.get_by_label(f"{tunnel} (tunnel, cleartext)").check()
    fill(card, {"Filter": "icmp and and", "Seconds, at most": "60"})
    press(card, "Capture")
    expect(card.get_by_label("Filter")).to_have_accessible_description(re.compile("syntax error"))
    look_at(page, "capture refused")

    fill(card, {"Filter": f"icmp and host {far} and greater 900"})
    press(card, "Capture")
    expect(card).to_contain_text(f"Capturing on lan, {tunnel}: 0 packets")
    assert ping(site.host, far) and ping(site.host, far, "-s", 1000)
    expect(card).to_contain_text(f"Capturing on lan, {tunnel}: 4 packets")
    keep_picture(page, "capturing")
    with page.expect_download() as download:
        press(card, "Stop")
    lines = run("sh", "-c", 'tcpdump -nr - <"$0"', download.value.path()).stdout
    assert re.findall(r"echo (\w+)", lines) == ["request", "request", "reply", "reply"]
    expect(card.get_by_role("status")).to_have_text("Saved 4 packets. It was stopped.")
    look_at(page, "captured")

    press(card, "Capture")
    expect(card.get_by_role("button", name="Stop")).to_be_visible()
    page.close()

    def has_ended():
        return "abandoned" in site.gateway.api.get("audit", limit=1)["items"][0]["sentence"]

    wait_for(has_ended, "the capture to end with its browser")


def test_the_audit_log_reads_as_sentences(site, gateway, page):
    api, peers = gateway.api, peers_path(site.tunnel.name)
    api.call("POST", peers, peer_named("Zoë/1 <b>"), params={"dry_run": True})
    added = api.call("POST", peers, peer_named("Zoë/1 <b>"))["outcome"]["revision"]
    api.request("DELETE", peers_path(site.tunnel.name, "Zoë/2"))
    token = api.call("POST", "tokens/export", {"name": "deploy", "role": "viewer"})
    api.call("DELETE", f"tokens/{token['id']}")
    api.call("POST", peers, peer_named("lapses"), params={"confirm_within": 1})
    wait_for(lambda: api.status()["revision"] == added + 2, "the rollback")
    api.call("POST", peers, peer_named("cut short"), params={"confirm_within": 600})
    gateway.process.stop(signal.SIGKILL)
    gateway.start_stored()
    api.call("POST", peers, peer_named("kept"), params={"confirm_within": 600})
    api.call("POST", "config/confirm")
    guesser = Api(gateway.namespace, gateway.url)
    guess = {"name": "admin", "password": f"not {PASSWORD}"}
    wait_for(lambda: guesser.request("POST", "login", guess).status_code == 429, "the limit")
    guesser.request("POST", "login", guess)

    page.goto("/system/audit")
    log, printed = page.get_by_role("group", name="Audit log"), Cli.beside(gateway)("audit")
    for words in (
        "Token 'lab admin' added peer 'Zoë/1 <b>'",
        f"Token 'lab admin' tried to remove peer 'Zoë/2' of tunnel '{site.tunnel.name}'.",
        "Token 'lab admin' revoked token 'deploy'.",
        f"The gateway rolled back to revision {added}, as revision {added + 1} was not confirmed.",
        f"The gateway rolled back to revision {added + 2}, as revision {added + 3} was not",
        "Someone tried to log in: wrong password for 'admin'.",
        "There were too many attempts",
    ):
        expect(log.get_by_role("row", name=words)).to_have_count(1)
        assert words in printed
    confirmed = log.get_by_role("row", name="confirmed the change")
    expect(confirmed.get_by_role("link")).to_have_text(f"Revision {added + 5}")
    expect(log.get_by_role("row", name="tried to remove peer")).to_contain_text("There is no peer")
    expect(log).not_to_contain_text(re.compile(r"%[0-9A-F]{2}|/api/|`|Dry run"))
    look_at(page, "audit log")
    page.get_by_label("Show dry runs").click()
    expect(log.get_by_role("row", name="Dry run")).to_contain_text("what it would do to add a peer")
    log.get_by_role("link", name=f"Revision {added + 4}", exact=True).click()
    expect(heading(page, f"Revision {added + 4}")).to_be_visible()
