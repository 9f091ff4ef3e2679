"""Removes many TAP and TUN interfaces at once.

Linux waits some 30 ms for each one whose last descriptor closes, but only once for a whole group.
They join a group that nothing has, only as they go, so users may group them as they like. They are
named by index, which `ip` cannot do, since a name may pass to another's interface at any moment.
"""

import errno
import os
import secrets
import socket
import struct
from collections.abc import Collection

from penstock.host.commands import ip_json

_DELLINK, _SETLINK, _REQUEST_AND_ACK, _IFLA_GROUP = 17, 19, 5, 27
_REQUEST = struct.Struct("=IHH8x 4xi8x HHI")  # nlmsghdr, ifinfomsg, one attribute
_ERROR = struct.Struct("=16xi")


def remove_together(indexes: Collection[int]) -> None:
    """Any of them may have gone already."""
    if len(indexes) < 2:
        return
    group = _unused_group()
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as netlink:
        for index in indexes:
            _request(netlink, _SETLINK, index, group)
        _request(netlink, _DELLINK, 0, group)


def _unused_group() -> int:
    while True:
        group = 1 << 30 | secrets.randbits(30)
        if not any(ip_json("link", "show", "group", str(group))):
            return group


def _request(netlink: socket.socket, kind: int, index: int, group: int) -> None:
    netlink.send(_REQUEST.pack(_REQUEST.size, kind, _REQUEST_AND_ACK, index, 8, _IFLA_GROUP, group))
    (error,) = _ERROR.unpack_from(netlink.recv(4096))
    if -error not in (0, errno.ENODEV):
        raise OSError(-error, os.strerror(-error))
