"""Writes strongSwan's settings files, so that no value can be read as anything else."""

from collections.abc import Iterator, Mapping

Settings = Mapping[str, "Settings | str | None"]  # None is left out

_INDENT = "    "


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def secret(text: str) -> str:
    """Even in quotes, swanctl takes what follows `0x` for hex, and what follows `0s` for Base64."""
    is_plain = text.isprintable() and text[:2].lower() not in ("0x", "0s")
    return quoted(text) if is_plain else f"0x{text.encode().hex()}"


def comment(text: str) -> str:
    return f"# {''.join(c if c.isprintable() else ' ' for c in text)}".rstrip()


def lines_of(settings: Settings, depth: int = 0) -> Iterator[str]:
    indent = _INDENT * depth
    for name, value in settings.items():
        if isinstance(value, str):
            yield f"{indent}{name} = {value}"
        elif value is not None:
            yield f"{indent}{name} {{"
            yield from lines_of(value, depth + 1)
            yield f"{indent}}}"
