"""Which entry of an earlier document an entry of a later one is, even after a rename."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Entry = TypeVar("Entry")
Clue = Callable[[Entry], Iterable[Hashable]]  # the marks by which an entry can be known


def find_predecessors(
    old: Sequence[Entry], new: Sequence[Entry], *clues: Clue[Entry]
) -> list[Entry | None]:
    """For each of `new`. The clues are tried in turn, and one counts only where it pairs one entry
    with one other, so no old entry has two successors."""
    found: list[Entry | None] = [None] * len(new)
    unpaired = dict(enumerate(old))
    for clue in clues:
        bearers: dict[Hashable, set[int]] = defaultdict(set)
        for place, entry in unpaired.items():
            for mark in clue(entry):
                bearers[mark].add(place)
        claimants: dict[int, list[int]] = defaultdict(list)
        for index, entry in enumerate(new):
            if bearers and found[index] is None:
                places = {place for mark in clue(entry) for place in bearers.get(mark, ())}
                if len(places) == 1:
                    claimants[places.pop()].append(index)
        for place, indexes in claimants.items():
            if len(indexes) == 1:
                found[indexes[0]] = unpaired.pop(place)
    return found
