"""The MTU of a tunnel that is given none: the most that leaves the outside ports in one piece."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from penstock.config.advice import Advice
from penstock.config.model import (
    DEFAULT_PORT_MTU,
    MIN_IPV6_MTU,
    MIN_MTU,
    Document,
    IpsecConnection,
    Tunnel,
)
from penstock.config.per_frame import per_frame
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.prefixes.outside import Outside
from penstock.config.topology import Interface
from penstock.config.values import IPAddress

_IP_HEADER = {4: 20, 6: 40}
_UDP_HEADER = 8
_WIREGUARD_HEADER_AND_TAG = 32  # its padding never goes past the MTU
_ESP_HEADER, _ESP_TRAILER = 8, 2


class _EspCipher(NamedTuple):
    iv: int
    block: int
    tag: int


_AEAD = [_EspCipher(iv=8, block=4, tag=16)]
_CBC = [_EspCipher(iv=16, block=16, tag=tag) for tag in (16, 24, 32)]  # SHA-256, -384 and -512


class _Uplink(NamedTuple):
    """An outside port, in one IP version."""

    port: Interface
    family: int
    mtu: int

    @property
    def payload(self) -> int:
        return self.mtu - _IP_HEADER[self.family]


@dataclass(frozen=True)
class _Room:
    """For an inner packet, on a tunnel's narrowest uplink."""

    uplink: _Uplink
    least: int  # whatever is negotiated
    most: int  # with the least overhead that the tunnel allows


def tunnel_mtus(document: Document, port_mtus: Mapping[str, int]) -> dict[str, int]:
    """By name. For IPsec it is what fits any SA: the dataplane alone knows the one in use."""
    return _tunnel_mtus(document, port_mtus, _uplink_routes(document))


def find_fragmenting(document: Document, device_mtus: Mapping[str, int]) -> list[Advice]:
    """`device_mtus` has those of the `linux:` ports, by name, as far as they are known."""
    return _all_fragmenting(document, device_mtus, _uplink_routes(document))


def _uplink_routes(document: Document) -> object:
    """The routes that have a say: they pick an IPsec tunnel's outside port."""
    return destinations_of(document).tables["outside"] if document.ipsec else None


@per_frame
def _tunnel_mtus(
    document: Document, port_mtus: Mapping[str, int], _routes: object
) -> dict[str, int]:
    return {
        tunnel.name: _mtu(tunnel, interface, room)
        for tunnel, interface, room in _rooms(document, port_mtus)
    }


@per_frame
def _all_fragmenting(
    document: Document, device_mtus: Mapping[str, int], _routes: object
) -> list[Advice]:
    return list(_fragmenting(document, device_mtus))


def _fragmenting(document: Document, device_mtus: Mapping[str, int]) -> Iterator[Advice]:
    port_mtus = {p.name: DEFAULT_PORT_MTU for p in document.ports if p.device.kind != "linux"}
    port_mtus |= {**device_mtus, **{p.name: p.mtu for p in document.ports if p.mtu}}
    for tunnel, interface, room in _rooms(document, port_mtus):
        if not (tunnel.enabled and room) or (mtu := _mtu(tunnel, interface, room)) <= room.most:
            continue
        yield Advice(
            "fragmenting",
            tunnel.name,
            f"Packets of {mtu} bytes leave {interface} in fragments, as {room.uplink.port} has"
            f" room for {room.most} over IPv{room.uplink.family}.",
            "Clear the tunnel's MTU, and it follows the port."
            if mtu > _floor(interface)
            else f"The tunnel's MTU cannot be under {mtu}, so the port needs a larger one.",
        )


def _floor(interface: Interface) -> int:
    return MIN_IPV6_MTU if interface.has_ipv6 else MIN_MTU


def _mtu(tunnel: Tunnel | IpsecConnection, interface: Interface, room: _Room | None) -> int:
    if tunnel.mtu or not room:
        return tunnel.largest_mtu
    return max(min(tunnel.largest_mtu, room.least), _floor(interface))


def _rooms(
    document: Document, port_mtus: Mapping[str, int]
) -> Iterator[tuple[Tunnel | IpsecConnection, Interface, _Room | None]]:
    by_name = {interface.name: interface for interface in destinations_of(document).interfaces}
    uplinks = [
        _Uplink(by_name[port.name], family, port_mtus[port.name])
        for port in document.ports
        if "outside" in port.zones and port.name in port_mtus
        for family in _IP_HEADER
        if (family == 4 and port.dhcp)
        or any(address.version == family for address in by_name[port.name].routable_addresses)
    ]
    room = _wireguard_room(uplinks)
    for tunnel in document.wireguard:
        yield tunnel, by_name[tunnel.name], room
    if document.ipsec:
        outside = Outside(document)
        for ipsec in document.ipsec:
            yield ipsec, by_name[ipsec.name], _esp_room(ipsec, _used_by(ipsec, uplinks, outside))


def _narrowest(uplinks: list[_Uplink]) -> _Uplink | None:
    return min(uplinks, key=lambda uplink: uplink.payload, default=None)


def _wireguard_room(uplinks: list[_Uplink]) -> _Room | None:
    """A peer may roam to any port, and to the other IP version."""
    if not (uplink := _narrowest(uplinks)):
        return None
    room = uplink.payload - _UDP_HEADER - _WIREGUARD_HEADER_AND_TAG
    return _Room(uplink, room, room)


def _used_by(tunnel: IpsecConnection, uplinks: list[_Uplink], outside: Outside) -> list[_Uplink]:
    remote = tunnel.remote if isinstance(tunnel.remote, IPAddress) else None
    if end := remote or tunnel.local_address:
        uplinks = [uplink for uplink in uplinks if uplink.family == end.version]
    source = outside.source_towards(remote) if remote else None
    return [u for u in uplinks if any(a.ip == source for a in u.port.addresses)] or uplinks


def _esp_room(tunnel: IpsecConnection, uplinks: list[_Uplink]) -> _Room | None:
    if not (uplink := _narrowest(uplinks)):
        return None
    rooms = [
        (uplink.payload - udp - _ESP_HEADER - iv - tag) // block * block - _ESP_TRAILER
        for name in tunnel.ciphers
        for iv, block, tag in (_CBC if name.endswith("cbc") else _AEAD)
        for udp in ([_UDP_HEADER] if tunnel.force_nat_t else [0, _UDP_HEADER])
    ]
    return _Room(uplink, min(rooms), max(rooms))
