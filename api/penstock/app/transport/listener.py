"""The socket behind --listen."""

import errno
import ipaddress
import re
import socket
from collections.abc import Collection

from penstock.config.values import IPAddress, with_port
from penstock.errors import PenstockError

_IP_FREEBIND = 15  # holds for IPv6 sockets too
_ADVICE = {
    errno.EADDRINUSE: "it is already in use, so stop what uses it or choose another --listen port",
    errno.EADDRNOTAVAIL: "choose an address of this host, or of an inside port, for --listen",
    errno.EACCES: "run as root, or choose a --listen port above 1023",
}


def parse_listen(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([^]]+)]|([^:]+)):([0-9]{1,5})", text.strip())
    if not match or int(match[3]) > 65535:
        raise PenstockError(
            f"--listen must be HOST:PORT, such as 127.0.0.1:8080 or [::]:8443, not {text!r}."
        )
    return match[1] or match[2], int(match[3])


def listen(
    host: str, port: int, coming_addresses: Collection[IPAddress] = (), *, any_address: bool = False
) -> socket.socket:
    """`coming_addresses`, or any, may be bound although no device has them yet."""
    try:
        answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise PenstockError(f"Cannot resolve {host!r}: give --listen an IP address.") from None
    family, *_, address = min(answers, key=lambda answer: answer[0])  # IPv4 first
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if any_address or ipaddress.ip_address(address[0]) in coming_addresses:
            listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        advice = _ADVICE.get(error.errno or 0, error.strerror)
        raise PenstockError(f"Cannot listen on {with_port(host, port)}: {advice}.") from None
    return listener


def address_of(listener: socket.socket) -> IPAddress:
    return ipaddress.ip_address(listener.getsockname()[0])


def url_of(listener: socket.socket) -> str:
    scheme = "http" if address_of(listener).is_loopback else "https"
    return f"{scheme}://{with_port(*listener.getsockname()[:2])}"
