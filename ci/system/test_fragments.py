"""Fragmenting inner and outer packets, and reassembling outer ones."""

import itertools
import random

import pytest
from scapy.layers.inet import IP, IPOption, fragment
from scapy.layers.inet6 import ICMPv6PacketTooBig, IPv6ExtHdrFragment

from lab import addresses, packets
from lab.flow import Flow
from lab.packets import HEADER_SIZE, parse
from lab.wait import wait_for

pytestmark = pytest.mark.every_mode

UDP = 17
COPIED, NOT_COPIED = b"\x9e\x04ab", b"\x1e\x04cd"  # the option number for experiments
identifiers = itertools.count(1)


@pytest.fixture(scope="module", autouse=True)
def wide_peer(plan):
    """On a tunnel whose packets do not fit the outside port."""
    tunnel = plan.add_tunnel()
    tunnel.mtu = 1500
    return plan.add_peer(tunnel)


class Outer:
    """One encrypted datagram from the peer, to be cut up at will."""

    def __init__(self, flow, payload):
        self.source, self.target = flow.peer.address[0], flow.peer.gateway[0]
        whole = packets.udp(flow.peer.address, flow.peer.gateway, flow.sealed(payload))
        self.data = bytes(whole)[HEADER_SIZE[whole.version] :]
        self.id = next(identifiers)

    def piece(self, start, end=None):
        more = end is not None
        header = packets.ip(self.source, self.target)
        if header.version == 4:
            header.proto, header.id, header.frag, header.flags = UDP, self.id, start // 8, int(more)
        else:
            header /= IPv6ExtHdrFragment(nh=UDP, id=self.id, offset=start // 8, m=more)
        return header / self.data[start:end]

    def pieces(self, size):
        cuts = [*range(0, len(self.data), size), None]
        return [self.piece(start, end) for start, end in itertools.pairwise(cuts)]


def payload_of(fragments):
    """Joins IPv4 fragments, checking that they leave no gap."""
    data = b""
    for piece in sorted(fragments, key=lambda piece: piece.frag):
        assert piece.frag * 8 == len(data)
        data += bytes(piece)[piece.ihl * 4 :]
    return data


def test_inner_ipv4_is_fragmented_with_the_options_that_are_copied(site, flow, lan):
    options = [IPOption(NOT_COPIED), IPOption(COPIED)]
    packet = parse(bytes(flow.outbound(flow.filler(1492), options=options, id=4711)))
    lan.send(packet)
    first, second = (parse(flow.peer.receive_packet()) for _ in range(2))
    assert payload_of([first, second]) == bytes(packet)[28:]
    assert bytes(first)[20:28] == NOT_COPIED + COPIED
    later_options = bytes(second)[20 : second.ihl * 4]
    assert COPIED in later_options and NOT_COPIED not in later_options
    assert (first.flags.MF, second.flags.MF) == (True, False)
    for piece in (first, second):
        assert len(piece) <= site.tunnel.mtu
        assert (piece.id, piece.ttl) == (4711, 63)
        again = piece.copy()
        del again.chksum
        assert bytes(again)[:20] == bytes(piece)[:20]


def test_a_fragment_is_fragmented_again(flow, lan):
    packet = flow.outbound(flow.filler(4000))
    for piece in fragment(packet, 1480):
        lan.send(piece)
    pieces = [parse(flow.peer.receive_packet()) for _ in range(5)]
    assert payload_of(pieces) == bytes(packet)[20:]
    assert [piece.flags.MF for piece in pieces] == [True] * 4 + [False]


def test_a_large_inner_packet_is_fragmented_for_the_inside_port(new_flow, outer):
    flow = new_flow(4, outer)
    flow.send_in(flow.filler(9000))
    assert flow.next_in() == flow.filler(9000)


def test_outer_packets_are_fragmented_for_the_outside_port(site, wide_peer, wan, family, outer):
    peer = site.script(wide_peer, outer)
    peer.connect()
    flow = Flow(site.host, peer, family)
    flow.send_out(flow.filler(1500))
    assert flow.next_out() == flow.filler(1500)
    assert max(map(len, wan.frames())) <= 1514


def test_a_narrow_ipv6_path_is_learnt(site, new_flow, wan):
    """IPv6 routers cannot fragment, so the gateway has to."""
    flow = new_flow(outer=6)

    def sizes_on_the_wire():
        seen = len(wan.frames())
        flow.send_out(flow.filler(1420))
        assert flow.next_out() == flow.filler(1420)
        return [len(frame) - 14 for frame in wan.frames()[seen:]]

    assert max(sizes_on_the_wire()) == 1500
    quoted = bytes(wan.expect(lambda frame: len(frame) == 1514))[:1000]
    header = packets.ip(addresses.ROUTER[6], addresses.GATEWAY_WAN[6])
    wan.send(header / ICMPv6PacketTooBig(mtu=1300) / quoted)
    wait_for(lambda: max(sizes_on_the_wire()) <= 1300, "smaller packets")


def test_outer_ipv4_may_be_fragmented_on_its_way(flow, wan):
    flow.send_out(flow.filler(1420))
    assert not wan.expect(flow.peer.receive_data().data)[IP].flags.DF


def test_outer_fragments_are_reassembled_in_any_order(new_flow, wan, outer):
    flow = new_flow(outer=outer)
    payload = flow.filler(1400)
    for order in itertools.permutations(range(3)):
        pieces = Outer(flow, payload).pieces(496)
        for number in order:
            wan.send(pieces[number])
        assert flow.next_in() == payload


def test_fragments_of_several_datagrams_may_mingle(new_flow, wan, outer):
    flow = new_flow(outer=outer)
    payloads = [bytes([n]) * 1000 for n in range(8)]
    pieces = [bytes(piece) for payload in payloads for piece in Outer(flow, payload).pieces(200)]
    random.Random(3).shuffle(pieces)
    for piece in pieces:
        wan.send(piece)
    assert sorted(flow.next_in() for _ in payloads) == payloads


def test_overlapping_fragments_are_refused(new_flow, wan, gateway, outer):
    flow = new_flow(outer=outer)
    datagram = Outer(flow, flow.filler(1000))
    with gateway.dropping("bad_fragment", or_more=True):
        for piece in [datagram.piece(0, 504), datagram.piece(496)]:
            wan.send(piece)
    assert flow.delivered() == []


def test_reassembly_is_bounded_in_size_pieces_and_time(new_flow, wan, gateway, outer):
    flow = new_flow(outer=outer)
    for pieces in (Outer(flow, bytes(1000)).pieces(16), Outer(flow, bytes(30_000)).pieces(1400)):
        with gateway.dropping("bad_fragment", or_more=True):
            for piece in [bytes(piece) for piece in pieces]:
                wan.send(piece)
    with gateway.dropping("reassembly_timeout", or_more=True):
        wan.send(Outer(flow, bytes(1000)).piece(0, 504))
    assert flow.delivered() == []


def test_a_flood_of_fragments_shuts_nobody_out(new_flow, wan, gateway):
    flow = new_flow(outer=6)
    template = wan.frame(Outer(flow, bytes(1000)).piece(0, 504))
    with gateway.dropping("reassembly_full", or_more=True):
        for burst in range(40):
            for number in range(100):
                identifier = (1_000_000 + burst * 100 + number).to_bytes(4)
                wan.send_frame(template[:58] + identifier + template[62:])
            assert flow.works()
            # In `rss` only fragments are sure to share the flood's queue, and so to pace it.
            for piece in [bytes(piece) for piece in Outer(flow, flow.filler(1000)).pieces(504)]:
                wan.send(piece)
            assert flow.next_in() == flow.filler(1000)
