"""From what a user gave to what is validated, and from that to the public form.

Only the entries that have changed are validated and published. The others are the previous
document's own, as objects and in their public form.
"""

from dataclasses import dataclass, field
from typing import Any

from penstock.config.model import Section
from penstock.config.problems import Location
from penstock.config.shape import Shape
from penstock.config.sharing import Shared
from penstock.config.unchecked import list_in
from penstock.config.values import REVEAL_SECRETS
from penstock.revisions.lineage import overlap_of, predecessors_in
from penstock.revisions.listing import Listing
from penstock.revisions.overlap import Overlap
from penstock.revisions.vault import Json, Vault

Both = tuple[Json, Any]  # a section in its public form, and as an object


@dataclass(frozen=True)
class DraftList:
    overlap: Overlap
    before: list[Json]
    objects: list[Any]  # of `before`
    drafts: dict[int, "Draft"]  # of the entries that have come


@dataclass(frozen=True)
class Draft:
    """Of the document, or of an entry in one of its lists."""

    shape: Shape
    data: Any  # with its secrets, and without the entries that are unchanged
    lists: dict[str, DraftList] = field(default_factory=dict)

    def locate(self, location: Location) -> Location:
        """From a place in `data` to the same in the whole."""
        match location:
            case (str(name), int(place), *rest) if name in self.lists:
                index = self.lists[name].overlap.come[place]
                return name, index, *self.lists[name].drafts[index].locate(tuple(rest))
        return location

    def complete(self, section: Section) -> None:
        """Gives what `data` came to its unchanged entries, before anything else has seen it."""
        for name, part in self.lists.items():
            come = dict(zip(part.drafts, getattr(section, name), strict=True))
            for index, draft in part.drafts.items():
                draft.complete(come[index])
            vars(section)[name] = part.overlap.carry(part.objects, come, Shared)

    def publish(self, section: Section, vault: Vault, secrets: dict[str, str]) -> Json:
        """`section` is complete. The secrets of what has changed go into `secrets`."""
        public = vault.hide(self.shape, dump(section, *self.lists), secrets)
        for name, part in self.lists.items():
            objects, marks = getattr(section, name), self.shape.lists[name].entries
            come = {
                i: draft.publish(objects[i], vault, secrets) for i, draft in part.drafts.items()
            }
            public[name] = entries = part.overlap.carry(part.before, come, Listing)
            if marks and entries is not part.before:
                entries.index_by(marks.known_by[0], part.before)
        return {n: public[n] for n in self.shape.fields if n in public} if self.lists else public


def make_draft(
    shape: Shape, data: Any, previous: Both | None, vault: Vault, location: Location = ()
) -> Draft:
    public, section = previous or ({}, None)
    given = {n: found for n, f in shape.lists.items() if (found := list_in(data, n, f.limit))}
    if not given:
        return Draft(shape, vault.reveal(shape, data, location))
    rest = vault.reveal(shape, data | dict.fromkeys(given), location)
    draft = Draft(shape, rest)
    for name, entries in given.items():
        of_list, before, objects = (
            shape.lists[name],
            public.get(name, []),
            getattr(section, name, []),
        )
        overlap = overlap_of(of_list, before, entries)
        # Only an entry with lists of its own has anything to take over from its predecessor.
        places = predecessors_in(of_list, before, entries, overlap) if of_list.lists else {}
        draft.lists[name] = part = DraftList(overlap, before, objects, {})
        for index in overlap.come:
            was = (before[places[index]], objects[places[index]]) if index in places else None
            at = (*location, name, index)
            part.drafts[index] = make_draft(of_list.entry, entries[index], was, vault, at)
        rest[name] = [entry.data for entry in part.drafts.values()]
    return draft


def dump(section: Section, *without: str) -> Json:
    """With its secrets."""
    return section.model_dump(
        mode="json", context=REVEAL_SECRETS, exclude_none=True, exclude=set(without) or None
    )
