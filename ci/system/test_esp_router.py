"""What a router owes packets in an IPsec tunnel: errors, the MTU, the MSS clamp, fragments, ECN."""

import itertools

import pytest
from routing_checks import EXPIRED, check_error, check_too_big, mss, segment
from scapy.layers.inet import IP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import ICMPv6PacketTooBig, IPv6ExtHdrFragment, fragment6

from lab import addresses, esp, packets
from lab.addresses import GATEWAY_LAN
from lab.packets import CE, ECT_0, ECT_1, HEADER_SIZE, NOT_ECT, forwarded, parse
from lab.scripted_esp import selector
from lab.wait import wait_for

pytestmark = pytest.mark.usefixtures("esp_tunnels", "wide_tunnels", "narrowing_tunnel", "hubs")

MTU = {4: 1420, 6: 1400}  # by the outer family
EXPEDITED, ASSURED = 46 << 2, 10 << 2
identifiers = itertools.count(1)


@pytest.fixture(scope="module")
def wide_tunnels(plan):
    """Their packets do not fit the outside port, and they leave the MSS alone."""
    return {
        outer: plan.add_ipsec(outer, initiate=False, mtu=1500, clamp_mss=False) for outer in MTU
    }


@pytest.fixture(scope="module")
def narrowing_tunnel(plan):
    """For the one test after which its path is known to be narrow."""
    return plan.add_ipsec(6, initiate=False)


@pytest.fixture(scope="module")
def hubs(plan):
    """Their local subnets hold the other tunnels' too."""
    subnets = addresses.PRIVATE.both()
    return {outer: plan.add_ipsec(outer, initiate=False, local_subnets=subnets) for outer in MTU}


def carrier(peer, message, **fields):
    if peer.in_udp:
        return packets.udp(peer.address, peer.gateway, message, **fields)
    header = packets.ip(peer.address[0], peer.gateway[0], **fields)
    setattr(header, "proto" if header.version == 4 else "nh", esp.PROTOCOL)
    return header / message


def pieces_of(packet, size):
    if packet.version == 4:
        packet.id = next(identifiers)
        return fragment(packet, size)
    marker = IPv6ExtHdrFragment(nh=packet.nh, id=next(identifiers))
    return fragment6(packets.ip(packet.src, packet.dst) / marker / bytes(packet)[40:], size + 48)


@pytest.mark.every_mode
def test_an_expired_ttl_is_answered_from_within_the_selectors(new_esp_flow, lan, gateway, family):
    flow = new_esp_flow(family)
    out, back = (make(flow.filler(1400), ttl=1) for make in (flow.outbound, flow.inbound))
    with gateway.dropping("ttl_expired", 2):
        lan.send(out)
        flow.peer.send_packet(back)
    check_error(lan.expect(flow.filler(100)), EXPIRED[family], GATEWAY_LAN[family], out)
    check_error(parse(flow.peer.receive_packet()), EXPIRED[family], GATEWAY_LAN[family], back)


@pytest.mark.every_mode
def test_the_gateway_itself_answers_through_the_tunnel(new_esp_flow, family):
    flow = new_esp_flow(family)
    flow.peer.send_packet(packets.echo(flow.far[0], GATEWAY_LAN[family], b"are you there"))
    answer = parse(flow.peer.receive_packet())
    assert (answer.src, answer.dst) == (GATEWAY_LAN[family], flow.far[0])
    assert bytes(answer).endswith(b"are you there")


@pytest.mark.every_mode
def test_too_big_names_the_tunnels_mtu(new_esp_flow, lan, gateway, family, outer):
    check_too_big(new_esp_flow(family, outer), lan, gateway, family, MTU[outer])


@pytest.mark.parametrize("suite", ["aes256gcm", "aes256cbc_sha256"])
def test_the_default_mtu_needs_no_outer_fragments(new_esp_flow, wan, outer, suite):
    flow = new_esp_flow(outer=outer, in_udp=True, suite=suite)
    flow.send_out(flow.filler(MTU[outer]))
    packet = wan.expect(flow.peer.receive())
    assert len(packet) <= 1500 and packets.ttl_of(packet) >= 64
    if outer == 4 and packet[UDP].chksum == 0:
        packet[UDP].chksum = None
    assert packets.checksums_hold(packet)


@pytest.mark.every_mode
def test_inner_ipv4_is_fragmented_before_it_is_encrypted(new_esp_flow, lan):
    flow = new_esp_flow()
    packet = flow.outbound(flow.filler(1500))
    lan.send(packet)
    first, second = (flow.peer.receive_packet() for _ in range(2))
    assert len(first) <= MTU[4] and IP(first).flags.MF and IP(second).frag * 8 == len(first) - 20
    assert first[20:] + second[20:] == bytes(packet)[20:]


def test_inner_fragments_pass_the_selectors(new_esp_flow, family):
    flow = new_esp_flow(family)
    for piece in pieces_of(flow.inbound(flow.filler(3000)), 1200):
        flow.peer.send_packet(piece)
    assert flow.next_in() == flow.filler(3000)


@pytest.mark.every_mode
def test_outer_packets_are_fragmented_for_the_port(new_esp_flow, wide_tunnels, wan, outer, in_udp):
    flow = new_esp_flow(6, outer, in_udp, wide_tunnels[outer])
    # An earlier test may have taught the host a smaller MTU, so the packet is not the host's.
    flow.peer.send_packet(packets.echo(flow.far[0], GATEWAY_LAN[6], flow.filler(1500)))
    assert len(flow.peer.receive_packet()) == 1500
    assert max(map(len, wan.frames())) <= 1514


@pytest.mark.every_mode
def test_outer_fragments_are_reassembled_in_any_order(new_esp_flow, wan, outer, in_udp):
    flow = new_esp_flow(outer=outer, in_udp=in_udp)
    payload = flow.filler(1400)
    for order in itertools.permutations(range(3)):
        pieces = pieces_of(carrier(flow.peer, flow.sealed(payload)), 496)
        assert len(pieces) == 3
        for number in order:
            wan.send(pieces[number])
        assert flow.next_in() == payload


@pytest.mark.every_mode
def test_a_narrow_ipv6_path_is_learnt(new_esp_flow, narrowing_tunnel, wan):
    flow = new_esp_flow(tunnel=narrowing_tunnel)

    def longest_on_the_wire():
        seen = len(wan.frames())
        flow.send_out(flow.filler(1400))
        assert flow.next_out() == flow.filler(1400)
        return max(len(frame) - 14 for frame in wan.frames()[seen:])

    assert longest_on_the_wire() > 1400
    quoted = bytes(wan.expect(lambda frame: len(frame) > 1400))[:1000]
    header = packets.ip(addresses.ROUTER[6], addresses.GATEWAY_WAN[6])
    wan.send(header / ICMPv6PacketTooBig(mtu=1300) / quoted)
    wait_for(lambda: longest_on_the_wire() <= 1300, "smaller packets")


def test_outer_options_and_ethernet_padding_are_left_behind(new_esp_flow, wan, in_udp):
    flow = new_esp_flow(in_udp=in_udp)
    wan.send(carrier(flow.peer, flow.sealed(b"options"), options=[IPOption_NOP()] * 12))
    wan.send(bytes(carrier(flow.peer, flow.sealed(b"trailer"))) + b"\xee" * 5)
    assert flow.delivered() == [b"options", b"trailer"]


def test_the_mss_is_clamped_unless_that_is_off(new_esp_flow, wide_tunnels, lan, family, outer):
    for flow, arrives in (
        (new_esp_flow(family, outer), MTU[outer] - HEADER_SIZE[family] - 20),
        (new_esp_flow(family, tunnel=wide_tunnels[outer]), 8960),
    ):
        near, far = flow.near[0], flow.far[0]
        lan.send(segment(near, far, mss(8960)))
        assert flow.peer.receive_packet() == forwarded(segment(near, far, mss(arrives)))
        flow.peer.send_packet(segment(far, near, mss(8960)))
        assert bytes(lan.expect(b"payload")) == forwarded(segment(far, near, mss(arrives)))
        flow.peer.receive_packet()  # the host's reset, or the next test's SA might carry it


def test_ecn_is_carried_outward_and_dscp_is_not(new_esp_flow, lan, wan, family, outer):
    flow = new_esp_flow(family, outer)
    for ecn in (NOT_ECT, ECT_1, ECT_0, CE):
        packet = flow.outbound(b"marked", tos=EXPEDITED | ecn)
        lan.send(packet)
        message = flow.peer.receive()
        assert packets.tos_of(wan.expect(message)) == ecn
        assert flow.peer.returning.open(message) == forwarded(packet)


def test_ecn_is_merged_inward(new_esp_flow, lan, gateway, family, outer):
    flow = new_esp_flow(family, outer)
    for inner, mark, merged in ((ECT_0, CE, CE), (ECT_0, ECT_1, ECT_1), (NOT_ECT, ECT_0, NOT_ECT)):
        flow.peer.send_packet(flow.inbound(b"marked", tos=ASSURED | inner), EXPEDITED | mark)
        arrived = lan.expect(b"marked")
        assert packets.tos_of(arrived) == ASSURED | merged and packets.checksums_hold(arrived)
    with gateway.dropping("ecn_conflict"):
        flow.peer.send_packet(flow.inbound(b"cannot be marked"), CE)


@pytest.mark.every_mode
def test_from_ipsec_to_wireguard_and_back_is_one_hop(new_esp_flow, hubs, new_flow, family):
    ipsec = new_esp_flow(family, tunnel=hubs[4], local=[selector(addresses.PRIVATE[family])])
    wireguard = new_flow(family)
    for source, target in itertools.permutations([ipsec, wireguard]):
        packet = packets.udp(source.far, target.far, b"across")
        source.peer.send_packet(packet)
        assert bytes(parse(target.peer.receive_packet())) == forwarded(packet)


@pytest.mark.every_mode
def test_from_one_ipsec_tunnel_to_another_only_within_both_selectors(new_esp_flow, hubs, gateway):
    everything = [selector(addresses.PRIVATE[4])]
    a = new_esp_flow(tunnel=hubs[4], local=everything)
    b = new_esp_flow(tunnel=hubs[6], suite="aes256cbc_sha256")
    packet = packets.udp(a.far, b.far, b"across")
    with gateway.dropping("no_selector"):
        a.peer.send_packet(packet)
    b.peer.connect("chacha20poly1305", local=everything)
    a.peer.send_packet(packet)
    assert b.peer.receive_packet() == forwarded(packet)


@pytest.mark.every_mode
def test_an_sa_that_is_moved_keeps_its_keys_and_counters(site, new_esp_flow):
    flow = new_esp_flow(in_udp=True)
    peer = flow.peer
    assert flow.works()
    peer.socket = site.router.udp(peer.address[0])
    ports = {"source_port": esp.UDP_PORT, "destination_port": peer.socket.getsockname()[1]}
    ends = {"new_source": peer.gateway[0], "new_destination": peer.address[0]}
    peer.request("sa.move", peer.returning, **ends, udp=ports)
    flow.send_out(b"moved")
    assert esp.sequence_of(peer.receive()) == 2
    assert flow.works()
