"""Which entries two lists have in common. The work in Python grows only with what differs."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from penstock.config.sharing import differing_slices


class Overlap:
    """Entries that have moved are found by identity, or else by `label` and equality."""

    def __init__(self, old: list[Any], new: list[Any], label: Callable[[Any], Hashable]) -> None:
        ends = slice(len(old), len(old))
        before, after = (ends, ends) if old is new else differing_slices(old, new)
        self.start, self.stop = before.start, before.stop  # of what differs in `old`
        places = dict(zip(map(id, old[before]), range(self.start, self.stop), strict=True))
        # For each place in what differs of `new`, that of the same entry in `old`.
        self.origins: dict[int, int | None] = {
            index: places.pop(id(entry), None) for index, entry in enumerate(new[after], self.start)
        }
        left = set(range(self.start, self.stop)).difference(self.origins.values())
        labelled = {label(old[place]): place for place in left}
        self.come: list[int] = []  # places in `new`
        for index in [index for index, place in self.origins.items() if place is None]:
            place = labelled.get(label(new[index])) if left else None
            if place is not None and place in left and old[place] == new[index]:
                self.origins[index] = place
                left.remove(place)
            else:
                self.come.append(index)
        self.gone = sorted(left)  # places in `old`

    def carry(self, values: Sequence[Any]) -> list[Any]:
        """From a value for each entry of `old`, one for each of `new`: None where it has come."""
        carried = list(values)
        carried[self.start : self.stop] = [
            None if place is None else values[place] for place in self.origins.values()
        ]
        return carried
