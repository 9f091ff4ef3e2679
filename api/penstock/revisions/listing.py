"""The lists of a public document, which find an entry by its name without a search."""

from array import array
from bisect import bisect_left

from penstock.config.prefixes.maps import Index
from penstock.config.sharing import Shared, differing_slices
from penstock.revisions.vault import Json


class Listing(Shared[Json]):
    """Each entry has a rank, which rises along the list and stays when others come or go."""

    _ranks: "array[int]"
    _by_name: Index[object, int]

    def index_by(self, key: str, old: list[Json]) -> None:
        """`old` only makes that quicker."""
        gone, come = differing_slices(old, self)
        count = come.stop - come.start
        # There are no free ranks but at the end.
        if not isinstance(old, Listing) or (len(self) > len(old) and gone.stop < len(old)):
            self._ranks = array("q", range(len(self)))
            self._by_name = Index[object, int]().changed((), self._named(key, slice(None)))
            return
        first = old._ranks[gone.start - 1] + 1 if gone.start else 0
        self._ranks = old._ranks[:]
        self._ranks[gone] = array("q", range(first, first + count))
        self._by_name = old._by_name.changed(old._named(key, gone), self._named(key, come))

    def _named(self, key: str, span: slice) -> list[tuple[object, int]]:
        return [(e.get(key), rank) for e, rank in zip(self[span], self._ranks[span], strict=True)]

    def places_of(self, name: str) -> list[int]:
        return [bisect_left(self._ranks, rank) for rank in sorted(self._by_name.of(name))]


def places_of(entries: list[Json], key: str, name: str) -> list[int]:
    if isinstance(entries, Listing):
        return entries.places_of(name)
    return [place for place, entry in enumerate(entries) if entry.get(key) == name]
