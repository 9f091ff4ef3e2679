"""Rules that span several fields. Nothing here reads the host.

A clash is worded for each party to it, naming the other, and `blame` chooses among them.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice

from penstock.config.blocks import FIRST_IPV6
from penstock.config.checks.destinations import find_rival_destinations
from penstock.config.checks.ipsec import find_clashes
from penstock.config.checks.peers import find_unfit_addresses
from penstock.config.keys import public_key_of
from penstock.config.model import MAX_LANES, MIN_IPV6_MTU, Dataplane, Document, System, Tunnel
from penstock.config.problems import MAX_PROBLEMS, Location, Problem, between, clash, quote
from penstock.config.topology import Interface, interfaces_of, is_link_scoped
from penstock.config.values import IPNetwork

Problems = Iterator[Problem]


def find_conflicts(document: Document) -> list[Problem]:
    interfaces = interfaces_of(document)
    problems = chain(
        _cores(document.dataplane),
        _management_gateway(document.system),
        _dhcp_zones(document),
        _unique_fields(document, interfaces),
        _ipv6_mtus(document, interfaces),
        _overlapping_subnets(interfaces),
        *(_peers(tunnel, ("wireguard", i)) for i, tunnel in enumerate(document.wireguard)),
        find_unfit_addresses(document, interfaces),
        find_rival_destinations(document, interfaces),
        find_clashes(document, interfaces),
    )
    return list(islice(problems, MAX_PROBLEMS))


def _repeats(what: str, uses: Iterable[tuple[Hashable, Location, str]]) -> Problems:
    """Takes each value with its location and its owner."""
    first: dict[Hashable, tuple[Location, str]] = {}
    for value, location, owner in uses:
        where, other = first.setdefault(value, (location, owner))
        if where[:2] != location[:2]:
            yield clash(
                Problem(location, f"{what} {value} of {owner} is already used by {other}"),
                Problem(where, f"{what} {value} of {other} is already used by {owner}"),
            )
        elif where != location:
            yield Problem(location, f"{owner} has {what} {value} twice")


def _repeated_names(interfaces: list[Interface]) -> Problems:
    def taken(by: Interface, at: Interface) -> Problem:
        return Problem((*at.location, "name"), f"the name '{at.name}' is already used by {by}")

    first: dict[str, Interface] = {}
    for interface in interfaces:
        if (other := first.setdefault(interface.name, interface)) is not interface:
            yield clash(taken(other, interface), taken(interface, other))


def _unique_fields(document: Document, interfaces: list[Interface]) -> Problems:
    yield from _repeated_names(interfaces)
    devices = (
        (port.device, ("ports", n, "device"), f"port '{port.name}'")
        for n, port in enumerate(document.ports)
    )
    yield from _repeats("the device", devices)
    listen_ports = (
        (tunnel.listen_port, ("wireguard", n, "listen_port"), f"tunnel '{tunnel.name}'")
        for n, tunnel in enumerate(document.wireguard)
    )
    yield from _repeats("UDP port", listen_ports)
    addresses = (
        (
            f"{address.ip}%{i.name}" if is_link_scoped(address.ip) else address.ip,
            (*i.location, "addresses", n),
            str(i),
        )
        for i in interfaces
        for n, address in enumerate(i.addresses)
    )
    yield from _repeats("the address", addresses)


def _cores(settings: Dataplane) -> Problems:
    yield from _repeated_cores(settings.cores, ("dataplane", "cores"))
    mode = ("dataplane", "mode")
    if settings.mode == "rss" and len(settings.cores) > MAX_LANES:
        cause = f"rss mode takes at most {MAX_LANES} cores, not {len(settings.cores)}"
        yield between(cause, ("dataplane", "cores"), mode)
    if not settings.stage_cores:
        return
    location = ("dataplane", "stage_cores")
    yield from _repeated_cores(settings.stage_cores.crypto, (*location, "crypto"))
    if settings.mode != "pipeline":
        cause = f"stages are placed by hand only in pipeline mode, and the mode is {settings.mode}"
        yield between(cause, location, mode)
    for name, value in (("cores", settings.cores), ("workers", settings.workers)):
        if value:
            cause = f"`stage_cores` already gives the {name}: remove one of the two"
            yield between(cause, ("dataplane", name), location)


def _repeated_cores(cores: list[int], location: Location) -> Problems:
    for index, core in enumerate(cores):
        if cores.index(core) != index:
            yield Problem((*location, index), f"core {core} is already listed")


def _management_gateway(system: System) -> Problems:
    if not (gateway := system.gateway):
        return
    if not system.addresses:
        cause = f"the router {gateway} needs `addresses`: with DHCP, the server names the router"
    elif any(gateway == own.ip for own in system.addresses):
        cause = f"{gateway} cannot be both the management port's own address and the router's"
    elif not is_link_scoped(gateway) and all(gateway not in a.network for a in system.addresses):
        cause = f"the router {gateway} is in the subnet of none of the management port's addresses"
    else:
        return
    yield between(cause, ("system", "gateway"), ("system", "addresses"))


def _dhcp_zones(document: Document) -> Problems:
    for index, port in enumerate(document.ports):
        if port.dhcp and port.zone != "outside":
            cause = "is for outside ports: the LAN's routes need an address that stays"
            yield clash(
                Problem(("ports", index, "dhcp"), cause),
                Problem(("ports", index, "zone"), f"DHCP {cause}"),
            )


def _ipv6_mtus(document: Document, interfaces: list[Interface]) -> Problems:
    mtus = [port.mtu for port in document.ports] + [tunnel.mtu for tunnel in document.wireguard]
    mtus += [tunnel.mtu for tunnel in document.ipsec]
    for interface, mtu in zip(interfaces, mtus, strict=True):
        if interface.has_ipv6 and mtu is not None and mtu < MIN_IPV6_MTU:
            cause = f"{interface} carries IPv6, which needs at least {MIN_IPV6_MTU}"
            other_way = f"IPv6 needs an MTU of at least {MIN_IPV6_MTU}, and {interface} has {mtu}"
            yield clash(
                Problem((*interface.location, "mtu"), cause),
                *(Problem(place, other_way) for place in _ipv6_sources(document, interface)),
            )


def _ipv6_sources(document: Document, interface: Interface) -> Iterator[Location]:
    if interface.is_ipsec:
        yield *interface.location, "remote_subnets"
    elif any(address.version == 6 for address in interface.addresses):
        yield *interface.location, "addresses"
    else:
        peers = document.wireguard[int(interface.location[1])].peers
        first = next(n for n, p in enumerate(peers) if max(p.blocks, default=0) >= FIRST_IPV6)
        yield *interface.location, "peers", first, "allowed_ips"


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
            yield clash(_overlap(subnet, interface, *widest), _overlap(*widest, subnet, interface))


def _overlap(subnet: IPNetwork, own: Interface, theirs: IPNetwork, other: Interface) -> Problem:
    cause = f"{subnet} on {own} overlaps {theirs} on {other}, in the same zone"
    return Problem((*own.location, "addresses"), cause)


def _peers(tunnel: Tunnel, location: Location) -> Problems:
    own_keys = {}
    if tunnel.private_key:
        private_key = tunnel.private_key.get_secret_value()
        own_keys = {private_key: "private", public_key_of(private_key): "public"}

    def same_key(index: int, other: int) -> Problem:
        own, theirs = (quote(tunnel.peers[n].name) for n in (index, other))
        cause = f"peer {own} has the same key as peer {theirs}"
        return Problem((*location, "peers", index, "public_key"), cause)

    names: dict[str, int] = {}
    keys: dict[str, int] = {}
    for index, peer in enumerate(tunnel.peers):
        if (first := names.setdefault(peer.name, index)) != index:
            cause = f"{quote(peer.name)} is already the name of another peer in this tunnel"
            yield between(cause, *((*location, "peers", n, "name") for n in (index, first)))
        if (first := keys.setdefault(peer.public_key, index)) != index:
            yield clash(same_key(index, first), same_key(first, index))
        if kind := own_keys.get(peer.public_key):
            name = f"peer {quote(peer.name)}"
            yield clash(
                Problem(
                    (*location, "peers", index, "public_key"),
                    f"{name} has the {kind} key of tunnel '{tunnel.name}' itself: give the far"
                    " end's public key",
                ),
                Problem((*location, "private_key"), f"belongs to {name}: the tunnel needs its own"),
            )
