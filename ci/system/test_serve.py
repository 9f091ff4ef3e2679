"""`penstock serve` as a process: its health, its privileges, and what it leaves behind."""

import os
from pathlib import Path

import pytest

from lab import addresses
from lab.addresses import FAMILIES, GATEWAY_WAN, HOST, Dual
from lab.bench import cable, wg_socket
from lab.flow import Flow
from lab.gateway import Gateway
from lab.site import join_lan
from lab.snapshot import main_routes, snapshot
from lab.traffic import ping, reach, tcp_is_intact
from lab.tunnel import Peer, Tunnel
from lab.wait import wait_for

pytestmark = pytest.mark.only_in("pipeline")


@pytest.mark.parametrize("after_a_crash", [False, True], ids=["clean", "after-a-crash"])
def test_sigterm_leaves_the_machine_as_it_was_found(new_site, after_a_crash):
    site, gateway = new_site, new_site.gateway
    management = Dual("172.16.0.1", "fd16::1")
    site.add_management(site.bench.host("manager"), management, Dual("172.16.0.2", "fd16::2"))
    peer = site.script(site.add_peer())
    peer.peer.allowed_ips += addresses.EVERYWHERE.both()
    memif = site.bench.folder / "spare.sock"
    gateway.add_port("spare", "inside", f"memif:{memif}", [], 1500)
    site.box.ip("link set dev eth-lan down", "link set dev eth-wan mtu 1400")
    before, main_before = snapshot(site.box), main_routes(site.box)

    site.start()
    if after_a_crash:
        gateway.kill()
        gateway.start()
    peer.connect()
    assert Flow(site.host, peer).works()
    assert main_routes(site.box) == main_before
    assert snapshot(site.box) != before

    assert gateway.stop() == 0
    assert snapshot(site.box) == before
    assert site.box.pids() == []
    assert not wg_socket(site.tunnel.name).exists() and not memif.exists()


def test_sigterm_during_start_up_leaves_nothing_either(new_site):
    gateway = new_site.gateway
    before = snapshot(new_site.box)
    gateway.write_config()
    gateway.launch()
    wait_for(gateway.dataplane_pid, "the dataplane to listen")
    assert gateway.stop() == 0
    assert snapshot(new_site.box) == before
    assert new_site.box.pids() == []
    assert not wg_socket(new_site.tunnel.name).exists()


def test_health_follows_the_dataplane_and_not_the_links(site, gateway):
    assert gateway.health() == 200
    site.router.ip("link set dev gateway down")

    def wan_is_up():
        return next(port for port in gateway.status()["ports"] if port["name"] == "wan")["link_up"]

    wait_for(lambda: not wan_is_up(), "the link to go down")
    assert gateway.health() == 200
    site.router.ip("link set dev gateway up")
    wait_for(wan_is_up, "the link to come up")
    reach(site.router, GATEWAY_WAN[4])


def test_no_hugepages_are_used(gateway):
    status = Path(f"/proc/{gateway.dataplane_pid()}/status").read_text()
    assert status.split("HugetlbPages:")[1].split()[0] == "0"


@pytest.mark.parametrize("idle", ["adaptive", "poll"])
def test_the_packet_cores_may_be_all_the_cores(new_site, idle):
    cores = sorted(os.sched_getaffinity(0))
    # Polling, the first core alone: the one that DPDK would keep for itself.
    new_site.gateway.document["dataplane"] |= {
        "idle": idle,
        "cores": cores if idle == "adaptive" else cores[:1],
    }
    peer = new_site.script(new_site.add_peer())
    new_site.start()
    peer.connect()
    assert Flow(new_site.host, peer).works()


def second_gateway(site, namespace, mode):
    """With the LAN 10.1.1.0/24, and a cable `eth-far` that is not yet plugged in."""
    gateway = Gateway(site.bench, namespace, site.gateway.dataplane, mode)
    gateway.listen = ("127.0.0.1", 8081)
    host = site.bench.host("second")
    cable(host, "eth0", namespace, "eth-near")
    join_lan(host, "eth0", network=1)
    gateway.add_port("near", "inside", "linux:eth-near", addresses.lan(1, 1).on_link(), 1500)
    gateway.tunnels.append(Tunnel(site.bench.tunnel_name(), addresses.tunnel(1, network=1)))
    return gateway, host


def test_two_gateways_talk_to_each_other(new_site, mode):
    site = new_site
    other, host = second_gateway(site, site.bench.namespace("other"), mode)
    site.plug(other.namespace, "eth-far", "other")
    other.add_port("far", "outside", "linux:eth-far", addresses.wan(2).on_link(), 1500)
    (tunnel,) = other.tunnels
    for own, far, address, network in (
        (site.tunnel, tunnel, addresses.wan(2), ["10.1.1.0/24", "fd00:1:2::/64"]),
        (tunnel, site.tunnel, GATEWAY_WAN, ["10.1.0.0/24", "fd00:1:1::/64"]),
    ):
        endpoint = addresses.endpoint(address[6], far.listen_port)
        own.peers.append(Peer(own, 2, network, endpoint, keys=far.keys))
    site.start()
    other.start()
    for family in FAMILIES:
        assert tcp_is_intact(host, site.host, HOST[family])
    other.check()
    assert other.stop() == 0
    other.check()


def test_two_gateways_share_a_namespace(new_site, mode):
    site = new_site
    peer = site.script(site.add_peer())
    other, host = second_gateway(site, site.box, mode)
    site.start()
    other.start()
    peer.connect()
    flow = Flow(site.host, peer)
    assert flow.works()
    assert ping(host, addresses.lan(1, network=1)[4])
    with other.dropping("no_route"):
        host.udp(addresses.lan(2, network=1)[4]).sendto(b"not this gateway's peer", flow.far)

    assert other.stop() == 0
    other.check()
    assert flow.works()
    assert ping(site.host, addresses.GATEWAY_LAN[4])
