"""Ordinary traffic to and from wireguard-go, driven by stock tools."""

import pytest
from scapy.layers.inet import ICMP

from lab import addresses
from lab.addresses import FAMILIES, GATEWAY_LAN, GATEWAY_TUNNEL, HOST
from lab.packets import checksums_hold
from lab.traffic import iperf, ping, reach, tcp_is_intact
from lab.wait import wait_for


@pytest.fixture(scope="module", autouse=True)
def stock(plan):
    """A far end for each outer family."""
    peers = {outer: plan.add_stock_peer(outer) for outer in FAMILIES}
    for far in peers.values():
        far.calls = None
    return peers


@pytest.fixture
def far(site, stock, outer):
    reach(site.host, stock[outer].host[4])
    return stock[outer]


def hops(namespace, target):
    output = namespace.run("traceroute", "-nI", "-q1", "-N1", "-m4", "-w10", target).stdout
    return [line.split()[1] for line in output.splitlines()[1:]]


def test_ping_both_ways(site, far, family):
    assert ping(site.host, far.host[family])
    assert ping(far.namespace, HOST[family])


@pytest.mark.every_mode
def test_tcp_arrives_intact_both_ways(site, far, family):
    assert tcp_is_intact(site.host, far.namespace, far.host[family])


@pytest.mark.parametrize("direction", [[], ["--reverse"]], ids=["sealing", "opening"])
@pytest.mark.every_mode
def test_iperf_with_parallel_streams(site, stock, direction):
    far = stock[4]
    totals = iperf(site.host, far.namespace, far.host[4], "-P4", "-n32M", *direction)
    assert all(stream["receiver"]["bytes"] > 0 for stream in totals["streams"])


def test_tcp_without_offloads(site, stock, family):
    def offloads(state):
        for namespace in (site.host, stock[4].namespace):
            namespace.run("ethtool", "-K", "eth0", "tx", state, "tso", state, "gso", state)

    offloads("off")
    try:
        assert tcp_is_intact(site.host, stock[4].namespace, stock[4].host[family])
    finally:
        offloads("on")


@pytest.mark.every_mode
def test_a_burst_of_pings_is_answered_in_full(site, far, lan):
    """Counted on the wire: `ping` waits for the last replies only twice its longest round trip."""
    mark = b"in a burst"
    site.host.run("ping", "-q", "-c200", "-l64", "-i0.002", "-W30", "-p", mark.hex(), far.host[4])
    wait_for(lambda: sum(mark in frame for frame in lan.frames()) >= 200, "every reply")
    answers = [frame.payload for frame in lan.parsed() if mark in bytes(frame)]
    assert sorted(answer[ICMP].seq for answer in answers) == list(range(1, 201))
    assert all(answer[ICMP].type == 0 and checksums_hold(answer) for answer in answers)


@pytest.mark.every_mode
def test_a_large_ping_is_fragmented_and_comes_back(site, far, family):
    """The first try teaches the sender the tunnel's MTU."""
    reach(site.host, far.host[family], "-s8000")
    assert ping(far.namespace, HOST[family], "-s8000")
    site.host.ip("route flush cache")
    site.host.run("ip", "-6", "route", "flush", "cache")


def test_the_gateway_answers_at_its_inside_addresses(site, stock, family):
    reach(site.host, stock[4].host[4])  # the far end has no endpoint until the gateway initiates
    for address in (GATEWAY_LAN, GATEWAY_TUNNEL):
        assert ping(site.host, address[family])
        assert ping(stock[4].namespace, address[family])


def test_the_gateway_pings_its_neighbours_and_through_the_tunnel(site, stock, family):
    for address in (HOST, addresses.ROUTER, stock[6].host):
        assert ping(site.box, address[family])


@pytest.mark.every_mode
def test_the_gateway_speaks_tcp_on_the_inside(site, stock, family):
    assert tcp_is_intact(site.host, site.box, GATEWAY_LAN[family], size=20_000)
    assert tcp_is_intact(site.box, stock[4].namespace, stock[4].host[family], size=20_000)


@pytest.mark.every_mode
def test_from_peer_to_peer(stock, site, family):
    reach(site.host, stock[4].host[4])
    reach(site.host, stock[6].host[4])
    assert tcp_is_intact(stock[4].namespace, stock[6].namespace, stock[6].host[family])


@pytest.mark.every_mode
def test_traceroute_shows_the_gateway_once(site, stock, family):
    far = stock[4]
    assert hops(site.host, far.host[family]) == [GATEWAY_LAN[family], far.host[family]]
    assert hops(far.namespace, HOST[family]) == [GATEWAY_TUNNEL[family], HOST[family]]
