"""How many of each thing a document may hold. They are counted before anything else is looked at:
that is quick, and one too many is then refused for the limit, whatever else is wrong with it."""

from collections.abc import Iterator

from penstock.config.model import (
    MAX_ADDRESSES,
    MAX_ALLOWED_IPS,
    MAX_PEERS,
    MAX_PORTS,
    MAX_ROUTES,
    MAX_SUBNETS,
    MAX_TUNNELS,
)
from penstock.config.problems import ConfigError, Location, Problem
from penstock.config.unchecked import list_in

_IN_EACH = (
    ("ports", "addresses", "addresses", MAX_ADDRESSES),
    ("wireguard", "addresses", "addresses", MAX_ADDRESSES),
    ("ipsec", "local_subnets", "subnets", MAX_SUBNETS),
    ("ipsec", "remote_subnets", "subnets", MAX_SUBNETS),
)


def refuse_excess(data: object) -> None:
    for location, count, what, limit in _counts(data):
        if count > limit:
            cause = f"there would be {count:,} {what}; the limit is {limit:,}"
            raise ConfigError([Problem(location, cause)])


def _counts(data: object) -> Iterator[tuple[Location, int, str, int]]:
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
        for index, item in enumerate(list_in(data, section)):
            yield (section, index, field), _length(item, field), what, limit
    peers = [peer for tunnel in wireguard for peer in list_in(tunnel, "peers")]
    yield ("wireguard",), len(peers), "peers in all", MAX_PEERS
    allowed_ips = sum(_length(peer, "allowed_ips") for peer in peers)
    yield ("wireguard",), allowed_ips, "allowed IPs in all", MAX_ALLOWED_IPS


def _length(section: object, field: str) -> int:
    """Of a list, or of one line with commas."""
    value = section.get(field) if isinstance(section, dict) else None
    if isinstance(value, str):
        return sum(1 for part in value.split(",") if part.strip())
    return len(value) if isinstance(value, list) else 0
