"""Keeps a prefix whose peer is disabled, or whose route has gone, from falling to a wider one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from penstock.agent.dataplane import DataplaneClient
from penstock.config.blocks import Block, block_of, block_text
from penstock.config.model import Document, Tunnel
from penstock.host.layout import Layout


@contextmanager
def reserving(
    client: DataplaneClient, tunnels: Sequence[Tunnel], known: Sequence[Tunnel] | None
) -> Iterator[None]:
    """Goes around a change of peers, so that a disabled peer's prefixes are never unclaimed.

    The dataplane has the `known` tunnels as they are described. With None, nothing is known.
    """
    before = {tunnel.name: tunnel.disabled_blocks for tunnel in known or ()}
    for tunnel in tunnels:
        if more := tunnel.disabled_blocks - before.get(tunnel.name, frozenset()):
            client.request("tunnel.reserve", name=tunnel.name, prefixes=_texts(more), add=True)
    yield
    for tunnel in tunnels:
        if known is None or not before.get(tunnel.name, frozenset()) <= tunnel.disabled_blocks:
            prefixes = _texts(tunnel.disabled_blocks)
            client.request("tunnel.reserve", name=tunnel.name, prefixes=prefixes)


def routed_blocks(document: Document, layout: Layout) -> set[Block]:
    """The inside zone's subnets and static routes, which Linux drops with their interface."""
    subnets = (s for i in layout.interfaces if i.zone == "inside" for s in i.subnets)
    blocks = map(block_of, (*subnets, *(route.to for route in document.routes)))
    return {block for block in blocks if block in layout.inside}


def hold(client: DataplaneClient, blocks: Iterable[Block]) -> None:
    client.request("routes.hold", prefixes=_texts(blocks))


@contextmanager
def holding(client: DataplaneClient, old: set[Block] | None, new: set[Block]) -> Iterator[None]:
    """Goes around a change of routes and its commit. A prefix that is held without a route is
    unreachable, so one that comes or goes is not held meanwhile."""
    if old is not None and not old <= new:
        hold(client, old & new)
    yield
    if old is None or not new <= old:
        hold(client, new)


def _texts(blocks: Iterable[Block]) -> list[str]:
    return list(map(block_text, blocks))
