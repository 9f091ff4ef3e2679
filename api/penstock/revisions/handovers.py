"""The prefixes that change hands between two documents."""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import ip_network
from itertools import product
from typing import Any, NamedTuple

from penstock.config.blocks import Block, block_of, block_text, end_of, length_of, size_of
from penstock.config.model import Document, Zone
from penstock.config.prefixes.destinations import ZONES, Destinations, Owner, destinations_of
from penstock.config.prefixes.maps import differing_keys
from penstock.config.prefixes.peers import NO_PEERS
from penstock.config.prefixes.table import PrefixTable
from penstock.revisions.difference import Step, without_peers_of_removed_tunnels
from penstock.views.changes import MAX_CHANGES_SHOWN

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
        self.renames_interfaces = False
        self.of_renamed_peers: set[Block] = set()
        for step in without_peers_of_removed_tunnels(steps):
            old, new = step.before.get("name"), step.after.get("name")
            if old is None or old == new:
                continue
            if step.kind == "peer":
                self._peers[step.tunnel, old] = new
                if new is not None:
                    prefixes = map(ip_network, step.before["allowed_ips"])
                    self.of_renamed_peers.update(map(block_of, prefixes))
            elif step.kind in ("port", "tunnel", "ipsec"):
                self._interfaces[old] = new
                self.renames_interfaces |= new is not None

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
    successors, sides = _Successors(steps), (destinations_of(old), destinations_of(new, old))
    return [handover for zone in ZONES for handover in _Zone(zone, *sides).handovers(successors)]


class _Zone:
    """One zone, in the old document and in the new."""

    def __init__(self, zone: Zone, old: Destinations, new: Destinations) -> None:
        self._zone, self._sides = zone, (old, new)

    def handovers(self, successors: _Successors) -> Iterator[Handover]:
        moving: dict[Block, tuple[Owner, Owner | None]] = {}
        for block in sorted(self._doubtful(successors)):
            before, after = (side.owner_of(self._zone, block) for side in self._sides)
            if not before or successors.of(before) == after:
                continue
            tables = self._tables_at(block)
            if not any(block in table for table in tables) or _is_filled(block, tables):
                continue
            moving[block] = before, after
            holders = (h for table in tables for h in table.holders(block) if h != block)
            if moving.get(max(holders, default=-1)) != moving[block]:  # or else told with that
                yield Handover(self._zone, block, before, after)

    def _tunnel_at(self, side: Destinations, block: Block) -> str | None:
        claim = side.tables[self._zone].longest_match(block)
        return claim.interface if claim and claim.interface in side.peers else None

    def _tables_at(self, block: Block) -> list[PrefixTable[Any]]:
        """Those that have a say in whose it is."""
        tables: list[PrefixTable[Any]] = [side.tables[self._zone] for side in self._sides]
        for side in self._sides:
            if tunnel := self._tunnel_at(side, block):
                tables.append(side.peers[tunnel].names_by_block)
        return tables

    def _doubtful(self, successors: _Successors) -> set[Block]:
        """The blocks whose entries differ, and those within them whose owner depends on that.
        A routed allowed IP depends on nothing wider, so thousands of them are not looked at."""
        old, new = self._sides
        if successors.renames_interfaces:
            allowed = [p.names_by_block for side in self._sides for p in side.peers.values()]
            return set[Block]().union(old.tables[self._zone], new.tables[self._zone], *allowed)
        rerouted = differing_keys(old.tables[self._zone], new.tables[self._zone])
        if self._zone == "outside":
            return rerouted
        found = rerouted | successors.of_renamed_peers
        for name in {name for name, _ in old.peers.items() ^ new.peers.items()}:
            before, after = (side.peers.get(name, NO_PEERS).names_by_block for side in self._sides)
            found |= differing_keys(before, after)
        nested: set[Block] = set()
        for block, side in product(found, self._sides):
            if size_of(block) == 1:
                continue
            tunnel = self._tunnel_at(side, block) if block in rerouted else None
            if tunnel and tunnel not in side.routed_tunnels:
                nested.update(side.peers[tunnel].names_by_block.within(block))
            nested.update(side.into_tunnels.within(block))
        return found | nested


def _is_filled(block: Block, tables: list[PrefixTable[Any]]) -> bool:
    """Whether longer prefixes leave it no address."""
    address, end = block - length_of(block), end_of(block)
    while address < end:
        start = max(address, block + 1)
        first = min(next(table.blocks.starting_at(start), end) for table in tables)
        if first - length_of(first) != address:
            return False
        address = end_of(first)
    return True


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
