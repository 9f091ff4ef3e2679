"""Of the parties to a clash, the one that was changed is to blame, wherever it is in the list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from penstock.config.model import Document
from penstock.config.places import NOUNS
from penstock.config.problems import Location, Problem, clash
from penstock.config.shape import SECRET_NAMES

Json = dict[str, Any]

# A stored document has only references to secrets, and a tunnel's peers are parties of their own.
_NOT_COMPARED = {*SECRET_NAMES, "peers"}
# The fields by which a port or a tunnel can cease to meet a need.
_LOSSES = {"addresses": "the address", "name": "the name", "zone": "the zone", "dhcp": "the lease"}


@dataclass(frozen=True, kw_only=True)
class UnmetNeed(Problem):
    """Something needs an address that no port or tunnel has. One may have had it before."""

    dependant: str  # "the route to 10.4.0.0/16"
    purpose: str  # "to reach its next hop, 10.1.0.9"
    is_met_by: Callable[[Json], bool]  # takes a port or a tunnel, as it is stored


def blame(problems: Iterable[Problem], document: Document, before: Json) -> list[Problem]:
    """`before` is the public form of the document that this one is to replace."""
    change = _Change(document, before)
    return list(dict.fromkeys(map(change.blame, problems)))


class _Change:
    def __init__(self, document: Document, before: Json) -> None:
        self._document = document
        self._before = before

    def blame(self, problem: Problem) -> Problem:
        if isinstance(problem, UnmetNeed) and not self._novelty(problem.location)[0]:
            return self._loss(problem)
        if not problem.rivals:
            return problem
        sides = (replace(problem, rivals=()), *problem.rivals)
        return clash(*sorted(sides, key=lambda side: self._novelty(side.location), reverse=True))

    def _novelty(self, location: Location) -> tuple[bool, bool, bool]:
        """Whether the value is new; whether what holds it differs; whether that has moved."""
        new, old, neighbour, rest = self._holder(location)
        fields = _fields(new)
        has_moved = not _is_same(fields, neighbour)
        if old is None:
            return True, True, has_moved
        field = str(rest[0]) if rest else ""
        value, earlier = fields.get(field), old.get(field)
        if len(rest) == 2 and isinstance(value, list):
            is_new = value[int(rest[1])] not in (earlier or ())
        else:
            is_new = value != earlier
        return is_new, not _is_same(fields, old), has_moved

    def _holder(self, location: Location) -> tuple[Any, Json | None, Json | None, Location]:
        """The item or section that holds a location; what it was; what stood in its place; and
        the rest of the location."""
        if location[0] not in NOUNS:
            section = self._before.get(str(location[0]))
            return getattr(self._document, str(location[0])), section, section, location[1:]
        new: Any = self._document
        old: Json | None = self._before
        while len(location) > 1 and location[0] in NOUNS:
            kind, index, location = str(location[0]), int(location[1]), location[2:]
            items, earlier = getattr(new, kind), (old or {}).get(kind, [])
            neighbour = earlier[index] if index < len(earlier) else None
            if kind == "routes":
                fields = _fields(items[index])
                new, old = items[index], fields if fields in earlier else None
            else:
                new, old = items[index], _predecessor(items, index, earlier)
        return new, old, neighbour, location

    def _loss(self, need: UnmetNeed) -> Problem:
        """The need is as it was, so a port or a tunnel has ceased to meet it."""
        for kind in ("ports", "wireguard"):
            items = getattr(self._document, kind)
            earlier: list[Json] = self._before.get(kind, [])
            if not (old := next(filter(need.is_met_by, earlier), None)):
                continue
            owner = f"{NOUNS[kind]} '{old['name']}'"
            for index, item in enumerate(items):
                if _predecessor(items, index, earlier) == old:
                    field = _lost_field(need, _fields(item), old)
                    cause = (
                        f"{need.dependant} needs {_LOSSES[field]} that {owner} has now,"
                        f" {need.purpose}"
                    )
                    return Problem((kind, index, field), cause)
            cause = f"{owner} cannot be removed while {need.dependant} needs it {need.purpose}"
            return Problem(need.location, cause, place=owner)
        return need


def _lost_field(need: UnmetNeed, new: Json, old: Json) -> str:
    """The one whose old value would meet the need again."""
    return next((f for f in _LOSSES if need.is_met_by(new | {f: old.get(f)})), "addresses")


def _predecessor(items: list[Any], index: int, earlier: list[Json]) -> Json | None:
    """The one of the same name or, after a rename, the one in the same place."""
    if same := next((old for old in earlier if old["name"] == items[index].name), None):
        return same
    if index < len(earlier) and all(item.name != earlier[index]["name"] for item in items):
        return earlier[index]
    return None


def _fields(section: Any) -> Json:
    fields: Json = section.model_dump(mode="json", exclude_none=True, exclude=_NOT_COMPARED)
    return fields


def _is_same(fields: Json, old: Json | None) -> bool:
    return old is not None and fields == {k: v for k, v in old.items() if k not in _NOT_COMPARED}
