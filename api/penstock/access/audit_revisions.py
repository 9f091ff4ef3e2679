"""Brings the revisions that no request made, such as automatic rollbacks, into the audit log.

The agent cannot write to that log, and may roll back while no api runs. So the api looks at the
history before it writes or shows entries, which also keeps them in order.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile

from penstock.access.audit import Audit
from penstock.errors import PenstockError
from penstock.views.changes import RevisionEntry

_PATIENCE_SECONDS = 2
_CALLERS = ("user ", "token ", "console ")  # whose requests have entries of their own
_FIRST_PAGE, _PAGE = 4, 1_000

# So many before a revision, the newest first.
History = Callable[[int | None, int], list[RevisionEntry]]


class OwnRevisions:
    """For any thread."""

    def __init__(self, audit: Audit, history: History) -> None:
        self._audit, self._history = audit, history
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._seen: int | None = None  # stored only with an entry, to spare the disk

    def catch_up(self) -> None:
        """An agent that hangs must not hold up a login. What is missed now comes the next time."""
        with self._lock:
            if not (self._reader and self._reader.is_alive()):
                self._reader = threading.Thread(target=self._read, name="audit", daemon=True)
                self._reader.start()
            reader = self._reader
        reader.join(_PATIENCE_SECONDS)

    def _read(self) -> None:
        with suppress(PenstockError):  # no agent, or a full disk
            self._enter_new()

    def _enter_new(self) -> None:
        seen = self._audit.noted_revision if self._seen is None else self._seen
        history = self._newest_first()
        if not (latest := next(history, None)):
            return
        # In an earlier release's log, what is older than its last entry would be out of place.
        last = self._audit.entries(None, 1) if seen is None else []

        def is_new(made: RevisionEntry) -> bool:
            return made.time > last[0].time if last else made.number > (seen or 0)

        new = [latest, *takewhile(is_new, history)] if is_new(latest) else []
        own = [made for made in new if made.number > 1 and not made.author.startswith(_CALLERS)]
        if own or seen is None or latest.number < seen:
            self._audit.note_revisions(reversed(own), latest.number)
        self._seen = latest.number

    def _newest_first(self) -> Iterator[RevisionEntry]:
        before, limit = None, _FIRST_PAGE
        while page := self._history(before, limit):
            yield from page
            before, limit = page[-1].number, _PAGE
