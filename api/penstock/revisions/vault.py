"""Secrets, and the references that stand for them wherever a document is shown or stored."""

import hmac
from collections.abc import Callable
from typing import Any

from penstock.config.problems import ConfigError, Location, Problem

Json = dict[str, Any]

REFERENCE_PREFIX = "secret:"


class Vault:
    """A reference depends on its secret's kind, so a private key cannot be passed off as a
    preshared key and then exported."""

    def __init__(self, key: bytes, look_up: Callable[[str], str | None]) -> None:
        self._key = key
        self._look_up = look_up

    def _reference(self, kind: str, secret: str) -> str:
        message = f"{kind} {secret}".encode(errors="surrogatepass")
        return REFERENCE_PREFIX + hmac.digest(self._key, message, "sha256")[:16].hex()

    def holds(self, kind: str, text: str) -> bool:
        """Whether a revision has had this secret, which may be given by its reference."""
        if text.strip().startswith(REFERENCE_PREFIX):
            return self._look_up(text.strip()) is not None
        return self._look_up(self._reference(kind, text)) is not None

    def hide(self, kind: str, section: Json, found: dict[str, str]) -> Json:
        """Changes the section in place, and adds its secret to `found`."""
        if secret := section.get(field := SECRET_FIELDS[kind]):
            section[field] = self._reference(kind, secret)
            found[section[field]] = secret
        return section

    def reveal(self, kind: str, section: object, location: Location) -> Any:
        """Takes anything, since it comes before validation."""
        field = SECRET_FIELDS[kind]
        if not isinstance(section, dict) or not isinstance(reference := section.get(field), str):
            return section
        if not (reference := reference.strip()).startswith(REFERENCE_PREFIX):
            return section
        secret = self._look_up(reference) if reference.isascii() else None
        if secret is None or self._reference(kind, secret) != reference:
            cause = "refers to no secret of this kind on this gateway: give the secret itself"
            if field == "psk":
                cause += f", which cannot begin with '{REFERENCE_PREFIX}'"
            raise ConfigError([Problem((*location, field), cause)])
        return {**section, field: secret}


# By kind: mostly the name under which the document holds such a section.
SECRET_FIELDS = {
    "management": "private_key",
    "wireguard": "private_key",
    "peers": "preshared_key",
    "ipsec": "psk",
    "ipsec-certificate": "private_key",
}
