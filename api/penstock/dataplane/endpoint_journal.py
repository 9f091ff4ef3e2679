"""The file of learned endpoints: a line for each change, so that one costs little among many peers.

Each line has a checksum, so damage loses only the lines that it touches. Appending does not wait
for the disk: it outlasts any process, and a power cut loses only the latest lines.
"""

import json
import logging
import os
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from penstock.errors import PenstockError, describe
from penstock.state import write_private

SPARE_LINES = 1000  # beyond two for each endpoint, before the file is written anew
_RETRY_SECONDS = 30

log = logging.getLogger(__name__)

PeerId = tuple[str, str]  # its tunnel's name, and its public key


class Learned(NamedTuple):
    configured: str | None  # the peer's `endpoint` at that time
    address: str
    port: int
    local: str  # the gateway's address that the peer contacted


def _with_checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x} {text}\n"


def _line(peer: PeerId, learned: Learned | None) -> str:
    return _with_checksum(json.dumps([*peer, *(learned or ())]))


def _parse(line: str) -> tuple[PeerId, Learned | None]:
    text = line.rstrip("\n").partition(" ")[2]
    if line != _with_checksum(text):
        raise ValueError("wrong checksum")
    tunnel, public_key, *fields = json.loads(text)
    return (tunnel, public_key), Learned(*fields) if fields else None


class EndpointJournal:
    """A disk that fails costs a warning: what is in memory is written once it can be."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.entries: dict[PeerId, Learned] = {}
        self._lines = 0
        self._must_rewrite = False
        self._retry_at = 0.0  # 0 unless the latest write failed
        try:
            self._read()
        except FileNotFoundError:
            pass
        except OSError as error:
            log.warning("Learned endpoints are lost: %s", describe(error))
            self._must_rewrite = True

    def update(self, wanted: Mapping[PeerId, Learned | None]) -> None:
        """None forgets a peer's."""
        changes = {peer: new for peer, new in wanted.items() if new != self.entries.get(peer)}
        for peer, learned in changes.items():
            self._enter(peer, learned)
        if self._lines > 2 * len(self.entries) + SPARE_LINES:
            self._must_rewrite = True
        if changes and not self._must_rewrite:
            self._append(changes)
        self.flush()

    def flush(self, *, at_once: bool = False) -> None:
        """Writes whatever the file lacks. After a failure it pauses, unless told not to."""
        if not self._must_rewrite or (time.monotonic() < self._retry_at and not at_once):
            return
        try:
            write_private(self._path, "".join(_line(*entry) for entry in self.entries.items()))
        except (PenstockError, OSError) as error:
            if not self._retry_at:
                log.warning("Learned endpoints are kept only in memory: %s", describe(error))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        else:
            self._lines, self._must_rewrite, self._retry_at = len(self.entries), False, 0

    def _enter(self, peer: PeerId, learned: Learned | None) -> None:
        self._lines += 1
        if learned:
            self.entries[peer] = learned
        else:
            self.entries.pop(peer, None)

    def _read(self) -> None:
        with self._path.open(encoding="ascii", errors="replace") as file:
            for line in file:
                try:
                    self._enter(*_parse(line))
                except (ValueError, TypeError):
                    self._must_rewrite = True
        if self._must_rewrite:
            log.warning("%s is damaged: some learned endpoints may be lost", self._path)

    def _append(self, changes: Mapping[PeerId, Learned | None]) -> None:
        try:
            # Only a rewrite creates the file, since it makes it whole and private.
            with self._path.open("r+", encoding="ascii") as file:
                file.seek(0, os.SEEK_END)
                file.writelines(_line(*change) for change in changes.items())
        except OSError:
            self._must_rewrite = True
