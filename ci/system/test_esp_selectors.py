"""An SA carries no more than its tunnel's subnets, and the ICMP errors about what it carries."""

import pytest
from routing_checks import EXPIRED, TOO_BIG, check_error
from scapy.layers.inet import ICMP
from scapy.layers.inet6 import ICMPv6TimeExceeded

from lab import addresses, packets
from lab.addresses import EVERYWHERE, GATEWAY_LAN, HOST, LAN_PREFIX, PRIVATE, Dual
from lab.flow import Flow
from lab.packets import forwarded, parse
from lab.scripted_esp import selector
from penstock.dataplane.client import DataplaneError

pytestmark = [pytest.mark.only_in("pipeline"), pytest.mark.usefixtures("esp_tunnels", "annex")]

ANNEX_PREFIX = Dual("10.1.1.0/24", "fd00:1:2::/64")
ANNEX_GATEWAY, ANNEX_HOST = addresses.lan(1, network=1), addresses.lan(2, network=1)
FAR_ROUTER = Dual("172.16.9.1", "fd16::1")


@pytest.fixture(scope="module")
def annex(plan):
    """A tunnel for the second inside port alone, and a peer in a tunnel without an address."""
    plan.add_lan("annex", 1)
    plan.gateway.document["ports"][-1]["mtu"] = 1300
    bare = plan.add_tunnel()
    bare.settings["addresses"] = []
    return plan.add_ipsec(initiate=False, local_subnets=ANNEX_PREFIX.both()), plan.add_peer(bare)


def expired(source, offender):
    header = ICMP(type="time-exceeded") if offender.version == 4 else ICMPv6TimeExceeded()
    return parse(bytes(packets.ip(source, offender.src) / header / bytes(offender)))


@pytest.mark.parametrize("side", ["local", "remote"])
def test_selectors_beyond_the_subnets_are_refused(new_esp_flow, family, side):
    peer = new_esp_flow(family).peer
    own = LAN_PREFIX if side == "local" else addresses.branch_prefix(peer.tunnel.number)
    for prefix in (EVERYWHERE, PRIVATE, ANNEX_PREFIX):
        with pytest.raises(DataplaneError, match="exceed the tunnel's subnets"):
            peer.connect(**{side: [selector(own[family]), selector(prefix[family])]})


def test_narrower_subnets_end_the_wider_sas(site, gateway):
    tunnel = site.add_ipsec(initiate=False)
    gateway.api.call("POST", "ipsec", tunnel.document())
    peer = site.script_esp(tunnel, in_udp=True)
    peer.connect()
    flow = Flow(site.host, peer)
    assert flow.works()
    narrower = {"local_subnets": ["10.1.0.128/25", LAN_PREFIX[6]]}
    gateway.api.call("PATCH", f"ipsec/{tunnel.name}", narrower)
    with gateway.dropping("unknown_spi"):
        flow.send_in(b"no longer agreed")


@pytest.mark.parametrize("kind", ["ipsec", "wireguard"])
def test_errors_come_from_the_port_that_the_far_end_knows(site, new_esp_flow, annex, family, kind):
    if kind == "ipsec":
        peer = new_esp_flow(tunnel=annex[0], local=[selector(ANNEX_PREFIX[family])]).peer
    else:
        (peer := site.script(annex[1])).connect()
    ends = (peer.host[family], 7), (ANNEX_HOST[family], 7)
    whole = {"flags": "DF"} if family == 4 else {}
    for offender, error in (
        (packets.udp(*ends, b"old", ttl=1), EXPIRED),
        (packets.udp(*ends, bytes(1300), **whole), TOO_BIG),
    ):
        peer.send_packet(offender)
        check_error(parse(peer.receive_packet()), error[family], ANNEX_GATEWAY[family], offender)


def test_with_no_address_in_the_selectors_the_destination_answers(new_esp_flow, family):
    flow = new_esp_flow(family, local=[selector(HOST[family])])
    offender = flow.inbound(b"old", ttl=1)
    flow.peer.send_packet(offender)
    check_error(parse(flow.peer.receive_packet()), EXPIRED[family], HOST[family], offender)


@pytest.mark.parametrize("narrower", [{}, {"protocol": 17, "first_port": 7, "last_port": 7}])
def test_an_inside_routers_error_reaches_the_far_side(new_esp_flow, lan, gateway, family, narrower):
    flow = new_esp_flow(family, local=[selector(HOST[family], **narrower)])
    router = addresses.lan(77)[family]
    offender = packets.udp(flow.far, (HOST[family], 7), b"tunnelled")
    stranger = packets.udp(flow.far, (ANNEX_HOST[family], 7), b"never tunnelled")
    with gateway.dropping("no_selector"):
        lan.send(expired(router, stranger))
    lan.send(expired(router, offender))
    check_error(parse(flow.peer.receive_packet()), EXPIRED[family], HOST[family], offender)


def test_a_far_routers_error_reaches_the_lan(new_esp_flow, lan, gateway, family):
    flow = new_esp_flow(family)
    offender = flow.outbound(b"tunnelled")
    stranger = packets.udp(flow.near, (addresses.branch(250, 1)[family], 7), b"never tunnelled")
    misdirected = expired(FAR_ROUTER[family], offender)
    misdirected.dst = addresses.lan(77)[family]
    with gateway.dropping("selector_mismatch", 2):
        flow.peer.send_packet(expired(FAR_ROUTER[family], stranger))
        flow.peer.send_packet(forwarded(misdirected))
    flow.peer.send_packet(error := expired(FAR_ROUTER[family], offender))
    assert bytes(lan.expect(b"tunnelled")) == forwarded(error)
    for posing_as in (GATEWAY_LAN, ANNEX_HOST):
        flow.peer.send_packet(expired(posing_as[family], offender))
        check_error(lan.expect(b"tunnelled"), EXPIRED[family], flow.far[0], offender)


def test_a_peer_speaks_only_of_packets_that_went_to_it(site, new_flow, family):
    peer = new_flow(family).peer
    tunnel = site.add_ipsec(initiate=False, local_subnets=PRIVATE.both())
    site.gateway.api.call("POST", "ipsec", tunnel.document())
    far = site.script_esp(tunnel, in_udp=True)
    far.connect(local=[selector(HOST[family]), selector(peer.host[family])])
    router = addresses.branch(peer.peer.number, 77)[family]
    for_lan, for_peer = (
        packets.udp((far.host[family], 7), (host[family], 7), b"tunnelled")
        for host in (HOST, peer.host)
    )
    with site.gateway.dropping("no_selector"):
        peer.send_packet(expired(router, for_lan))
    peer.send_packet(expired(router, for_peer))
    check_error(parse(far.receive_packet()), EXPIRED[family], peer.host[family], for_peer)
