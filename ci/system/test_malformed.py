"""Malformed input is counted under the right reason, and traffic goes on."""

import random
from ipaddress import ip_address

import pytest
from scapy.layers.inet import TCP, UDP
from scapy.layers.inet6 import IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.utils import checksum

from lab import noise, packets, wire
from lab.addresses import GATEWAY_LAN, GATEWAY_TUNNEL, GATEWAY_WAN, HOST, ROUTER
from lab.packets import flip_bit
from lab.wait import wait_for

VLAN, LLDP = 0x8100, 0x88CC
SYN = TCP(options=[("WScale", 7), ("MSS", 1460), ("SAckOK", b"")])


def changed(packet, layer=None, **fields):
    packet = packet.copy()
    for name, value in fields.items():
        setattr(packet[layer] if layer else packet, name, value)
    return bytes(packet)


def bad_headers(v4, v6):
    """Pairs of an EtherType and a packet whose IP header cannot be right."""
    return [
        (wire.IPV4, bytes(v4)[:19]),
        (wire.IPV4, changed(v4, version=5)),
        (wire.IPV4, changed(v4, ihl=4)),
        (wire.IPV4, changed(v4, ihl=15)),
        (wire.IPV4, changed(v4, len=19)),
        (wire.IPV4, changed(v4, len=1400)),
        (wire.IPV6, bytes(v6)[:39]),
        (wire.IPV6, changed(v6, version=7)),
        (wire.IPV6, changed(v6, plen=1400)),
    ]


def mutations(seed, originals, count):
    """Cut, lengthened or scribbled on; mostly in the headers, where the parsers are."""
    chance = random.Random(seed)
    for _ in range(count):
        data = bytearray(chance.choice(originals))
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(min(len(data), 72))
            data[place] = chance.choice([0, 1, 6, 17, 44, 58, 60, 255, chance.randrange(256)])
        if chance.random() < 0.2:
            data = data[: chance.randint(1, len(data))] + chance.randbytes(chance.randrange(40))
        if data[0] >> 4 == 4 and len(data) >= 20 and chance.random() < 0.8:
            data[10:12] = bytes(2)
            data[10:12] = checksum(bytes(data[: (data[0] & 15) * 4])).to_bytes(2)
        yield bytes(data)


def specimens(source, target):
    found = []
    for family in (4, 6):
        header = packets.ip(source[family], target[family])
        found += [
            packets.echo(source[family], target[family]),
            packets.udp((source[family], 7), (target[family], 51820), b"\4\0\0\0" + bytes(60)),
            header / SYN,
        ]
    found.append(header / IPv6ExtHdrDestOpt() / IPv6ExtHdrFragment(m=1) / SYN)
    return [bytes(packet) for packet in found]


@pytest.mark.every_mode
def test_bad_frames(new_flow, lan, wan, gateway):
    flow, flow6 = new_flow(4), new_flow(6)
    v4, v6 = flow.outbound(b"bad"), flow6.outbound(b"bad")
    for port in (lan, wan):
        for reason, frame in (
            ("frame_truncated", port.frame(bytes(10), wire.ARP)),
            ("other_mac", port.frame(v4, to="02:00:00:00:99:99")),
            ("unknown_ethertype", port.frame(v4, LLDP)),
            ("unknown_vlan", port.frame(b"\0\5\x08\0" + bytes(v4), VLAN)),
            ("bad_ip_checksum", port.frame(flip_bit(bytes(v4), 10))),
            ("bad_ip_header", port.frame(v4, wire.IPV6)),
            ("bad_ip_header", port.frame(v6, wire.IPV4)),
            *(("bad_ip_header", port.frame(data, kind)) for kind, data in bad_headers(v4, v6)),
        ):
            with gateway.dropping(reason):
                port.send_frame(frame)
    with gateway.dropping("other_mac"):
        lan.send(v4, to=wire.BROADCAST)
    assert flow.works() and flow6.works()


def test_addresses_that_no_router_forwards(new_flow, lan, gateway, family):
    flow = new_flow(family)
    sources = {4: ["0.0.0.0", "127.0.0.1", "224.0.0.9"], 6: ["::", "::1", "fe80::9", "ff02::9"]}
    with gateway.dropping("unroutable_address", len(sources[family])):
        for source in sources[family]:
            lan.send(packets.udp((source, 7), flow.far, b"martian"))
    assert flow.works()


def test_bad_udp(new_flow, wan, gateway, outer):
    flow = new_flow(outer=outer)
    good = packets.udp(flow.peer.address, flow.peer.gateway, flow.sealed(b"damaged"))
    for length in (7, 1400):
        with gateway.dropping("bad_udp_header"):
            wan.send(changed(good, UDP, len=length))
    # A transport packet's tag vouches for more than its checksum could; a handshake's is checked.
    initiation = packets.udp(flow.peer.address, flow.peer.gateway, flow.peer.initiation()[1])
    with gateway.dropping("bad_udp_checksum"):
        wan.send(flip_bit(bytes(initiation), packets.HEADER_SIZE[outer] + 6))
    assert flow.works()


def test_bad_messages(new_flow, gateway, outer):
    flow = new_flow(outer=outer)
    initiation, transport = flow.peer.initiation()[1], flow.sealed(b"bad")
    messages = [b"", b"\4", transport[:31], b"\0" + transport[1:], b"\5" + transport[1:]]
    messages += [flip_bit(message, at) for message in (initiation, transport) for at in (1, 2, 3)]
    for kind, size in ((noise.INITIATION, 148), (noise.RESPONSE, 92), (noise.COOKIE_REPLY, 64)):
        messages += [bytes([kind]) + bytes(size - 1 + error) for error in (-1, 1)]
    with gateway.dropping("bad_message", len(messages)):
        for message in messages:
            flow.peer.send(message)
    with gateway.dropping("unknown_session", 4):
        for at in range(4, 8):
            flow.peer.send(flip_bit(transport, at))
    assert flow.peer.is_silent()
    assert flow.works()


def test_bad_inner_packets(flow, gateway):
    v4 = flow.inbound(b"bad")
    v6 = packets.udp((flow.peer.host[6], 7), (HOST[6], 7), b"bad")
    inner = [data for _, data in bad_headers(v4, v6)] + [b"\x45", flip_bit(bytes(v4), 10)]
    with gateway.dropping("bad_inner_packet", len(inner)):
        for data in inner:
            flow.peer.send(flow.peer.session.seal(data, pad=False))
    assert flow.works()


@pytest.mark.parametrize("way", ["inside", "outside", "tunnel", "messages"])
@pytest.mark.every_mode
def test_seeded_damage_never_stops_traffic(new_flow, lan, wan, gateway, way):
    """The check after every test adds that each packet was counted, and no buffer leaked."""
    flow, target = new_flow(), new_flow()
    peer = target.peer

    def send_frames(port):
        return lambda data: port.send(data, wire.IPV6 if data[0] >> 4 > 4 else wire.IPV4)

    originals, send = {
        "inside": (specimens(HOST, peer.host) + specimens(HOST, GATEWAY_LAN), send_frames(lan)),
        "outside": (specimens(ROUTER, GATEWAY_WAN), send_frames(wan)),
        "tunnel": (
            specimens(peer.host, HOST) + specimens(peer.host, GATEWAY_TUNNEL),
            lambda data: peer.send(peer.session.seal(data, pad=False)),
        ),
        "messages": (
            [peer.initiation()[1], target.sealed(b"data"), b"\2" + bytes(91), b"\3" + bytes(63)],
            peer.send,
        ),
    }[way]
    dropped = gateway.status()["packets"]["dropped"]
    # Damage can turn the target's address into the flow's, which would rightly get the packet.
    networks = ip_address(flow.peer.host[4]).packed[:3], ip_address(flow.peer.host[6]).packed[:8]
    for number, data in enumerate(mutations(way, originals, 4000)):
        if not any(network in data for network in networks):
            send(data)
        if number % 50 == 0:
            assert flow.works()
    assert flow.works()
    wait_for(lambda: gateway.status()["packets"]["dropped"] > dropped + 400, "the drops to count")
