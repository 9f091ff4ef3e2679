"""Keeps a prefix whose peer is disabled, or whose route has gone, from falling to a wider one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from penstock.config.blocks import Block, block_text
from penstock.config.prefixes.maps import differing_keys
from penstock.dataplane.client import DataplaneClient
from penstock.dataplane.peer_changes import PeerChange


@contextmanager
def reserving(client: DataplaneClient, changes: Sequence[PeerChange]) -> Iterator[None]:
    """Goes around a change of peers, so that no prefix that stays is ever unclaimed."""
    moving = _changing_hands(changes)
    afterwards: list[tuple[str, set[Block], dict[str, Any]]] = []
    for change in changes:
        name, (before, after) = change.tunnel.name, change.disabled_blocks
        if more := (after - before) | moving[name]:
            client.request("tunnel.reserve", name=name, prefixes=_texts(more), add=True)
        if change.old is None:
            afterwards.append((name, after, {}))
        elif freed := (before | more) - after:
            afterwards.append((name, freed, {"remove": True}))
    yield
    for name, blocks, how in afterwards:
        client.request("tunnel.reserve", name=name, prefixes=_texts(blocks), **how)


def _changing_hands(changes: Sequence[PeerChange]) -> dict[str, set[Block]]:
    """By tunnel: what a peer that stays gives up to another, which may be set later than it."""
    gained: set[Block] = set()
    lost: dict[str, set[Block]] = {}
    for change in changes:
        given_up = lost.setdefault(change.tunnel.name, set())
        for key, peer in change.active.items():
            if (old := change.installed.get(key)) is None:
                gained.update(peer.blocks)
            elif old is not peer and old.blocks != peer.blocks:
                gained.update(set(peer.blocks).difference(old.blocks))
                given_up.update(set(old.blocks).difference(peer.blocks))
    return {name: blocks & gained for name, blocks in lost.items()}


def hold(client: DataplaneClient, blocks: Iterable[Block]) -> None:
    client.request("routes.hold", prefixes=_texts(blocks))


@contextmanager
def holding(
    client: DataplaneClient, old: Mapping[Block, bool] | None, new: Mapping[Block, bool]
) -> Iterator[None]:
    """Goes around a change of routes and its commit. A prefix that is held without a route is
    unreachable, so one that comes or goes is not held meanwhile."""
    differing = () if old is None else differing_keys(old, new)
    if going := [block for block in differing if block not in new]:
        client.request("routes.hold", prefixes=_texts(going), remove=True)
    yield
    if old is None:
        hold(client, new)
    elif coming := [block for block in differing if block in new]:
        client.request("routes.hold", prefixes=_texts(coming), add=True)


def _texts(blocks: Iterable[Block]) -> list[str]:
    return list(map(block_text, blocks))
