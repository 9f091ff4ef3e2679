"""Which entries two lists have in common. The work in Python grows only with what differs."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from penstock.config.sharing import Shared, differing_slices

Entries = TypeVar("Entries", bound=Shared[Any])


class Overlap:
    """Entries that have moved are found by identity, or else by `label` and equality."""

    def __init__(self, old: list[Any], new: list[Any], label: Callable[[Any], Hashable]) -> None:
        before, after = differing_slices(old, new)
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

    @property
    def is_whole(self) -> bool:
        return self.start == self.stop and not self.origins

    def carry(self, values: list[Any], come: Mapping[int, Any], kind: type[Entries]) -> Entries:
        """From a value for each entry of `old`, and those that `come`, one for each of `new`."""
        if self.is_whole and isinstance(values, kind):
            return values
        between = [come[i] if place is None else values[place] for i, place in self.origins.items()]
        return kind.spliced(values, slice(self.start, self.stop), between)
