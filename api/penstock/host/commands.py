"""Runs `ip`, `nft` and other tools, never through a shell."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

from penstock.errors import PenstockError

PROTOCOL = 112  # marks a route or a rule as Penstock's
_PACKAGES = {"ip": "iproute2", "tc": "iproute2", "nft": "nftables", "setpriv": "util-linux"}


def find_tool(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if not path:
        raise PenstockError(
            f"`{name}` is missing: install the package {_PACKAGES.get(name, name)}."
        )
    return path


def _run(tool: str, arguments: Sequence[str], script: str = "") -> str:
    # In a session of its own, so that Ctrl-C cannot cut a step, or its undoing, in half.
    result = subprocess.run(
        [find_tool(tool), *arguments],
        input=script,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "LC_ALL": "C"},
        start_new_session=True,
        check=False,
    )
    if result.returncode == 0:
        return result.stdout
    reason, _, line = result.stderr.partition("Command failed -:")
    command = script.splitlines()[int(line.split()[0]) - 1] if line else " ".join(arguments)
    raise PenstockError(f"`{tool} {command}` failed: {' '.join(reason.split())}")


def run_tool(tool: str, *arguments: str) -> str:
    return _run(tool, arguments)


def ip(*arguments: str) -> None:
    _run("ip", arguments)


def ip_json(*arguments: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = json.loads(_run("ip", ["-json", *arguments]) or "[]")
    return entries


def ip_batch(commands: Sequence[str], family: int | None = None) -> None:
    """The lines may hold only numbers, addresses, and names that the model has restricted."""
    if commands:
        options = [f"-{family}"] if family else []
        _run("ip", [*options, "-batch", "-"], "\n".join(commands) + "\n")


def ip_each(commands: Sequence[Sequence[str]], family: int | None = None) -> None:
    """In order, and in one batch unless a word, such as another's name for a device, is unfit."""
    if all(re.fullmatch(r"[\w.:/-]+", word, re.ASCII) for words in commands for word in words):
        ip_batch([" ".join(words) for words in commands], family)
    else:
        for words in commands:
            ip(*([f"-{family}"] if family else []), *words)


def nft(commands: Sequence[dict[str, Any]]) -> str:
    """Applies all of the commands or none. They go as JSON, so any name stays a name."""
    script = json.dumps({"nftables": commands}, ensure_ascii=False)
    return _run("nft", ["--json", "--file", "-"], script)


def nft_list(kind: str, **which: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = json.loads(nft([{"list": {kind: which}}]))["nftables"]
    return entries
