"""Transport messages: the replay window, padding, ECN and the inner source."""

import random

import pytest
from scapy.layers.inet import UDP

from lab import noise, packets
from lab.addresses import GATEWAY_TUNNEL, HOST
from lab.packets import CE, ECT_0, ECT_1, NOT_ECT, flip_bit
from lab.wait import wait_for

WINDOW = 8128
REJECT_AFTER_MESSAGES = 2**64 - 2**13 - 1
EXPEDITED, ASSURED = 46 << 2, 10 << 2


def accepted(flow, counters):
    for counter in counters:
        flow.peer.send(flow.sealed(str(counter).encode(), counter))
    return [int(payload) for payload in flow.delivered()]


@pytest.mark.every_mode
def test_each_counter_is_taken_once_in_any_order(flow, gateway):
    counters = list(range(1, 101)) * 2
    random.Random(1).shuffle(counters)
    with gateway.dropping("replayed", 100):
        assert accepted(flow, counters) == list(dict.fromkeys(counters))


@pytest.mark.parametrize("top", [10_000, 8192 * 3 - 1, 8192 * 3, 2**32 + 5, 2**63])
def test_the_edges_of_the_window(flow, gateway, top):
    edge = top - WINDOW
    sent = [top, edge - 1, edge + 1, edge + 1, top - 1, top, 1]
    with gateway.dropping("too_old", 2), gateway.dropping("replayed", 2):
        assert accepted(flow, sent) == [top, edge + 1, top - 1]


def test_a_leap_forgets_what_the_window_held(flow):
    low = list(range(1, 70))
    high = [counter + 8192 for counter in reversed(low)]
    assert accepted(flow, low + high) == low + high


@pytest.mark.every_mode
def test_a_forgery_does_not_move_the_window(flow, gateway):
    with gateway.dropping("bad_tag", 2):
        for counter in (1, 1_000_000):
            flow.peer.send(flip_bit(flow.sealed(b"forged", counter), 20))
    assert accepted(flow, [1, 2]) == [1, 2]


def test_the_last_counters_are_refused(flow, gateway):
    with gateway.dropping("too_old", 2):
        for counter in (REJECT_AFTER_MESSAGES + 100, 2**64 - 1):
            flow.peer.send(flow.sealed(b"too late", counter))
    flow.peer.session.next_counter = 1
    assert flow.delivered() == []


@pytest.mark.every_mode
def test_a_forgery_in_a_burst_costs_only_itself(flow, gateway):
    payloads = [bytes([n]) * (1 + n * 37 % 1300) for n in range(120)]
    forged = set(random.Random(2).sample(range(120), 20))
    messages = [flow.sealed(payload) for payload in payloads]
    with gateway.dropping("bad_tag", len(forged)):
        for n, message in enumerate(messages):
            flow.peer.send(flip_bit(message, 16 + n % 40) if n in forged else message)
    assert flow.delivered() == [p for n, p in enumerate(payloads) if n not in forged]


@pytest.mark.every_mode
def test_counters_are_never_used_twice(site, flow):
    """Forwarded packets, Linux's and the dataplane's own errors share one key."""
    own = site.box.udp(GATEWAY_TUNNEL[4])
    for _ in range(5):
        flow.send_out(b"forwarded")
        own.sendto(b"from Linux", flow.far)
        flow.peer.send_packet(flow.inbound(b"expires", ttl=1))
    counters = [noise.counter_of(flow.peer.receive_data().data) for _ in range(15)]
    assert sorted(counters) == list(range(15))


def test_padding_is_zeros_to_sixteen_but_not_past_the_mtu(site, new_flow, family):
    flow = new_flow(family)
    for size in [*range(64, 82), *range(1400, site.tunnel.mtu + 1)]:
        flow.send_out(flow.filler(size))
        packet = flow.peer.receive_packet()
        assert packets.length_of(packet) == size
        assert packet[size:] == bytes(min(-size % 16, site.tunnel.mtu - size))


def test_any_padding_is_accepted_and_trimmed(new_flow, lan, family):
    flow = new_flow(family)
    for padding in (b"", bytes(3), b"\xff" * 100):
        packet = flow.inbound(flow.filler(101))
        flow.peer.send(flow.peer.session.seal(bytes(packet) + padding, pad=False))
        lan.expect(flow.filler(101))
        assert any(frame[14:] == packets.forwarded(packet) for frame in lan.frames())
    assert not lan.saw(b"\xff" * 50)


@pytest.mark.every_mode
def test_a_keepalive_is_not_delivered(flow):
    before = flow.peer.peer.state().rx_bytes
    flow.peer.send_packet(b"")
    wait_for(lambda: flow.peer.peer.state().rx_bytes == before + 32, "the keepalive to count")
    assert flow.works()


def test_ecn_is_carried_outward_and_dscp_is_not(new_flow, lan, family, outer):
    flow = new_flow(family, outer)
    for ecn in (NOT_ECT, ECT_1, ECT_0, CE):
        packet = flow.outbound(b"marked", tos=EXPEDITED | ecn)
        lan.send(packet)
        datagram = flow.peer.receive_data()
        assert datagram.traffic_class == ecn
        assert flow.peer.session.open(datagram.data).startswith(packets.forwarded(packet))


def test_ecn_is_merged_inward(new_flow, lan, gateway, family, outer):
    """Figure 4 of RFC 6040."""
    flow = new_flow(family, outer)
    outside = (NOT_ECT, ECT_0, ECT_1, CE)
    table = {
        NOT_ECT: (NOT_ECT, NOT_ECT, NOT_ECT, None),
        ECT_0: (ECT_0, ECT_0, ECT_1, CE),
        ECT_1: (ECT_1, ECT_1, ECT_1, CE),
        CE: (CE, CE, CE, CE),
    }
    for inner, row in table.items():
        for mark, merged in zip(outside, row, strict=True):
            payload = f"inner {inner} outer {mark}".encode()
            packet = flow.inbound(payload, tos=ASSURED | inner)
            if merged is None:
                with gateway.dropping("ecn_conflict"):
                    flow.peer.send_packet(packet, mark)
                continue
            flow.peer.send_packet(packet, EXPEDITED | mark)
            arrived = lan.expect(payload)
            assert packets.tos_of(arrived) == ASSURED | merged, payload
            assert packets.checksums_hold(arrived)


def test_an_inner_source_must_be_the_peers_own(new_flow, gateway, family):
    flow, other = new_flow(family), new_flow(family)
    nobody = {4: "10.200.0.1", 6: "fd00:200::1"}[family]
    sources = [other.far[0], nobody, HOST[family], GATEWAY_TUNNEL[family]]
    with gateway.dropping("source_not_allowed", len(sources)):
        for source in sources:
            flow.peer.send_packet(packets.udp((source, 7), flow.near, b"spoofed"))
    assert flow.delivered() == []


def test_a_zero_udp_checksum_is_legal_on_ipv4_only(new_flow, wan, gateway):
    def send_without_checksum(flow):
        packet = packets.udp(flow.peer.address, flow.peer.gateway, flow.sealed(b"unchecked"))
        packet[UDP].chksum = 0
        wan.send(packet)
        return flow.delivered()

    assert send_without_checksum(new_flow(outer=4)) == [b"unchecked"]
    with gateway.dropping("bad_udp_checksum"):
        assert send_without_checksum(new_flow(outer=6)) == []


def test_outer_headers_are_valid(new_flow, wan, outer):
    flow = new_flow(outer=outer)
    for size in (100, 1420):
        flow.send_out(flow.filler(size))
        packet = wan.expect(flow.peer.receive_data().data)
        if outer == 4 and packet[UDP].chksum == 0:
            packet[UDP].chksum = None
        assert packets.checksums_hold(packet)
        assert packets.ttl_of(packet) >= 64
