"""Tunnels with no `mtu`, behind a WAN of 1460 bytes and another of 1500."""

from contextlib import closing

import pytest
from cli_support import Cli
from routing_checks import check_too_big, mss, segment
from scapy.layers.inet import TCP

from lab import addresses, packets
from lab.flow import Flow
from lab.packets import HEADER_SIZE, parse
from lab.scripted_esp import selector
from lab.traffic import reach
from lab.wait import wait_for
from lab.wire import Wire

pytestmark = [pytest.mark.only_in("single"), pytest.mark.usefixtures("esp_tunnels")]

NARROW = 1460
WIREGUARD_MTU = NARROW - 80


@pytest.fixture(scope="module", autouse=True)
def wide_router(plan):
    """Behind a second outside port. The first has no `mtu`, so its device's own counts."""
    plan.box.ip(f"link set dev eth-wan mtu {NARROW}")
    del next(port for port in plan.gateway.document["ports"] if port["name"] == "wan")["mtu"]
    plan.tunnel.settings["mtu"] = None
    router = plan.bench.host("wide")
    plan.add_link("wide", "outside", router, ["203.0.113.1/24"])
    router.add_addresses("eth0", "203.0.113.2/24")
    return router


@pytest.fixture(scope="module", autouse=True)
def written_tunnel(plan):
    return plan.add_ipsec(initiate=False, mtu=1420)


@pytest.fixture(scope="module", autouse=True)
def stock(plan):
    return plan.add_stock_ipsec(ciphers=["aes256cbc", "aes128gcm"])


def ipsec_mtu(gateway, tunnel):
    return gateway.api.get(f"ipsec/{tunnel.name}")["state"]["mtu"]


def check_full_packets(flow, lan, wan, gateway, family, mtu):
    """Returns the length of the longest outer packet."""
    check_too_big(flow, lan, gateway, family, mtu)
    lan.send(segment(flow.near[0], flow.far[0], mss(8960)))
    clamped = parse(flow.peer.receive_packet())[TCP].options[0]
    assert clamped == ("MSS", mtu - HEADER_SIZE[family] - 20)
    outer = [frame.payload for frame in wan.parsed() if frame.type in (0x0800, 0x86DD)]
    assert not any(p.flags.MF if p.version == 4 else p.nh == 44 for p in outer)
    return max(packets.length_of(bytes(packet)) for packet in outer)


def test_wireguard_fills_the_narrowest_port(site, new_flow, lan, wan, gateway, family, outer):
    longest = check_full_packets(new_flow(family, outer), lan, wan, gateway, family, WIREGUARD_MTU)
    assert longest == {4: NARROW - 20, 6: NARROW}[outer]
    assert site.box.show(f"link show dev {site.tunnel.name}")[0]["mtu"] == WIREGUARD_MTU


@pytest.mark.parametrize(
    ("suite", "over", "udp", "fit"),
    [
        ("aes128gcm", 4, False, 1406),
        ("aes128gcm", 6, True, 1378),
        ("chacha20poly1305", 4, True, 1398),
        ("aes128cbc_sha256", 6, False, 1374),
        ("aes256cbc_sha512", 4, True, 1374),
        ("aes256cbc_sha512", 6, True, 1342),
    ],
)
def test_ipsec_follows_its_sa(site, new_esp_flow, lan, wan, gateway, family, suite, over, udp, fit):
    flow = new_esp_flow(family, over, udp, suite=suite)
    assert NARROW - 16 < check_full_packets(flow, lan, wan, gateway, family, fit) <= NARROW
    assert ipsec_mtu(gateway, flow.peer.tunnel) == fit
    assert site.box.show(f"link show dev {flow.peer.tunnel.name}")[0]["mtu"] <= fit


def test_ipsec_follows_a_rekey_and_a_route(site, new_esp_flow, gateway, wide_router):
    flow = new_esp_flow(in_udp=True, suite="aes256cbc_sha512")
    peer, routes = flow.peer, gateway.api.get("routes")
    detour = {"to": f"{peer.tunnel.remote}/32", "via": "203.0.113.2"}
    gateway.api.call("PUT", "routes", [*routes, detour])
    wait_for(lambda: ipsec_mtu(gateway, peer.tunnel) == 1406, "the MTU of the wide port")
    with closing(Wire(wide_router, "eth0")) as wide:
        site.host.ip("route flush cache")  # which has the MTUs that earlier tests taught it
        flow.send_out(flow.filler(1406))
        assert len(wide.expect(lambda frame: len(frame) > 1400)) == 1492

    old = peer.session, peer.returning
    peer.connect("aes128gcm")
    assert ipsec_mtu(gateway, peer.tunnel) == 1406
    peer.remove(*old)
    wait_for(lambda: ipsec_mtu(gateway, peer.tunnel) == 1420, "the MTU of the new SA")
    gateway.api.call("PUT", "routes", routes)
    wait_for(lambda: ipsec_mtu(gateway, peer.tunnel) == 1398, "the MTU of the narrow port")


def test_full_packets_reach_strongswan_from_the_lan_and_the_gateway(site, gateway, stock, wan):
    reach(site.host, stock.host[4])
    assert f"MTU {ipsec_mtu(gateway, stock.tunnel)}" in " ".join(
        Cli.beside(gateway)("ipsec", "show", stock.tunnel.name).split()
    )
    own_mtu = site.box.show(f"link show dev {stock.tunnel.name}")[0]["mtu"]
    for machine, mtu in ((site.host, ipsec_mtu(gateway, stock.tunnel)), (site.box, own_mtu)):
        machine.run("ping", "-c1", "-w20", "-Mdo", f"-s{mtu - 28}", stock.host[4])
    assert not any(frame.payload.flags.MF for frame in wan.parsed() if frame.type == 0x0800)


def test_a_written_mtu_stays_with_a_warning(new_esp_flow, written_tunnel, lan, gateway):
    check_too_big(new_esp_flow(tunnel=written_tunnel), lan, gateway, 4, 1420)
    (warning,) = [text for text in gateway.api.status()["warnings"] if "fragments" in text]
    assert f"'{written_tunnel.name}'" in warning and "room for 1406" in warning


def test_it_is_shown_and_exported_but_only_stored_if_it_is_set(site, gateway):
    api, cli, name = gateway.api, Cli.beside(gateway), site.tunnel.name
    path = f"wireguard/{name}"

    def stored():
        return api.get("config")["wireguard"][0].get("mtu")

    shown = api.get(path)
    assert (shown["mtu"], shown["state"]["mtu_is_automatic"]) == (WIREGUARD_MTU, True)
    assert api.get("wireguard")["items"][0]["mtu"] == WIREGUARD_MTU
    assert f"\nMTU = {WIREGUARD_MTU}\n" in cli("peer", "export", name, "peer 9")
    assert not api.call("PUT", path, shown)["outcome"]["applied"]
    assert stored() is None

    assert f"1420 bytes leave tunnel '{name}' in fragments" in cli(
        "tunnel", "edit", name, "--mtu", 1420
    )
    assert api.get(path)["mtu"] == stored() == 1420
    backup = api.call("POST", "backup", {})
    assert "whole number" in cli.refusal("tunnel", "edit", name, "--mtu", "big")
    cli("tunnel", "edit", name, "--mtu", "")
    assert (api.get(path)["mtu"], stored()) == (WIREGUARD_MTU, None)

    api.call("POST", "backup/restore", {"backup": backup})
    assert stored() == 1420
    del backup["content"]["config_format"]  # as release 0.1 wrote it
    api.call("POST", "backup/restore", {"backup": backup})
    assert (api.get(path)["mtu"], stored()) == (WIREGUARD_MTU, None)


def test_ipv6_keeps_1280_on_a_port_that_is_too_narrow_for_it(make_site):
    site = make_site(mtu=1300)
    site.tunnel.settings["mtu"] = None
    both, ipv4_only = site.add_ipsec(initiate=False), site.add_ipsec(initiate=False)
    site.start()
    assert site.gateway.api.get(f"wireguard/{site.tunnel.name}")["mtu"] == 1280
    with closing(site.script_esp(both)) as peer:
        peer.connect()
        assert ipsec_mtu(site.gateway, both) == 1280
        assert Flow(site.host, peer, 6).works()
    with closing(site.script_esp(ipv4_only)) as peer:
        peer.connect(remote=[selector(addresses.branch_prefix(ipv4_only.number)[4])])
        assert ipsec_mtu(site.gateway, ipv4_only) == 1246
    assert any("cannot be under 1280" in text for text in site.gateway.api.status()["warnings"])
