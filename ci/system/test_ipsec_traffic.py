"""Real traffic to strongSwan, beside WireGuard."""

from contextlib import closing

import pytest
from ipsec_checks import CIPHERS, carries, come_up, rekey_from_afar, spis
from scapy.layers.inet import UDP

from lab import esp
from lab.addresses import GATEWAY_LAN, GATEWAY_WAN, HOST, ROUTER
from lab.packets import UDP_HEADER_SIZE
from lab.stream import Stream, lossless
from lab.traffic import ping, reach, tcp_is_intact
from lab.wait import wait_for
from lab.wire import Wire

pytestmark = pytest.mark.usefixtures("connections", "wireguard")

CASES = {"aes128gcm": 4, "chacha20poly1305": 6, "aes256cbc_sha256": 4}  # and the outer family


@pytest.fixture(scope="module")
def far(plan):
    return plan.add_strongswan()


@pytest.fixture(scope="module")
def connections(plan, far):
    made = {cipher: plan.add_stock_ipsec(far, outer) for cipher, outer in CASES.items()}
    for cipher, connection in made.items():
        connection.child["esp_proposals"] = CIPHERS[cipher][1]
    return made


@pytest.fixture(scope="module")
def wireguard(plan):
    return plan.add_stock_peer()


@pytest.mark.parametrize("cipher", CASES)
@pytest.mark.every_mode
def test_tcp_arrives_intact_and_is_counted(site, gateway, far, connections, cipher, family):
    connection = connections[cipher]
    before = come_up(site, connection)
    assert tcp_is_intact(site.host, far.namespace, connection.host[family], 1 << 20)
    after = gateway.ipsec_state(connection.name)
    assert all(after[count] - before[count] > 1 << 20 for count in ("rx_bytes", "tx_bytes"))


def test_the_gateway_itself_is_reached_through_the_tunnel(site, far, connections, family):
    connection = connections["aes128gcm"]
    come_up(site, connection)
    assert ping(far.namespace, GATEWAY_LAN[family], "-I", connection.host[family])
    assert ping(site.box, connection.host[family], "-I", GATEWAY_LAN[family])


def test_a_copy_from_another_address_does_not_move_the_tunnel(site, gateway, connections):
    connection = connections["aes128gcm"]
    state = come_up(site, connection)
    spi = bytes.fromhex(state["children"][0]["spi_in"])
    with closing(Wire(site.router, "swan0")) as from_far_end:
        assert ping(site.host, connection.host[4])
        message = bytes(from_far_end.expect(spi)[UDP])[UDP_HEADER_SIZE:]
    ahead = message[:4] + (1 << 20).to_bytes(4) + message[8:]
    with gateway.dropping("replayed"), gateway.dropping("bad_tag"):
        for copy in (message, ahead):
            site.router.udp(ROUTER[4]).sendto(copy, (GATEWAY_WAN[4], esp.UDP_PORT))
    rekey_from_afar(connection)  # by its end, strongSwan would have heard of a move
    assert gateway.wait_for_ipsec(connection.name)["endpoint"] == state["endpoint"]
    assert carries(site, connection)


@pytest.mark.every_mode
def test_a_tunnels_whole_life_disturbs_no_other(site, gateway, far, connections, wireguard):
    other = connections["aes128gcm"]
    come_up(site, other)
    keys = spis(other)
    reach(site.host, wireguard.host[4])
    handshakes = gateway.status()["handshakes"]
    with (
        lossless(site.host, wireguard.namespace, wireguard.host[4]),
        lossless(site.host, far.namespace, other.host[4]),
    ):
        connection = site.add_stock_ipsec(far)
        path, entry = f"ipsec/{connection.name}", connection.tunnel.document()
        far.load()
        gateway.api.call("POST", "ipsec", entry)
        come_up(site, connection)
        assert carries(site, connection)

        with Stream(site.host.udp(HOST[4]), (connection.host[4], 7), b"until it is disabled"):
            with gateway.dropping("ipsec_down", or_more=True):
                gateway.api.call("PUT", path, entry | {"enabled": False})
            wait_for(lambda: not connection.ike_sas(), "the far end to be told")
        assert gateway.ipsec_state(connection.name)["reason"] == "disabled"

        gateway.api.call("PUT", path, entry)
        gateway.wait_for_ipsec(connection.name)
        reach(site.host, connection.host[4])
        gateway.api.call("DELETE", path)
    assert gateway.status()["handshakes"] == handshakes
    assert spis(other) == keys
