"""What differs between two documents, in their public form."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from penstock.revisions.vault import Json
from penstock.views import MAX_CHANGES_SHOWN, Change, Difference, FieldChange

_NAMED_IN_SUMMARY = 3
_DONE = {"add": "added", "change": "changed", "remove": "removed", "reorder": "reordered"}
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

    def as_task(self) -> str:
        """As in "change peer 'depot' (endpoint)"."""
        verb = "change" if self.action == "reorder" else self.action
        return f"{verb} {self}" + f" ({', '.join(self.fields)})" * (self.action == "change")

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
    steps += _compare_lists("port", old["ports"], new["ports"])
    steps += _compare_lists("route", old["routes"], new["routes"], key=lambda r: tuple(r.values()))
    steps += _compare_lists("tunnel", old["wireguard"], new["wireguard"])
    before, after = ({t["name"]: t["peers"] for t in side["wireguard"]} for side in (old, new))
    for tunnel in {**before, **after}:
        steps += _compare_lists("peer", before.get(tunnel, []), after.get(tunnel, []), tunnel)
    steps += _compare_lists("ipsec", old["ipsec"], new["ipsec"])
    return steps


def _compare_lists(
    kind: str,
    old: list[Json],
    new: list[Json],
    tunnel: str | None = None,
    key: Callable[[Json], Hashable] = lambda entry: entry["name"],
) -> Iterator[Step]:
    if old == new:
        return
    before, after = {key(entry): entry for entry in old}, {key(entry): entry for entry in new}
    for name, entry in after.items():
        if name not in before:
            yield Step("add", kind, {}, entry, tunnel)
        elif entry is not before[name] and entry != before[name]:
            step = Step("change", kind, before[name], entry, tunnel)
            if step.fields:
                yield step
    yield from (Step("remove", kind, e, {}, tunnel) for n, e in before.items() if n not in after)
    if [name for name in before if name in after] != [name for name in after if name in before]:
        yield Step("reorder", kind, {}, {}, tunnel)


def summarise(steps: list[Step]) -> str:
    if len(steps) <= _NAMED_IN_SUMMARY:
        parts = [f"{'changed' if s.action == 'reorder' else _DONE[s.action]} {s}" for s in steps]
    else:
        counts = Counter((step.action, step.noun) for step in steps if step.name)
        parts = [f"changed {step}" for step in steps if not step.name]
        parts += [f"{_DONE[a]} {n:,} {noun}{'s' * (n > 1)}" for (a, noun), n in counts.items()]
    text = ", ".join(parts) or "no change"
    return text[0].upper() + text[1:]


def describe(steps: list[Step]) -> Difference:
    changes = [_change(step) for step in steps[:MAX_CHANGES_SHOWN]]
    return Difference(summary=summarise(steps), changes=changes, change_count=len(steps))


def _change(step: Step) -> Change:
    facts: dict[str, Any] = {"action": step.action, "kind": step.kind}
    fields = [
        FieldChange(field=name, before=step.before.get(name), after=step.after.get(name))
        for name in step.fields
    ]
    return Change(**facts, name=step.name, tunnel=step.tunnel, fields=fields)
