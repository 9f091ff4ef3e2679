"""Which entry of an earlier document an entry of a later one is, even after a rename.

The secrets that are kept, the difference that is shown and the change that is applied all ask here.
The later document need not be valid yet.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from penstock.config.model import MAX_PEERS
from penstock.config.shape import DOCUMENT, Shape
from penstock.config.unchecked import list_in, text_in
from penstock.revisions.overlap import Overlap
from penstock.revisions.vault import Json

Entry = TypeVar("Entry")
Clue = Callable[[Entry], Iterable[Hashable]]  # the marks by which an entry can be known

TUNNEL_SECTIONS = ("wireguard", "ipsec")
_ENDS = ("remote", "remote_id", "local_address", "local_id")
_MARKS = ("name", "private_key", "listen_port", "psk", "remote_subnets", *_ENDS)


class HomedPeer(NamedTuple):
    home: str | None  # its tunnel's name in the earlier document
    entry: Any


def overlap_of(shape: Shape, old: list[Any], new: list[Any]) -> Overlap:
    key = shape.entries.known_by[0] if shape.entries else "name"
    return Overlap(old, new, lambda entry: text_in(entry, key))


def predecessors_in(
    shape: Shape, old: list[Any], new: list[Any], overlap: Overlap
) -> dict[int, int]:
    """The places in `old` of the entries of `new` that have changed, by their places there."""
    earlier, later = [old[place] for place in overlap.gone], [new[i] for i in overlap.come]
    found = _find_places(earlier, later, *_clues(shape))
    return {overlap.come[index]: overlap.gone[place] for index, place in sorted(found.items())}


def _clues(shape: Shape) -> list[Clue[Any]]:
    """The strongest first."""
    match shape.entries and shape.entries.kind:
        case "tunnel":
            # A name alone is a weak clue: a new tunnel may have taken it from one that was renamed.
            return [
                _same("name", "private_key"),
                _key_and_port,
                _untouched_peers,
                _a_peer_and("name"),
                _same("private_key"),
                _same("name"),
                _a_peer_and("listen_port"),
                _peers_keys,
            ]
        case "ipsec":
            # A key is shared with a far end, and so follows that before it follows a name.
            return [_same(*_ENDS), _same("name"), _same("remote", "remote_id"), _key_and_subnets]
        case "peer":
            return [_same("public_key"), _same("name")]
        case "route":
            return [_same("to", "via", "interface"), _same("to"), _same("via", "interface")]
        case "bond":
            return [_same("name"), lambda bond: map(str, list_in(bond, "members"))]
    return [_same(*shape.entries.known_by) if shape.entries else _same("name")]


def peer_predecessors(old: Sequence[HomedPeer], new: Sequence[HomedPeer]) -> list[HomedPeer | None]:
    """Across tunnels."""
    found = _find_places(
        old,
        new,
        lambda peer: [(peer.home, text_in(peer.entry, "public_key"))],
        lambda peer: [text_in(peer.entry, "public_key")],  # it has moved to another tunnel
        lambda peer: [(peer.home, text_in(peer.entry, "name"))],  # it has a new key pair
    )
    return [old[found[index]] if index in found else None for index in range(len(new))]


def find_renames(old: Json, new: Json) -> dict[str, str]:
    """The new names of tunnels of both kinds, by their old ones."""
    renames: dict[str, str] = {}
    for section in TUNNEL_SECTIONS:
        shape, before, after = DOCUMENT.fields[section], old.get(section, []), new[section]
        places = predecessors_in(shape, before, after, overlap_of(shape, before, after))
        renames |= {before[place]["name"]: after[index]["name"] for index, place in places.items()}
    return {name: new_name for name, new_name in renames.items() if name != new_name}


def outline_of(public: Json) -> Json:
    """Enough of a document for `find_renames`, unless a tunnel's key changes with its name."""
    return {
        section: [{f: tunnel[f] for f in _MARKS if f in tunnel} for tunnel in public[section]]
        for section in TUNNEL_SECTIONS
    }


def _find_places(old: Sequence[Entry], new: Sequence[Entry], *clues: Clue[Entry]) -> dict[int, int]:
    """In `old`, by those in `new`. The clues are tried in turn, and one counts only where it pairs
    one entry with one other, so no old entry has two successors."""
    found: dict[int, int] = {}
    unpaired = dict(enumerate(old))
    for clue in clues:
        if not unpaired or len(found) == len(new):
            break
        bearers: dict[Hashable, set[int]] = defaultdict(set)
        for place, entry in unpaired.items():
            for mark in clue(entry):
                bearers[mark].add(place)
        claimants: dict[int, list[int]] = defaultdict(list)
        for index, entry in enumerate(new):
            if bearers and index not in found:
                places = {place for mark in clue(entry) for place in bearers.get(mark, ())}
                if len(places) == 1:
                    claimants[places.pop()].append(index)
        for place, indexes in claimants.items():
            if len(indexes) == 1:
                found[indexes[0]] = place
                del unpaired[place]
    return found


def _same(*fields: str) -> Clue[Any]:
    def marks(entry: object) -> list[tuple[str, ...]]:
        mark = tuple(text_in(entry, field) for field in fields)
        return [mark] if any(mark) else []

    return marks


def _untouched_peers(tunnel: object) -> list[Hashable]:
    """An edit of a tunnel's own fields leaves it the very same list, which spares reading that."""
    return [id(peers)] if (peers := list_in(tunnel, "peers")) else []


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
