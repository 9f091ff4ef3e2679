"""A secret that a document leaves out stays with whatever had it, and `none` removes it."""

from typing import Any

from penstock.config.cuts import read_note
from penstock.config.model import MAX_PEERS, MAX_TUNNELS
from penstock.config.problems import ConfigError, Problem
from penstock.config.unchecked import NONE, list_in, removes, text_in, uses_certificates
from penstock.revisions.lineage import (
    HomedPeer,
    ipsec_predecessors,
    peer_predecessors,
    wireguard_predecessors,
)
from penstock.revisions.vault import SECRET_FIELDS, Json

_HOLDS_SECRETS = ("management", "wireguard", "peers", "ipsec")


def keep_secrets(data: Json, previous: Json) -> Json:
    """`previous` is in its public form, so what is kept is a reference."""
    management = _with_certificates_key(data.get("management"), previous["management"])
    data = {**data, "management": management}
    if tunnels := list_in(data, "wireguard", MAX_TUNNELS):
        data["wireguard"] = _wireguard(tunnels, previous["wireguard"])
    if tunnels := list_in(data, "ipsec", MAX_TUNNELS):
        data["ipsec"] = _ipsec(tunnels, previous["ipsec"])
    return data


def exactly(stored: object) -> object:
    """A revision or a backup, written so that it keeps nothing. A preshared key is the only secret
    that a valid document can be without."""
    if not isinstance(stored, dict) or not (tunnels := list_in(stored, "wireguard")):
        return stored

    def spelled_out(tunnel: Any) -> object:
        peers = [
            {"preshared_key": NONE, **peer} if isinstance(peer, dict) else peer
            for peer in list_in(tunnel, "peers")
        ]
        return {**tunnel, "peers": peers} if peers else tunnel

    return {**stored, "wireguard": list(map(spelled_out, tunnels))}


def as_given(public: Any, data: Any) -> Any:
    """The public form that was built from `data`, less the secrets that were kept or generated.
    `keep_secrets` then tells cheaply what `data` would come to after any other document."""
    if not data:
        return public
    if isinstance(public, list):
        return [as_given(*pair) for pair in zip(public, data, strict=True)]
    given = {
        name: as_given(value, data.get(name)) if name in _HOLDS_SECRETS else value
        for name, value in public.items()
        if name not in SECRET_FIELDS.values() or data.get(name) is not None
    }
    return given | {"preshared_key": NONE} if removes(data, "preshared_key") else given


def _with_secret(section: object, field: str, predecessor: object) -> object:
    if not isinstance(section, dict):
        return section
    if removes(section, field):
        return {name: value for name, value in section.items() if name != field}
    if section.get(field) is None and (kept := text_in(predecessor, field)):
        return {**section, field: kept}
    return section


def _with_certificates_key(section: object, predecessor: object) -> object:
    """The key goes when its certificate does."""
    return _with_secret(section, "private_key", uses_certificates(section) and predecessor)


def _ipsec(tunnels: list[object], old: list[Json]) -> list[object]:
    predecessors = ipsec_predecessors(old, tunnels)
    kept = []
    for entry, predecessor in zip(tunnels, predecessors, strict=True):
        tunnel = entry
        if isinstance(entry, dict) and "psk" in entry:
            tunnel = {**entry, "psk": read_note(entry["psk"])[0]}
        tunnel = _with_secret(tunnel, "psk", not uses_certificates(tunnel) and predecessor)
        kept.append(_with_certificates_key(tunnel, predecessor))
    return kept


def _wireguard(tunnels: list[Any], old: list[Any]) -> list[object]:
    predecessors = wireguard_predecessors(old, tunnels)
    homes = [text_in(predecessor, "name") or None for predecessor in predecessors]
    kept: list[object] = []
    for index, (tunnel, peers) in enumerate(zip(tunnels, _peers(tunnels, homes, old), strict=True)):
        if removes(tunnel, "private_key"):
            cause = "cannot be removed: leave it out to keep it, or give a new one from `wg genkey`"
            raise ConfigError([Problem(("wireguard", index, "private_key"), cause)])
        with_peers = {**tunnel, "peers": peers} if peers else tunnel
        kept.append(_with_secret(with_peers, "private_key", predecessors[index]))
    return kept


def _peers(tunnels: list[Any], homes: list[str | None], old: list[Any]) -> list[list[object]]:
    """Each tunnel's. Those that an edit has not touched are the earlier document's own objects,
    and are passed over, which keeps an edit of one peer cheap among thousands."""
    lists = [list_in(tunnel, "peers", MAX_PEERS) for tunnel in tunnels]
    untouched = {id(peer) for tunnel in old for peer in tunnel["peers"]}
    untouched.intersection_update(id(peer) for peers in lists for peer in peers)
    earlier = [HomedPeer(t["name"], p) for t in old for p in t["peers"] if id(p) not in untouched]
    later = [
        HomedPeer(home, peer)
        for home, peers in zip(homes, lists, strict=True)
        for peer in peers
        if id(peer) not in untouched
    ]
    predecessors = peer_predecessors(earlier, later)
    _refuse_guessing(lists, earlier, list(zip(later, predecessors, strict=True)))
    kept = (
        _with_secret(peer.entry, "preshared_key", predecessor and predecessor.entry)
        for peer, predecessor in zip(later, predecessors, strict=True)
    )
    return [[peer if id(peer) in untouched else next(kept) for peer in peers] for peers in lists]


def _refuse_guessing(
    lists: list[list[Any]],
    earlier: list[HomedPeer],
    pairs: list[tuple[HomedPeer, HomedPeer | None]],
) -> None:
    """Where several peers have one public key and no clue pairs them, a key would be lost."""
    paired = {id(predecessor) for _, predecessor in pairs}
    orphans = {
        text_in(peer.entry, "public_key")
        for peer in earlier
        if id(peer) not in paired and text_in(peer.entry, "preshared_key")
    }
    unsure = {
        id(peer.entry)
        for peer, predecessor in pairs
        if not predecessor
        and text_in(peer.entry, "public_key") in orphans
        and not text_in(peer.entry, "preshared_key")
    }
    cause = "is left out, but it is not clear which earlier peer this is: give the key, or `none`"
    if problems := [
        Problem(("wireguard", index, "peers", place, "preshared_key"), cause)
        for index, peers in enumerate(lists if unsure else ())
        for place, peer in enumerate(peers)
        if id(peer) in unsure
    ]:
        raise ConfigError(problems)
