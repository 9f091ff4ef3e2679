"""What the samples of dropped packets say, in the API and the CLI."""

import pytest
from cli_support import Cli
from scapy.layers.l2 import Ether

from lab import packets
from lab.addresses import HOST
from lab.api import peers_path
from lab.keys import KeyPair
from lab.packets import flip_bit
from lab.wait import wait_for

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("esp_tunnels")]

STRAY = {4: "10.91.0.1", 6: "fd91::1"}


def reports(gateway):
    return {report["name"]: report for report in gateway.api.get("drops")["items"]}


def expect_sample(gateway, reason, **fields):
    def find():
        samples = reports(gateway)[reason]["samples"]
        return next((sample for sample in samples if fields.items() <= sample.items()), None)

    return wait_for(find, f"a sample of {reason} with {fields}")


def name_of(peer):
    return peer.peer.document()["name"]


def inner(source, flow):
    addresses = {"source": source, "destination": flow.near[0]}
    return addresses | {"protocol": "UDP", "source_port": 4000, "destination_port": flow.near[1]}


def test_wireguard_gives_inner_addresses_only_when_they_are_authentic(
    site, gateway, new_flow, family
):
    flow = new_flow(family, outer=family)
    address, port = flow.peer.socket.getsockname()[:2]
    who = {"tunnel": site.tunnel.name, "peer": name_of(flow.peer)}
    outer = {"source": address, "source_port": port, "destination_port": site.tunnel.listen_port}
    message = flow.sealed(b"twice")
    for each in (message, message, flip_bit(flow.sealed(b"forged"), -1), b"\x09" * 40):
        flow.peer.send(each)
    flow.peer.send_packet(b"\x45" + b"a secret that is no IP packet" * 2)
    flow.peer.send_packet(packets.udp((STRAY[family], 4000), flow.near, b"stray"))
    flow.peer.send_packet(flow.inbound(b"far", ttl=1))

    for reason in ("replayed", "bad_tag", "bad_inner_packet"):
        expect_sample(gateway, reason, **who, **outer)
    expect_sample(gateway, "bad_message", interface="wan", tunnel=site.tunnel.name, **outer)
    expect_sample(gateway, "source_not_allowed", **who, **inner(STRAY[family], flow))
    expect_sample(gateway, "ttl_expired", **who, source=flow.far[0], destination=flow.near[0])


def test_esp(gateway, new_esp_flow, in_udp):
    flow = new_esp_flow(in_udp=in_udp)
    who = {"tunnel": flow.peer.tunnel.name, "peer": None}
    outer = {"source": flow.peer.address[0], "protocol": "UDP" if in_udp else "ESP"}
    outer["destination_port"] = 4500 if in_udp else None
    message = flow.sealed(b"twice")
    for each in (message, message, flip_bit(flow.sealed(b"forged"), -1), message[:12]):
        flow.peer.send(each)
    flow.peer.send(flow.peer.session.seal(bytes(packets.udp((STRAY[4], 4000), flow.near, b""))))

    for reason in ("replayed", "bad_tag", "bad_esp"):
        expect_sample(gateway, reason, **who, **outer)
    expect_sample(gateway, "selector_mismatch", **who, **inner(STRAY[4], flow))


def test_cleartext_names_where_it_was_bound(site, gateway, spare_peers, esp_tunnels, lan):
    peer, tunnel, socket = spare_peers.pop(), esp_tunnels[6][0], site.host.udp(HOST[4])
    sender = {"interface": "lan", "source": HOST[4], "source_port": socket.getsockname()[1]}
    socket.sendto(b"nobody", (peer.host[4], 53))
    socket.sendto(b"nobody", (tunnel.host[4], 53))
    frame = Ether(src="02:00:00:00:00:07", dst="ff:ff:ff:ff:ff:ff", type=0x88B5)
    lan.send_frame(bytes(frame) + bytes(46))

    name = peer.document()["name"]
    expect_sample(gateway, "no_endpoint", **sender, tunnel=site.tunnel.name, peer=name)
    expect_sample(gateway, "ipsec_down", **sender, tunnel=tunnel.name, destination_port=53)
    words = "EtherType 0x88b5 from 02:00:00:00:00:07 to ff:ff:ff:ff:ff:ff on lan"
    expect_sample(gateway, "unknown_ethertype", description=words, source=None)


def test_handshakes_and_a_peer_that_is_renamed_and_deleted(site, gateway, new_peer):
    peer = new_peer()
    name, (address, port) = name_of(peer), peer.socket.getsockname()
    sender = {"interface": site.tunnel.name, "source": address, "source_port": port}
    _, initiation = peer.initiation()
    peer.send(initiation)
    peer.send(initiation)
    expect_sample(gateway, "stale_timestamp", **sender, peer=name)

    gateway.api.call("PATCH", peers_path(site.tunnel.name, name), {"name": "depot"})
    expect_sample(gateway, "stale_timestamp", **sender, peer="depot")
    gateway.api.call("DELETE", peers_path(site.tunnel.name, "depot"))
    expect_sample(gateway, "stale_timestamp", **sender, peer=None)
    peer.peer.keys = KeyPair()
    peer.send(peer.initiation()[1])
    expect_sample(gateway, "unknown_peer", **sender, peer=None)


def test_each_peer_is_told_its_own_source_and_the_cli_shows_samples(site, gateway, new_flow):
    quiet, loud, cli = new_flow(), new_flow(), Cli.beside(gateway)
    with gateway.dropping("source_not_allowed", 201):
        quiet.peer.send_packet(packets.udp(("10.91.0.7", 7), quiet.near, b""))
        for _ in range(200):
            loud.peer.send_packet(packets.udp(("10.92.0.8", 7), loud.near, b""))
    for flow, source in ((quiet, "10.91.0.7"), (loud, "10.92.0.8")):
        state = gateway.api.get(peers_path(site.tunnel.name, name_of(flow.peer)))["state"]
        assert state["advice"].startswith(f"It sends from {source}, which")

    report = reports(gateway)["source_not_allowed"]
    assert report["count"] == gateway.drops()["source_not_allowed"]
    assert len(report["samples"]) == 5
    line = f"UDP from 10.92.0.8:7 to {HOST[4]}:{loud.near[1]} on {site.tunnel.name}, peer peer"
    for shown in (cli("drops"), cli("drops", "source_not_allowed")):
        assert line in shown
        assert report["explanation"] in shown
    assert "no samples: the NIC" in cli("drops", "device_overflow")
    assert "There is no drop reason 'gremlins'" in cli.refusal("drops", "gremlins")


def test_a_sampled_address_finds_its_ipsec_tunnel(gateway, esp_tunnels):
    tunnel = esp_tunnels[4][0]
    found = gateway.api.get("ipsec", search=f" {tunnel.host[4]} ")["items"]
    assert [entry["name"] for entry in found] == [tunnel.name]
