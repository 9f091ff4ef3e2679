"""Spares pydantic the routes and peers that a document has from the one before it."""

from typing import Any, NamedTuple

from penstock.config.model import Document
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.prefixes.peers import predecessors
from penstock.config.problems import Location
from penstock.config.sharing import differing_slices
from penstock.config.unchecked import list_in, text_in


class _Cut(NamedTuple):
    old: list[Any]
    replaced: slice


class Reuse:
    """`rest` is the data without them."""

    def __init__(self, data: object, previous: Document | None) -> None:
        self.rest = data
        self._cuts: dict[Location, _Cut] = {}
        if not (previous and isinstance(data, dict)):
            return
        self.rest = rest = self._cut(data, ("routes",), previous.routes)
        predecessor = predecessors(destinations_of(previous).peers)
        if tunnels := list_in(data, "wireguard"):
            rest["wireguard"] = [
                self._cut(t, ("wireguard", n, "peers"), predecessor(text_in(t, "name"), n).peers)
                if isinstance(t, dict)
                else t
                for n, t in enumerate(tunnels)
            ]

    def _cut(self, section: dict[Any, Any], location: Location, old: list[Any]) -> dict[Any, Any]:
        field = str(location[-1])
        if not (new := list_in(section, field)):
            return section.copy()
        before, after = differing_slices(old, new)
        self._cuts[location] = _Cut(old, before)
        return section | {field: new[after]}

    def locate(self, location: Location) -> Location:
        """From a place in `rest` to the same in the whole."""
        for depth, part in enumerate(location):
            if isinstance(part, int) and (cut := self._cuts.get(location[:depth])):
                return *location[:depth], part + cut.replaced.start, *location[depth + 1 :]
        return location

    def restore(self, document: Document) -> None:
        """Completes what `rest` came to, before anything else has seen it."""
        for location, (old, replaced) in self._cuts.items():
            entries: list[Any] = document.routes
            if location[0] == "wireguard":
                entries = document.wireguard[int(location[1])].peers
            validated = entries.copy()
            entries[:] = old
            entries[replaced] = validated
