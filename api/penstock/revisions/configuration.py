"""A valid document, beside the form in which it is shown and stored."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product

from penstock.config.checks.limits import refuse_excess
from penstock.config.checks.psks import find_unfit_keys
from penstock.config.keys import generate_private_key
from penstock.config.load import Check, validate
from penstock.config.model import MAX_PEERS, MAX_TUNNELS, Document, Peer, Section
from penstock.config.problems import ConfigError
from penstock.config.unchecked import list_in, text_in
from penstock.config.values import REVEAL_SECRETS
from penstock.revisions.keeping import keep_secrets
from penstock.revisions.lineage import wireguard_predecessors
from penstock.revisions.vault import Json, Vault

KnownPeers = dict[str, tuple[Json, Peer]]  # by name

_IPSEC_SECRETS = ("ipsec", "ipsec-certificate")


@dataclass(frozen=True)
class Configuration:
    """Nothing in it is ever changed, so successive ones share the peers that they have in common.
    That keeps an edit of one peer cheap among thousands."""

    document: Document
    public: Json  # with references in place of secrets, and every default filled in
    new_secrets: dict[str, str] = field(default_factory=dict, repr=False)

    @cached_property
    def peers(self) -> dict[str, KnownPeers]:
        return {
            tunnel.name: {
                peer.name: (entry, peer)
                for entry, peer in zip(public["peers"], tunnel.peers, strict=True)
            }
            for public, tunnel in zip(
                self.public["wireguard"], self.document.wireguard, strict=True
            )
        }


def build(
    data: object, vault: Vault, previous: Configuration | Json, also: Check | None = None
) -> Configuration:
    """`previous` gives the secrets that `data` leaves out."""
    known: dict[str, KnownPeers] = {}
    public = previous.public if isinstance(previous, Configuration) else previous
    if isinstance(data, dict):
        refuse_excess(data)
        kept = keep_secrets(data, public)
        known = _known_peers(previous, kept) if isinstance(previous, Configuration) else {}
        data = _prepare(kept, vault, known)
    document = validate(data, also, public)
    secrets: dict[str, str] = {}
    return Configuration(document, _publish(document, vault, known, secrets), secrets)


def require_fit_keys(data: object, vault: Vault) -> None:
    """For what a user has written, once `build` has taken it."""
    if problems := list(find_unfit_keys(data, partial(vault.holds, "ipsec"))):
        raise ConfigError(problems)


def with_secrets(document: Document) -> Json:
    return _dump(document)


def _known_peers(previous: Configuration, data: Json) -> dict[str, KnownPeers]:
    """By the names that their tunnels have in `data`."""
    tunnels = list_in(data, "wireguard", MAX_TUNNELS)
    predecessors = wireguard_predecessors(previous.public["wireguard"], tunnels)
    return {
        text_in(tunnel, "name"): previous.peers[predecessor["name"]]
        for tunnel, predecessor in zip(tunnels, predecessors, strict=True)
        if predecessor
    }


def _prepare(data: Json, vault: Vault, known: dict[str, KnownPeers]) -> Json:
    data = {
        **data,
        "management": vault.reveal("management", data.get("management"), ("management",)),
    }
    if connections := list_in(data, "ipsec", MAX_TUNNELS):
        data["ipsec"] = [_prepare_ipsec(c, i, vault) for i, c in enumerate(connections)]
    if tunnels := list_in(data, "wireguard", MAX_TUNNELS):
        data["wireguard"] = [
            _prepare_tunnel(t, i, vault, known.get(text_in(t, "name"), {}))
            for i, t in enumerate(tunnels)
        ]
    return data


def _prepare_tunnel(tunnel: object, index: int, vault: Vault, known: KnownPeers) -> object:
    if not isinstance(tunnel, dict):
        return tunnel
    tunnel = dict(tunnel)
    if tunnel.get("private_key") is None:
        tunnel["private_key"] = generate_private_key()
    peers: list[object] = []
    for entry in list_in(tunnel, "peers", MAX_PEERS):
        same = known.get(text_in(entry, "name"))
        if same and (same[0] is entry or same[0] == entry):
            peers.append(same[1])
        else:
            peers.append(vault.reveal("peers", entry, ("wireguard", index, "peers", len(peers))))
    if peers:
        tunnel["peers"] = peers
    return vault.reveal("wireguard", tunnel, ("wireguard", index))


def _prepare_ipsec(tunnel: object, index: int, vault: Vault) -> object:
    for kind in _IPSEC_SECRETS:
        tunnel = vault.reveal(kind, tunnel, ("ipsec", index))
    return tunnel


def _dump(section: Section, *without: str) -> Json:
    return section.model_dump(
        mode="json", context=REVEAL_SECRETS, exclude_none=True, exclude=set(without) or None
    )


def _publish(
    document: Document, vault: Vault, known: dict[str, KnownPeers], secrets: dict[str, str]
) -> Json:
    public = _dump(document, "wireguard", "ipsec")
    vault.hide("management", public["management"], secrets)
    public["wireguard"] = []
    for tunnel in document.wireguard:
        before = known.get(tunnel.name, {})
        peers = [
            same[0]
            if (same := before.get(peer.name)) and same[1] is peer
            else vault.hide("peers", _dump(peer), secrets)
            for peer in tunnel.peers
        ]
        settings = vault.hide("wireguard", _dump(tunnel, "peers"), secrets)
        public["wireguard"].append({**settings, "peers": peers})
    public["ipsec"] = [_dump(tunnel) for tunnel in document.ipsec]
    for entry, kind in product(public["ipsec"], _IPSEC_SECRETS):
        vault.hide(kind, entry, secrets)
    return public
