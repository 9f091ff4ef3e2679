"""The latest lines of the log, in memory."""

import logging
import os
import threading
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from penstock.views import View

MOST_ENTRIES = 500
_LONGEST_MESSAGE = 4_000

Level = Literal["info", "warning", "error"]
Source = Literal["agent", "api", "penstockd"]


class LogEntry(View):
    time: datetime
    level: Level
    source: Source
    message: str = Field(description=f"Its first {_LONGEST_MESSAGE:,} characters.")


def newest_first(entries: Iterable[LogEntry]) -> list[LogEntry]:
    return sorted(entries, key=lambda entry: entry.time, reverse=True)[:MOST_ENTRIES]


class RecentLog(logging.Handler):
    """For any thread."""

    def __init__(self, source: Source) -> None:
        super().__init__(logging.INFO)
        self._source = source
        self._lines: deque[tuple[float, Level, str]] = deque(maxlen=MOST_ENTRIES)

    def emit(self, record: logging.LogRecord) -> None:
        """Without a traceback's exception, whose message could hold a secret."""
        level: Level = "info"
        if record.levelno >= logging.WARNING:
            level = "error" if record.levelno >= logging.ERROR else "warning"
        self.add(record.created, level, record.getMessage())

    def add(self, unix_time: float, level: Level, message: str) -> None:
        # A file's name may hold surrogates, which JSON replies cannot.
        text = message[:_LONGEST_MESSAGE].encode(errors="replace").decode().strip()
        self._lines.append((unix_time, level, text))

    def entries(self) -> list[LogEntry]:
        return [
            LogEntry(
                time=datetime.fromtimestamp(at, UTC), level=level, source=self._source, message=text
            )
            for at, level, text in reversed(self._lines.copy())
        ]


def keep_logs(control_socket: Path) -> list[RecentLog]:
    """The agent's and the dataplane's, from now on. Call it before the first launch."""
    own = RecentLog("agent")
    logging.getLogger("penstock").addHandler(own)
    return [own, _follow_dataplane(control_socket)]


def _follow_dataplane(control_socket: Path) -> RecentLog:
    """penstockd copies its standard error to a FIFO, which outlasts the agent as it does."""
    path, recent = Path(f"{control_socket}.log"), RecentLog("penstockd")
    try:
        if not path.is_fifo():
            path.unlink(missing_ok=True)
            os.mkfifo(path, 0o600)
        fifo = os.open(path, os.O_RDWR)  # as a writer too, so that it never ends
    except OSError as error:  # a full disk must not keep the gateway down
        recent.add(datetime.now(UTC).timestamp(), "warning", f"No log: {error.strerror}.")
        return recent
    threading.Thread(target=_copy_lines, args=(fifo, recent), name="log", daemon=True).start()
    return recent


def _copy_lines(fifo: int, recent: RecentLog) -> None:
    with open(fifo, "rb", buffering=0) as lines:
        while line := lines.readline(_LONGEST_MESSAGE):
            unix_ms, _, text = line.partition(b" ")
            message = text.decode(errors="replace").removeprefix("penstockd: ")
            if unix_ms.isdigit() and len(unix_ms) <= 14 and message.strip():
                recent.add(
                    min(int(unix_ms) / 1000, datetime.now(UTC).timestamp()), "warning", message
                )
