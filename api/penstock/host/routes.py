"""Penstock's routes in Linux: what they are, and the way to what they should be."""

import socket
from collections.abc import Mapping
from typing import NamedTuple

from penstock.config.blocks import Block, block_text, parse_block
from penstock.config.model import Zone
from penstock.config.prefixes.maps import differing_keys
from penstock.config.topology import Interface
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

Table = Mapping[Block, Target]
Tables = Mapping[int, Table]  # by Linux's id


def link_local_commands(interfaces: list[Interface], tables: dict[Zone, int]) -> list[str]:
    """These routes go when their TAP interface loses IPv6. Its index keeps each one apart."""
    return [
        f"route replace fe80::/64 dev {port.name} table {tables[zone]}"
        f" metric {_LINK_LOCAL_METRIC + socket.if_nametoindex(port.name)}"
        for port in interfaces
        if port.has_ipv6 and not port.is_tunnel
        for zone in port.zones
    ]


def read_routes(table_ids: list[int]) -> Tables:
    """Only Penstock's own: routes that others put in its tables are left to them."""
    tables: dict[int, dict[Block, Target]] = {table: {} for table in table_ids}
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
        differing = differing_keys(old.get(number, {}), table)
        changed = [(block, table[block]) for block in differing if block in table]
        for block, target in sorted(changed, key=lambda route: (bool(route[1].via), route[0])):
            words = [f"route replace {target.kind} {_key(block, number)}"]
            words += [f"{k} {v}" for k, v in zip(("dev", "via", "src"), target, strict=False) if v]
            commands.append(" ".join(words))
    return commands


def removals(old: Tables, new: Tables) -> list[str]:
    return [
        f"route delete {_key(block, number)}"
        for number, table in old.items()
        for block in differing_keys(table, new.get(number, {}))
        if block not in new.get(number, {})
    ]


def _key(block: Block, table: int) -> str:
    return f"{block_text(block)} table {table} protocol {PROTOCOL}"
