"""A secret that a document leaves out stays with whatever had it, and `none` removes it."""

from collections import defaultdict
from typing import Any

from penstock.config.marks import Kept
from penstock.config.problems import ConfigError, Location, Problem
from penstock.config.reading.cuts import read_note
from penstock.config.shape import DOCUMENT, Shape
from penstock.config.unchecked import NONE, list_in, removes, text_in, uses_certificates
from penstock.revisions.lineage import HomedPeer, overlap_of, peer_predecessors, predecessors_in
from penstock.revisions.vault import Json

_TUNNELS = DOCUMENT.fields["wireguard"]
_PEERS = _TUNNELS.lists["peers"]


def keep_secrets(data: Any, previous: Json) -> Any:
    """`previous` is in its public form, so what is kept is a reference."""
    return _keep(DOCUMENT, data, previous, ())


def may_stay(kept: Kept, section: object) -> bool:
    """A certificate's key goes with it, and a pre-shared key when certificates replace it."""
    return kept.with_certificates in (None, uses_certificates(section))


def exactly(stored: Any, shape: Shape = DOCUMENT) -> Any:
    """A revision or a backup, written so that it keeps nothing."""
    if shape.secret or not shape.has_secrets:
        return stored
    if shape.item and isinstance(stored, list):
        return [exactly(entry, shape.item) for entry in stored]
    if not isinstance(stored, dict):
        return stored
    if shape.item:
        return {key: exactly(entry, shape.item) for key, entry in stored.items()}
    section = dict(stored)
    for name, field in shape.fields.items():
        if field.secret and field.secret.is_optional:
            section.setdefault(name, NONE)
        elif field.has_secrets and name in stored:
            section[name] = exactly(stored[name], field)
    return section


def as_given(public: Any, data: Any, shape: Shape = DOCUMENT) -> Any:
    """The public form that was built from `data`, less the secrets that were kept or generated.
    `keep_secrets` then tells cheaply what `data` would come to after any other document."""
    if not data or shape.secret or not shape.has_secrets:
        return public
    if shape.item and isinstance(public, list):
        return [as_given(entry, its, shape.item) for entry, its in zip(public, data, strict=True)]
    if shape.item:
        return {key: as_given(entry, data.get(key), shape.item) for key, entry in public.items()}
    given = dict(public)
    for name, field in shape.fields.items():
        if field.secret and data.get(name) is None:
            given.pop(name, None)
        elif field.secret and field.secret.is_optional and removes(data, name):
            given[name] = NONE
        elif field.has_secrets and name in public:
            given[name] = as_given(public[name], data.get(name), field)
    return given


def _keep(shape: Shape, data: Any, old: Any, location: Location) -> Any:
    if shape.item and isinstance(data, list):
        return _in_list(shape, data, old if isinstance(old, list) else [], location)
    if not isinstance(data, dict):
        return data
    old = old if isinstance(old, dict) else {}  # `data` may have a map where a list belongs
    if shape.item:
        return {k: _keep(shape.item, v, old.get(k), (*location, k)) for k, v in data.items()}
    section = dict(data)
    for name, field in shape.fields.items():
        if field.secret:
            _keep_one(section, name, field.secret, old.get(name), location)
        elif field.has_secrets and field is not _PEERS and name in data:
            section[name] = _keep(field, data[name], old.get(name), (*location, name))
    return section


def _keep_one(section: Json, name: str, kept: Kept, old: object, location: Location) -> None:
    if name in section:
        section[name] = read_note(section[name])[0]
    if removes(section, name):
        if kept.generate:
            cause = "cannot be removed: leave it out to keep it, or give a new one from `wg genkey`"
            raise ConfigError([Problem((*location, name), cause)])
        del section[name]
    elif section.get(name) is None and old and may_stay(kept, section):
        section[name] = old


def _in_list(shape: Shape, new: list[Any], old: list[Any], location: Location) -> list[Any]:
    if shape.limit and len(new) > shape.limit:
        return new
    assert shape.item
    overlap = overlap_of(shape, old, new)
    places = predecessors_in(shape, old, new, overlap)
    was: dict[int, Any] = {i: old[places[i]] if i in places else {} for i in overlap.come}
    kept = {i: _keep(shape.item, new[i], before, (*location, i)) for i, before in was.items()}
    if shape is _TUNNELS:
        removed = [old[place] for place in set(overlap.gone).difference(places.values())]
        _keep_for_peers(kept, was, removed)
    return _with(new, kept)


def _with(entries: list[Any], kept: dict[int, Any]) -> list[Any]:
    """The very same list if nothing was left out, as after most edits."""
    if all(entry == entries[index] for index, entry in kept.items()):
        return entries
    return [kept.get(index, entry) for index, entry in enumerate(entries)]


def _keep_for_peers(tunnels: dict[int, Any], was: dict[int, Json], removed: list[Json]) -> None:
    """A peer may move to another tunnel, so those of all changed tunnels are paired at once.
    Changes those tunnels, which are copies, in place."""
    earlier = [HomedPeer(tunnel["name"], peer) for tunnel in removed for peer in tunnel["peers"]]
    later: dict[tuple[int, int], HomedPeer] = {}
    for index, predecessor in was.items():
        home, old = predecessor.get("name"), predecessor.get("peers", [])
        new = list_in(tunnels[index], "peers", _PEERS.limit)
        overlap = overlap_of(_PEERS, old, new)
        earlier += [HomedPeer(home, old[place]) for place in overlap.gone]
        later |= {(index, place): HomedPeer(home, new[place]) for place in overlap.come}
    found = dict(zip(later, peer_predecessors(earlier, list(later.values())), strict=True))
    _refuse_guessing(earlier, later, found)
    kept: dict[int, dict[int, Any]] = defaultdict(dict)
    for (index, place), peer in later.items():
        before, location = found[index, place], ("wireguard", index, "peers", place)
        kept[index][place] = _keep(_PEERS.entry, peer.entry, before and before.entry, location)
    for index, peers in kept.items():
        tunnels[index]["peers"] = _with(tunnels[index]["peers"], peers)


def _refuse_guessing(
    earlier: list[HomedPeer],
    later: dict[tuple[int, int], HomedPeer],
    found: dict[tuple[int, int], HomedPeer | None],
) -> None:
    """Where several peers have one public key and no clue pairs them, a key would be lost."""
    paired = set(map(id, found.values()))
    orphans = {
        text_in(peer.entry, "public_key")
        for peer in earlier
        if id(peer) not in paired and text_in(peer.entry, "preshared_key")
    }
    cause = "is left out, but it is not clear which earlier peer this is: give the key, or `none`"
    if problems := [
        Problem(("wireguard", index, "peers", place, "preshared_key"), cause)
        for (index, place), peer in later.items()
        if not found[index, place]
        and text_in(peer.entry, "public_key") in orphans
        and not text_in(peer.entry, "preshared_key")
    ]:
        raise ConfigError(problems)
