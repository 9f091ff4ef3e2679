"""Printing. What came from a gateway or a file goes through here, and cannot drive a terminal."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

import click

_CONTROLS = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # Persian and emoji are spelt with them
_WIDEST_COLUMN = 48  # one long cell must not push all the other rows off the screen


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in _CONTROLS and character not in _JOINERS


def harmless(line: str, quoted: Callable[[str], str] = ascii) -> str:
    """Spells out control characters, and those that reverse or hide text, as `quoted` would."""
    if line.isprintable():
        return line
    return "".join(quoted(c)[1:-1] if _is_control(c) else c for c in line)


def harmless_lines(text: str, quoted: Callable[[str], str] = ascii) -> str:
    return "\n".join(harmless(line, quoted) for line in text.split("\n"))


def say(lines: Iterable[str], *, err: bool = False) -> None:
    click.echo("".join(f"{harmless(line)}\n" for line in lines), nl=False, err=err)


def say_json(data: object, *, indent: int | None = 2) -> None:
    """As bytes, because JSON is UTF-8 whatever the locale."""
    text = json.dumps(data, indent=indent, ensure_ascii=False)
    click.echo(harmless_lines(text, json.dumps).encode())


def _cells_taken(character: str) -> int:
    is_hangul_vowel_or_final = "\u1160" <= character <= "\u11ff"
    if is_hangul_vowel_or_final or unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells_taken, text))


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(text_of, value)) or "-"
    return "-" if value is None else str(value)


def _aligned(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [[harmless(text_of(value)) for value in row] for row in rows]
    widths = [min(max(map(width_of, c)), _WIDEST_COLUMN) for c in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (width - width_of(c)) for c, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()


def table(rows: Iterable[Mapping[str, object]], if_empty: str) -> list[str]:
    """The keys of a row are the headings."""
    if not (rows := list(rows)):
        return [if_empty]
    return list(_aligned([[name.upper() for name in rows[0]], *([*row.values()] for row in rows)]))


def facts(values: Mapping[str, object]) -> list[str]:
    """A label and a value on each line, for those that have a value."""
    return list(_aligned(item for item in values.items() if item[1] is not None))


def word_for(state: Mapping[str, object]) -> str:
    """For a peer or an IPsec tunnel."""
    return "up" if state["up"] else "disabled" if state["reason"] == "disabled" else "down"


def condition_of(state: Mapping[str, object]) -> str:
    if state["away"]:
        return "away"
    word, reason = word_for(state), state["reason"]
    return word if reason in (None, word) else f"{word}: {str(reason).replace('_', ' ')}"


def ranges(numbers: Iterable[int]) -> list[str]:
    """Such as 0-3 and 8."""
    grouped = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in run] for _, run in grouped]
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def first_few(items: Sequence[str], most: int = 4) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def link_text(is_up: bool, speed_mbps: int | None = None) -> str:
    if not is_up:
        return "down"
    return f"up, {speed_mbps / 1000:g} Gbit/s" if speed_mbps else "up"


def size(byte_count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if byte_count < 1024:
            return f"{byte_count:.{0 if unit == 'B' else 1}f} {unit}"
        byte_count /= 1024
    return f"{byte_count:.1f} TiB"


def moment(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def ago(timestamp: str | None) -> str:
    if timestamp is None:
        return "never"
    seconds = max((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds(), 0)
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
