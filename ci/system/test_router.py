"""What any router owes its packets: the TTL, errors, options, and the MSS clamp."""

import pytest
from routing_checks import (
    END,
    EXPIRED,
    NO_HOST,
    NO_NETWORK,
    NOP,
    TOO_BIG,
    check_error,
    check_too_big,
    mss,
    segment,
)
from scapy.layers.inet import ICMP, IPOption_NOP, IPOption_Router_Alert
from scapy.layers.inet6 import IPv6ExtHdrDestOpt

from lab import addresses, packets
from lab.addresses import GATEWAY_LAN, GATEWAY_TUNNEL, HOST
from lab.flow import Flow
from lab.packets import HEADER_SIZE, forwarded, parse

pytestmark = pytest.mark.only_in("pipeline")


@pytest.fixture(scope="module", autouse=True)
def unclamped(plan):
    tunnel = plan.add_tunnel()
    tunnel.settings["clamp_mss"] = False
    return plan.add_peer(tunnel)


def test_only_the_ttl_changes(new_flow, lan, family, outer):
    flow = new_flow(family, outer)
    for ttl in (2, 64, 255):
        out, back = flow.outbound(b"out", ttl=ttl), flow.inbound(b"back", ttl=ttl)
        lan.send(out)
        assert bytes(parse(flow.peer.receive_packet())) == forwarded(out)
        flow.peer.send_packet(back)
        assert bytes(lan.expect(b"back")) == forwarded(back)


@pytest.mark.parametrize("ttl", [0, 1])
def test_an_expired_ttl_is_answered(new_flow, lan, gateway, family, ttl):
    flow = new_flow(family)
    out, back = (make(flow.filler(1400), ttl=ttl) for make in (flow.outbound, flow.inbound))
    with gateway.dropping("ttl_expired", 2):
        lan.send(out)
        flow.peer.send_packet(back)
    check_error(lan.expect(flow.filler(100)), EXPIRED[family], GATEWAY_LAN[family], out)
    check_error(parse(flow.peer.receive_packet()), EXPIRED[family], GATEWAY_TUNNEL[family], back)
    assert flow.works()


def test_an_error_is_not_answered_with_an_error(flow, lan, gateway):
    header = packets.ip(HOST[4], flow.far[0], ttl=1)
    with gateway.dropping("ttl_expired", 2):
        lan.send(header / ICMP(type="dest-unreach") / bytes(flow.inbound(b"an error")))
        lan.send(header / ICMP() / b"a query")
    lan.expect(b"a query")
    assert not lan.saw(b"an error")


def test_from_peer_to_peer_is_one_hop(new_flow, family):
    a, b = new_flow(family), new_flow(family, 6)
    packet = packets.udp(a.far, b.far, b"across")
    a.peer.send_packet(packet)
    assert bytes(parse(b.peer.receive_packet())) == forwarded(packet)


def test_too_big_names_the_tunnels_mtu(site, new_flow, lan, gateway, family, outer):
    check_too_big(new_flow(family, outer), lan, gateway, family, site.tunnel.mtu)


def test_a_packet_above_the_tunnels_mtu_is_accepted(new_flow, family, outer):
    flow = new_flow(family, outer)
    flow.peer.send_packet(flow.inbound(flow.filler(1500)))
    assert flow.next_in() == flow.filler(1500)


def test_too_big_names_the_inside_ports_mtu(new_flow, gateway, family):
    flow = new_flow(family)
    offender = flow.inbound(flow.filler(1501), **({"flags": "DF"} if family == 4 else {}))
    with gateway.dropping("too_big"):
        flow.peer.send_packet(offender)
    error = parse(flow.peer.receive_packet())
    check_error(error, TOO_BIG[family], GATEWAY_TUNNEL[family], offender)
    assert (error.payload.nexthopmtu if family == 4 else error.payload.mtu) == 1500


def test_the_sender_is_told_when_there_is_no_way(new_peer, lan, gateway, family):
    for reason, kind, target in (
        ("no_route", NO_NETWORK, addresses.branch(250, 1)),
        ("no_peer", NO_HOST, addresses.tunnel(250)),
        ("no_endpoint", NO_HOST, new_peer().host),
    ):
        offender = packets.udp((HOST[family], 7), (target[family], 7), reason.encode())
        with gateway.dropping(reason):
            lan.send(offender)
        check_error(lan.expect(reason.encode()), kind[family], GATEWAY_LAN[family], offender)


def test_options_and_extension_headers_are_carried(new_flow, lan, family):
    flow = new_flow(family)

    def with_options(packet):
        if family == 4:
            packet.options = [IPOption_Router_Alert(), *[IPOption_NOP()] * 36]
            return packet
        return packets.ip(packet.src, packet.dst) / IPv6ExtHdrDestOpt() / packet.payload

    out, back = with_options(flow.outbound(b"out")), with_options(flow.inbound(b"back"))
    lan.send(out)
    assert bytes(parse(flow.peer.receive_packet())) == forwarded(out)
    flow.peer.send_packet(back)
    assert bytes(lan.expect(b"back")) == forwarded(back)


def test_outer_ipv4_options_are_accepted(flow, wan):
    message = flow.sealed(b"with options")
    options = [IPOption_NOP()] * 12
    wan.send(packets.udp(flow.peer.address, flow.peer.gateway, message, options=options))
    assert flow.delivered() == [b"with options"]


def test_ethernet_padding_is_left_behind(new_flow, lan, wan, family):
    flow = new_flow(family, family)
    packet = flow.outbound(b"!")
    lan.send(bytes(packet) + b"\xee" * 40)
    assert flow.peer.receive_packet() == forwarded(packet) + bytes(-len(packet) % 16)
    carrier = packets.udp(flow.peer.address, flow.peer.gateway, flow.sealed(b"trailer"))
    wan.send(bytes(carrier) + b"\xee" * 5)
    assert flow.delivered() == [b"trailer"]


@pytest.fixture
def crosses(lan):
    """Checks that a segment, sent each way, arrives with these options."""

    def check(flow, sent, arrives, flags="S"):
        near, far = flow.near[0], flow.far[0]
        lan.send(segment(near, far, sent, flags))
        # The host answers the other direction's segments with resets.
        while b"payload" not in (packet := flow.peer.receive_packet()):
            pass
        assert bytes(parse(packet)) == forwarded(segment(near, far, arrives, flags))
        flow.peer.send_packet(segment(far, near, sent, flags))
        assert bytes(lan.expect(b"payload")) == forwarded(segment(far, near, arrives, flags))

    return check


@pytest.mark.parametrize("flags", ["S", "SA"])
def test_the_mss_is_clamped_wherever_it_sits(site, new_flow, crosses, family, flags):
    flow = new_flow(family)
    limit = site.tunnel.mtu - HEADER_SIZE[family] - 20
    window_scale = b"\x03\x03\x07"
    for before in (b"", NOP, NOP * 2, window_scale, NOP * 35, NOP * 36):
        crosses(flow, before + mss(1460), before + mss(limit), flags)
    crosses(flow, mss(limit + 1), mss(limit), flags)


def test_the_clamp_leaves_other_segments_alone(site, new_flow, crosses, unclamped, family):
    flow = new_flow(family)
    cut_short, endless = NOP * 2 + b"\x02\x04", b"\x08\x00" + mss(1460)
    for options in (mss(536), END + mss(1460), cut_short, endless):
        crosses(flow, options, options)
    crosses(flow, mss(1460), mss(1460), flags="A")

    peer = site.script(unclamped)
    peer.connect()
    crosses(Flow(site.host, peer, family), mss(1460), mss(1460))
