"""An IPsec tunnel's cleartext takes no other way, whatever becomes of the tunnel."""

import time

import pytest
from routing_checks import NO_HOST, check_error

from lab import addresses, packets
from lab.addresses import EVERYWHERE, FAMILIES, GATEWAY_LAN, GATEWAY_WAN, HOST
from lab.flow import Flow
from lab.process import held_still
from lab.scripted_esp import selector
from lab.stream import Stream
from lab.wait import wait_for
from lab.wire import Wire

pytestmark = pytest.mark.usefixtures("esp_tunnels", "onward")

SECRET = b"this must not be seen on the other side"
CONTROL = b"this is meant to be seen"


@pytest.fixture(scope="module")
def onward(plan):
    """An inside router, to which the default routes lead."""
    router = plan.add_lan("onward", 1)
    for family in FAMILIES:
        plan.add_route(EVERYWHERE[family], addresses.lan(2, network=1)[family])
    return router


@pytest.fixture
def has_leaked(site, onward, wan):
    """Says so once the default route has been shown to carry a later packet."""
    default = Wire(onward, "eth0")

    def look():
        for family in FAMILIES:
            site.host.udp(HOST[family]).sendto(CONTROL, (addresses.branch(250, 1)[family], 7))
            default.expect(CONTROL)
        return default.saw(SECRET) or wan.saw(SECRET)

    yield look
    default.close()


@pytest.mark.every_mode
def test_without_an_sa_the_sender_is_told(site, esp_tunnels, lan, gateway, has_leaked, family):
    far = (esp_tunnels[4][0].host[family], 7)
    offender = packets.udp((HOST[family], 7), far, SECRET)
    with gateway.dropping("ipsec_down", 2):
        lan.send(offender)
        site.box.udp(GATEWAY_LAN[family]).sendto(SECRET, far)
    check_error(lan.expect(SECRET), NO_HOST[family], GATEWAY_LAN[family], offender)
    assert not has_leaked()


def test_a_source_outside_the_selectors_is_not_sent(new_esp_flow, lan, gateway, has_leaked, family):
    flow = new_esp_flow(family, local=[selector(GATEWAY_LAN[family])])
    with gateway.dropping("no_selector"):
        lan.send(flow.outbound(SECRET))
    assert lan.expect(SECRET).src == GATEWAY_LAN[family]
    assert flow.peer.request("sa.get", flow.peer.returning)["packets"] == 0 and not has_leaked()


def test_cleartext_from_outside_is_not_taken_for_the_tunnels(new_esp_flow, wan, gateway, family):
    flow = new_esp_flow(family)
    with gateway.dropping("outside_not_local", or_more=True):
        wan.send(flow.inbound(SECRET))
    assert flow.works()


def test_esp_is_not_served_on_the_inside(new_esp_flow, lan):
    flow = new_esp_flow()
    for target in (GATEWAY_LAN, GATEWAY_WAN):
        lan.send(packets.ip(flow.peer.address[0], target[4], proto=50) / flow.sealed(SECRET))
    assert flow.works()


def test_the_subnets_stay_claimed_while_the_tun_is_down(site, new_esp_flow, has_leaked):
    flow = new_esp_flow()
    twin = flow.peer.tunnel.name
    with held_still(site.gateway.process.pid):  # or the agent would set it up again
        site.box.ip(f"link set dev {twin} down")
        site.wait_for_mirror()
        for family in FAMILIES:
            Flow(site.host, flow.peer, family).send_out(SECRET)
        assert not has_leaked()


@pytest.mark.every_mode
def test_an_sa_past_its_life_carries_nothing(new_esp_flow, gateway, has_leaked):
    flow = new_esp_flow(life_seconds=1)
    time.sleep(1)

    def refused(send, reasons):
        before = gateway.drops()
        send(SECRET)
        return set(gateway.drops() - before) & reasons

    wait_for(lambda: refused(flow.send_in, {"key_expired", "unknown_spi"}), "the inbound end")
    wait_for(lambda: refused(flow.send_out, {"key_expired", "ipsec_down"}), "the outbound end")
    assert not has_leaked()


@pytest.mark.every_mode
def test_sas_come_and_go_under_traffic(site, new_esp_flow, gateway, has_leaked):
    flow = new_esp_flow()
    peer = flow.peer
    with Stream(site.host.udp(HOST[4]), flow.far, SECRET):
        for suite in ["chacha20poly1305", "aes256cbc_sha512", "aes256gcm"] * 3:
            while not peer.receive().startswith(peer.returning.spi.to_bytes(4)):
                pass
            for _ in range(20):
                flow.send_in(b"under way")
            with gateway.dropping("ipsec_down", or_more=True):
                peer.remove(peer.session, peer.returning)
            peer.connect(suite)
    assert not has_leaked()


@pytest.mark.every_mode
def test_disabling_is_in_force_when_it_is_answered(site, gateway):
    tunnel = site.add_ipsec(initiate=False)
    gateway.api.call("POST", "ipsec", tunnel.document())
    site.script_esp(tunnel, in_udp=True).connect()
    gateway.api.call("PATCH", f"ipsec/{tunnel.name}", {"enabled": False})
    with gateway.dropping("ipsec_down"):
        site.host.udp(HOST[4]).sendto(SECRET, (tunnel.host[4], 7))
    gateway.api.call("DELETE", f"ipsec/{tunnel.name}")


@pytest.mark.every_mode
def test_a_disabled_tunnel_drops_and_a_removed_one_takes_its_sas_along(site, gateway, has_leaked):
    tunnel = site.add_ipsec(initiate=False)
    path, far = f"ipsec/{tunnel.name}", (tunnel.host[4], 7)
    gateway.api.call("POST", "ipsec", tunnel.document() | {"enabled": False})
    with gateway.dropping("ipsec_down"):
        site.host.udp(HOST[4]).sendto(SECRET, far)
    assert gateway.ipsec_state(tunnel.name)["reason"] == "disabled"
    assert not has_leaked()

    gateway.api.call("PUT", path, tunnel.document())
    peer = site.script_esp(tunnel, in_udp=True)
    peer.connect()
    with Stream(site.host.udp(HOST[4]), far, b"free to go, once the tunnel has"):
        peer.receive_packet()
        gateway.api.call("DELETE", path)
        with gateway.dropping("unknown_spi"):
            peer.send_packet(packets.udp(far, (HOST[4], 7), SECRET))
    assert tunnel.name not in {link["ifname"] for link in site.box.show("link show")}
