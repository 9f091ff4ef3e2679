"""The seed file on the boot partition: for a machine whose console nobody can reach."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from penstock.config.checks.psks import is_template
from penstock.config.load import read_file, validate
from penstock.config.problems import ConfigError, Problem
from penstock.errors import PenstockError, describe
from penstock.revisions import difference
from penstock.revisions.configuration import build
from penstock.revisions.store import Authorship, Store
from penstock.state import write_private

MIN_SECRET_LENGTH = 12
# Notepad and TextEdit add an ending, which Windows and macOS then hide.
_NAMES = [f"penstock.{kind}{ending}" for kind in ("yaml", "yml") for ending in ("", ".txt")]
_ADDRESSING = {"addresses", "gateway"}  # a router goes with its subnet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Seed:
    system: dict[str, Any] = field(default_factory=dict)  # only the fields that it gives
    secret: str | None = field(default=None, repr=False)


def seed_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.name.lower() in _NAMES]


def read_seed(folder: Path) -> Seed:
    files = seed_files(folder)
    if len(files) > 1:
        raise PenstockError(f"There are both {files[0].name} and {files[1].name}: remove one.")
    return read_file(files[0], _interpret) if files else Seed()


def plant_secret(folder: Path, secret_file: Path) -> None:
    """The api removes it again if there is an account. The agent reports a bad seed file."""
    with suppress(PenstockError, OSError):
        if secret := read_seed(folder).secret:
            write_private(secret_file, secret + "\n")


def store_seed(folder: Path, store: Store) -> str | None:
    """Makes a revision of a new or edited seed file. Returns why it could not."""
    try:
        settings = read_seed(folder).system
        if edited := _edited(settings, store.seed):
            latest = store.document(store.latest)
            base = latest if store.fallback is None else store.document(store.fallback)
            new = build({**base, "system": base["system"] | edited}, store.vault, base)
            if steps := difference.compare(latest, new.public):
                store.append(latest, new, Authorship("The seed file", difference.summarise(steps)))
        store.note_seed(settings)
    except (PenstockError, OSError) as error:
        log.error("The seed file is not used: %s", describe(error))
        return describe(error)
    return None


def _edited(settings: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """The other fields may have been changed on the gateway since, and stay as they are."""
    names = {name for name, value in settings.items() if (name, value) not in before.items()}
    if names & _ADDRESSING:
        names |= _ADDRESSING
    return {name: value for name, value in settings.items() if name in names}


def _interpret(data: object) -> Seed:
    if data is None:
        return Seed()
    if not isinstance(data, dict):
        raise ConfigError([Problem((), "must be fields, each written as `name: value`")])
    given = dict(data)
    secret = given.pop("secret", None)
    if secret is not None and not isinstance(secret, str):
        raise ConfigError([Problem(("secret",), "must be text: put it in quotes")])
    if secret is not None and len(secret.strip()) < MIN_SECRET_LENGTH:
        cause = f"must have at least {MIN_SECRET_LENGTH} characters"
        raise ConfigError([Problem(("secret",), cause)])
    if secret is not None and is_template(secret):
        raise ConfigError([Problem(("secret",), "is a template that was not expanded")])
    try:
        system = validate({"version": 1, "system": given}).system
    except ConfigError as error:
        raise ConfigError([replace(p, location=p.location[1:]) for p in error.problems]) from None
    settings = system.model_dump(mode="json", include=set(given))
    if "addresses" in given:  # a router goes with its subnet
        settings.setdefault("gateway", None)
    return Seed(settings, secret and secret.strip())
