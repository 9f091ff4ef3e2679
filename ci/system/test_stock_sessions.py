"""Sessions with wireguard-go: how they start, move and recover."""

import os
import secrets
import signal

import pytest

from lab import addresses
from lab.addresses import GATEWAY_WAN, HOST, LISTEN_PORT, ROUTER
from lab.keys import text
from lab.packets import udp
from lab.process import held_still
from lab.traffic import ping, reach, tcp_is_intact
from lab.wait import wait_for
from lab.wire import Wire, wan_wire


@pytest.mark.only_in("pipeline")
def test_the_gateway_initiates_and_its_first_packet_arrives(new_site):
    """Neither a session nor a neighbour exists yet, and `ping` sends just once."""
    peers = {family: new_site.add_stock_peer(family) for family in addresses.FAMILIES}
    for far in peers.values():
        far.calls = None
    new_site.start()
    for family, far in peers.items():
        assert ping(new_site.host, far.host[family])
    handshakes = new_site.gateway.status()["handshakes"]
    assert (handshakes["completed"], handshakes["answered"]) == (2, 0)


@pytest.mark.only_in("rss")
def test_the_peer_initiates_and_its_first_packet_arrives(new_site):
    peers = {family: new_site.add_stock_peer(family) for family in addresses.FAMILIES}
    for far in peers.values():
        far.peer.endpoint = None
    new_site.start()
    for family, far in peers.items():
        assert ping(far.namespace, HOST[family])
    handshakes = new_site.gateway.status()["handshakes"]
    assert (handshakes["initiated"], handshakes["answered"]) == (0, 2)


@pytest.mark.only_in("pipeline")
def test_both_initiate_at_once(new_site):
    """Each end's initiation is held until the other's has been sent, so that they truly cross."""
    site = new_site
    far = site.add_stock_peer()
    # It has a handshake worker for each core, and two at work on one peer can mix up their keys.
    far.launcher = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    to_gateway, to_peer = site.router.udp(ROUTER[4]), site.router.udp(ROUTER[4])
    far.calls = addresses.endpoint(*to_gateway.getsockname())
    far.peer.endpoint = addresses.endpoint(*to_peer.getsockname())
    site.start()
    pings = [
        site.host.spawn("ping", "-c1", "-W60", far.host[4]),
        far.namespace.spawn("ping", "-c1", "-W60", HOST[4]),
    ]
    theirs, ours = to_gateway.recv(1000), to_peer.recv(1000)

    here, there = (GATEWAY_WAN[4], LISTEN_PORT), (addresses.wan(far.peer.number)[4], LISTEN_PORT)
    peer_cable = Wire(site.router, f"peer{far.peer.number}", far.namespace.mac("eth0"))
    with held_still(far.process.pid):
        peer_cable.send(udp(here, there, ours))
        wan_wire(site).send(udp(there, here, theirs))
        wait_for(lambda: site.gateway.status()["handshakes"]["answered"], "the gateway's response")

    assert [process.wait(70) for process in pings] == [0, 0]
    assert tcp_is_intact(site.host, far.namespace, far.host[4])


def test_a_preshared_key_must_match(new_site):
    right, wrong = new_site.add_stock_peer(), new_site.add_stock_peer()
    for far in (right, wrong):
        far.peer.preshared_key = secrets.token_bytes(32)
        far.peer.endpoint = None
    right.preshared_key = right.peer.preshared_key
    wrong.preshared_key = secrets.token_bytes(32)
    new_site.start()
    assert ping(right.namespace, HOST[4])

    assert not ping(wrong.namespace, HOST[4], seconds=0.5)
    wait_for(lambda: wrong.peer.state().tx_bytes, "the gateway's response")
    assert wrong.state().last_handshake == wrong.peer.state().last_handshake == 0

    key_file = new_site.bench.folder / "preshared-key"
    key_file.write_text(text(wrong.peer.preshared_key))
    wrong.set("preshared-key", key_file)
    reach(wrong.namespace, HOST[4])


@pytest.mark.only_in("rss")
def test_the_peer_roams_and_restarts(new_site):
    far = new_site.add_stock_peer()
    far.peer.endpoint = None
    new_site.start()

    def is_found_at(address, port):
        reach(far.namespace, HOST[4])
        assert far.peer.state().endpoint == addresses.endpoint(address, port)
        assert ping(new_site.host, far.host[4])

    old, new = addresses.wan(far.peer.number)[4], addresses.wan(77)[4]
    is_found_at(old, LISTEN_PORT)
    far.namespace.run("wg", "set", far.device, "listen-port", 40000)
    is_found_at(old, 40000)
    far.namespace.ip(f"address delete {old}/24 dev eth0", f"address add {new}/24 dev eth0")
    far.set("endpoint", far.calls)  # or wireguard-go may keep to the address that it has lost
    is_found_at(new, 40000)
    assert new_site.gateway.status()["handshakes"]["completed"] == 1

    far.stop()
    far.start()
    is_found_at(new, LISTEN_PORT)


def test_the_gateway_restarts_and_so_does_a_killed_dataplane(new_site):
    far = new_site.add_stock_peer()
    far.calls = None
    gateway = new_site.gateway
    new_site.start()
    assert ping(new_site.host, far.host[4])

    assert gateway.stop() == 0
    gateway.start()
    reach(far.namespace, HOST[4])
    reach(new_site.host, far.host[6])

    killed = gateway.dataplane_pid()
    os.kill(killed, signal.SIGKILL)
    wait_for(lambda: gateway.dataplane_pid() not in (None, killed), "a new dataplane")
    gateway.wait_until_healthy()
    reach(far.namespace, HOST[4])
    assert tcp_is_intact(new_site.host, far.namespace, far.host[6])
