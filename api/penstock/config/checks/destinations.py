"""In each zone, a prefix leads to one place, and a route's next hop is on one interface."""

from collections.abc import Iterator
from ipaddress import ip_interface
from typing import Any, NamedTuple

from penstock.config.blame import UnmetNeed
from penstock.config.blocks import Block, block_of
from penstock.config.model import Document, Route, Tunnel, Zone
from penstock.config.problems import Location, Problem, clash, quote
from penstock.config.topology import Exits, Interface, is_link_scoped
from penstock.config.values import IPNetwork, is_subnet_edge


class _Claim(NamedTuple):
    leads_to: str  # an interface's name
    location: Location
    owner: str
    description: str  # completes "10.2.0.0/16 is already"
    switch: Location | None = None  # a field elsewhere, whose change can bring the claim about


_Claims = dict[IPNetwork, _Claim]


def find_rival_destinations(document: Document, interfaces: list[Interface]) -> Iterator[Problem]:
    taken: dict[Zone, _Claims] = {"inside": {}, "outside": {}}
    for interface in interfaces:
        here, owner = (*interface.location, "addresses"), str(interface)
        claim = _Claim(interface.name, here, owner, f"the subnet of {owner}")
        taken[interface.zone] |= dict.fromkeys(interface.subnets, claim)

    all_exits = Exits(interfaces)
    for index, route in enumerate(document.routes):
        exits = all_exits.of(route)
        if fault := _next_hop_fault(route, ("routes", index, "via"), exits):
            yield fault
            continue
        port, owner = exits[0], f"the route via {route.via}"
        zone = None if port.is_tunnel else (*port.location, "zone")
        claim = _Claim(port.name, ("routes", index, "to"), owner, f"{owner} on {port}", zone)
        if (other := taken[port.zone].setdefault(route.to, claim)) is not claim:
            yield _contest(route.to, claim, other)

    inside = taken["inside"]
    yield from _remote_subnets(document, inside)
    if _allowed_ips_clash(document, {block_of(p): claim.leads_to for p, claim in inside.items()}):
        for index, tunnel in enumerate(document.wireguard):
            yield from _allowed_ips(tunnel, ("wireguard", index), inside)


def _contest(prefix: IPNetwork, later: _Claim, earlier: _Claim) -> Problem:
    sides = [
        (claim, f"{prefix} on {claim.owner} is already {other.description}")
        for claim, other in ((later, earlier), (earlier, later))
    ]
    return clash(
        *(Problem(claim.location, cause) for claim, cause in sides),
        *(Problem(claim.switch, cause) for claim, cause in sides if claim.switch),
    )


def _next_hop_fault(route: Route, location: Location, exits: list[Interface]) -> Problem | None:
    via = route.via
    if via.version != route.to.version:
        return Problem(
            location, f"{via} is IPv{via.version}, but {route.to} is IPv{route.to.version}"
        )
    if not exits:
        return _unreached(route, location)
    if len(exits) > 1:
        cause = f"both {exits[0]} and {exits[1]} reach {via}: name one in `interface`"
        effect = f"would be reached by both {exits[0]} and {exits[1]}: first name one in the route"
    elif any(via == address.ip for address in exits[0].addresses):
        cause = f"{via} is the gateway's own address on {exits[0]}: give the next router's"
        effect = "cannot also be the gateway's own address"
    elif any(is_subnet_edge(via, subnet) for subnet in exits[0].subnets):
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


def _remote_subnets(document: Document, routed: _Claims) -> Iterator[Problem]:
    for index, tunnel in enumerate(document.ipsec):
        owner = f"IPsec tunnel '{tunnel.name}'"
        for position, prefix in enumerate(tunnel.remote_subnets):
            here = ("ipsec", index, "remote_subnets", position)
            claim = _Claim(tunnel.name, here, owner, f"on {owner}")
            if (other := routed.setdefault(prefix, claim)).leads_to != tunnel.name:
                yield _contest(prefix, claim, other)


def _allowed_ips_clash(document: Document, leads_to: dict[Block, str]) -> bool:
    """Whether `_allowed_ips` would find anything, in a fraction of its time."""
    routed = set(leads_to)
    for tunnel in document.wireguard:
        if len(tunnel.blocks) != sum(len(peer.blocks) for peer in tunnel.peers):
            return True
        if tunnel.route_allowed_ips:
            if any(leads_to.get(block) != tunnel.name for block in routed & tunnel.blocks):
                return True
            routed |= tunnel.blocks
    return False


def _allowed_ips(tunnel: Tunnel, location: Location, routed: _Claims) -> Iterator[Problem]:
    among_peers: _Claims = {}
    switch = (*location, "route_allowed_ips")
    for index, peer in enumerate(tunnel.peers):
        owner = f"peer {quote(peer.name)}"
        near, far = f"on {owner}", f"on {owner} of tunnel '{tunnel.name}'"
        for position, prefix in enumerate(peer.allowed_ips):
            here = (*location, "peers", index, "allowed_ips", position)
            claim = _Claim(tunnel.name, here, owner, near)
            if (other := among_peers.setdefault(prefix, claim)).location[3] != index:
                yield _contest(prefix, claim, other)
            elif tunnel.route_allowed_ips:
                claim = _Claim(tunnel.name, here, owner, far, switch)
                if (other := routed.setdefault(prefix, claim)).leads_to != tunnel.name:
                    yield _contest(prefix, claim, other)
