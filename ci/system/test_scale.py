"""Gateways with very many peers."""

import pytest

from benchmark.topology import idle_peers
from benchmark.usage import resident_bytes
from lab import build
from lab.crowd import Crowd, crash_dataplane
from lab.flow import Flow

PEERS = 50_000


@pytest.mark.only_in("pipeline")
def test_the_last_of_50_000_peers_carries_packets(new_site):
    new_site.tunnel.peers += idle_peers(new_site.tunnel, PEERS - 1)
    for idle in new_site.tunnel.peers:
        del idle.allowed_ips[1:]  # Linux takes most of the start to add their routes
    last = new_site.add_peer()
    new_site.start()
    assert new_site.gateway.status()["tunnels"][0]["peers"] == PEERS

    peer = new_site.script(last)
    peer.connect()
    for family in (4, 6):
        assert Flow(new_site.host, peer, family).works()


@pytest.mark.only_in("rss")
def test_an_idle_peer_costs_the_dataplane_under_2_kib(make_site):
    def memory_with(peers):
        site = make_site()
        # The sanitizers pad every allocation.
        site.gateway.dataplane = build.RELEASE_DATAPLANE
        site.tunnel.peers += idle_peers(site.tunnel, peers)
        site.start()
        assert site.gateway.status()["tunnels"][0]["peers"] == peers
        return resident_bytes([site.gateway.expected_pid])

    added = 20_000
    assert 0 < (memory_with(1 + added) - memory_with(1)) / added < 2048


@pytest.mark.only_in("single")
def test_5_000_peers_come_up_after_a_restart_with_no_response_refused(new_site):
    gateway = new_site.gateway
    with Crowd(new_site, 5_000) as crowd:
        new_site.start()
        crash_dataplane(gateway)
        crowd.wait_until_up()
    flood = "cookie_required", "handshake_rate_limited", "handshake_queue_full"
    assert [gateway.drops()[reason] for reason in flood] == [0, 0, 0]
