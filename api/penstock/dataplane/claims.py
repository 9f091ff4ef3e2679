"""Keeps a prefix whose peer is disabled, or whose route has gone, from falling to a wider one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from penstock.config.blocks import Block, block_text
from penstock.config.model import Tunnel
from penstock.dataplane.client import DataplaneClient


@contextmanager
def reserving(
    client: DataplaneClient, tunnels: Sequence[Tunnel], known: Sequence[Tunnel] | None
) -> Iterator[None]:
    """Goes around a change of peers, so that no prefix that stays is ever unclaimed.

    The dataplane has the `known` tunnels as they are described. With None, nothing is known.
    """
    reserved = {tunnel.name: tunnel.disabled_blocks for tunnel in known or ()}
    moving = _changing_hands(known or (), tunnels)
    for tunnel in tunnels:
        before = reserved.get(tunnel.name, frozenset())
        if more := (tunnel.disabled_blocks - before) | moving.get(tunnel.name, set()):
            client.request("tunnel.reserve", name=tunnel.name, prefixes=_texts(more), add=True)
            reserved[tunnel.name] = before | more
    yield
    for tunnel in tunnels:
        if known is None or reserved.get(tunnel.name, frozenset()) != tunnel.disabled_blocks:
            prefixes = _texts(tunnel.disabled_blocks)
            client.request("tunnel.reserve", name=tunnel.name, prefixes=prefixes)


def _changing_hands(known: Sequence[Tunnel], tunnels: Sequence[Tunnel]) -> dict[str, set[Block]]:
    """By tunnel: what a peer that stays gives up to another, which may be set later than it."""
    old_peers = {tunnel.name: tunnel.active_peers for tunnel in known}
    gained: set[Block] = set()
    lost: dict[str, set[Block]] = {}
    for tunnel in tunnels:
        before, given_up = old_peers.get(tunnel.name, {}), lost.setdefault(tunnel.name, set())
        for key, peer in tunnel.active_peers.items():
            if (old := before.get(key)) is None:
                gained.update(peer.blocks)
            elif old is not peer and old.blocks != peer.blocks:
                gained.update(set(peer.blocks).difference(old.blocks))
                given_up.update(set(old.blocks).difference(peer.blocks))
    return {name: blocks & gained for name, blocks in lost.items()}


def hold(client: DataplaneClient, blocks: Iterable[Block]) -> None:
    client.request("routes.hold", prefixes=_texts(blocks))


@contextmanager
def holding(
    client: DataplaneClient, old: frozenset[Block] | None, new: frozenset[Block]
) -> Iterator[None]:
    """Goes around a change of routes and its commit. A prefix that is held without a route is
    unreachable, so one that comes or goes is not held meanwhile."""
    if old is not None and not old <= new:
        hold(client, old & new)
    yield
    if old is None or not new <= old:
        hold(client, new)


def _texts(blocks: Iterable[Block]) -> list[str]:
    return list(map(block_text, blocks))
