"""Rules that span several fields. Nothing here reads the host.

A clash is worded for each party to it, naming the other, and `blame` chooses among them.
"""

from collections.abc import Iterator
from itertools import chain, islice

from penstock.config.blocks import FIRST_IPV6, block_of
from penstock.config.checks.destinations import find_rival_destinations
from penstock.config.checks.devices import find_device_conflicts
from penstock.config.checks.ipsec import find_clashes
from penstock.config.checks.peers import find_repeated_peers, find_unfit_addresses
from penstock.config.checks.repeats import find_repeats
from penstock.config.model import MAX_INSTANCES, MIN_IPV6_MTU, Dataplane, Document, System
from penstock.config.prefixes.destinations import ZONES, destinations_of
from penstock.config.problems import MAX_PROBLEMS, Location, Problem, between, clash
from penstock.config.sharing import differing_slices
from penstock.config.topology import Interface, is_link_scoped
from penstock.config.values import IPNetwork

Problems = Iterator[Problem]


def find_conflicts(document: Document, previous: Document | None = None) -> list[Problem]:
    """A valid `previous` document changes nothing but the time that this takes."""
    new, old = destinations_of(document, previous), previous and destinations_of(previous)
    passed = old if old and old.frame is new.frame else None
    _, span = differing_slices(
        previous.wireguard if previous and passed else [], document.wireguard
    )
    tunnels = dict(enumerate(document.wireguard[span], span.start))
    keeps_ends = passed and passed.tables["outside"] is new.tables["outside"]
    problems = chain(
        () if passed else _in_frame(document, new.interfaces),
        *(find_repeated_peers(tunnel, ("wireguard", n)) for n, tunnel in tunnels.items()),
        find_unfit_addresses(document, tunnels, passed.peers if passed else {}),
        find_rival_destinations(document, tunnels),
        () if keeps_ends else find_clashes(document, new.interfaces),
    )
    return list(islice(problems, MAX_PROBLEMS))


def _in_frame(document: Document, interfaces: list[Interface]) -> Problems:
    """These rules may read neither the peers nor the routes."""
    return chain(
        _cores(document.dataplane),
        _management_gateway(document.system),
        _dhcp_zones(document),
        _repeated_names(interfaces),
        find_device_conflicts(document),
        _repeated_listen_ports(document),
        _repeated_addresses(interfaces),
        _ipv6_mtus(document, interfaces),
        _overlapping_subnets(interfaces),
    )


def find_address_conflict(document: Document) -> Problem | None:
    """What an address or a route can bring about, when a DHCP lease adds it to a valid document."""
    interfaces = destinations_of(document).interfaces
    problems = chain(
        _repeated_addresses(interfaces),
        _overlapping_subnets(interfaces),
        find_rival_destinations(document, {}),
    )
    return next(problems, None)


def _repeated_names(interfaces: list[Interface]) -> Problems:
    def taken(by: Interface, at: Interface) -> Problem:
        return Problem((*at.location, "name"), f"the name '{at.name}' is already used by {by}")

    first: dict[str, Interface] = {}
    for interface in interfaces:
        if (other := first.setdefault(interface.name, interface)) is not interface:
            yield clash(taken(other, interface), taken(interface, other))


def _repeated_listen_ports(document: Document) -> Problems:
    listen_ports = (
        (tunnel.listen_port, ("wireguard", n, "listen_port"), f"tunnel '{tunnel.name}'")
        for n, tunnel in enumerate(document.wireguard)
    )
    yield from find_repeats("UDP port", listen_ports)


def _repeated_addresses(interfaces: list[Interface]) -> Problems:
    addresses = (
        (
            f"{address.ip}%{i.name}" if is_link_scoped(address.ip) else address.ip,
            (*i.location, "addresses", n),
            str(i),
        )
        for i in interfaces
        for n, address in enumerate(i.addresses)
    )
    yield from find_repeats("the address", addresses)


def _cores(settings: Dataplane) -> Problems:
    yield from _repeated_cores(settings.cores, ("dataplane", "cores"))
    mode = ("dataplane", "mode")
    if settings.mode == "rss" and len(settings.cores) > MAX_INSTANCES:
        cause = f"rss mode takes at most {MAX_INSTANCES} cores, not {len(settings.cores)}"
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
        if port.dhcp and "outside" not in port.zones:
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
    """Two one-armed ports overlap in both zones, which is told once."""
    yield from dict.fromkeys(
        problem
        for zone in ZONES
        for problem in islice(_overlaps([i for i in interfaces if zone in i.zones]), MAX_PROBLEMS)
    )


def _overlaps(interfaces: list[Interface]) -> Problems:
    subnets = sorted(
        ((subnet, interface) for interface in interfaces for subnet in interface.subnets),
        key=lambda s: block_of(s[0]),
    )
    # In this order a subnet follows the widest one that holds it.
    widest: tuple[IPNetwork, Interface] | None = None
    for subnet, interface in subnets:
        if not (widest and subnet.network_address in widest[0]):
            widest = subnet, interface
        elif widest[1] is not interface:
            yield clash(_overlap(subnet, interface, *widest), _overlap(*widest, subnet, interface))


def _overlap(subnet: IPNetwork, own: Interface, theirs: IPNetwork, other: Interface) -> Problem:
    cause = f"{subnet} on {own} overlaps {theirs} on {other}, in the same zone"
    return Problem((*own.location, "addresses"), cause)
