"""What differs between two documents, in their public form."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from penstock.config.shape import DOCUMENT, Shape
from penstock.revisions.certificates import certificate_changes
from penstock.revisions.lineage import find_renames, overlap_of, predecessors_in
from penstock.revisions.renames import with_references_renamed
from penstock.revisions.vault import Json
from penstock.views.changes import MAX_CHANGES_SHOWN, Change, Difference, FieldChange
from penstock.wording import capitalised, label_of

_NAMED_IN_SUMMARY = 3
_DONE = {"add": "added", "change": "changed", "remove": "removed", "reorder": "changed"}


@dataclass(frozen=True)
class Step:
    action: str
    shapes: tuple[Shape, ...]  # of the fields that lead to it from the document
    before: Json
    after: Json
    tunnel: str | None = None

    @property
    def shape(self) -> Shape:
        return self.shapes[-1]

    @property
    def kind(self) -> str:
        return self.shape.entries.kind if self.shape.entries else self.shape.name

    @property
    def noun(self) -> str:
        return self.shape.entries.noun if self.shape.entries else self.shape.name

    @property
    def name(self) -> str | None:
        entries, entry = self.shape.entries, self.after or self.before
        return str(entry.get(entries.known_by[0], "")) if entries and entry else None

    @property
    def fields(self) -> list[str]:
        """Without the lists whose entries have steps of their own."""
        names = (n for n in self.before | self.after if n not in _lists_in(self.shape))
        return [name for name in names if self.before.get(name) != self.after.get(name)]

    @property
    def renamed_from(self) -> str | None:
        old_name: str | None = self.before.get("name")
        is_renamed = self.action == "change" and self.name and old_name != self.after.get("name")
        return old_name if is_renamed else None

    @property
    def verb_done(self) -> str:
        return "renamed" if self.renamed_from else _DONE[self.action]

    def as_task(self) -> str:
        """As in "change peer 'depot' (endpoint)"."""
        if self.renamed_from:
            return f"rename {self._renaming('change')}"
        verb = "change" if self.action == "reorder" else self.action
        return f"{verb} {self}" + f" ({', '.join(self.fields)})" * (self.action == "change")

    def as_done(self) -> str:
        """As in "renamed tunnel 'a' to 'b'"."""
        return f"{self.verb_done} {self._renaming('changed') if self.renamed_from else self}"

    def _renaming(self, change: str) -> str:
        text = f"{self.noun} {self.renamed_from!r} to {self.name!r}"
        return f"{text} and {change} it" if len(self.fields) > 1 else text

    def __str__(self) -> str:
        if self.action == "reorder":
            return f"the order of {self.noun}s"
        return f"{self.noun} {self.name!r}" if self.name else f"the {self.kind} settings"


def compare(old: Json, new: Json) -> list[Step]:
    # A route that follows its tunnel to a new name is the route that it was.
    old = with_references_renamed(old, "wireguard", find_renames(old, new))
    steps: list[Step] = []
    for name, shape in DOCUMENT.fields.items():
        before, after = old.get(name, shape.default), new.get(name, shape.default)
        if before is after or before == after:
            continue
        if shape.entries:
            steps += _compare_lists((shape,), before or [], after or [], None)
        elif shape.fields and before and after:
            step = Step("change", (shape,), before, after)
            steps += [step] if step.fields else []
            steps += _compare_within(step)
        elif shape.fields:  # a section that is optional
            step = Step("change", (shape,), before or {}, after or {})
            steps += [step, *_compare_within(step)]
        else:
            steps.append(Step("change", (shape,), {name: before}, {name: after}))
    return steps


def _lists_in(shape: Shape) -> dict[str, Shape]:
    return shape.lists if shape.entries or shape.fields else {}


def _compare_lists(
    shapes: tuple[Shape, ...], old: list[Json], new: list[Json], owner: str | None
) -> Iterator[Step]:
    overlap = overlap_of(shapes[-1], old, new)
    places = predecessors_in(shapes[-1], old, new, overlap)
    added: list[Step] = []
    of_old: dict[int, Step] = {}
    for index in overlap.come:
        if index in places:
            step = Step("change", shapes, old[places[index]], new[index], owner)
            of_old[places[index]] = step
        else:
            added.append(step := Step("add", shapes, {}, new[index], owner))
        if step.action == "add" or step.fields:
            yield step
    for place in overlap.gone:
        if place not in of_old:
            of_old[place] = Step("remove", shapes, old[place], {}, owner)
            yield of_old[place]
    order = [place for place in (overlap.origins | places).values() if place is not None]
    if order != sorted(order):
        yield Step("reorder", shapes, {}, {}, owner)
    for step in [*(of_old[place] for place in overlap.gone), *added]:
        yield from _compare_within(step)


def _compare_within(step: Step) -> Iterator[Step]:
    for name, shape in _lists_in(step.shape).items():
        old, new = step.before.get(name, []), step.after.get(name, [])
        yield from _compare_lists((*step.shapes, shape), old, new, step.name)


def without_peers_of_removed_tunnels(steps: list[Step]) -> list[Step]:
    """Their `tunnel` does not tell them, as another tunnel may have taken that name."""
    theirs = {
        id(peer)
        for step in steps
        if step.kind == "tunnel" and step.action == "remove"
        for peer in step.before["peers"]
    }
    return [step for step in steps if id(step.before) not in theirs]


def summarise(steps: list[Step]) -> str:
    if len(steps) <= _NAMED_IN_SUMMARY:
        parts = [step.as_done() for step in steps]
    else:
        counts = Counter((step.verb_done, step.noun) for step in steps if step.name)
        parts = [f"changed {step}" for step in steps if not step.name]
        parts += [f"{verb} {n:,} {noun}{'s' * (n > 1)}" for (verb, noun), n in counts.items()]
    return capitalised(", ".join(parts) or "no change")


def describe(steps: list[Step]) -> Difference:
    changes = [_change(step) for step in steps[:MAX_CHANGES_SHOWN]]
    return Difference(summary=summarise(steps), changes=changes, change_count=len(steps))


def _change(step: Step) -> Change:
    facts: dict[str, Any] = {"action": step.action, "kind": step.kind}
    facts["certificates"] = certificate_changes(step.before, step.after)
    fields = [
        FieldChange(
            field=name,
            label=label_of(name),
            before=step.before.get(name),
            after=step.after.get(name),
        )
        for name in step.fields
    ]
    facts |= {"name": step.name, "renamed_from": step.renamed_from, "tunnel": step.tunnel}
    return Change(**facts, fields=fields)
