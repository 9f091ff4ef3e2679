"""Reading a document that has not been validated yet, and so may hold anything."""

from typing import Any

NONE = "none"  # in place of a secret, removes it
_CERTIFICATE_FIELDS = ("certificate", "remote_ca")


def text_in(section: object, name: str) -> str:
    value = section.get(name) if isinstance(section, dict) else None
    return value.strip() if isinstance(value, str) else ""


def list_in(section: object, name: str, limit: int | None = None) -> list[Any]:
    """Empty for whatever validation is going to refuse."""
    items = section.get(name) if isinstance(section, dict) else None
    return items if isinstance(items, list) and len(items) <= (limit or len(items)) else []


def uses_certificates(section: object) -> bool:
    return any(text_in(section, name) for name in _CERTIFICATE_FIELDS)


def removes(section: object, secret: str) -> bool:
    """Without certificates a `psk` cannot go, and `none` can only be a key that is stored."""
    return text_in(section, secret) == NONE and (secret != "psk" or uses_certificates(section))
