"""Successive documents share the entries that they have in common. This finds the others."""

from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")


def differing_slices(old: list[Item], new: list[Item]) -> tuple[slice, slice]:
    """What is left of each without their common beginning and end.

    Python compares shared entries by identity, in C, so 65,000 of them take well under 1 ms.
    """
    shorter = min(len(old), len(new))
    head = _longest(shorter, lambda a, b: old[a:b] == new[a:b])
    tail = _longest(
        shorter - head,
        lambda a, b: old[len(old) - b : len(old) - a] == new[len(new) - b : len(new) - a],
    )
    return slice(head, len(old) - tail), slice(head, len(new) - tail)


def differing_entries(old: list[Item], new: list[Item]) -> tuple[list[Item], list[Item]]:
    """Those that go and those that come, whatever their order. One may be among both."""
    before, after = differing_slices(old, new)
    gone, come = old[before], new[after]
    old_ids, new_ids = set(map(id, gone)), set(map(id, come))
    if (len(old_ids), len(new_ids)) != (len(gone), len(come)):  # one is listed twice
        return gone, come
    return [e for e in gone if id(e) not in new_ids], [e for e in come if id(e) not in old_ids]


def _longest(most: int, agree_between: Callable[[int, int], bool]) -> int:
    known = 0
    while known < most:
        middle = (known + most + 1) // 2
        if agree_between(known, middle):
            known = middle
        else:
            most = middle - 1
    return known
