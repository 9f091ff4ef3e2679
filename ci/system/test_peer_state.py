"""Why a peer is down, and endpoints that are host names."""

import time

import pytest

from lab import addresses, noise, packets
from lab.api import peers_path
from lab.flow import Flow
from lab.keys import KeyPair, text
from lab.tunnel import Peer
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("single")


def state_of(site, peer):
    return site.gateway.api.get(peers_path(site.tunnel.name, peer.document()["name"]))["state"]


def wait_for_reason(site, peer, reason):
    wait_for(lambda: state_of(site, peer)["reason"] == reason, reason)
    return state_of(site, peer)


def is_down_in_metrics(site, peer, cause):
    series = f'peer_down{{tunnel="{site.tunnel.name}",peer="peer {peer.number}",cause="{cause}"}} 1'
    return series in site.gateway.api.request("GET", "/metrics").text


def first_by(site, order):
    return site.gateway.api.get(peers_path(site.tunnel.name), sort=order, limit=1)["items"][0]


def answer_until(site, scripted, reason):
    """Every initiation, since the gateway gives one up for the next after 5 s."""

    def has_come():
        for message in scripted.drain():
            if noise.kind_of(message) == noise.INITIATION:
                scripted.accept(message)
        return state_of(site, scripted.peer)["reason"] == reason

    wait_for(has_come, reason)
    return state_of(site, scripted.peer)


def edit(site, peer, **fields):
    site.gateway.api.call("PATCH", peers_path(site.tunnel.name, peer.document()["name"]), fields)


def test_from_waiting_to_up(site, new_peer):
    scripted = new_peer()
    peer = scripted.peer
    assert state_of(site, peer)["reason"] == "waiting"
    edit(site, peer, endpoint=addresses.endpoint(*scripted.address))
    assert state_of(site, peer)["reason"] == "idle"
    edit(site, peer, persistent_keepalive=600)
    initiation = scripted.receive(noise.INITIATION).data
    wait_for_reason(site, peer, "no_reply")
    assert is_down_in_metrics(site, peer, "no_reply")
    assert first_by(site, "state")["state"]["reason"] not in (None, "idle", "waiting")
    scripted.accept(initiation)
    assert answer_until(site, scripted, None)["up"]
    for order in ("-last_handshake", "-state"):
        assert first_by(site, order)["state"]["up"]
    assert first_by(site, "-rx_bytes")["state"]["rx_bytes"] > 0
    assert first_by(site, "rx_bytes")["state"]["rx_bytes"] == 0


@pytest.mark.holds_packets
def test_no_neighbour_and_no_route(site, new_peer):
    peer = new_peer().peer
    edit(site, peer, endpoint="192.0.2.250:51820", persistent_keepalive=600)
    wait_for_reason(site, peer, "no_neighbour")
    edit(site, peer, endpoint="192.0.2.1:9")  # the gateway's own address, to which no port leads
    wait_for_reason(site, peer, "no_route")
    edit(site, peer, enabled=False)


def test_an_unknown_key_from_its_address(site, new_peer):
    scripted = new_peer()
    keys = scripted.peer.keys
    edit(
        site,
        scripted.peer,
        endpoint=addresses.endpoint(*scripted.address),
        public_key=text(KeyPair().public),
    )
    scripted.send(scripted.initiation()[1])
    assert text(keys.public) in wait_for_reason(site, scripted.peer, "unknown_key")["advice"]
    assert is_down_in_metrics(site, scripted.peer, "unknown_key")


def test_another_preshared_key(site, new_peer):
    scripted = new_peer()
    endpoint = addresses.endpoint(*scripted.address)
    edit(
        site,
        scripted.peer,
        endpoint=endpoint,
        persistent_keepalive=600,
        preshared_key=text(bytes(range(32))),
    )
    answer_until(site, scripted, "handshake_refused")


def test_a_clock_set_back(site, new_peer):
    scripted = new_peer()
    scripted.initiate()
    scripted.send(scripted.handshake().initiate(time.time_ns() - 10**12))
    wait_for_reason(site, scripted.peer, "stale_clock")


def test_a_source_that_is_not_allowed(site, flow):
    flow.peer.send_packet(packets.udp(("10.91.0.1", 7), flow.near, b"spoofed"))
    assert wait_for_reason(site, flow.peer.peer, "source_not_allowed")["up"]


def test_a_name_is_followed_and_one_that_fails_holds_up_nothing(new_site):
    """The name server never answers, so each failure takes its time."""
    site, gateway = new_site, new_site.gateway
    hosts, resolver = site.bench.folder / "hosts", site.bench.folder / "resolv.conf"
    hosts.write_text("192.0.2.254 branch.test\n")
    resolver.write_text("nameserver 10.1.0.2\noptions timeout:30 attempts:5\n")
    site.host.udp("10.1.0.2", 53)
    silent = [site.add_peer() for _ in range(250)]
    for peer in silent:
        peer.endpoint = f"silent{peer.number}.test:51820"
    gateway.write_config()
    mounts = f"mount --bind {hosts} /etc/hosts && mount --bind {resolver} /etc/resolv.conf"
    gateway.launch("unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh")
    gateway.wait_until_healthy()

    scripted = site.script(Peer(site.tunnel, 253, addresses.branch_prefix(253).both()))
    address, port = scripted.address
    scripted.peer.endpoint = f"branch.test:{port}"
    gateway.api.call("POST", peers_path(site.tunnel.name), scripted.peer.document())
    wait_for(
        lambda: state_of(site, scripted.peer)["endpoint"] == f"192.0.2.254:{port}", "an address"
    )
    assert state_of(site, silent[0])["reason"] == "name_not_resolved"
    assert is_down_in_metrics(site, silent[0], "name_not_resolved")

    with hosts.open("r+") as file:  # never empty, or a look-up would go to the name server
        file.write(f"{address} branch.test\n")
    scripted.accept()
    scripted.receive(noise.TRANSPORT)  # the gateway has the key
    assert Flow(site.host, scripted).works()
