"""What differs between two documents, in their public form."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from penstock.revisions.certificates import certificate_changes
from penstock.revisions.lineage import (
    Clue,
    HomedPeer,
    find_predecessors,
    pair_tunnels,
    peer_predecessors,
)
from penstock.revisions.renames import Renames, renamed_routes
from penstock.revisions.vault import Json
from penstock.views import MAX_CHANGES_SHOWN, Change, Difference, FieldChange
from penstock.wording import capitalised, label_of

_NAMED_IN_SUMMARY = 3
_DONE = {"add": "added", "change": "changed", "remove": "removed", "reorder": "changed"}
_NOUNS = {"ipsec": "IPsec tunnel"}


@dataclass(frozen=True)
class Step:
    action: str
    kind: str
    before: Json
    after: Json
    tunnel: str | None = None

    @property
    def name(self) -> str | None:
        entry = self.after or self.before
        return entry.get("name") or entry.get("to")

    @property
    def noun(self) -> str:
        return _NOUNS.get(self.kind, self.kind)

    @property
    def fields(self) -> list[str]:
        names = {**self.before, **self.after}
        return [n for n in names if n != "peers" and self.before.get(n) != self.after.get(n)]

    @property
    def renamed_from(self) -> str | None:
        old_name: str | None = self.before.get("name")
        return old_name if self.action == "change" and old_name != self.name else None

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
    steps = [
        Step("change", kind, old[kind], new[kind])
        for kind in ("management", "system", "dataplane", "metrics")
        if old[kind] != new[kind]
    ]
    tunnels, ipsec = (pair_tunnels(old, new, section) for section in ("wireguard", "ipsec"))
    renames = {before["name"]: after["name"] for before, after in tunnels + ipsec if before}
    ports = {port["name"]: port for port in old["ports"]}
    steps += _compare_lists("port", old["ports"], [(ports.get(p["name"]), p) for p in new["ports"]])
    steps += _compare_routes(old["routes"], new["routes"], renames)
    steps += _compare_lists("tunnel", old["wireguard"], tunnels)
    successors = {id(before): after for before, after in tunnels}
    for before in old["wireguard"]:
        after = successors.get(id(before), {"name": before["name"], "peers": []})
        steps += _compare_peers(before["peers"], after["peers"], after["name"])
    for added in (after for before, after in tunnels if not before):
        steps += _compare_peers([], added["peers"], added["name"])
    steps += _compare_lists("ipsec", old["ipsec"], ipsec)
    return steps


def _compare_routes(old: list[Json], new: list[Json], renames: Renames) -> Iterable[Step]:
    """A route that follows its tunnel to a new name is the route that it was."""
    if old == new:
        return ()
    followed = renamed_routes(old, renames)
    clues: list[Clue[Json]] = [
        lambda route: [tuple(route.values())],
        lambda route: [route["to"]],
        lambda route: [(route["via"], route.get("interface"))],
    ]
    pairs = list(zip(find_predecessors(followed, new, *clues), new, strict=True))
    return _compare_lists("route", followed, pairs)


def _compare_peers(old: list[Json], new: list[Json], tunnel: str) -> Iterable[Step]:
    if old == new:
        return ()
    # Those that an edit has not touched are the same objects, and need no search.
    untouched = set(map(id, old)).intersection(map(id, new))
    earlier, later = (
        [HomedPeer(tunnel, peer) for peer in side if id(peer) not in untouched]
        for side in (old, new)
    )
    found = (peer.entry if peer else None for peer in peer_predecessors(earlier, later))
    pairs = [(peer if id(peer) in untouched else next(found), peer) for peer in new]
    return _compare_lists("peer", old, pairs, tunnel)


def _compare_lists(
    kind: str, old: list[Json], pairs: list[tuple[Json | None, Json]], tunnel: str | None = None
) -> Iterator[Step]:
    """`pairs` has each new entry, after the one of `old` that it was."""
    for before, after in pairs:
        if before is None:
            yield Step("add", kind, {}, after, tunnel)
        elif after is not before and after != before:
            step = Step("change", kind, before, after, tunnel)
            if step.fields:
                yield step
    order = [id(before) for before, _ in pairs if before is not None]
    kept = set(order)
    yield from (Step("remove", kind, entry, {}, tunnel) for entry in old if id(entry) not in kept)
    if order != [id(entry) for entry in old if id(entry) in kept]:
        yield Step("reorder", kind, {}, {}, tunnel)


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
