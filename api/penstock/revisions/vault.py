"""Secrets, and the references that stand for them wherever a document is shown or stored."""

import hmac
from collections.abc import Callable
from typing import Any

from penstock.config.marks import Kept
from penstock.config.problems import ConfigError, Location, Problem
from penstock.config.shape import Shape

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

    def holds(self, kind: str, secret: str) -> bool:
        """Whether a revision has had it."""
        return self._look_up(self._reference(kind, secret)) is not None

    def hide(self, shape: Shape, value: Any, found: dict[str, str]) -> Any:
        """Adds the secrets that it replaces to `found`."""

        def hidden(kept: Kept, secret: Any, _location: Location) -> object:
            if secret is None:
                return None
            found[reference := self._reference(kept.kind, secret)] = secret
            return reference

        return _map_secrets(shape, value, (), hidden)

    def reveal(self, shape: Shape, value: object, location: Location) -> Any:
        """Takes anything, since it comes before validation. Makes those that are generated."""
        return _map_secrets(shape, value, location, self._revealed)

    def _revealed(self, kept: Kept, value: object, location: Location) -> object:
        if value is None and kept.generate:
            return kept.generate()
        if not isinstance(value, str) or not is_reference(reference := value.strip()):
            return value
        secret = self._look_up(reference) if reference.isascii() else None
        if secret is None or self._reference(kept.kind, secret) != reference:
            cause = "refers to no secret of this kind on this gateway: give the secret itself"
            if location[-1] == "psk":
                cause += f", which cannot begin with '{REFERENCE_PREFIX}'"
            raise ConfigError([Problem(location, cause)])
        return secret


def is_reference(text: str) -> bool:
    return text.strip().startswith(REFERENCE_PREFIX)


def _map_secrets(
    shape: Shape, value: Any, location: Location, change: Callable[[Kept, Any, Location], object]
) -> Any:
    """A copy. `change` is also asked about a secret that a section leaves out."""
    if not shape.has_secrets:
        return value
    if shape.item and isinstance(value, list):
        return [_map_secrets(shape.item, v, (*location, i), change) for i, v in enumerate(value)]
    if shape.item and isinstance(value, dict):
        return {k: _map_secrets(shape.item, v, (*location, k), change) for k, v in value.items()}
    if shape.secret:
        return change(shape.secret, value, location)
    if not isinstance(value, dict):
        return value
    section = dict(value)
    for name, field in shape.fields.items():
        if field.has_secrets:
            changed = _map_secrets(field, value.get(name), (*location, name), change)
            if changed is not None:
                section[name] = changed
    return section
