"""The prefixes that change hands between two documents."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, get_args

from penstock.config.blocks import Block, block_text, end_of, size_of
from penstock.config.destinations import Destinations, Owner
from penstock.config.model import Document, Zone
from penstock.revisions.difference import Step, without_peers_of_removed_tunnels
from penstock.views import MAX_CHANGES_SHOWN

# The usual edits, which need no look at thousands of peers.
_MOVE_NO_PREFIX = {
    "name",
    "enabled",
    "endpoint",
    "persistent_keepalive",
    "public_key",
    "preshared_key",
    "mtu",
}


class Handover(NamedTuple):
    """Of the prefix's addresses that are in no longer prefix."""

    zone: Zone
    block: Block
    before: Owner
    after: Owner | None


class _Successors:
    """What the ports, tunnels and peers of the old document are called in the new one."""

    def __init__(self, steps: list[Step]) -> None:
        self._interfaces: dict[str, str | None] = {}  # None if it is removed
        self._peers: dict[tuple[str | None, str], str | None] = {}  # by the tunnel's new name
        self.has_renames = False
        for step in without_peers_of_removed_tunnels(steps):
            old, new = step.before.get("name"), step.after.get("name")
            if old is not None and old != new:
                self.has_renames |= new is not None
                if step.kind == "peer":
                    self._peers[step.tunnel, old] = new
                else:
                    self._interfaces[old] = new

    def of(self, owner: Owner) -> Owner | None:
        interface = self._interfaces.get(owner.interface, owner.interface)
        detail: str | None = owner.detail
        if owner.kind == "peer":
            detail = self._peers.get((interface, owner.detail), detail)
        return None if interface is None or detail is None else Owner(owner.kind, interface, detail)


def find_handovers(old: Document, new: Document, steps: list[Step]) -> list[Handover]:
    """Without the prefixes that just go with their owner: its removal is told of already."""
    # The ports' order counts: the first with DHCP has the default route.
    if all(step.kind != "port" and _MOVE_NO_PREFIX.issuperset(step.fields) for step in steps):
        return []
    successors = _Successors(steps)
    return [
        handover
        for zone in get_args(Zone)
        for handover in _in_zone(zone, Destinations(old, zone), Destinations(new, zone), successors)
    ]


@dataclass
class _Nest:
    """A block, as the sweep passes the blocks within it."""

    block: Block
    owners: tuple[Owner | None, Owner | None]
    holder: "_Nest | None"
    left: int  # the addresses that are in no longer block

    def is_told_with_its_holder(self) -> bool:
        return bool(self.holder and self.holder.left and self.holder.owners == self.owners)


def _in_zone(
    zone: Zone, old: Destinations, new: Destinations, successors: _Successors
) -> Iterator[Handover]:
    nests: list[_Nest] = []
    holder: _Nest | None = None
    for block in _doubtful(old, new, every=successors.has_renames):
        while holder and block >= end_of(holder.block):
            holder = holder.holder
        if holder:
            holder.left -= size_of(block)
        holder = _Nest(block, (old.owner_of(block), new.owner_of(block)), holder, size_of(block))
        nests.append(holder)
    for nest in nests:
        before, after = nest.owners
        moves = before and nest.left and successors.of(before) != after
        if before and moves and not nest.is_told_with_its_holder():
            yield Handover(zone, nest.block, before, after)


def _doubtful(old: Destinations, new: Destinations, *, every: bool) -> list[Block]:
    """In order: the blocks whose entries differ, and all that lie within them."""
    tables: list[tuple[Mapping[Block, object], Mapping[Block, object]]] = [
        (old.routes.entries, new.routes.entries)
    ]
    for name in old.peers.keys() | new.peers.keys():
        before, after = (
            side.peers[name].entries if name in side.peers else {} for side in (old, new)
        )
        tables.append((before, after))
    changed = {block for before, after in tables for block, _ in before.items() ^ after.items()}
    if not (changed or every):
        return []
    blocks = sorted(set[Block]().union(*(table for pair in tables for table in pair)))
    if every:
        return blocks
    found: list[Block] = []
    for block in sorted(changed):
        if not found or block > found[-1]:
            found += blocks[bisect_left(blocks, block) : bisect_left(blocks, end_of(block))]
    return found


def in_words(handovers: list[Handover]) -> Iterator[str]:
    """Those that find a new owner come first, as they are the ones that surprise."""
    named = sorted(handovers, key=lambda handover: handover.after is None)[:MAX_CHANGES_SHOWN]
    moves: dict[tuple[Zone, Owner, Owner | None], list[str]] = defaultdict(list)
    for zone, block, before, after in named:
        moves[zone, before, after].append(block_text(block))
    for (zone, before, after), prefixes in moves.items():
        traffic = (
            f"{'Outside traffic' if zone == 'outside' else 'Traffic'} to {', '.join(prefixes)}"
        )
        if after:
            yield f"{traffic} moves from {before} to {after}."
        else:
            yield f"{traffic} is taken from {before}, and leads nowhere."
    if unnamed := len(handovers) - len(named):
        yield f"Prefixes that change hands and are not named here: {unnamed:,}."
