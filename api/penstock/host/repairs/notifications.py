"""Hears over netlink of changes that may have left Linux other than it should be."""

import ctypes
import errno
import socket
import struct
from collections.abc import Iterator
from enum import IntEnum
from ipaddress import IPv6Network, ip_address

from penstock.config.blocks import Block, block_of, make_block
from penstock.host.commands import PROTOCOL
from penstock.host.repairs.drift import LINK_LOCAL, Intent
from penstock.host.routes import Target

_HEADER, _ATTRIBUTE = struct.Struct("=IH10x"), struct.Struct("=HH")
_LINK = struct.Struct("=4xiII")  # index, flags, the flags that changed
_NETLINK_NETFILTER, _NFPROTO_NETDEV = 12, 5
_SO_ATTACH_FILTER, _SO_RCVBUFFORCE = 26, 33
_BUFFER_BYTES, _LONGEST_DATAGRAM = 1 << 20, 1 << 16
_MOST_DATAGRAMS = 5_000  # at one reading, so that a storm cannot keep the agent from its work

# RTNLGRP_: links, tc; then addresses, routes, rules and settings, each for IPv4 and IPv6.
_ROUTE_GROUPS = (1, 4, 5, 9, 7, 11, 8, 19, 24, 25)
_NFTABLES_GROUP = 7
_NEWLINK, _DELLINK, _DELADDR, _NEWROUTE, _DELROUTE = 16, 17, 21, 24, 25
_NEWRULE, _DELRULE, _NEWNETCONF = 32, 33, 80
_RTMSG_BYTES, _RTA_DST, _RTA_OIF, _RTA_TABLE = 12, 1, 4, 15
_RTA_GATEWAY, _RTA_PREFSRC, _RTN_UNICAST = 5, 7, 1
_HIGH_TABLE, _LOCAL_TABLE = 252, 255  # the first stands for any table above 255
_IFF_UP, _ALL_FLAGS = 1, 0xFFFFFFFF
_LINK_LOCAL_BLOCK = block_of(IPv6Network(LINK_LOCAL))

# Of routes, only those deleted or replaced in a table that may be Penstock's. So the agent does
# not hear its own additions, which may be many thousands, nor a routing daemon's work elsewhere.
_LOAD_BYTE, _IF_EQUAL, _IF_SET, _RETURN = 0x30, 0x15, 0x45, 0x06
_ROUTE_FILTER = (
    (_LOAD_BYTE, 0, 0, 4),  # nlmsg_type
    (_IF_EQUAL, 3, 0, _DELROUTE),
    (_IF_EQUAL, 0, 5, _NEWROUTE),
    (_LOAD_BYTE, 0, 0, 7),  # the high byte of nlmsg_flags
    (_IF_SET, 0, 4, 1),  # NLM_F_REPLACE
    (_LOAD_BYTE, 0, 0, 20),  # rtm_table
    (_IF_EQUAL, 1, 0, _HIGH_TABLE),
    (_IF_EQUAL, 0, 1, _LOCAL_TABLE),
    (_RETURN, 0, 0, _LONGEST_DATAGRAM),
    (_RETURN, 0, 0, 0),
)


class Doubt(IntEnum):
    """How much has to be compared. Routes are apart, as reading them all can take seconds."""

    NONE = 0
    ALL_BUT_ROUTES = 1
    ALL = 2


class Notifications:
    def __init__(self) -> None:
        self._routing = _subscribe(socket.NETLINK_ROUTE, _ROUTE_GROUPS)
        self._nftables = _subscribe(_NETLINK_NETFILTER, (_NFTABLES_GROUP,))
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in _ROUTE_FILTER))
        program = struct.pack("HP", len(_ROUTE_FILTER), ctypes.addressof(code))
        self._routing.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)

    def read(self, intent: Intent) -> Doubt:
        """What those that have come since the last reading call into doubt. It does not wait."""
        doubts = [Doubt.NONE]
        try:
            for _, body in _messages(self._nftables):
                if body[0] == _NFPROTO_NETDEV:
                    doubts.append(Doubt.ALL_BUT_ROUTES)
        except OverflowError:
            doubts.append(Doubt.ALL_BUT_ROUTES)
        try:
            doubts += (_judge(kind, body, intent) for kind, body in _messages(self._routing))
        except OverflowError:
            doubts.append(Doubt.ALL)
        return max(doubts)

    def close(self) -> None:
        self._routing.close()
        self._nftables.close()


def _subscribe(protocol: int, groups: tuple[int, ...]) -> socket.socket:
    listener = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    except PermissionError:  # in a container. An overrun only costs a comparison.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    listener.bind((0, sum(1 << group - 1 for group in groups)))
    return listener


def _messages(listener: socket.socket) -> Iterator[tuple[int, bytes]]:
    """Each one's type and body. At the end it raises OverflowError if any have been lost."""
    has_lost_some = False
    for _ in range(_MOST_DATAGRAMS):
        try:
            datagram = listener.recv(_LONGEST_DATAGRAM)
        except BlockingIOError:
            break
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            has_lost_some = True
        else:
            yield from _split(datagram, _HEADER)
    if has_lost_some:
        raise OverflowError


def _split(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike begin with a length and a type, and are padded to 4 bytes."""
    offset = 0
    while offset + header.size <= len(data):
        length, kind = header.unpack_from(data, offset)
        yield kind, data[offset + header.size : offset + length]
        offset += max(length + 3 & ~3, header.size)


def _judge(kind: int, body: bytes, intent: Intent) -> Doubt:
    if kind in (_NEWROUTE, _DELROUTE):
        return Doubt.ALL if _disturbs_route(kind, body, intent) else Doubt.NONE
    if kind in (_NEWRULE, _DELRULE):
        return Doubt.ALL_BUT_ROUTES
    (index,) = struct.unpack_from("=i", body, 8 if kind >= _NEWNETCONF else 4)
    if index in intent.indexes.values():
        # Both take IPv4 routes with them, unannounced, and may have been undone since.
        if kind == _DELADDR or (kind == _NEWLINK and _is_set_down(body)):
            return Doubt.ALL
        return Doubt.ALL_BUT_ROUTES
    is_device = any(index == device.claim.index for device in intent.devices.values())
    is_successor = kind in (_NEWLINK, _DELLINK) and any(
        b"%b\0" % name.encode() in body for name in intent.devices
    )
    return Doubt.ALL_BUT_ROUTES if is_device or is_successor else Doubt.NONE


def _is_set_down(body: bytes) -> bool:
    _, flags, changed = _LINK.unpack_from(body)
    return bool(changed != _ALL_FLAGS and changed & ~flags & _IFF_UP)


def _disturbs_route(kind: int, body: bytes, intent: Intent) -> bool:
    attributes = dict(_split(body[_RTMSG_BYTES:], _ATTRIBUTE))
    (table,) = struct.unpack("=I", attributes[_RTA_TABLE])
    first = int.from_bytes(attributes.get(_RTA_DST, b""))
    block: Block = make_block(4 if body[0] == socket.AF_INET else 6, first, body[1])
    (index,) = struct.unpack("=i", attributes.get(_RTA_OIF, bytes(4)))
    if table == _LOCAL_TABLE:
        return index in intent.indexes.values()
    wanted = intent.layout.routes.get(table)
    if wanted is None or not (target := wanted.get(block)):
        return wanted is not None and block == _LINK_LOCAL_BLOCK
    # The agent hears its own replacements too, which are no reason to read every route.
    is_own = kind == _NEWROUTE and (body[5], body[7]) == (PROTOCOL, _RTN_UNICAST)
    via, source = (
        str(ip_address(attributes[name])) if name in attributes else None
        for name in (_RTA_GATEWAY, _RTA_PREFSRC)
    )
    is_alike = index == intent.indexes.get(target.device or "")
    return not (is_own and is_alike and target == Target(target.device, via, source))
