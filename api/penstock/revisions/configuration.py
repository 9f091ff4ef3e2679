"""A valid document, beside the form in which it is shown and stored."""

from dataclasses import dataclass, field

from penstock.config.checks.limits import refuse_excess
from penstock.config.checks.psks import find_unfit_keys
from penstock.config.load import Check, checked, parsed
from penstock.config.model import Document
from penstock.config.problems import ConfigError
from penstock.config.shape import DOCUMENT
from penstock.revisions.drafts import dump, make_draft
from penstock.revisions.keeping import keep_secrets
from penstock.revisions.vault import Json, Vault, is_reference


@dataclass(frozen=True)
class Configuration:
    """Nothing in it is ever changed, so successive ones share the entries that they have in common.
    That keeps an edit of one cheap among thousands."""

    document: Document
    public: Json  # with references in place of secrets, and every default filled in
    new_secrets: dict[str, str] = field(repr=False)


def build(
    data: object, vault: Vault, previous: Configuration | Json, also: Check | None = None
) -> Configuration:
    """`previous` gives the secrets that `data` leaves out."""
    old = previous if isinstance(previous, Configuration) else None
    before = previous.public if isinstance(previous, Configuration) else previous
    known = old.document if old else None
    refuse_excess(data, before if old else None, known)
    draft = make_draft(
        DOCUMENT, keep_secrets(data, before), (before, known) if old else None, vault
    )
    document = parsed(draft.data, draft.locate)
    draft.complete(document)
    checked(document, also, before, known)
    secrets: dict[str, str] = {}
    return Configuration(document, draft.publish(document, vault, secrets), secrets)


def require_fit_keys(data: object, vault: Vault) -> None:
    """For what a user has written, once `build` has taken it and so resolved its references."""
    kept = DOCUMENT.fields["ipsec"].entry.fields["psk"].secret
    assert kept
    unfit = find_unfit_keys(data, lambda key: is_reference(key) or vault.holds(kept.kind, key))
    if problems := list(unfit):
        raise ConfigError(problems)


def with_secrets(document: Document) -> Json:
    return dump(document)
