"""What systemd's journal holds: for the console, and for the support bundle."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from penstock.errors import PenstockError
from penstock.host.commands import run_tool

_PARTS = {
    "penstock-storage.service": "Setting up the disk",
    "penstock-namespace.service": "Setting up the management network",
    "penstock-agent.service": "The agent",
    "penstock-api.service": "The API",
}
_UNIT_FAILED = "d9b373ed55a64feb8242e02dbe79a49c"  # systemd's SD_MESSAGE_UNIT_FAILURE_RESULT
_LINES_SEARCHED, _LINES_OF_A_CAUSE, _LINES_IN_BUNDLE = 400, 3, 10_000


@dataclass(frozen=True)
class Failure:
    part: str
    result: str  # systemd's word, such as `exit-code` or `watchdog`
    last_lines: list[str]


def read_log(lines: int, *options: str) -> str:
    """Each line with its time and its source."""
    style = ("--output=short-iso", "--no-hostname", "--quiet")
    return run_tool("journalctl", *style, f"--lines={lines}", *options)


def logs_for_bundle() -> dict[str, str]:
    """By file name. The journal goes back past a reboot, which is often what needs explaining."""
    files = {}
    for name, options in {"journal.txt": (), "kernel.txt": ("--dmesg",)}.items():
        try:
            files[name] = read_log(_LINES_IN_BUNDLE, *options)
        except PenstockError as error:
            files[name] = str(error)
    return files


def failures_since(monotonic_time: float) -> list[Failure]:
    """The last failure of each part that the web UI needs."""
    output: dict[str, list[str]] = {unit: [] for unit in _PARTS}
    failures: dict[str, Failure] = {}
    for unit, entry in _entries():
        if entry.get("MESSAGE_ID") == _UNIT_FAILED:
            lines, output[unit] = output[unit][-_LINES_OF_A_CAUSE:], []
            if int(entry["__MONOTONIC_TIMESTAMP"]) / 1e6 >= monotonic_time:
                failures[unit] = Failure(_PARTS[unit], entry["UNIT_RESULT"], lines)
        elif entry.get("_PID") != "1":
            output[unit] += _text_of(entry.get("MESSAGE")).splitlines()
    return [failures[unit] for unit in _PARTS if unit in failures]


def _entries() -> Iterator[tuple[str, dict[str, Any]]]:
    options = ("--boot", "--quiet", "--output=json", f"--lines={_LINES_SEARCHED}")
    text = run_tool("journalctl", *options, *(f"--unit={unit}" for unit in _PARTS))
    # Not `splitlines`, which also splits at characters that JSON leaves inside a string.
    for entry in map(json.loads, filter(None, text.split("\n"))):
        if (unit := entry.get("UNIT") or entry.get("_SYSTEMD_UNIT")) in _PARTS:
            yield unit, entry


def _text_of(message: str | list[int] | None) -> str:
    """journalctl gives bytes for what is not printable, and null for what is very long."""
    return bytes(message).decode(errors="replace") if isinstance(message, list) else message or ""
