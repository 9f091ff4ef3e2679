"""How many of each thing a document may hold. They are counted before anything else is looked at:
that is quick, and one too many is then refused for the limit, whatever else is wrong with it."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from penstock.config.model import (
    MAX_ADDRESSES,
    MAX_ALLOWED_IPS,
    MAX_PEERS,
    MAX_PORTS,
    MAX_ROUTES,
    MAX_SUBNETS,
    MAX_TUNNELS,
    Document,
)
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.problems import ConfigError, Location, Problem
from penstock.config.sharing import differing_slices
from penstock.config.unchecked import list_in

_IN_EACH = (
    ("ports", "addresses", "addresses", MAX_ADDRESSES),
    ("wireguard", "addresses", "addresses", MAX_ADDRESSES),
    ("ipsec", "local_subnets", "subnets", MAX_SUBNETS),
    ("ipsec", "remote_subnets", "subnets", MAX_SUBNETS),
)


def refuse_excess(data: object, before: object = None, previous: Document | None = None) -> None:
    """`previous` is a valid document, and `before` the same as data. What `data` shares with that
    is not counted again."""
    for location, count, what, limit in _counts(data, before, previous):
        if count > limit:
            cause = f"there would be {count:,} {what}; the limit is {limit:,}"
            raise ConfigError([Problem(location, cause)])


def _counts(
    data: object, before: object, previous: Document | None
) -> Iterator[tuple[Location, int, str, int]]:
    wireguard, ipsec = list_in(data, "wireguard"), list_in(data, "ipsec")
    yield ("ports",), len(list_in(data, "ports")), "ports", MAX_PORTS
    yield ("routes",), len(list_in(data, "routes")), "routes", MAX_ROUTES
    yield ("wireguard",), len(wireguard), "tunnels", MAX_TUNNELS
    yield ("ipsec",), len(ipsec), "tunnels", MAX_TUNNELS
    yield (
        ("ipsec",),
        len(wireguard) + len(ipsec),
        "tunnels, WireGuard and IPsec together",
        MAX_TUNNELS,
    )
    for section, field, what, limit in _IN_EACH:
        items = list_in(data, section)
        _, span = differing_slices(list_in(before, section), items)
        for index, item in enumerate(items[span], span.start):
            yield (section, index, field), _length(item, field), what, limit
    known = destinations_of(previous).peers.values() if previous else ()
    pairs = list(zip_longest(*_differing(before, data, "wireguard")))
    more = sum(len(list_in(new, "peers")) - len(list_in(old, "peers")) for old, new in pairs)
    yield ("wireguard",), sum([len(i.peers) for i in known]) + more, "peers in all", MAX_PEERS
    allowed_ips = sum([index.allowed_ip_count for index in known])
    for old, new in pairs:
        gone, come = _differing(old, new, "peers")
        allowed_ips += sum(_length(peer, "allowed_ips") for peer in come)
        allowed_ips -= sum(_length(peer, "allowed_ips") for peer in gone)
    yield ("wireguard",), allowed_ips, "allowed IPs in all", MAX_ALLOWED_IPS


def _differing(old: object, new: object, field: str) -> tuple[list[Any], list[Any]]:
    before, after = list_in(old, field), list_in(new, field)
    gone, come = differing_slices(before, after)
    return before[gone], after[come]


def _length(section: object, field: str) -> int:
    """Of a list, or of one line with commas."""
    value = section.get(field) if isinstance(section, dict) else None
    if isinstance(value, str):
        return sum(1 for part in value.split(",") if part.strip())
    return len(value) if isinstance(value, list) else 0
