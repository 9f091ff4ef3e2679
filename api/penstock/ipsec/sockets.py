"""The UDP sockets of IKE. They are made here, so that charon needs no privilege for them.

dataplane/strongswan/receivers.c says how it is handed those of an outside port while it runs.
"""

import socket
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from penstock.config.checks.ipsec import IKE_PORTS
from penstock.errors import PenstockError
from penstock.host import sysctl
from penstock.ipsec.ike.line import Line

HANDOVER_SOCKET = "handover.sock"

_IP_FREEBIND, _IP_RECVORIGDSTADDR, _IPV6_RECVORIGDSTADDR = 15, 20, 74
_SO_BINDTOIFINDEX = 62
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33
_BUFFER_BYTES = 2 << 20  # a packet for each of a thousand tunnels
# Nothing is ever sent to these: the dummy address of RFC 7600, and the discard prefix of RFC 6666.
_NOWHERE = {4: "192.0.0.8", 6: "100::"}
_NO_INTERFACE = 0
_LONGEST_REPLY = 1 << 13  # so short that it comes in one piece


def ends() -> list[tuple[int, int]]:
    """Each family and port."""
    return [(family, port) for family in sysctl.families() for port in IKE_PORTS]


def indexes_of(interfaces: Iterable[str]) -> dict[int, str]:
    """Of those that exist. One that is made again has a new index, and needs new sockets."""
    found = {}
    for name in interfaces:
        with suppress(OSError):
            found[socket.if_nametoindex(name)] = name
    return found


def hand_over(line: Line, wanted: set[int]) -> set[int]:
    """Has charon hear just these interfaces, from any state. Returns those that it now hears."""

    def request(index: int, receivers: Sequence[int] = ()) -> bytes:
        line.sendall(struct.pack("I", index), receivers)
        return line.recv(_LONGEST_REPLY)

    heard = _indexes_in(reply := request(_NO_INTERFACE))
    for index in heard - wanted:
        reply = request(index)
    for index in wanted - heard:
        with ExitStack() as copies:
            reply = request(index, [copies.enter_context(_receiver(index, *end)) for end in ends()])
    return _indexes_in(reply)


def _indexes_in(reply: bytes) -> set[int]:
    (count,) = struct.unpack_from("I", reply)
    return set(struct.unpack(f"4x{count}I", reply))


@contextmanager
def _receiver(index: int, family: int, port: int) -> Iterator[int]:
    """It hears this interface alone, so other gateways and the host's IKE keep their packets."""
    with _udp_socket(family) as udp:
        udp.setsockopt(socket.SOL_SOCKET, _SO_BINDTOIFINDEX, index)
        if family == 4:
            udp.setsockopt(socket.IPPROTO_IP, _IP_RECVORIGDSTADDR, 1)
        else:
            udp.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVORIGDSTADDR, 1)
        _bind(udp, "", port)
        yield udp.fileno()


@contextmanager
def sender(family: int, port: int) -> Iterator[int]:
    """It hears nothing, and has no interface: a packet's source leads it to the outside table."""
    with _udp_socket(family) as udp:
        udp.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        _bind(udp, _NOWHERE[family], port)
        # Or it could send from an address that the gateway has lost, by the host's own routes.
        udp.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 0)
        yield udp.fileno()


def _bind(udp: socket.socket, address: str, port: int) -> None:
    try:
        udp.bind((address, port))
    except OSError as error:
        raise PenstockError(
            f"Cannot use UDP port {port} ({error.strerror}): stop the program that has it."
        ) from None


@contextmanager
def _udp_socket(family: int) -> Iterator[socket.socket]:
    with socket.socket(
        socket.AF_INET if family == 4 else socket.AF_INET6, socket.SOCK_DGRAM
    ) as udp:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        for option in (_SO_SNDBUFFORCE, _SO_RCVBUFFORCE):
            udp.setsockopt(socket.SOL_SOCKET, option, _BUFFER_BYTES)
        if family == 6:
            udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        yield udp
