"""Ports with an MTU of 9,000."""

import pytest

from lab.addresses import HOST
from lab.traffic import ping, tcp_is_intact


@pytest.fixture(scope="module")
def mtu():
    return 9000


@pytest.fixture(scope="module", autouse=True)
def far(plan):
    far = plan.add_stock_peer(6)
    far.calls = None
    return far


@pytest.mark.every_mode
def test_jumbo_packets_cross_whole(site, new_flow, wan, family, outer):
    flow = new_flow(family, outer)
    for size in (2047, 2048, 2049, 4096, site.tunnel.mtu):
        payload = flow.filler(size)
        flow.send_out(payload)
        datagram = flow.peer.receive_data()
        assert payload in flow.peer.session.open(datagram.data)
        assert wan.saw(datagram.data), "it was fragmented"
        flow.send_in(payload)
        assert flow.next_in() == payload


def test_jumbo_traffic_with_wireguard_go(site, far, family):
    assert ping(site.host, far.host[family], "-Mdo", "-s8800")
    assert ping(far.namespace, HOST[family], "-Mdo", "-s8800")
    assert tcp_is_intact(site.host, far.namespace, far.host[family])
