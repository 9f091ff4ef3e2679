"""Rules that span several fields. A conflict names both parties. Nothing here reads the host."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice

from penstock.config.blocks import Block, block_of
from penstock.config.ipsec_checks import find_clashes
from penstock.config.keys import public_key_of
from penstock.config.model import (
    MAX_ALLOWED_IPS,
    MAX_LANES,
    MAX_PEERS,
    MAX_TUNNELS,
    MIN_IPV6_MTU,
    Dataplane,
    Document,
    Route,
    System,
    Tunnel,
    Zone,
)
from penstock.config.peer_checks import find_unfit_addresses
from penstock.config.problems import MAX_PROBLEMS, Location, Problem, field_path, quote
from penstock.config.topology import Exits, Interface, interfaces_of, is_link_scoped
from penstock.config.values import IPNetwork, is_subnet_edge

Problems = Iterator[Problem]


def find_conflicts(document: Document) -> list[Problem]:
    interfaces = interfaces_of(document)
    problems = chain(
        _totals(document),
        _cores(document.dataplane),
        _management_gateway(document.system),
        _dhcp_zones(document),
        _unique_fields(document, interfaces),
        _ipv6_mtus(document, interfaces),
        _overlapping_subnets(interfaces),
        *(_peers(tunnel, ("wireguard", i)) for i, tunnel in enumerate(document.wireguard)),
        find_unfit_addresses(document, interfaces),
        _destinations(document, interfaces),
        find_clashes(document, interfaces),
    )
    return list(islice(problems, MAX_PROBLEMS))


def _totals(document: Document) -> Problems:
    peers = [peer for tunnel in document.wireguard for peer in tunnel.peers]
    for what, count, limit in (
        ("peers", len(peers), MAX_PEERS),
        ("allowed IPs", sum(len(peer.allowed_ips) for peer in peers), MAX_ALLOWED_IPS),
    ):
        if count > limit:
            yield Problem(("wireguard",), f"has {count:,} {what} in all; the limit is {limit:,}")
    if (count := len(document.wireguard) + len(document.ipsec)) > MAX_TUNNELS:
        cause = f"makes {count:,} tunnels with WireGuard's; the limit is {MAX_TUNNELS:,}"
        yield Problem(("ipsec",), cause)


def _repeats(uses: Iterable[tuple[Hashable, Location, object]]) -> Problems:
    """Takes each value with its location and its owner."""
    first: dict[Hashable, tuple[Location, object]] = {}
    for value, location, owner in uses:
        if value in first:
            where, other = first[value]
            cause = f"{owner} repeats {quote(value)}, already used by {other} ({field_path(where)})"
            yield Problem(location, cause)
        else:
            first[value] = location, owner


def _unique_fields(document: Document, interfaces: list[Interface]) -> Problems:
    yield from _repeats((i.name, (*i.location, "name"), i) for i in interfaces)
    yield from _repeats(
        (port.device, ("ports", n, "device"), f"port '{port.name}'")
        for n, port in enumerate(document.ports)
    )
    yield from _repeats(
        (tunnel.listen_port, ("wireguard", n, "listen_port"), f"tunnel '{tunnel.name}'")
        for n, tunnel in enumerate(document.wireguard)
    )
    yield from _repeats(
        (
            address.ip if address in i.routable_addresses else f"{address.ip}%{i.name}",
            (*i.location, "addresses", n),
            i,
        )
        for i in interfaces
        for n, address in enumerate(i.addresses)
    )


def _cores(settings: Dataplane) -> Problems:
    yield from _repeated_cores(settings.cores, ("dataplane", "cores"))
    if settings.mode == "rss" and len(settings.cores) > MAX_LANES:
        cause = f"has {len(settings.cores)} cores; `rss` mode takes at most {MAX_LANES}"
        yield Problem(("dataplane", "cores"), cause)
    if not settings.stage_cores:
        return
    location = ("dataplane", "stage_cores")
    yield from _repeated_cores(settings.stage_cores.crypto, (*location, "crypto"))
    if settings.mode != "pipeline":
        yield Problem(location, f"needs `mode: pipeline`, but dataplane.mode is `{settings.mode}`")
    for name, value in (("cores", settings.cores), ("workers", settings.workers)):
        if value:
            cause = f"dataplane.stage_cores already gives the {name}: remove one of the two"
            yield Problem(("dataplane", name), cause)


def _repeated_cores(cores: list[int], location: Location) -> Problems:
    for index, core in enumerate(cores):
        if (first := cores.index(core)) != index:
            cause = f"core {core} is already listed, as {field_path((*location, first))}"
            yield Problem((*location, index), cause)


def _management_gateway(system: System) -> Problems:
    if not (gateway := system.gateway):
        return
    location = ("system", "gateway")
    if not system.addresses:
        yield Problem(location, "needs `addresses`: with DHCP, the server names the router")
    elif any(gateway == own.ip for own in system.addresses):
        yield Problem(location, f"{gateway} is the management port's own: give the router's")
    elif not is_link_scoped(gateway) and all(gateway not in a.network for a in system.addresses):
        yield Problem(location, f"{gateway} is in the subnet of none of `addresses`")


def _dhcp_zones(document: Document) -> Problems:
    for index, port in enumerate(document.ports):
        if port.dhcp and port.zone != "outside":
            cause = "is for outside ports: the LAN's routes need an address that stays"
            yield Problem(("ports", index, "dhcp"), cause)


def _ipv6_mtus(document: Document, interfaces: list[Interface]) -> Problems:
    mtus = [port.mtu for port in document.ports] + [tunnel.mtu for tunnel in document.wireguard]
    mtus += [tunnel.mtu for tunnel in document.ipsec]
    for interface, mtu in zip(interfaces, mtus, strict=True):
        if interface.has_ipv6 and mtu is not None and mtu < MIN_IPV6_MTU:
            cause = f"{interface} carries IPv6, which needs at least {MIN_IPV6_MTU}"
            yield Problem((*interface.location, "mtu"), cause)


def _overlapping_subnets(interfaces: list[Interface]) -> Problems:
    subnets = sorted(
        ((subnet, interface) for interface in interfaces for subnet in interface.subnets),
        key=lambda s: (s[1].zone, s[0].version, int(s[0].network_address), s[0].prefixlen),
    )
    # In this order a subnet follows the widest one that holds it.
    widest: tuple[IPNetwork, Interface] | None = None
    for subnet, interface in subnets:
        if not (widest and widest[1].zone == interface.zone and subnet[0] in widest[0]):
            widest = subnet, interface
        elif widest[1] is not interface:
            yield Problem(
                (*interface.location, "addresses"),
                f"{subnet} on {interface} overlaps {widest[0]} on {widest[1]}, in the same zone",
            )


def _peers(tunnel: Tunnel, location: Location) -> Problems:
    own_keys = {}
    if tunnel.private_key:
        private_key = tunnel.private_key.get_secret_value()
        own_keys = {private_key: "private", public_key_of(private_key): "public"}
    names: dict[str, int] = {}
    keys: dict[str, int] = {}
    for index, peer in enumerate(tunnel.peers):
        here = (*location, "peers", index)
        if (first := names.setdefault(peer.name, index)) != index:
            cause = f"{quote(peer.name)} is already the name of peers[{first}] in this tunnel"
            yield Problem((*here, "name"), cause)
        if (first := keys.setdefault(peer.public_key, index)) != index:
            other = quote(tunnel.peers[first].name)
            cause = f"peer {quote(peer.name)} has the same key as peer {other} (peers[{first}])"
            yield Problem((*here, "public_key"), cause)
        if peer.public_key in own_keys:
            yield Problem(
                (*here, "public_key"),
                f"peer {quote(peer.name)} has the {own_keys[peer.public_key]} key of tunnel"
                f" '{tunnel.name}' itself: give the far end's public key",
            )


def _next_hop_fault(route: Route, exits: list[Interface]) -> str | None:
    via = route.via
    if via.version != route.to.version:
        return f"{via} is IPv{via.version}, but {route.to} is IPv{route.to.version}"
    if not exits and route.interface:
        return f"no port or tunnel named '{route.interface}' has a subnet that holds {via}"
    if not exits:
        return f"no port reaches {via}: a next hop must be in the subnet of a port or tunnel"
    if len(exits) > 1:
        return f"both {exits[0]} and {exits[1]} reach {via}: name one in `interface`"
    if any(via == address.ip for address in exits[0].addresses):
        return f"{via} is the gateway's own address on {exits[0]}: give the next router's"
    if any(is_subnet_edge(via, subnet) for subnet in exits[0].subnets):
        return f"{via} is the network or broadcast address of {exits[0]}"
    return None


def _destinations(document: Document, interfaces: list[Interface]) -> Problems:
    """In each zone, a prefix leads to one place."""
    # For each prefix: the interface that it leads to, and how to name it in a message.
    taken: dict[Zone, dict[IPNetwork, tuple[str, str]]] = {"inside": {}, "outside": {}}
    for interface in interfaces:
        for subnet in interface.subnets:
            taken[interface.zone][subnet] = interface.name, f"the subnet of {interface}"

    all_exits = Exits(interfaces)
    for index, route in enumerate(document.routes):
        exits = all_exits.of(route)
        if fault := _next_hop_fault(route, exits):
            yield Problem(("routes", index, "via"), fault)
        elif other := taken[exits[0].zone].get(route.to):
            yield Problem(("routes", index, "to"), f"{route.to} is already {other[1]}")
        else:
            description = f"the route via {route.via} on {exits[0]} (routes[{index}])"
            taken[exits[0].zone][route.to] = exits[0].name, description

    yield from _remote_subnets(document, taken["inside"])
    if _allowed_ips_clash(document, {block_of(p): to for p, (to, _) in taken["inside"].items()}):
        for index, tunnel in enumerate(document.wireguard):
            yield from _allowed_ips(tunnel, ("wireguard", index), taken["inside"])


def _remote_subnets(document: Document, routed: dict[IPNetwork, tuple[str, str]]) -> Problems:
    for index, tunnel in enumerate(document.ipsec):
        name = f"IPsec tunnel '{tunnel.name}'"
        for position, prefix in enumerate(tunnel.remote_subnets):
            leads_to, description = routed.setdefault(prefix, (tunnel.name, f"on {name}"))
            if leads_to != tunnel.name:
                here = ("ipsec", index, "remote_subnets", position)
                yield Problem(here, f"{prefix} on {name} is already {description}")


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


def _allowed_ips(
    tunnel: Tunnel, location: Location, routed: dict[IPNetwork, tuple[str, str]]
) -> Problems:
    owners: dict[IPNetwork, int] = {}
    for index, peer in enumerate(tunnel.peers):
        name = f"peer {quote(peer.name)}"
        for position, prefix in enumerate(peer.allowed_ips):
            other = None
            if (first := owners.setdefault(prefix, index)) != index:
                other = f"on peer {quote(tunnel.peers[first].name)} (peers[{first}])"
            elif tunnel.route_allowed_ips:
                mine = tunnel.name, f"on {name} of tunnel '{tunnel.name}'"
                leads_to, description = routed.setdefault(prefix, mine)
                other = description if leads_to != tunnel.name else None
            if other:
                here = (*location, "peers", index, "allowed_ips", position)
                yield Problem(here, f"{prefix} on {name} is already {other}")
