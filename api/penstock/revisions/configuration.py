"""A valid document, beside the form in which it is shown and stored."""

from dataclasses import dataclass, field

from penstock.config.checks.limits import refuse_excess
from penstock.config.checks.psks import find_unfit_keys
from penstock.config.load import Check, validate
from penstock.config.model import Document, Peer
from penstock.config.problems import ConfigError
from penstock.config.shape import DOCUMENT
from penstock.revisions.drafts import Draft, dump, make_draft
from penstock.revisions.keeping import keep_secrets
from penstock.revisions.vault import Json, Vault, is_reference

KnownPeers = dict[str, tuple[Json, Peer]]  # by name


@dataclass(frozen=True)
class Configuration:
    """Nothing in it is ever changed, so successive ones share the entries that they have in common.
    That keeps an edit of one cheap among thousands."""

    document: Document
    public: Json  # with references in place of secrets, and every default filled in
    new_secrets: dict[str, str] = field(repr=False)
    peers: dict[str, KnownPeers] = field(repr=False, compare=False)  # by tunnel


def build(
    data: object, vault: Vault, previous: Configuration | Json, also: Check | None = None
) -> Configuration:
    """`previous` gives the secrets that `data` leaves out."""
    old = previous if isinstance(previous, Configuration) else None
    before = previous.public if isinstance(previous, Configuration) else previous
    if not _is_edit_of(before, data):
        refuse_excess(data)  # at once; `validate` counts too, and only what has changed
    kept = keep_secrets(data, before)
    draft = make_draft(DOCUMENT, kept, (old.public, old.document) if old else None, vault)
    document = validate(draft.data, also, before, previous=old.document if old else None)
    secrets: dict[str, str] = {}
    public = draft.publish(document, vault, secrets)
    peers = _index_peers(draft, document, public, old.peers if old else {})
    return Configuration(document, public, secrets, peers)


def require_fit_keys(data: object, vault: Vault) -> None:
    """For what a user has written, once `build` has taken it and so resolved its references."""
    kept = DOCUMENT.fields["ipsec"].entry.fields["psk"].secret
    assert kept
    unfit = find_unfit_keys(data, lambda key: is_reference(key) or vault.holds(kept.kind, key))
    if problems := list(unfit):
        raise ConfigError(problems)


def with_secrets(document: Document) -> Json:
    return dump(document)


def _is_edit_of(public: Json, data: object) -> bool:
    """An edit leaves the other sections as the very same objects."""
    sections = data.items() if isinstance(data, dict) else ()
    return any(isinstance(part, list) and part is public.get(name) for name, part in sections)


def _index_peers(
    draft: Draft, document: Document, public: Json, known: dict[str, KnownPeers]
) -> dict[str, KnownPeers]:
    if not (tunnels := draft.lists.get("wireguard")):
        return {}
    index = dict(known)
    for place in tunnels.overlap.gone:
        del index[tunnels.before[place]["name"]]
    for place, of_tunnel in tunnels.drafts.items():
        tunnel, entries = document.wireguard[place], public["wireguard"][place]["peers"]
        table: KnownPeers = {}
        if peers := of_tunnel.lists.get("peers"):
            table = known[of_tunnel.before["name"]] if of_tunnel.before else {}
            if peers.overlap.gone or peers.overlap.come:
                table = table.copy()
            for gone in peers.overlap.gone:
                del table[peers.before[gone]["name"]]
            for come in peers.overlap.come:
                table[tunnel.peers[come].name] = entries[come], tunnel.peers[come]
        index[tunnel.name] = table
    return index
