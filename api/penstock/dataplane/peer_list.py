"""A page of a tunnel's peers: searched, sorted, and with their live states."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from penstock.config.blocks import make_block
from penstock.config.model import Tunnel
from penstock.config.prefixes.peers import peer_index
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.dataplane.configure import read_peers
from penstock.dataplane.roaming import is_away
from penstock.revisions.vault import Json
from penstock.search import Search

Order = Literal[
    "name", "-name", "state", "-state", "last_handshake", "-last_handshake",
    "rx_bytes", "-rx_bytes", "tx_bytes", "-tx_bytes",
]  # fmt: skip

_HARMLESS = (None, "idle", "waiting", "away")
_BY_STATE: dict[str, Callable[[Json], Any]] = {
    # What needs attention comes first.
    "state": lambda s: (s.get("down") in _HARMLESS, "down" not in s, s.get("down", "")),
    "last_handshake": lambda state: state.get("last_handshake_ms", 0),
    "rx_bytes": lambda state: state.get("rx_bytes", 0),
    "tx_bytes": lambda state: state.get("tx_bytes", 0),
}
_NOT_RUNNING = {"down": "idle"}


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
    keys = [entry["public_key"] for entry in entries]
    states: Json = {}
    with suppress(DataplaneError):
        states, _ = read_peers(client, tunnel.name, [keys[i] for i in places])
    active = tunnel.active_peers
    for key, state in states.items():
        peer = active.get(key)
        if peer and is_away(peer, state.get("down"), state.get("outage")):
            state["down"] = "away"
    rank = _BY_STATE[field]
    return sorted(places, key=lambda i: rank(states.get(keys[i], _NOT_RUNNING)), reverse=descends)


def _matches(
    client: DataplaneClient, tunnel: Tunnel, entries: list[Json], search: Search
) -> list[int]:
    if not search.text:
        return list(range(len(entries)))
    keys = _last_seen_at(client, tunnel, search.in_endpoint) if search.in_endpoint else set()
    if blocks := search.overlapping(peer_index(tunnel).names_by_block):
        keys |= {peer.public_key for peer in tunnel.peers if not blocks.isdisjoint(peer.blocks)}
    return [i for i, e in enumerate(entries) if e["public_key"] in keys or search.is_in(_fields(e))]


def _last_seen_at(client: DataplaneClient, tunnel: Tunnel, text: str) -> set[str]:
    """The dataplane compares, since reading every peer's state takes many times as long."""
    with suppress(DataplaneError):
        return set(
            client.request("peers.list", tunnel=tunnel.name, in_endpoint=text)["public_keys"]
        )
    return set()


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
