"""Which entry of an earlier document an entry of a later one is, even after a rename.

The secrets that are kept, the difference that is shown and the change that is applied all ask here.
The later document need not be valid yet.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from penstock.config.model import MAX_PEERS
from penstock.config.unchecked import list_in, text_in
from penstock.revisions.vault import Json

Entry = TypeVar("Entry")
Clue = Callable[[Entry], Iterable[Hashable]]  # the marks by which an entry can be known

TUNNEL_SECTIONS = ("wireguard", "ipsec")
_ENDS = ("remote", "remote_id", "local_address", "local_id")
_MARKS = ("name", "private_key", "listen_port", "psk", "remote_subnets", *_ENDS)


class HomedPeer(NamedTuple):
    home: str | None  # its tunnel's name in the earlier document
    entry: Any


def wireguard_predecessors(old: Sequence[Json], new: Sequence[Any]) -> list[Json | None]:
    # A name alone is a weak clue: a new tunnel may have taken it from one that was renamed.
    return find_predecessors(
        old,
        new,
        _same("name", "private_key"),
        _key_and_port,
        _a_peer_and("name"),
        _same("private_key"),
        _same("name"),
        _a_peer_and("listen_port"),
        _peers_keys,
    )


def ipsec_predecessors(old: Sequence[Json], new: Sequence[Any]) -> list[Json | None]:
    # A key is shared with a far end, and so follows that before it follows a name.
    clues = _same(*_ENDS), _same("name"), _same("remote", "remote_id"), _key_and_subnets
    return find_predecessors(old, new, *clues)


def peer_predecessors(old: Sequence[HomedPeer], new: Sequence[HomedPeer]) -> list[HomedPeer | None]:
    return find_predecessors(
        old,
        new,
        lambda peer: [(peer.home, text_in(peer.entry, "public_key"))],
        lambda peer: [text_in(peer.entry, "public_key")],  # it has moved to another tunnel
        lambda peer: [(peer.home, text_in(peer.entry, "name"))],  # it has a new key pair
    )


def pair_tunnels(old: Json, new: Json, section: str) -> list[tuple[Json | None, Json]]:
    """Each tunnel in `wireguard` or `ipsec` of the new document, after its predecessor."""
    find = wireguard_predecessors if section == "wireguard" else ipsec_predecessors
    return list(zip(find(old.get(section, ()), new[section]), new[section], strict=True))


def find_renames(old: Json, new: Json) -> dict[str, str]:
    """The new names of tunnels of both kinds, by their old ones."""
    return {
        before["name"]: after["name"]
        for section in TUNNEL_SECTIONS
        for before, after in pair_tunnels(old, new, section)
        if before and before["name"] != after["name"]
    }


def outline_of(public: Json) -> Json:
    """Enough of a document for `find_renames`, unless a tunnel's key changes with its name."""
    return {
        section: [{f: tunnel[f] for f in _MARKS if f in tunnel} for tunnel in public[section]]
        for section in TUNNEL_SECTIONS
    }


def find_predecessors(
    old: Sequence[Entry], new: Sequence[Entry], *clues: Clue[Entry]
) -> list[Entry | None]:
    """For each of `new`. The clues are tried in turn, and one counts only where it pairs one entry
    with one other, so no old entry has two successors."""
    found: list[Entry | None] = [None] * len(new)
    unpaired = dict(enumerate(old))
    for clue in clues:
        bearers: dict[Hashable, set[int]] = defaultdict(set)
        for place, entry in unpaired.items():
            for mark in clue(entry):
                bearers[mark].add(place)
        claimants: dict[int, list[int]] = defaultdict(list)
        for index, entry in enumerate(new):
            if bearers and found[index] is None:
                places = {place for mark in clue(entry) for place in bearers.get(mark, ())}
                if len(places) == 1:
                    claimants[places.pop()].append(index)
        for place, indexes in claimants.items():
            if len(indexes) == 1:
                found[indexes[0]] = unpaired.pop(place)
    return found


def _same(*fields: str) -> Clue[Any]:
    def marks(entry: object) -> list[tuple[str, ...]]:
        mark = tuple(text_in(entry, field) for field in fields)
        return [mark] if any(mark) else []

    return marks


def _peers_keys(tunnel: object) -> Iterator[str]:
    return (text_in(peer, "public_key") for peer in list_in(tunnel, "peers", MAX_PEERS))


def _a_peer_and(field: str) -> Clue[Any]:
    return lambda tunnel: ((str(tunnel.get(field)), key) for key in _peers_keys(tunnel))


def _key_and_port(tunnel: Any) -> list[Hashable]:
    key = text_in(tunnel, "private_key")
    return [(key, str(tunnel.get("listen_port")))] if key else []


def _key_and_subnets(tunnel: Any) -> list[Hashable]:
    key = text_in(tunnel, "psk") or text_in(tunnel, "private_key")
    return [(key, str(tunnel.get("remote_subnets")))] if key else []
