"""A page of a tunnel's peers: searched, sorted, and with their live states."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from penstock.config.blocks import make_block
from penstock.config.model import Peer, Tunnel
from penstock.config.prefixes.peers import peer_index
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.dataplane.peer_table import Condition, keys_last_seen_at, read_table
from penstock.dataplane.roaming import is_away
from penstock.revisions.vault import Json
from penstock.search import Search

Order = Literal[
    "name", "-name", "state", "-state", "last_handshake", "-last_handshake",
    "rx_bytes", "-rx_bytes", "tx_bytes", "-tx_bytes",
]  # fmt: skip

_HARMLESS = (None, "idle", "waiting", "away")


def select_peers(
    client: DataplaneClient, tunnel: Tunnel, entries: list[Json], search: str, order: Order | None
) -> list[int]:
    """Their places in the tunnel."""
    places = _matches(client, tunnel, entries, Search(search))
    if not order:
        return places
    field, descends = order.lstrip("-"), order.startswith("-")
    if field == "name":
        return sorted(places, key=lambda i: _natural(entries[i]["name"]), reverse=descends)
    try:
        table = read_table(client, tunnel.name, [entries[i]["public_key"] for i in places])
    except DataplaneError:
        return places
    ranks: Sequence[Any]
    if field == "state":
        ranks = list(map(_urgency, map(tunnel.peers.__getitem__, places), table.conditions))
    else:
        ranks = table.column("last_handshake_ms" if field == "last_handshake" else field)
    return [places[n] for n in sorted(range(len(places)), key=ranks.__getitem__, reverse=descends)]


def _urgency(peer: Peer, condition: Condition | None) -> tuple[bool, bool, str]:
    """What needs attention comes first."""
    down, has_outage = condition or ("idle", False)
    if is_away(peer, down, has_outage=has_outage):
        down = "away"
    return down in _HARMLESS, down is None, down or ""


def _matches(
    client: DataplaneClient, tunnel: Tunnel, entries: list[Json], search: Search
) -> list[int]:
    if not search.text:
        return list(range(len(entries)))
    keys: set[str] = set()
    if search.in_endpoint:
        with suppress(DataplaneError):
            keys.update(keys_last_seen_at(client, tunnel.name, search.in_endpoint))
    if blocks := search.overlapping(peer_index(tunnel).names_by_block):
        keys |= {peer.public_key for peer in tunnel.peers if not blocks.isdisjoint(peer.blocks)}
    return [i for i, e in enumerate(entries) if e["public_key"] in keys or search.is_in(_fields(e))]


def _fields(peer: Json) -> list[str]:
    return [peer["name"], peer["public_key"], peer.get("endpoint", ""), *peer["allowed_ips"]]


def _natural(name: str) -> list[Any]:
    """`branch 9` comes before `branch 10`."""
    parts: list[Any] = re.split(r"([0-9]+)", name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts


def free_addresses(tunnel: Tunnel) -> list[str]:
    """In each of the tunnel's subnets, the first that neither it nor a peer has to itself."""
    own = {address.ip for address in tunnel.addresses}
    taken = peer_index(tunnel).names_by_block
    found: list[str] = []
    for subnet in dict.fromkeys(address.network for address in tunnel.addresses):
        length = subnet.max_prefixlen
        free = (
            f"{host}/{length}"
            for host in subnet.hosts()
            if make_block(host.version, int(host), length) not in taken and host not in own
        )
        found += islice(free, 1)
    return found
