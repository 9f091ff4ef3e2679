"""An IPsec far end without IKE: its SAs go in by the dataplane's control socket."""

import secrets
import socket
from contextlib import suppress
from ipaddress import ip_network
from typing import Any, SupportsBytes

from lab import addresses, esp
from lab.gateway import Gateway
from lab.ipsec import IpsecTunnel
from lab.namespace import SO_RCVBUFFORCE, Namespace, family_of
from lab.wait import wait_for
from penstock.dataplane.client import DataplaneClient, DataplaneError

NO_LIMITS = {"rekey_seconds": 0, "life_seconds": 0, "rekey_bytes": 0, "life_bytes": 0}


def selector(prefix: str, **narrower: int) -> dict[str, object]:
    network = ip_network(prefix)
    return {"first": str(network[0]), "last": str(network[-1]), **narrower}


class EspPeer:
    """`session` is the latest SA towards the gateway, and `returning` the latest from it."""

    session: esp.Sa
    returning: esp.Sa

    def __init__(
        self, gateway: Gateway, tunnel: IpsecTunnel, namespace: Namespace, *, in_udp: bool
    ) -> None:
        self.tunnel = tunnel
        self.host = tunnel.host
        self.in_udp = in_udp
        self._client = DataplaneClient(gateway.state_dir)
        self._names: dict[esp.Sa, dict[str, Any]] = {}
        # strongSwan's arrival would remove every SA.
        wait_for(lambda: gateway.status()["ike_attached"], "strongSwan to attach")
        (self._number,) = (
            each["number"] for each in gateway.status()["ipsec"] if each["name"] == tunnel.name
        )
        kind = (socket.SOCK_DGRAM, 0) if in_udp else (socket.SOCK_RAW, esp.PROTOCOL)
        self.socket = namespace.open_socket(family_of(tunnel.remote), *kind)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20)
        self.socket.bind((tunnel.remote, 0))
        self.address: tuple[str, int] = self.socket.getsockname()[:2]
        self.gateway = (tunnel.local, esp.UDP_PORT if in_udp else 0)

    def connect(self, suite: str = "aes128gcm", *, esn: bool = False, **fields: object) -> None:
        """Adds a pair of SAs, with these further fields of `sa.add`. Earlier ones stay."""
        reserved = self._client.request("spi.reserve")["spi"]
        self.session = esp.Sa(reserved, esp.SUITES[suite], esn=esn)
        self.returning = esp.Sa(256 + secrets.randbelow(2**32 - 256), esp.SUITES[suite], esn=esn)
        self._add(self.session, self.address, self.gateway, {"inbound": True} | fields)
        self._add(self.returning, self.gateway, self.address, {"inbound": False} | fields)

    def _add(
        self, sa: esp.Sa, source: tuple[str, int], target: tuple[str, int], more: dict[str, object]
    ) -> None:
        name: dict[str, Any] = {"tunnel": self._number, "spi": sa.spi, "destination": target[0]}
        fields: dict[str, Any] = {
            "source": source[0],
            "local": list(map(selector, addresses.LAN_PREFIX.both())),
            "remote": list(map(selector, addresses.branch_prefix(self.tunnel.number).both())),
        }
        if self.in_udp:
            fields["udp"] = {"source_port": source[1], "destination_port": target[1]}
        fields |= sa.fields() | NO_LIMITS | more
        self._client.request("sa.add", **name, **fields)
        self._names[sa] = name

    def request(self, op: str, sa: esp.Sa, **fields: Any) -> dict[str, Any]:
        return self._client.request(op, **self._names[sa], **fields)

    def remove(self, *sas: esp.Sa) -> None:
        for sa in sas:
            self.request("sa.remove", sa)
            del self._names[sa]

    def close(self) -> None:
        for sa in list(self._names):
            with suppress(DataplaneError):  # it has gone with its tunnel
                self.remove(sa)
        self.socket.close()

    def send(self, message: bytes, traffic_class: int = 0) -> None:
        if self.socket.family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, traffic_class)
        else:
            self.socket.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, traffic_class)
        self.socket.sendto(message, self.gateway)

    def send_packet(self, packet: SupportsBytes, traffic_class: int = 0) -> None:
        self.send(self.session.seal(bytes(packet)), traffic_class)

    def receive(self) -> bytes:
        """The next ESP packet, still encrypted."""
        data = self.socket.recv(65535)
        has_ip_header = not self.in_udp and self.socket.family == socket.AF_INET
        return data[4 * (data[0] & 15) :] if has_ip_header else data

    def receive_packet(self) -> bytes:
        return self.returning.open(self.receive())
