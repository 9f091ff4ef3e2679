"""One JSON value in terms of the one before it.

A group of fields has the delta {"set": {NAME: VALUE}, "edit": {NAME: DELTA}, "drop": [NAME]}, less
what is empty. A list has [START, STOP, PART...], where the parts take the place of that slice:

    [START, STOP]                 a slice of the old list
    {"at": INDEX, "edit": DELTA}  an old entry, changed
    {"new": ENTRY}
"""

from typing import Any

from penstock.revisions.overlap import Overlap
from penstock.revisions.vault import Json


def make_delta(old: Json, new: Json) -> Json:
    delta: Json = {"set": {}, "edit": {}, "drop": [name for name in old if name not in new]}
    for name, value in new.items():
        before = old.get(name)
        if name in old and (before is value or before == value):
            continue
        if before and isinstance(before, dict) and isinstance(value, dict):
            delta["edit"][name] = make_delta(before, value)
        elif before and isinstance(before, list) and isinstance(value, list):
            delta["edit"][name] = _of_list(before, value)
        else:
            delta["set"][name] = value
    return {verb: what for verb, what in delta.items() if what}


def _of_list(old: list[Any], new: list[Any]) -> list[Any]:
    overlap = Overlap(old, new, _label)
    likes = _likes(old, new, overlap)
    parts: list[Any] = []
    for index, place in overlap.origins.items():
        if index in likes:
            parts.append({"at": likes[index], "edit": make_delta(old[likes[index]], new[index])})
        elif place is None:
            parts.append({"new": new[index]})
        elif parts and isinstance(parts[-1], list) and parts[-1][1] == place:
            parts[-1][1] += 1
        else:
            parts.append([place, place + 1])
    return [overlap.start, overlap.stop, *parts]


def _label(entry: object) -> str:
    """A section's first field is its name."""
    return str(next(iter(entry.values()), "") if isinstance(entry, dict) else entry)


def _likes(old: list[Any], new: list[Any], overlap: Overlap) -> dict[int, int]:
    """For sections that have come, one that has gone: its namesake, or else the next that is left.
    A wrong guess costs only room."""
    gone = {_label(old[place]): place for place in overlap.gone if isinstance(old[place], dict)}
    come = [index for index in overlap.come if isinstance(new[index], dict)]
    likes = {index: gone.pop(label) for index in come if (label := _label(new[index])) in gone}
    return likes | dict(zip((i for i in come if i not in likes), gone.values(), strict=False))


def apply_delta(value: Any, delta: Any) -> None:
    """In place, so that a long chain of small deltas is read without a copy for each."""
    if isinstance(value, dict):
        value.update(delta.get("set", ()))
        for name, edit in delta.get("edit", {}).items():
            apply_delta(value[name], edit)
        for name in delta.get("drop", ()):
            del value[name]
        return
    start, stop, *parts = delta
    entries: list[Any] = []
    for part in parts:
        if isinstance(part, list):
            entries += value[part[0] : part[1]]
        elif "new" in part:
            entries.append(part["new"])
        else:
            apply_delta(value[part["at"]], part["edit"])
            entries.append(value[part["at"]])
    value[start:stop] = entries
