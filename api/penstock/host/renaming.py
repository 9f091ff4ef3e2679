"""Gives TUN interfaces new names, so that they keep their indexes, addresses and routes."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from penstock.host import routes, rules, sysctl
from penstock.host.commands import ip_batch, ip_each
from penstock.host.rules import Rule, Slot

_FIRST_WITH_LIVE_RENAME = (6, 2)


class Move(NamedTuple):
    link_index: int
    old: str
    new: str


def can_rename_while_up() -> bool:
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return release >= _FIRST_WITH_LIVE_RENAME


def parking_name(index: int) -> str:
    """For an interface that is in another's way. No document can have it, nor any other gateway:
    all namespaces share the folder of `wg` sockets."""
    return f"_{os.stat('/proc/self/ns/net').st_ino & 0xFFFFFF:06x}{index:x}"


def plan_moves(actual: Mapping[int, str], wanted: Mapping[int, str]) -> list[Move]:
    """Both are by index. No move takes a name that is in use: its holder is parked first."""
    moving = {i: name for i, name in wanted.items() if actual.get(i, name) != name}
    needed = set(moving.values())
    parked = {i: parking_name(i) for i, name in actual.items() if name in needed}
    names = {**actual, **parked}
    return [Move(i, actual[i], name) for i, name in parked.items()] + [
        Move(i, names[i], name) for i, name in moving.items() if names[i] != name
    ]


def rename_links(slot: Slot, moves: list[Move]) -> None:
    """Where Linux cannot rename them while they are up, they are left down."""
    if not moves:
        return
    # Rules go by name, and may come before their interface does.
    for family in sysctl.families():
        present = rules.read_rules(family).get(slot, set())
        rules.add_rules(family, _rules_for(slot, (move.new for move in moves)) - present)
    if not can_rename_while_up():
        take_down(slot, {move.link_index: move.old for move in reversed(moves)}.values())
    ip_each([["link", "set", "dev", move.old, "name", move.new] for move in moves])


def remove_rules_of(slot: Slot, names: Iterable[str]) -> None:
    """For names that no interface has any more."""
    stale = _rules_for(slot, names)
    for family in sysctl.families():
        rules.remove_rules(family, stale & rules.read_rules(family).get(slot, set()))


def _rules_for(slot: Slot, tunnels: Iterable[str]) -> set[Rule]:
    return rules.in_slot(slot, [t for name in tunnels for t in rules.by_name(slot, name, "inside")])


def take_down(slot: Slot, names: Iterable[str]) -> None:
    """Their routes go as they do, and must leave no gap for a wider route."""
    inside, devices = slot.tables["inside"], set(names)
    if not devices:
        return
    blocks = [b for b, to in routes.read_routes([inside])[inside].items() if to.device in devices]
    ip_batch(routes.additions({}, {inside: dict.fromkeys(blocks, routes.BLACKHOLE)}))
    ip_each([["link", "set", "dev", name, "down"] for name in devices])
