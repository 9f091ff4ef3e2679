"""Throttled attempts, on their way into the audit log.

Anyone can make them, at any rate, so they must not each cost a write to the disk.
"""

import logging
import threading
from collections import Counter
from http import HTTPStatus

from penstock.access.audit import DISTINCT_THROTTLED, VARIOUS, Audit
from penstock.errors import PenstockError

GATHER_SECONDS = 30
REASON = "There were too many attempts, so the password was not checked."

log = logging.getLogger(__name__)


class ThrottledAttempts:
    """The first is written at once, and those that follow it together. For any thread."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._lock = threading.Lock()
        self._gathered: Counter[tuple[str, str | None, str, str | None]] = Counter()
        self._is_gathering = False

    def add(self, actor: str, address: str | None, action: str, detail: str | None) -> None:
        attempt = (actor, address, action, detail)
        with self._lock:
            if attempt not in self._gathered and len(self._gathered) >= DISTINCT_THROTTLED:
                attempt = (actor, VARIOUS, action, None)
            self._gathered[attempt] += 1
            was_gathering, self._is_gathering = self._is_gathering, True
        if not was_gathering:
            self._write_and_gather()

    def write(self) -> None:
        with self._lock:
            gathered, self._gathered = self._gathered, Counter()
        try:
            for (actor, address, action, detail), count in gathered.items():
                status = HTTPStatus.TOO_MANY_REQUESTS.value
                self._audit.record(actor, address, action, status, detail, REASON, count=count)
        except PenstockError as error:
            log.error("Cannot write the audit log: %s", error)

    def _write_and_gather(self) -> None:
        with self._lock:
            self._is_gathering = bool(self._gathered)
            if not self._is_gathering:
                return
        timer = threading.Timer(GATHER_SECONDS, self._write_and_gather)
        timer.daemon = True
        timer.start()
        self.write()
