"""A connection to charon, as the vici package needs it.

charon faces strangers, so its replies are bounded.
"""

import select
import socket
import time
from collections.abc import Callable, Sequence

_MEANWHILE_MS = 50
_LONGEST_MESSAGE, _LONGEST_REPLY = 512 << 10, 64 << 20
_TIMEOUTS_PER_REPLY = 3  # a listing is many messages


class Line:
    """The package would lift any timeout in the middle of a reply."""

    def __init__(self, own: socket.socket, timeout: float, meanwhile: Callable[[], None]) -> None:
        self._timeout = timeout
        self._meanwhile = meanwhile
        self._socket = own
        self._poller = select.poll()
        self._poller.register(own, select.POLLIN)
        self._reply_due, self._bytes_left = 0.0, 0

    def sendall(self, request: bytes, descriptors: Sequence[int] = ()) -> None:
        self._reply_due = time.monotonic() + _TIMEOUTS_PER_REPLY * self._timeout
        self._bytes_left = _LONGEST_REPLY
        if descriptors:
            socket.send_fds(self._socket, [request], descriptors)
        else:
            self._socket.sendall(request)

    def recv(self, count: int) -> bytes:
        if count > min(_LONGEST_MESSAGE, self._bytes_left):
            raise self._giving_up("its reply is too long")
        deadline = min(time.monotonic() + self._timeout, self._reply_due)
        while time.monotonic() < deadline:
            if self._poller.poll(_MEANWHILE_MS):
                received = self._socket.recv(count)
                self._bytes_left -= len(received)
                return received
            self._meanwhile()
        raise self._giving_up("timed out")

    def gettimeout(self) -> None:
        return None

    def settimeout(self, _seconds: float | None) -> None:
        return None

    def _giving_up(self, cause: str) -> OSError:
        self._timeout = 0  # the package tidies up with another request
        return OSError(cause)
