"""Keeps handshake timestamps rising across a restart, even if the clock was set back."""

import logging

from penstock.errors import PenstockError
from penstock.state import StateDirectory

MARGIN_MS = 2000  # for timestamps sent after the last poll

log = logging.getLogger(__name__)


class TimestampFloor:
    def __init__(self, state: StateDirectory) -> None:
        self._state = state
        self._latest_sent = state.read_timestamp_floor()
        self._handed_out = 0
        self._can_store = True

    def for_new_dataplane(self) -> int:
        self._handed_out = self._latest_sent + MARGIN_MS if self._latest_sent else 0
        return self._handed_out

    def observe(self, reported_ms: int) -> None:
        # Our own floor comes back until a handshake is sent; storing it would pile margins up.
        if reported_ms <= max(self._latest_sent, self._handed_out):
            return
        self._latest_sent = reported_ms
        try:
            self._state.store_timestamp_floor(reported_ms)
            self._can_store = True
        except (PenstockError, OSError) as error:
            if self._can_store:  # a full disk must not stop the gateway, nor flood its log
                log.warning("%s", error)
            self._can_store = False
