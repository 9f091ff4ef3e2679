"""What Penstock's plugin reports of negotiations; dataplane/strongswan/reports.c writes it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

_READ_BYTES = 1 << 16
_LONGEST_LINE = 4096


class Report(BaseModel):
    """A stranger can cause one, and choose its identities and proposals."""

    event: Literal[
        "established", "changed", "no_reply", "not_installed", "we_refused", "they_refused"
    ]
    address: str  # the far end's
    connection: str | None = None  # none until the identities have picked one
    sa: int | None = None  # the unique id of an IKE SA that is `established`
    # The rest is of a refusal.
    error: str = ""  # strongSwan's name of the notification
    is_first_exchange: bool = False
    has_expected_identity: bool = False
    has_authenticated: bool = False  # the far end has, before it refused us
    their_id: str | None = None  # both as a tunnel would spell them
    our_id: str | None = None
    our_address: str | None = None
    # Of the request that we refused.
    asks_for_another: bool = False  # its own identity is right, and the one that it asks for is not
    # It has authenticated, but its first exchange does not fit the connection: nothing in its
    # `offer` does, or our `choice` was by another connection's settings.
    misfit: Literal["offer", "choice"] | None = None
    proposals: str = ""
    their_selectors: str = ""
    our_selectors: str = ""


class Reports:
    """A FIFO, so that it outlasts the agent as charon does."""

    def __init__(self, path: Path) -> None:
        if not path.is_fifo():
            path.unlink(missing_ok=True)
            os.mkfifo(path, 0o600)
        # As a writer too, so that it never ends.
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_CLOEXEC)
        self._rest = b""

    def read(self) -> list[Report]:
        """Some of those that have come. It does not wait."""
        try:
            data = os.read(self.descriptor, _READ_BYTES)
        except BlockingIOError:
            return []
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[:_LONGEST_LINE]
        reports = []
        for line in lines:
            with suppress(ValidationError):
                reports.append(Report.model_validate_json(line))
        return reports

    def close(self) -> None:
        os.close(self.descriptor)
