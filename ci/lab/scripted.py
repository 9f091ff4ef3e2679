"""A WireGuard peer that does only what a test tells it to."""

import select
import socket
import time
from dataclasses import dataclass
from typing import SupportsBytes

from lab import noise
from lab.namespace import Namespace
from lab.tunnel import Peer
from lab.wait import PATIENCE, wait_for

# A responder takes one initiation from a peer in 20 ms.
INITIATION_GAP = 0.05


@dataclass(frozen=True)
class Datagram:
    data: bytes
    source: tuple[str, int]
    traffic_class: int


class ScriptedPeer:
    session: noise.Session  # the latest

    def __init__(
        self, peer: Peer, namespace: Namespace, address: str, gateway_address: str
    ) -> None:
        self.peer = peer
        self.host = peer.host
        self.gateway = (gateway_address, peer.tunnel.listen_port)
        self.gateway_key = peer.tunnel.keys.public
        self.preshared_key = peer.preshared_key or noise.NO_PRESHARED_KEY
        self.move(namespace, address)

    def move(self, namespace: Namespace, address: str) -> None:
        """Goes on from a new socket."""
        self.socket = namespace.udp(address)
        self.address: tuple[str, int] = self.socket.getsockname()[:2]
        if ":" in address:
            self._class_option = (socket.IPPROTO_IPV6, socket.IPV6_TCLASS)
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVTCLASS, 1)
        else:
            self._class_option = (socket.IPPROTO_IP, socket.IP_TOS)
            self.socket.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)

    def send(self, message: bytes, traffic_class: int = 0) -> None:
        self.socket.setsockopt(*self._class_option, traffic_class)
        self.socket.sendto(message, self.gateway)

    def receive(self, *kinds: int) -> Datagram:
        """The next message of one of these types, or of any if none is named."""
        deadline = time.monotonic() + PATIENCE
        while not self.is_silent(max(deadline - time.monotonic(), 0)):
            data, ancillary, _, source = self.socket.recvmsg(65535, socket.CMSG_SPACE(4))
            if not kinds or noise.kind_of(data) in kinds:
                return Datagram(data, source[:2], int.from_bytes(ancillary[0][2], "little"))
        raise TimeoutError(f"Peer {self.peer.number} got no message of the types {kinds}.")

    def is_silent(self, seconds: float = 0) -> bool:
        """Whether nothing has come, or comes within that time."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return not poll.poll(seconds * 1000)

    def drain(self) -> list[bytes]:
        messages = []
        while not self.is_silent():
            messages.append(self.receive().data)
        return messages

    def handshake(self) -> noise.Handshake:
        return noise.Handshake(self.peer.keys, self.gateway_key, self.preshared_key)

    def initiation(self) -> tuple[noise.Handshake, bytes]:
        """A fresh initiation, not yet sent, that the gateway has no reason to refuse."""
        time.sleep(INITIATION_GAP)
        handshake = self.handshake()
        return handshake, handshake.initiate(time.time_ns())

    def initiate(self) -> noise.Session:
        """Makes a session, which the gateway may not use before it is confirmed."""
        handshake, initiation = self.initiation()
        self.send(initiation)
        self.session = handshake.finish(self.receive(noise.RESPONSE).data)
        return self.session

    def connect(self) -> noise.Session:
        """Makes a session, and returns once the gateway has taken it into use."""
        self.initiate()
        self.confirm()
        return self.session

    def confirm(self) -> None:
        before = self.peer.state().rx_bytes
        self.send_packet(b"")
        wait_for(lambda: self.peer.state().rx_bytes > before, "the keepalive to count")

    def accept(self, initiation: bytes | None = None) -> noise.Handshake:
        """Answers this initiation, or the next to come."""
        handshake = self.handshake()
        response, self.session = handshake.respond(
            initiation or self.receive(noise.INITIATION).data
        )
        self.send(response)
        return handshake

    def send_packet(self, packet: SupportsBytes, traffic_class: int = 0) -> None:
        self.send(self.session.seal(bytes(packet)), traffic_class)

    def receive_data(self) -> Datagram:
        """The next transport message that is not a keepalive, still encrypted."""
        while True:
            datagram = self.receive(noise.TRANSPORT)
            if len(datagram.data) > noise.KEEPALIVE_SIZE:
                return datagram

    def receive_packet(self) -> bytes:
        """The next packet, with its padding."""
        return self.session.open(self.receive_data().data)
