"""Echo requests from the gateway's own machine, on a raw ICMP socket."""

import secrets
import select
import socket
import struct
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

from penstock.config.values import IPAddress

_INTERVAL_SECONDS, PATIENCE_SECONDS = 0.2, 2
_ECHO = struct.Struct("!BBHHH")  # type, code, checksum, identifier, sequence
_TOKEN_BYTES = 56
_EXTENDED_ERROR_BYTES = 16  # struct sock_extended_err, which the reporter's address follows


@dataclass(frozen=True)
class IcmpError:
    reporter: IPAddress
    kind: int  # its type
    code: int


@dataclass
class Echoes:
    times_ms: list[float | None]
    source: IPAddress | None = None  # None if nothing could be sent
    refusal: int | None = None  # the errno with which Linux would not send one
    icmp_error: IcmpError | None = None  # the latest


@dataclass(frozen=True)
class _Family:
    domain: int
    protocol: int
    request: int
    reply: int
    receive_errors: tuple[int, int]  # the socket option
    address_in_sockaddr: slice


_FAMILIES = {
    4: _Family(socket.AF_INET, socket.IPPROTO_ICMP, 8, 0, (socket.IPPROTO_IP, 11), slice(4, 8)),
    6: _Family(
        socket.AF_INET6, socket.IPPROTO_ICMPV6, 128, 129, (socket.IPPROTO_IPV6, 25), slice(8, 24)
    ),
}


def send_echoes(
    address: IPAddress, source: IPAddress | None, interface: str | None, count: int
) -> Echoes:
    """A `source` makes Linux route them by its zone's table; see docs/linux.md."""
    family, echoes = _FAMILIES[address.version], Echoes([None] * count)
    try:
        with socket.socket(family.domain, socket.SOCK_RAW, family.protocol) as icmp:
            icmp.setblocking(False)
            icmp.setsockopt(*family.receive_errors, 1)
            if interface:
                icmp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
            if source:
                icmp.bind((str(source), 0))
            icmp.connect((str(address), 0))
            echoes.source = ip_address(icmp.getsockname()[0].partition("%")[0])
            _Series(icmp, family, echoes).run()
    except OSError as error:
        echoes.refusal = error.errno
    return echoes


def _checksum(message: bytes) -> int:
    return 0xFFFF - int.from_bytes(message) % 0xFFFF  # 65536 is 1 in ones' complement


class _Series:
    def __init__(self, icmp: socket.socket, family: _Family, echoes: Echoes) -> None:
        self._icmp, self._family, self._echoes = icmp, family, echoes
        # The socket sees every echo reply from the address; this tells ours from the others.
        self._token = secrets.token_bytes(_TOKEN_BYTES)
        self._awaited: dict[int, float] = {}  # by sequence: when it was sent
        self._poller = select.poll()
        self._poller.register(icmp, select.POLLIN)

    def run(self) -> None:
        count = len(self._echoes.times_ms)
        for sequence in range(count):
            self._send(sequence)
            is_last = sequence == count - 1
            until = time.monotonic() + (PATIENCE_SECONDS if is_last else _INTERVAL_SECONDS)
            while (left := until - time.monotonic()) > 0 and (self._awaited or not is_last):
                for _, events in self._poller.poll(left * 1000):
                    with suppress(OSError):  # an error that has come since; it is queued too
                        self._take_error() if events & select.POLLERR else self._take_reply()

    def _send(self, sequence: int) -> None:
        def message(checksum: int) -> bytes:
            identifier = int.from_bytes(self._token[:2])
            return _ECHO.pack(self._family.request, 0, checksum, identifier, sequence) + self._token

        sent_at = time.monotonic()
        try:
            self._icmp.send(message(_checksum(message(0))))  # for ICMPv6, Linux replaces it
            self._awaited[sequence] = sent_at
        except OSError as error:
            self._echoes.refusal = error.errno

    def _take_reply(self) -> None:
        message, now = self._icmp.recv(256), time.monotonic()
        if self._family.domain == socket.AF_INET:
            message = message[4 * (message[0] & 15) :]
        if message[_ECHO.size :] == self._token:
            kind, *_, sequence = _ECHO.unpack_from(message)
            if kind == self._family.reply and sequence in self._awaited:
                seconds = now - self._awaited.pop(sequence)
                self._echoes.times_ms[sequence] = round(1000 * seconds, 3)

    def _take_error(self) -> None:
        self._icmp.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # which clears it
        quoted, notes, _, _ = self._icmp.recvmsg(256, 256, socket.MSG_ERRQUEUE)
        if quoted[4:6] != self._token[:2] or not notes:
            return
        self._awaited.pop(int.from_bytes(quoted[6:8]), None)
        note = notes[0][2]
        number, _, kind, code = struct.unpack_from("IBBB", note)
        packed = note[_EXTENDED_ERROR_BYTES:][self._family.address_in_sockaddr]
        if any(packed):
            self._echoes.icmp_error = IcmpError(ip_address(packed), kind, code)
        else:
            self._echoes.refusal = number
