"""In each zone, a prefix leads to one place, and a route's next hop is on one interface.

`Destinations` knows which prefixes and next hops break that. This finds the fields, and the words.
"""

from collections.abc import Iterator, Mapping
from ipaddress import ip_interface
from typing import Any, NamedTuple

from penstock.config.blame import UnmetNeed
from penstock.config.blocks import Block, block_of
from penstock.config.model import Document, Route, Tunnel, Zone
from penstock.config.prefixes.destinations import (
    ZONES,
    Destinations,
    Origin,
    destinations_of,
    origin_of_route,
)
from penstock.config.prefixes.peers import peer_index
from penstock.config.problems import Location, Problem, clash, quote
from penstock.config.topology import Interface, fault_of, is_link_scoped, next_hop_of
from penstock.config.values import IPNetwork


class _Party(NamedTuple):
    leads_to: str  # an interface's name
    location: Location
    owner: str
    description: str  # completes "10.2.0.0/16 is already"
    switch: Location | None = None  # a field elsewhere, whose change can bring the claim about


_Firsts = dict[IPNetwork, _Party]


def find_rival_destinations(document: Document, changed: Mapping[int, Tunnel]) -> Iterator[Problem]:
    """Only in the `changed` tunnels can two peers have come to share a prefix."""
    destinations = destinations_of(document)
    contested = frozenset[Block]().union(*(t.contested for t in destinations.tables.values()))
    firsts: dict[Zone, _Firsts] = {zone: {} for zone in ZONES}
    if contested or destinations.unusable_hops:
        for interface in destinations.interfaces:
            here, owner = (*interface.location, "addresses"), str(interface)
            party = _Party(interface.name, here, owner, f"the subnet of {owner}")
            for zone in interface.zones:
                firsts[zone] |= dict.fromkeys(interface.subnets, party)
        for index, route in enumerate(document.routes):
            if block_of(route.to) in contested or next_hop_of(route) in destinations.unusable_hops:
                yield from _route(route, ("routes", index), destinations, firsts)
        yield from _remote_subnets(document, firsts["inside"])
    for index, tunnel in enumerate(document.wireguard) if contested else changed.items():
        yield from _allowed_ips(tunnel, ("wireguard", index), contested, firsts["inside"])


def _route(
    route: Route, location: Location, destinations: Destinations, firsts: dict[Zone, _Firsts]
) -> Iterator[Problem]:
    exits = destinations.exits.of(next_hop_of(route))
    if fault := _next_hop_fault(route, (*location, "via"), exits):
        yield fault
        return
    by, owner = exits[0], f"the route via {route.via}"
    switch = None if by.is_tunnel else (*by.location, "zone")
    party = _Party(by.name, (*location, "to"), owner, f"{owner} on {by}", switch)
    zones = [z for z in by.zones if origin_of_route(by, z, block_of(route.to)) == Origin.ROUTE]
    for other in dict.fromkeys(firsts[zone].setdefault(route.to, party) for zone in zones):
        if other is not party:
            yield _contest(route.to, party, other)


def _contest(prefix: IPNetwork, later: _Party, earlier: _Party) -> Problem:
    sides = [
        (party, f"{prefix} on {party.owner} is already {other.description}")
        for party, other in ((later, earlier), (earlier, later))
    ]
    return clash(
        *(Problem(party.location, cause) for party, cause in sides),
        *(Problem(party.switch, cause) for party, cause in sides if party.switch),
    )


def _next_hop_fault(route: Route, location: Location, exits: list[Interface]) -> Problem | None:
    via = route.via
    fault = fault_of(next_hop_of(route), exits)
    if fault == "other family":
        return Problem(
            location, f"{via} is IPv{via.version}, but {route.to} is IPv{route.to.version}"
        )
    if fault == "unreached":
        return _unreached(route, location)
    if fault == "ambiguous":
        cause = f"both {exits[0]} and {exits[1]} reach {via}: name one in `interface`"
        effect = f"would be reached by both {exits[0]} and {exits[1]}: first name one in the route"
    elif fault == "own address":
        cause = f"{via} is the gateway's own address on {exits[0]}: give the next router's"
        effect = "cannot also be the gateway's own address"
    elif fault == "subnet edge":
        cause = f"{via} is the network or broadcast address of {exits[0]}"
        effect = "would be the subnet's network or broadcast address"
    else:
        return None
    effect = f"{via}, the next hop of the route to {route.to}, {effect}"
    return clash(
        Problem(location, cause), *(Problem((*i.location, "addresses"), effect) for i in exits)
    )


def _unreached(route: Route, location: Location) -> Problem:
    via = route.via

    def reaches(interface: dict[str, Any]) -> bool:
        subnets = [ip_interface(address).network for address in interface["addresses"]]
        if route.interface not in (None, interface["name"]):
            return False
        if is_link_scoped(via):
            return "zone" in interface and any(subnet.version == 6 for subnet in subnets)
        return any(via in subnet for subnet in subnets)

    if route.interface:
        cause = f"no port or tunnel named '{route.interface}' has a subnet that holds {via}"
    else:
        cause = f"no port reaches {via}: a next hop must be in the subnet of a port or tunnel"
    return UnmetNeed(
        location,
        cause,
        dependant=f"the route to {route.to}",
        purpose=f"to reach its next hop {via}",
        is_met_by=reaches,
    )


def _remote_subnets(document: Document, routed: _Firsts) -> Iterator[Problem]:
    for index, tunnel in enumerate(document.ipsec):
        owner = f"IPsec tunnel '{tunnel.name}'"
        for position, prefix in enumerate(tunnel.remote_subnets):
            here = ("ipsec", index, "remote_subnets", position)
            party = _Party(tunnel.name, here, owner, f"on {owner}")
            if (other := routed.setdefault(prefix, party)).leads_to != tunnel.name:
                yield _contest(prefix, party, other)


def _allowed_ips(
    tunnel: Tunnel, location: Location, contested: frozenset[Block], routed: _Firsts
) -> Iterator[Problem]:
    peers = peer_index(tunnel)
    names = peers.names_by_block
    suspects = {name for block in (*names.contested, *contested) for name in names.of(block)}
    among_peers: _Firsts = {}
    switch = (*location, "route_allowed_ips")
    for index, peer in peers.placed(suspects):
        owner = f"peer {quote(peer.name)}"
        near, far = f"on {owner}", f"on {owner} of tunnel '{tunnel.name}'"
        for position, prefix in enumerate(peer.allowed_ips):
            here = (*location, "peers", index, "allowed_ips", position)
            party = _Party(tunnel.name, here, owner, near)
            if (other := among_peers.setdefault(prefix, party)).location[3] != index:
                yield _contest(prefix, party, other)
            elif tunnel.route_allowed_ips:
                party = _Party(tunnel.name, here, owner, far, switch)
                if (other := routed.setdefault(prefix, party)).leads_to != tunnel.name:
                    yield _contest(prefix, party, other)
