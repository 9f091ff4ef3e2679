"""The UDP sockets of IKE. They are made here, so that charon needs no privilege for them."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from penstock.config.checks.ipsec import IKE_PORTS
from penstock.errors import PenstockError
from penstock.host import sysctl

_IP_PKTINFO, _IP_FREEBIND = 8, 15
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33
_BUFFER_BYTES = 2 << 20  # a packet for each of a thousand tunnels
# Nothing is ever sent to these: the dummy address of RFC 7600, and the discard prefix of RFC 6666.
_NOWHERE = {4: "192.0.0.8", 6: "100::"}


def ends() -> list[tuple[int, int]]:
    """Each family and port."""
    return [(family, port) for family in sysctl.families() for port in IKE_PORTS]


@contextmanager
def receiver(interface: str, family: int, port: int) -> Iterator[int]:
    """It hears this interface alone, so other gateways and the host's IKE keep their packets."""
    with _udp_socket(family) as udp:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
        if family == 4:
            udp.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
        else:
            udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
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
