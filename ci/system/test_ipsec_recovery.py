"""The far end, the dataplane, strongSwan or the agent dies, and the tunnel returns by itself."""

import os
import re
import signal

import pytest
from ipsec_checks import carries, charon_pids, come_up, rekey_from_afar, spis
from scapy.layers.inet import UDP

from lab import esp
from lab.addresses import HOST
from lab.snapshot import snapshot
from lab.stream import lossless
from lab.traffic import reach
from lab.wait import PATIENCE, wait_for
from lab.wire import wan_wire

pytestmark = pytest.mark.only_in("pipeline")


@pytest.fixture
def site(new_site):
    return new_site


def sent_numbers(wire):
    """The SPI and the sequence number of each ESP packet that the gateway has sent."""
    datagrams = [f[UDP] for f in wire.parsed() if UDP in f and f[UDP].sport == esp.UDP_PORT]
    headers = [bytes(datagram)[8 : 8 + esp.HEADER_SIZE] for datagram in datagrams]
    return [header for header in headers if any(header[:4])]


def test_a_dead_peer_is_noticed_and_retried_until_it_returns(site, gateway):
    connection = site.add_stock_ipsec(dpd_seconds=1)
    site.start()
    come_up(site, connection)
    assert carries(site, connection)
    connection.far.kill()
    gateway.wait_for_ipsec(connection.name, "no_reply")
    with gateway.dropping("ipsec_down"):
        site.host.udp(HOST[4]).sendto(b"for the dead", (connection.host[4], 7))
    connection.far.start()
    come_up(site, connection)
    assert carries(site, connection)


def test_a_tunnel_that_the_far_end_closes_is_opened_again(site, stock_ipsec):
    for kind in ("--child", "--ike"):
        before = spis(stock_ipsec)
        stock_ipsec.far.swanctl("--terminate", kind, stock_ipsec.name)
        wait_for(lambda before=before: spis(stock_ipsec) - before, "new keys", 2 * PATIENCE)
        reach(site.host, stock_ipsec.host[4])


def test_after_a_dataplane_crash_the_keys_are_fresh(site, gateway):
    far = site.add_strongswan()
    responder, initiator = site.add_stock_ipsec(far), site.add_stock_ipsec(far, initiate=False)
    initiator.ike["dpd_delay"] = "1s"
    initiator.child |= {"dpd_action": "restart", "close_action": "start"}
    far.settings["retransmit_tries"] = 3
    initiator.ike["keyingtries"] = 0
    site.start()
    wire, before = wan_wire(site), {}
    for connection in (responder, initiator):
        come_up(site, connection)
        assert carries(site, connection)
        before[connection.name] = {child["spi-in"] for child in connection.child_sas()}
    lost = gateway.expected_pid
    os.kill(lost, signal.SIGKILL)
    wait_for(lambda: gateway.dataplane_pid() not in (None, lost), "another dataplane")
    gateway.wait_until_healthy()
    for connection in (responder, initiator):
        reach(site.host, connection.host[4])
        children = gateway.wait_for_ipsec(connection.name)["children"]
        assert not {child["spi_out"] for child in children} & before[connection.name]
    numbers = sent_numbers(wire)
    assert len(numbers) == len(set(numbers)) > 8


def test_an_initiation_during_a_restart_is_not_refused_before_its_tunnel_is_loaded(site):
    """A refusal would be final: strongSwan tries again only after silence."""
    for _ in range(200):
        site.add_ipsec(initiate=False)
    initiator = site.add_stock_ipsec(initiate=False)
    far = initiator.far
    far.settings |= {"retransmit_timeout": 0.05, "retransmit_base": 1, "retransmit_tries": 2000}
    site.start()
    reach(far.namespace, initiator.tunnel.local)
    (lost,) = charon_pids(site)
    os.kill(lost, signal.SIGSTOP)
    far.swanctl("--initiate", "--child", initiator.name, "--timeout", 1, check=False)
    os.kill(lost, signal.SIGKILL)
    response = wait_for(lambda: re.search("selected proposal|NO_PROP", far.output()), "a response")
    assert response[0] == "selected proposal"


def test_strongswan_is_replaced_and_wireguard_does_not_notice(site, gateway):
    connection, peer = site.add_stock_ipsec(), site.add_stock_peer()
    site.start()
    come_up(site, connection)
    reach(site.host, peer.host[4])
    before, (lost,) = spis(connection), charon_pids(site)
    with lossless(site.host, peer.namespace, peer.host[4]):
        os.kill(lost, signal.SIGKILL)
        wait_for(lambda: spis(connection) - before, "new keys")
        reach(site.host, connection.host[4])
    assert charon_pids(site) not in ([], [lost])


def test_the_tunnel_outlives_the_agent(site, gateway, stock_ipsec):
    connection, charon = stock_ipsec, charon_pids(site)
    with lossless(site.host, connection.far.namespace, connection.host[4]):
        gateway.process.stop(signal.SIGKILL)
        renewed = rekey_from_afar(connection)
        gateway.start_stored()
        children = gateway.wait_for_ipsec(connection.name)["children"]
        assert renewed["spi-out"] in [child["spi_in"] for child in children]
        rekey_from_afar(connection)
    assert charon_pids(site) == charon


def test_an_orderly_stop_tells_the_far_end_and_leaves_nothing(site, gateway):
    connection = site.add_stock_ipsec()
    before = snapshot(site.box)
    site.start()
    come_up(site, connection)
    assert gateway.stop() == 0
    assert snapshot(site.box) == before and site.box.pids() == []
    wait_for(lambda: not connection.ike_sas(), "the far end to drop the tunnel")
    gateway.start_stored()
    come_up(site, connection)
    assert carries(site, connection)
