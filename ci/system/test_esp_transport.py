"""ESP packets: each cipher, sequence numbers, padding, and all that must be refused."""

import itertools
import random

import pytest
from scapy.layers.inet import IP
from scapy.layers.ipsec import ESP, SecurityAssociation

from lab import addresses, esp, packets
from lab.addresses import FAMILIES, GATEWAY_LAN, HOST
from lab.flow import Flow
from lab.packets import flip_bit, forwarded
from lab.scripted_esp import selector
from lab.wait import wait_for

pytestmark = pytest.mark.usefixtures("esp_tunnels")

WINDOW = 8128
UDP = 17
# One of each construction.
each_kind = pytest.mark.parametrize("suite", ["aes128gcm", "chacha20poly1305", "aes256cbc_sha256"])


def accepted(flow, sequences):
    for sequence in sequences:
        flow.peer.send(flow.sealed(str(sequence).encode(), sequence))
    return [int(payload) for payload in flow.delivered()]


def carries(flow, payloads):
    for payload in payloads:
        flow.send_in(payload)
        flow.send_out(payload)
    return flow.delivered() == payloads == flow.tunnelled()


@pytest.mark.parametrize("suite", esp.SUITES)
def test_every_cipher_carries_every_length_of_padding(site, new_esp_flow, suite):
    flow = new_esp_flow(suite=suite)
    payloads = [flow.filler(size) for size in [*range(29, 96), 576, *range(1404, 1421)]]
    assert carries(flow, payloads)
    flow.peer.connect(suite, esn=True)
    assert carries(flow, payloads)


@each_kind
@pytest.mark.every_mode
def test_each_family_inside_each_and_only_the_ttl_changes(
    site, new_esp_flow, lan, outer, in_udp, suite
):
    peer = new_esp_flow(outer=outer, in_udp=in_udp, suite=suite).peer
    for family in FAMILIES:
        flow = Flow(site.host, peer, family)
        out, back = flow.outbound(b"out"), flow.inbound(b"back")
        lan.send(out)
        assert peer.receive_packet() == forwarded(out)
        peer.send_packet(back)
        assert bytes(lan.expect(b"back")) == forwarded(back)


@pytest.mark.only_in("single")
def test_scapy_reads_and_writes_the_same(new_esp_flow, wan):
    flow = new_esp_flow(suite="aes256gcm")
    peer = flow.peer

    def scapys(sa):
        header = IP(src=peer.address[0], dst=peer.gateway[0])
        return SecurityAssociation(ESP, sa.spi, 1, "AES-GCM", sa.key, tunnel_header=header)

    wan.send(scapys(peer.session).encrypt(flow.inbound(b"from Scapy")))
    assert flow.next_in() == b"from Scapy"
    flow.send_out(b"to Scapy")
    assert bytes(scapys(peer.returning).decrypt(wan.expect(peer.receive()))).endswith(b"to Scapy")


@each_kind
@pytest.mark.every_mode
def test_a_burst_of_mixed_sizes_keeps_its_order(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite)
    assert flow.works()
    payloads = [n.to_bytes(2) * (1 + n * 37 % 650) for n in range(200)]
    messages = [flow.sealed(payload) for payload in payloads]
    with gateway.paused():
        for message, payload in zip(messages, payloads, strict=True):
            flow.peer.send(message)
            flow.send_out(payload)
    assert flow.delivered() == payloads
    sealed = [flow.peer.receive() for _ in payloads]
    assert [flow.peer.returning.open(message)[28:] for message in sealed] == payloads
    assert list(map(esp.sequence_of, sealed)) == list(range(2, 202))


@each_kind
@pytest.mark.every_mode
def test_no_sequence_number_or_iv_is_used_twice(site, new_esp_flow, suite):
    """Forwarded packets, Linux's and the dataplane's own errors share one key."""
    flow = new_esp_flow(suite=suite)
    own = site.box.udp(GATEWAY_LAN[4])
    for _ in range(5):
        flow.send_out(b"forwarded")
        own.sendto(b"from Linux", flow.far)
        flow.peer.send_packet(flow.inbound(b"expires", ttl=1))
    sealed = [flow.peer.receive() for _ in range(15)]
    assert sorted(map(esp.sequence_of, sealed)) == list(range(1, 16))
    assert len(set(map(flow.peer.returning.iv_of, sealed))) == 15


@pytest.mark.every_mode
def test_cbc_ivs_show_no_pattern(new_esp_flow):
    flow = new_esp_flow(suite="aes128cbc_sha256")
    ivs, last_blocks = [], []
    for _ in range(2):  # or a new SA might begin the same series again
        for _ in range(128):
            flow.send_out(b"always the same")
        sealed = [flow.peer.receive() for _ in range(128)]
        ivs += map(flow.peer.returning.iv_of, sealed)
        last_blocks += [message[-32:-16] for message in sealed]
        flow.peer.connect("aes128cbc_sha256")
    assert len(set(ivs)) == len(ivs) and not set(ivs) & set(last_blocks)
    # Both bounds are eight standard deviations from the mean.
    numbers = list(map(int.from_bytes, ivs))
    assert all(64 < sum(number >> bit & 1 for number in numbers) < 192 for bit in range(128))
    assert all(18 < (a ^ b).bit_count() < 110 for a, b in itertools.pairwise(numbers))


@pytest.mark.every_mode
def test_each_sequence_number_is_taken_once_in_any_order(new_esp_flow, gateway, in_udp):
    flow = new_esp_flow(in_udp=in_udp)
    sequences = list(range(1, 101)) * 2
    random.Random(1).shuffle(sequences)
    with gateway.dropping("replayed", 100):
        assert accepted(flow, sequences) == list(dict.fromkeys(sequences))


@pytest.mark.parametrize("top", [10_000, 8192 * 3, 2**32 - 2])
def test_the_edges_of_the_window(new_esp_flow, gateway, top):
    edge = top - WINDOW
    sent = [top, edge - 1, edge + 1, edge + 1, top - 1, top, 1]
    with gateway.dropping("too_old", 2), gateway.dropping("replayed", 2):
        assert accepted(new_esp_flow(), sent) == [top, edge + 1, top - 1]


@pytest.mark.every_mode
def test_sequence_numbers_do_not_wrap_without_esn(new_esp_flow, gateway):
    flow = new_esp_flow()
    assert accepted(flow, [2**32 - 10]) == [2**32 - 10]
    with gateway.dropping("too_old", 2):
        for sequence in (2**32, 2**32 + 1):
            flow.peer.send(flow.sealed(b"wrapped", sequence))
    flow.peer.session.next_sequence = 2**32 - 1
    assert flow.delivered() == []


@each_kind
@pytest.mark.every_mode
def test_esn_infers_the_high_bits_across_a_wrap(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite, esn=True)
    for wrap in (2**32, 2 * 2**32):
        for leap in (wrap - 2**31, wrap - 100):
            assert accepted(flow, [leap]) == [leap]
        around = [wrap + 5, wrap - 5, wrap, wrap - 1, wrap + 1]
        assert accepted(flow, around) == around
        with gateway.dropping("replayed", len(around)):
            assert accepted(flow, around) == []
    # The second has the low bits of a packet that is yet to come.
    with gateway.dropping("too_old"), gateway.dropping("bad_tag"):
        assert accepted(flow, [wrap - 2 * WINDOW, 2**32 + 50]) == []


@each_kind
def test_a_change_to_any_byte_is_noticed_and_moves_no_window(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite)
    message = flow.sealed(b"forged", 1_000_000)
    with gateway.dropping("bad_tag", len(message) - 4):
        for offset in range(4, len(message)):
            flow.peer.send(flip_bit(message, offset))
    assert accepted(flow, [1, 2]) == [1, 2]


@pytest.mark.parametrize("suite", ["aes128cbc_sha384", "aes128cbc_sha512"])
def test_a_long_hmac_counts_to_its_end(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite)
    with gateway.dropping("bad_tag"):
        flow.peer.send(flip_bit(flow.sealed(b"forged"), -1))
    assert flow.works()


@each_kind
@pytest.mark.every_mode
def test_a_forgery_in_a_burst_costs_only_itself(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite)
    payloads = [bytes([n]) * (1 + n * 37 % 1300) for n in range(120)]
    forged = set(random.Random(2).sample(range(120), 20))
    messages = [flow.sealed(payload) for payload in payloads]
    with gateway.dropping("bad_tag", len(forged)), gateway.paused():
        for n, message in enumerate(messages):
            flow.peer.send(flip_bit(message, 8 + n % 40) if n in forged else message)
    assert flow.delivered() == [p for n, p in enumerate(payloads) if n not in forged]


@each_kind
def test_a_packet_cut_at_any_length_is_dropped(new_esp_flow, gateway, outer, in_udp, suite):
    flow = new_esp_flow(outer=outer, in_udp=in_udp, suite=suite)
    message, shape = flow.sealed(b"cut short"), esp.SUITES[suite]
    around_text = esp.HEADER_SIZE + shape.iv_size + shape.tag_size
    # Only the tag can tell that one of these is not whole.
    plausible = range(around_text + shape.block_size, len(message), shape.block_size)
    with (
        gateway.dropping("bad_tag", len(plausible)),
        gateway.dropping("bad_esp", len(message) - 2 - len(plausible)),
    ):
        for length in range(2, len(message)):
            flow.peer.send(message[:length])
    assert flow.works()


def test_an_unknown_spi(new_esp_flow, gateway, outer, in_udp):
    flow = new_esp_flow(outer=outer, in_udp=in_udp)
    message = flow.sealed(b"for nobody")
    spis = [flip_bit(message, offset)[:4] for offset in range(4)]
    spis += [spi.to_bytes(4) for spi in (1, 255, 2**32 - 1, flow.peer.returning.spi)]
    with gateway.dropping("unknown_spi", len(spis)):
        for spi in spis:
            flow.peer.send(spi + message[4:])
    assert flow.works()


@each_kind
def test_wrong_padding(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite)
    sa, packet = flow.peer.session, bytes(flow.inbound(b"wrongly padded"))
    good = sa.padded(packet, esp.NEXT_HEADER[4], more_blocks=2)
    texts = [flip_bit(good, offset) for offset in range(len(packet), len(good) - 2)]
    texts.append(packet + bytes(good[-2]) + good[-2:])
    texts += [good[:-2] + bytes([length, good[-1]]) for length in (len(good) - 1, 255)]
    with gateway.dropping("bad_padding", len(texts)):
        for text in texts:
            flow.peer.send(sa.encrypt(text))
    assert flow.works()


@each_kind
def test_long_padding_and_padding_for_confidentiality_are_trimmed(new_esp_flow, lan, family, suite):
    flow = new_esp_flow(family, suite=suite)
    sa, packet = flow.peer.session, flow.inbound(flow.filler(101))
    for filler, blocks in ((b"", 240 // sa.suite.block_size), (b"\xee" * 333, 0), (bytes(1), 1)):
        text = sa.padded(bytes(packet) + filler, esp.NEXT_HEADER[family], blocks)
        flow.peer.send(sa.encrypt(text))
        lan.expect(flow.filler(101))
    assert [frame[14:] for frame in lan.frames()].count(forwarded(packet)) == 3


@each_kind
@pytest.mark.every_mode
def test_a_dummy_packet_is_taken_and_not_delivered(new_esp_flow, gateway, suite):
    flow = new_esp_flow(suite=suite)
    sa, before = flow.peer.session, gateway.drops()
    fillers = (b"", bytes(flow.inbound(b"looks like a packet")))
    dummies = [sa.encrypt(sa.padded(filler, esp.NO_NEXT_HEADER)) for filler in fillers]
    for dummy in dummies:
        flow.peer.send(dummy)
    assert flow.delivered() == []
    assert not {"bad_esp", "bad_padding", "bad_inner_packet"} & set(gateway.drops() - before)
    with gateway.dropping("replayed"):
        flow.peer.send(dummies[0])


def test_what_is_encrypted_must_be_the_ip_packet_that_the_trailer_names(
    new_esp_flow, gateway, family
):
    flow = new_esp_flow(family)
    sa, packet, right = flow.peer.session, bytes(flow.inbound(b"bad")), esp.NEXT_HEADER[family]
    other = esp.NEXT_HEADER[4 if family == 6 else 6]
    cases = [(packet, other), (packet, UDP), (packet[:-1], right), (packet[:19], right)]
    cases += [(b"", right), (b"\x55" + packet[1:], right)]
    with gateway.dropping("bad_inner_packet", len(cases)):
        for payload, next_header in cases:
            flow.peer.send(sa.encrypt(sa.padded(payload, next_header)))
    assert flow.works()


def test_selectors_are_checked_after_decryption(new_esp_flow, gateway, family):
    flow, other = new_esp_flow(family), new_esp_flow(family)
    sources = [other.far[0], addresses.branch(200, 1)[family], HOST[family]]
    targets = [other.far[0], addresses.lan(2, network=1)[family]]
    with gateway.dropping("selector_mismatch", len(sources) + len(targets)):
        for source in sources:
            flow.peer.send_packet(packets.udp((source, 7), flow.near, b"spoofed"))
        for target in targets:
            flow.peer.send_packet(packets.udp(flow.far, (target, 7), b"trespassing"))
    assert flow.works() and other.works()


def test_selectors_narrowed_to_a_protocol_and_ports(site, esp_tunnels, new_esp_flow, lan, family):
    tunnel = esp_tunnels[4][0]
    prefix = addresses.branch_prefix(tunnel.number)[family]
    narrow = selector(prefix, protocol=UDP, first_port=7, last_port=9)
    flow = new_esp_flow(family, tunnel=tunnel, remote=[narrow])
    near, far = flow.near[0], flow.far[0]
    with site.gateway.dropping("selector_mismatch", 3), site.gateway.dropping("no_selector", 3):
        for port in (6, 10):
            flow.peer.send_packet(packets.udp((far, port), flow.near, b"another port"))
            lan.send(packets.udp(flow.near, (far, port), b"another port"))
        flow.peer.send_packet(packets.echo(far, near))
        lan.send(packets.echo(near, far))
    flow = Flow(site.host, flow.peer, family)  # the first socket may hold an error
    assert flow.works()
    flow.far = (far, 9)
    assert flow.works()


@pytest.mark.every_mode
def test_the_newest_sa_sends_while_the_old_one_still_receives(new_esp_flow, gateway):
    flow = new_esp_flow()
    peer, old = flow.peer, (flow.peer.session, flow.peer.returning)
    late, too_late = flow.sealed(b"late"), flow.sealed(b"too late")
    peer.connect("aes256cbc_sha256")
    peer.send(late)
    assert flow.next_in() == b"late"
    assert flow.works()
    peer.remove(*old)
    with gateway.dropping("unknown_spi"):
        peer.send(too_late)
    assert flow.works()


@pytest.mark.every_mode
def test_an_sa_counts_what_it_carried_and_no_forgery(new_esp_flow, gateway):
    flow = new_esp_flow()
    peer = flow.peer
    with gateway.dropping("bad_tag"):
        peer.send(flip_bit(flow.sealed(b"forged"), -1))
    assert peer.request("sa.get", peer.session)["idle_ms"] is None
    assert carries(flow, [bytes(100)] * 9)
    for sa in (peer.session, peer.returning):
        wait_for(lambda sa=sa: peer.request("sa.get", sa)["packets"] == 10, "the count")
        assert peer.request("sa.get", sa)["idle_ms"] is not None


@pytest.mark.every_mode
def test_a_nat_keepalive_is_taken_silently(new_esp_flow, gateway, wan, outer):
    flow = new_esp_flow(outer=outer, in_udp=True)
    before = gateway.drops()
    for _ in range(3):
        flow.peer.send(esp.NAT_KEEPALIVE)
    assert flow.works()
    assert not {"bad_esp", "unknown_spi", "outside_refused"} & set(gateway.drops() - before)
