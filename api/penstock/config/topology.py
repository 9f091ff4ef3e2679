"""Ports and tunnels seen alike, as the interfaces that routes lead to."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from penstock.config.blocks import FIRST_IPV6, block_of, host_block
from penstock.config.model import Document, PortZone, Route, Tunnel, Zone
from penstock.config.prefixes.peers import peer_index
from penstock.config.prefixes.table import PrefixTable
from penstock.config.problems import Location
from penstock.config.values import IPAddress, IPInterface, IPNetwork, is_subnet_edge

HopFault = Literal["other family", "unreached", "ambiguous", "own address", "subnet edge"]


def is_link_scoped(address: IPAddress) -> bool:
    """Whether every link may have this same address."""
    return address.version == 6 and address.is_link_local


@dataclass(frozen=True)
class Interface:
    name: str
    zone: PortZone
    addresses: list[IPInterface]
    location: Location = field(compare=False)
    has_ipv6: bool
    is_tunnel: bool = False
    is_ipsec: bool = False  # a tunnel too

    def __str__(self) -> str:
        kind = "IPsec tunnel" if self.is_ipsec else "tunnel" if self.is_tunnel else "port"
        return f"{kind} '{self.name}'"

    @property
    def zones(self) -> tuple[Zone, ...]:
        return ("inside", "outside") if self.zone == "both" else (self.zone,)

    @cached_property
    def routable_addresses(self) -> list[IPInterface]:
        return [address for address in self.addresses if not is_link_scoped(address)]

    @cached_property
    def subnets(self) -> list[IPNetwork]:
        """The connected subnets. A lone address has none."""
        networks = dict.fromkeys(address.network for address in self.routable_addresses)
        return [network for network in networks if network.prefixlen < network.max_prefixlen]


def carries_ipv6(tunnel: Tunnel) -> bool:
    return (
        any(address.version == 6 for address in tunnel.addresses)
        or peer_index(tunnel).names_by_block.blocks.last >= FIRST_IPV6
    )


def interfaces_of(document: Document) -> list[Interface]:
    ports = [
        Interface(
            port.name,
            port.zone,
            port.addresses,
            ("ports", index),
            has_ipv6=any(address.version == 6 for address in port.addresses),
        )
        for index, port in enumerate(document.ports)
    ]
    tunnels = [
        Interface(
            tunnel.name,
            "inside",
            tunnel.addresses,
            ("wireguard", index),
            has_ipv6=carries_ipv6(tunnel),
            is_tunnel=True,
        )
        for index, tunnel in enumerate(document.wireguard)
    ]
    ipsec = [
        Interface(
            tunnel.name,
            "inside",
            [],
            ("ipsec", index),
            has_ipv6=max(tunnel.blocks, default=0) >= FIRST_IPV6,
            is_tunnel=True,
            is_ipsec=True,
        )
        for index, tunnel in enumerate(document.ipsec)
    ]
    return ports + tunnels + ipsec


class NextHop(NamedTuple):
    """All of a route that decides which way it leaves."""

    via: IPAddress
    interface: str | None
    family: int  # of the destination


def next_hop_of(route: Route) -> NextHop:
    return NextHop(route.via, route.interface, route.to.version)


class Exits:
    """Finds the interfaces by which a route could leave; a valid route has exactly one."""

    def __init__(self, interfaces: list[Interface]) -> None:
        self._interfaces = interfaces
        self._on_any_link = [i for i in interfaces if i.has_ipv6 and not i.is_tunnel]
        subnets = ((block_of(a.network), n) for n, i in enumerate(interfaces) for a in i.addresses)
        self._places = PrefixTable[int]().changed((), subnets)

    def of(self, hop: NextHop) -> list[Interface]:
        found = self._on_any_link
        if not is_link_scoped(hop.via):
            subnets = self._places.holders(host_block(hop.via))
            places = {place for subnet in subnets for place in self._places[subnet]}
            found = [self._interfaces[place] for place in sorted(places)]
        return [interface for interface in found if hop.interface in (None, interface.name)]

    def only(self, hop: NextHop) -> Interface | None:
        """None if the next hop has a fault."""
        exits = self.of(hop)
        return None if fault_of(hop, exits) else exits[0]


def fault_of(hop: NextHop, exits: list[Interface]) -> HopFault | None:
    if hop.via.version != hop.family:
        return "other family"
    if len(exits) != 1:
        return "ambiguous" if exits else "unreached"
    if any(hop.via == address.ip for address in exits[0].addresses):
        return "own address"
    return "subnet edge" if any(is_subnet_edge(hop.via, s) for s in exits[0].subnets) else None
