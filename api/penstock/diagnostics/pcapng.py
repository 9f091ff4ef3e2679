"""Writes captured packets as a pcapng file."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_SECTION, _INTERFACE, _STATISTICS, _PACKET = 0x0A0D0D0A, 1, 5, 6
_BYTE_ORDER, _ETHERNET, _RAW_IP, _NANOSECONDS = 0x1A2B3C4D, 1, 101, b"\x09"
_SHB_USERAPPL, _IF_NAME, _IF_TSRESOL, _IF_FILTER, _EPB_FLAGS, _ISB_IFDROP = 4, 2, 9, 11, 2, 5
_WORD = struct.Struct("<I")
_BLANK_ETHERNET = {4: bytes(12) + b"\x08\x00", 6: bytes(12) + b"\x86\xdd"}


class CapturedInterface(NamedTuple):
    name: str
    is_tunnel: bool
    lost: int


class Packet(NamedTuple):
    unix_ns: int
    interface: int  # its index
    length: int
    direction: int  # 1 if received and 2 if sent
    kept: bytes


def as_pcapng(
    interfaces: Sequence[CapturedInterface],
    packets: Iterable[Packet],
    snap_length: int,
    filter_text: str,
    ended_ns: int,
) -> bytes:
    """libpcap, and so tcpdump, reads several interfaces only if they are all Ethernet with one snap
    length. Beside any other interface, a tunnel's packets therefore get a blank Ethernet header."""
    is_raw = len(interfaces) == 1 and interfaces[0].is_tunnel
    needs_header = [interface.is_tunnel and not is_raw for interface in interfaces]
    longest = snap_length + len(_BLANK_ETHERNET[4]) * any(needs_header)
    link = struct.pack("<HHI", _RAW_IP if is_raw else _ETHERNET, 0, longest)
    options = {_IF_TSRESOL: _NANOSECONDS}
    if filter_text:
        options[_IF_FILTER] = b"\0" + filter_text.encode()  # 0: in pcap's syntax

    section = struct.pack("<IHHq", _BYTE_ORDER, 1, 0, -1)
    blocks = [_block(_SECTION, section, {_SHB_USERAPPL: b"Penstock"})]
    blocks += [_block(_INTERFACE, link, {_IF_NAME: i.name.encode()} | options) for i in interfaces]
    for unix_ns, index, length, direction, kept in packets:
        header = _BLANK_ETHERNET[kept[0] >> 4] if needs_header[index] else b""
        lengths = struct.pack("<II", len(header) + len(kept), len(header) + length)
        body = _stamp(index, unix_ns) + lengths + header + kept
        blocks.append(_block(_PACKET, body, {_EPB_FLAGS: _WORD.pack(direction)}))
    for index, interface in enumerate(interfaces):
        lost = {_ISB_IFDROP: struct.pack("<Q", interface.lost)}
        blocks.append(_block(_STATISTICS, _stamp(index, ended_ns), lost))
    return b"".join(blocks)


def _stamp(interface: int, unix_ns: int) -> bytes:
    return struct.pack("<3I", interface, *divmod(unix_ns, 1 << 32))


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes, options: dict[int, bytes]) -> bytes:
    body = _padded(body)
    for code, value in (*options.items(), (0, b"")):
        body += struct.pack("<HH", code, len(value)) + _padded(value)
    length = _WORD.pack(len(body) + 12)
    return _WORD.pack(kind) + length + body + length
