"""Penstock's routes in Linux: what they should be, what they are, and the way between."""

from typing import NamedTuple

from penstock.config.blocks import FIRST_IPV6, Block, block_of, block_text, parse_block
from penstock.config.model import Document, Zone
from penstock.config.topology import Exits, Interface
from penstock.host import sysctl
from penstock.host.commands import PROTOCOL, ip_json

_LINK_LOCAL_METRIC = 256
_KINDS = {"6": "blackhole", "7": "unreachable"}


class Target(NamedTuple):
    device: str | None = None
    via: str | None = None
    source: str | None = None
    kind: str = "unicast"


BLACKHOLE, UNREACHABLE = Target(kind="blackhole"), Target(kind="unreachable")

Table = dict[Block, Target]
Tables = dict[int, Table]  # by Linux's id


def plan_routes(document: Document, interfaces: list[Interface]) -> dict[Zone, Table]:
    tables: dict[Zone, Table] = {"inside": {}, "outside": {}}
    sources = _borrowed_sources(interfaces)
    for tunnel in document.wireguard:
        if tunnel.route_allowed_ips:
            ipv4, ipv6 = (Target(tunnel.name, None, sources.get((tunnel.name, f))) for f in (4, 6))
            tables["inside"] |= {b: ipv4 if b < FIRST_IPV6 else ipv6 for b in tunnel.blocks}
    inside_first = sorted(interfaces, key=lambda interface: interface.zone)
    addresses = [a.ip for i in inside_first for a in i.routable_addresses]
    for ipsec in document.ipsec:
        # The far end takes the gateway's own packets only from within the local subnets.
        protected = {
            address.version: str(address)
            for address in reversed(addresses)
            if any(address in subnet for subnet in ipsec.local_subnets)
        }
        for remote in ipsec.remote_subnets:
            source = protected.get(remote.version) or sources.get((ipsec.name, remote.version))
            tables["inside"][block_of(remote)] = Target(ipsec.name, None, source)
    exits = Exits(interfaces)
    for route in document.routes:
        (by,) = exits.of(route)
        via = None if by.is_tunnel else str(route.via)
        source = sources.get((by.name, route.to.version))
        tables[by.zone][block_of(route.to)] = Target(by.name, via, source)
    # Last, since an allowed IP may repeat its own tunnel's subnet.
    for interface in interfaces:
        for subnet in interface.subnets:
            own = next(address.ip for address in interface.addresses if address.network == subnet)
            tables[interface.zone][block_of(subnet)] = Target(interface.name, None, str(own))
    return tables


def _borrowed_sources(interfaces: list[Interface]) -> dict[tuple[str, int], str]:
    """For an interface with no address, Linux would pick any, even the management port's."""
    first: dict[tuple[Zone, int], str] = {}
    for interface in interfaces:
        for address in interface.routable_addresses:
            first.setdefault((interface.zone, address.version), str(address.ip))
    return {
        (interface.name, family): source
        for interface in interfaces
        for (zone, family), source in first.items()
        if zone == interface.zone and all(a.version != family for a in interface.routable_addresses)
    }


def link_local_commands(interfaces: list[Interface], tables: dict[Zone, int]) -> list[str]:
    """These routes go when their twin loses IPv6."""
    ports = sorted((i for i in interfaces if not i.is_tunnel), key=lambda i: i.name)
    return [
        f"route replace fe80::/64 dev {port.name} table {tables[port.zone]} metric {metric}"
        for metric, port in enumerate(ports, _LINK_LOCAL_METRIC)
        if port.has_ipv6
    ]


def read_routes(table_ids: list[int]) -> Tables:
    """Only Penstock's own: routes that others put in its tables are left to them."""
    tables: Tables = {table: {} for table in table_ids}
    for family in sysctl.families():
        query = f"-{family} -Numeric route show table all protocol {PROTOCOL}"
        for route in ip_json(*query.split()):
            if (table := tables.get(int(route.get("table", 0)))) is None:
                continue
            table[parse_block(family, route["dst"])] = (
                Target(kind=_KINDS[route["type"]])
                if route.get("type") in _KINDS
                else Target(route.get("dev"), route.get("gateway"), route.get("prefsrc"))
            )
    return tables


def additions(old: Tables, new: Tables) -> list[str]:
    """Connected subnets come first, since Linux looks a next hop up among them."""
    commands = []
    for number, table in new.items():
        before = old.get(number, {})
        changed = [(b, target) for b, target in table.items() if before.get(b) != target]
        for block, target in sorted(changed, key=lambda route: (bool(route[1].via), route[0])):
            words = [f"route replace {target.kind} {_key(block, number)}"]
            words += [f"{k} {v}" for k, v in zip(("dev", "via", "src"), target, strict=False) if v]
            commands.append(" ".join(words))
    return commands


def removals(old: Tables, new: Tables) -> list[str]:
    return [
        f"route delete {_key(block, number)}"
        for number, table in old.items()
        for block in table.keys() - new.get(number, {}).keys()
    ]


def _key(block: Block, table: int) -> str:
    return f"{block_text(block)} table {table} protocol {PROTOCOL}"
