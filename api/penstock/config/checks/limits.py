"""How many of each thing a document may hold. They are counted before anything else is looked at:
that is quick, and one too many is then refused for the limit, whatever else is wrong with it."""

from collections.abc import Iterator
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
    Peer,
    Tunnel,
)
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.prefixes.peers import PeerIndex, predecessors
from penstock.config.problems import ConfigError, Location, Problem
from penstock.config.sharing import differing_slices
from penstock.config.unchecked import list_in, text_in

_IN_EACH = (
    ("ports", "addresses", "addresses", MAX_ADDRESSES),
    ("wireguard", "addresses", "addresses", MAX_ADDRESSES),
    ("ipsec", "local_subnets", "subnets", MAX_SUBNETS),
    ("ipsec", "remote_subnets", "subnets", MAX_SUBNETS),
)


def refuse_excess(data: object, previous: Document | None = None) -> None:
    """The `Peer` objects that `data` has from `previous` are not counted again."""
    for location, count, what, limit in _counts(data, previous):
        if count > limit:
            cause = f"there would be {count:,} {what}; the limit is {limit:,}"
            raise ConfigError([Problem(location, cause)])


def _counts(data: object, previous: Document | None) -> Iterator[tuple[Location, int, str, int]]:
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
    peers = [t.peers if isinstance(t, Tunnel) else list_in(t, "peers") for t in wireguard]
    yield ("wireguard",), sum(map(len, peers)), "peers in all", MAX_PEERS
    predecessor = predecessors(destinations_of(previous).peers if previous else {})
    allowed_ips = sum(
        _allowed_ips(peers[place], predecessor(_name_of(tunnel), place))
        for place, tunnel in enumerate(wireguard)
    )
    yield ("wireguard",), allowed_ips, "allowed IPs in all", MAX_ALLOWED_IPS


def _name_of(tunnel: object) -> str:
    return tunnel.name if isinstance(tunnel, Tunnel) else text_in(tunnel, "name")


def _allowed_ips(peers: list[Any], known: PeerIndex) -> int:
    before, after = differing_slices(known.peers, peers)
    fewer, more = (
        sum(len(p.allowed_ips) if isinstance(p, Peer) else _length(p, "allowed_ips") for p in side)
        for side in (known.peers[before], peers[after])
    )
    return known.allowed_ip_count - fewer + more


def _length(section: object, field: str) -> int:
    """Of a list, or of one line with commas."""
    value = section.get(field) if isinstance(section, dict) else None
    if isinstance(value, str):
        return sum(1 for part in value.split(",") if part.strip())
    return len(value) if isinstance(value, list) else 0
