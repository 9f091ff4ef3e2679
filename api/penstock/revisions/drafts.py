"""From what a user gave to what is validated, and from that to the public form.

Both reuse the entries that the previous document has already, as objects and in their public form.
"""

from dataclasses import dataclass, field
from typing import Any

from penstock.config.model import Section
from penstock.config.problems import Location
from penstock.config.shape import Shape
from penstock.config.unchecked import list_in
from penstock.config.values import REVEAL_SECRETS
from penstock.revisions.lineage import overlap_of, predecessors_in
from penstock.revisions.overlap import Overlap
from penstock.revisions.vault import Json, Vault

Both = tuple[Json, Any]  # a section in its public form, and as an object


@dataclass(frozen=True)
class DraftList:
    overlap: Overlap
    before: list[Json]
    drafts: dict[int, "Draft"]  # of the entries that have come


@dataclass(frozen=True)
class Draft:
    """Of the document, or of an entry in one of its lists."""

    shape: Shape
    data: Any  # with its secrets, and with objects for the entries that are unchanged
    before: Json
    lists: dict[str, DraftList] = field(default_factory=dict)

    def publish(self, section: Section, vault: Vault, secrets: dict[str, str]) -> Json:
        """`section` is what `data` came to. The secrets of what has changed go into `secrets`."""
        public = vault.hide(self.shape, dump(section, *self.lists), secrets)
        for name, part in self.lists.items():
            objects, overlap = getattr(section, name), part.overlap
            entries = overlap.carry(part.before) if overlap.origins or overlap.gone else part.before
            assert len(entries) == len(objects)
            for index, draft in part.drafts.items():
                entries[index] = draft.publish(objects[index], vault, secrets)
            public[name] = entries
        return {n: public[n] for n in self.shape.fields if n in public} if self.lists else public


def make_draft(
    shape: Shape, data: Any, previous: Both | None, vault: Vault, location: Location = ()
) -> Draft:
    public, section = previous or ({}, None)
    given = {n: found for n, f in shape.lists.items() if (found := list_in(data, n, f.limit))}
    if not given:
        return Draft(shape, vault.reveal(shape, data, location), public)
    rest = vault.reveal(shape, data | dict.fromkeys(given), location)
    draft = Draft(shape, rest, public)
    for name, entries in given.items():
        of_list, before, objects = (
            shape.lists[name],
            public.get(name, []),
            getattr(section, name, []),
        )
        overlap = overlap_of(of_list, before, entries)
        # Only an entry with lists of its own has anything to take over from its predecessor.
        places = predecessors_in(of_list, before, entries, overlap) if of_list.lists else {}
        draft.lists[name] = part = DraftList(overlap, before, {})
        rest[name] = overlap.carry(objects)
        for index in overlap.come:
            was = (before[places[index]], objects[places[index]]) if index in places else None
            at = (*location, name, index)
            part.drafts[index] = make_draft(of_list.entry, entries[index], was, vault, at)
            rest[name][index] = part.drafts[index].data
    return draft


def dump(section: Section, *without: str) -> Json:
    """With its secrets."""
    return section.model_dump(
        mode="json", context=REVEAL_SECRETS, exclude_none=True, exclude=set(without) or None
    )
