"""The beginnings and ends of problems. Every event passes through `Timeline.publish`.

The file has an event on each line. It is appended to, and rewritten when it holds twice as many as
are kept.
"""

import logging
import os
import time
from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from penstock.errors import PenstockError, describe
from penstock.state import write_private
from penstock.views import View
from penstock.views.status import HealthItem

MOST_EVENTS = 1_000
_LONGEST_FILE = 32 << 20
_RETRY_SECONDS = 60
_LEVELS = {"critical": logging.ERROR, "warning": logging.WARNING, "notice": logging.WARNING}

log = logging.getLogger(__name__)


class Event(View):
    number: int = Field(ge=1, le=2**53)
    time: datetime
    change: Literal["began", "ended"]
    item: HealthItem = Field(description="As it was then, without its `tunnels`.")
    lasted_seconds: int | None = Field(default=None, description="For one that ended.")


def _duration(seconds: int) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"


class Timeline:
    """For one thread at a time. A disk that fails costs a warning, and is tried again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self.unended: dict[str, Event] = {}  # by item; they outlast their place among the latest
        self._appended = 0
        self._rewrite_at: float | None = None
        self._has_complained = False
        self._load()

    def newest(self, before: int | None, limit: int) -> list[Event]:
        return [e for e in reversed(self._events) if before is None or e.number < before][:limit]

    def publish(self, item: HealthItem, lasted_seconds: int | None = None) -> None:
        """Its beginning or, given how long it lasted, its end."""
        event = Event(
            number=self._events[-1].number + 1 if self._events else 1,
            time=datetime.now(UTC).replace(microsecond=0),
            change="began" if lasted_seconds is None else "ended",
            item=item.model_copy(update={"tunnels": []}),
            lasted_seconds=lasted_seconds,
        )
        if lasted_seconds is None:
            log.log(_LEVELS[item.severity], "%s", item.text)
        else:
            log.info("Ended after %s: %s", _duration(lasted_seconds), item.sentence)
        self._take(event)
        self._append(event)

    def rename(self, moves: Mapping[str, tuple[str, str]]) -> None:
        """Gives beginnings that have no end yet a new id and link, by their old id."""
        moved: dict[int, Event] = {}
        for old, (item_id, link) in moves.items():
            event = self.unended.pop(old)
            item = event.item.model_copy(update={"id": item_id, "link": link})
            moved[event.number] = event.model_copy(update={"item": item})
        if moved:
            self.unended |= {event.item.id: event for event in moved.values()}
            self._events = deque((moved.get(e.number, e) for e in self._events), MOST_EVENTS)
            self._rewrite_at = 0
            self.tend()

    def tend(self) -> None:
        if self._rewrite_at is None or time.monotonic() < self._rewrite_at:
            return
        events = {event.number: event for event in (*self.unended.values(), *self._events)}
        try:
            write_private(self._path, "".join(_line(events[number]) for number in sorted(events)))
        except (PenstockError, OSError) as error:
            if not self._has_complained:
                log.warning("Events are kept only in memory: %s", describe(error))
            self._has_complained, self._rewrite_at = True, time.monotonic() + _RETRY_SECONDS
        else:
            self._has_complained, self._rewrite_at, self._appended = False, None, 0

    def _take(self, event: Event) -> None:
        self._events.append(event)
        if event.change == "began":
            self.unended[event.item.id] = event
        else:
            self.unended.pop(event.item.id, None)

    def _append(self, event: Event) -> None:
        if self._rewrite_at is not None:
            return
        try:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with open(descriptor, "a", encoding="utf-8") as file:
                file.write(_line(event))
        except OSError:
            self._rewrite_at = 0  # half a line may be there
        self._appended += 1
        if self._appended >= MOST_EVENTS:
            self._rewrite_at = 0

    def _load(self) -> None:
        try:
            with self._path.open("rb") as file:
                content = file.read(_LONGEST_FILE)
        except FileNotFoundError:
            return
        except OSError as error:
            log.warning("Earlier events are lost: %s", describe(error))
            self._rewrite_at = 0
            return
        *lines, unfinished = content.split(b"\n")
        is_damaged = bool(unfinished)
        for line in lines:
            try:
                self._take(Event.model_validate_json(line))
            except ValidationError:
                is_damaged = True
        self._appended = len(lines) - len(self._events)
        if is_damaged:
            log.warning("%s is damaged: some events may be lost", self._path)
            self._rewrite_at = 0


def _line(event: Event) -> str:
    return event.model_dump_json() + "\n"
