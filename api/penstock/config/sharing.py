"""Successive documents share the entries that they have in common. This finds the others.

Every step of a change asks here, from the edit to the dataplane, and works on the answer alone.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self, SupportsIndex, TypeVar

Item = TypeVar("Item")


class Shared(list[Item]):
    """A list that is never changed, and so can know where it differs from the one before it."""

    _origin: tuple[weakref.ref["Shared[Item]"], slice, slice] | None = None

    @classmethod
    def spliced(cls, old: list[Item], gone: slice, come: Sequence[Item]) -> Self:
        new = cls(old)
        new[gone] = come
        if isinstance(old, Shared):
            new._origin = weakref.ref(old), gone, slice(gone.start, gone.start + len(come))
        return new

    def __reduce_ex__(self, _protocol: SupportsIndex) -> tuple[Any, ...]:
        """A copy may be changed, so it is a plain list."""
        return list, (), None, iter(self)


def differing_slices(old: list[Item], new: list[Item]) -> tuple[slice, slice]:
    """What is left of each without their common beginning and end."""
    if old is new:
        return slice(len(old), len(old)), slice(len(old), len(old))
    if isinstance(new, Shared) and new._origin and new._origin[0]() is old:
        return new._origin[1:]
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
