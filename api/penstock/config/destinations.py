"""Whose an address is in one zone: the longest route decides, then the longest allowed IP."""

from collections.abc import Mapping
from functools import cached_property
from ipaddress import ip_network
from typing import Generic, Literal, NamedTuple, TypeVar

from penstock.config.blocks import Block, block_of, length_of, make_block, widened
from penstock.config.model import Document, Zone
from penstock.config.problems import quote
from penstock.config.topology import Exits, interfaces_of

Value = TypeVar("Value")

_WORDS = {
    "port": "port '{interface}'",
    "tunnel": "tunnel '{interface}'",
    "address": "the gateway's own address in tunnel '{interface}'",
    "peer": "peer {detail} of tunnel '{interface}'",
    "ipsec": "IPsec tunnel '{interface}'",
    "route": "the router {detail} on port '{interface}'",
    "dhcp": "the router from DHCP on port '{interface}'",
}


class Owner(NamedTuple):
    kind: Literal["port", "tunnel", "address", "peer", "ipsec", "route", "dhcp"]
    interface: str
    detail: str = ""  # a peer's name, or a next hop

    def __str__(self) -> str:
        detail = quote(self.detail) if self.kind == "peer" else self.detail
        return _WORDS[self.kind].format(interface=self.interface, detail=detail)


class PrefixTable(Generic[Value]):
    def __init__(self, entries: Mapping[Block, Value]) -> None:
        self.entries = entries

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(length_of, self.entries)), reverse=True)

    def longest_match(self, block: Block) -> Value | None:
        if (exact := self.entries.get(block)) is not None:
            return exact
        own_length = length_of(block)
        holders = (widened(block, length) for length in self._lengths if length < own_length)
        return next((self.entries[holder] for holder in holders if holder in self.entries), None)


class Destinations:
    """A peer or tunnel that is disabled keeps its prefixes."""

    def __init__(self, document: Document, zone: Zone) -> None:
        self._tunnels = document.wireguard if zone == "inside" else []
        self.routes = PrefixTable(_routes(document, zone))

    @cached_property
    def peers(self) -> dict[str, PrefixTable[str]]:
        """Their names, for each tunnel."""
        return {
            tunnel.name: PrefixTable({b: peer.name for peer in tunnel.peers for b in peer.blocks})
            for tunnel in self._tunnels
        }

    def owner_of(self, block: Block) -> Owner | None:
        """Of those of its addresses that are in no longer prefix. None if they lead nowhere."""
        owner = self.routes.longest_match(block)
        if not owner or owner.kind != "tunnel":
            return owner
        peer = self.peers[owner.interface].longest_match(block)
        return Owner("peer", owner.interface, peer) if peer else None


def _routes(document: Document, zone: Zone) -> dict[Block, Owner]:
    """Where two have the same prefix, the later one wins."""
    routes: dict[Block, Owner] = {}
    if zone == "inside":
        for tunnel in document.wireguard:
            if tunnel.route_allowed_ips:
                routes |= dict.fromkeys(tunnel.blocks, Owner("tunnel", tunnel.name))
        for ipsec in document.ipsec:
            routes |= dict.fromkeys(ipsec.blocks, Owner("ipsec", ipsec.name))
    elif leased := next((port for port in document.ports if port.dhcp), None):
        routes[make_block(4, 0, 0)] = Owner("dhcp", leased.name)
    interfaces = interfaces_of(document)
    exits = Exits(interfaces)
    for route in document.routes:
        if (by := exits.of(route)[0]).zone == zone:
            router = Owner("route", by.name, str(route.via))
            routes[block_of(route.to)] = Owner("tunnel", by.name) if by.is_tunnel else router
    for interface in (interface for interface in interfaces if interface.zone == zone):
        subnet = Owner("tunnel" if interface.is_tunnel else "port", interface.name)
        own = Owner("address", interface.name) if interface.is_tunnel else subnet
        routes |= dict.fromkeys(map(block_of, interface.subnets), subnet)
        routes |= {block_of(ip_network(a.ip)): own for a in interface.routable_addresses}
    return routes
