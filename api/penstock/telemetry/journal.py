"""Where the graphs' history outlasts the agent: a line for each record, with a checksum.

While the agent runs, the file is on a file system in memory. That survives a kill, and costs the
disk nothing. A clean stop moves it to the state directory, which also survives a reboot.
"""

import logging
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from penstock.errors import PenstockError, describe
from penstock.state import write_private
from penstock.telemetry.span import HISTORY_SECONDS

Record = tuple[str, str]  # its kind, and JSON

_MOST_APPENDED_BYTES = 8 << 20

log = logging.getLogger(__name__)


def _line(record: Record) -> str:
    text = " ".join(record)
    return f"{zlib.crc32(text.encode()):08x} {text}\n"


class Journal:
    """For one thread. A file that cannot be read or written costs a warning, and the history."""

    def __init__(self, in_memory: Path, on_disk: Path) -> None:
        self._in_memory = in_memory
        self._on_disk = on_disk
        self._descriptor: int | None = None
        self._appended_bytes = 0
        self._rewrite_at = 0.0
        self._has_warned = False

    def read(self) -> Iterator[Record]:
        path = self._in_memory if os.path.exists(self._in_memory) else self._on_disk
        is_damaged = False
        try:
            with path.open(encoding="utf-8", errors="replace") as file:
                for line in file:
                    kind, _, text = line.rstrip("\n").partition(" ")[2].partition(" ")
                    if line == _line((kind, text)):
                        yield kind, text
                    else:
                        is_damaged = True
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            log.warning("The graphs' history is lost: %s", describe(error))
        if is_damaged:
            log.warning("%s is damaged: the graphs may lack some of their history", path)

    @property
    def needs_rewriting(self) -> bool:
        """At first, and whenever much of the file may have grown too old to be of use."""
        return time.monotonic() >= self._rewrite_at or self._appended_bytes > _MOST_APPENDED_BYTES

    def rewrite(self, records: Iterable[Record]) -> None:
        self._stop_appending()
        self._appended_bytes, self._rewrite_at = 0, time.monotonic() + HISTORY_SECONDS
        try:
            write_private(self._in_memory, "".join(map(_line, records)))
            self._descriptor = os.open(self._in_memory, os.O_WRONLY | os.O_APPEND)
        except (PenstockError, OSError) as error:
            self._give_up(error)

    def append(self, records: Iterable[Record]) -> None:
        if self._descriptor is not None:
            lines = "".join(map(_line, records)).encode()
            try:
                self._appended_bytes += os.write(self._descriptor, lines)
            except OSError as error:
                self._give_up(error)

    def close(self, records: Iterable[Record]) -> None:
        """If the disk will not take them, the file in memory stays for the next run."""
        self._stop_appending()
        try:
            if text := "".join(map(_line, records)):
                write_private(self._on_disk, text)
        except (PenstockError, OSError) as error:
            log.warning("The graphs' history will not survive a reboot: %s", describe(error))
        else:
            with suppress(OSError):
                self._in_memory.unlink()

    def _stop_appending(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _give_up(self, error: Exception) -> None:
        """Until the next rewrite."""
        self._stop_appending()
        if not self._has_warned:
            log.warning("The graphs' history will not survive a crash: %s", describe(error))
        self._has_warned = True
