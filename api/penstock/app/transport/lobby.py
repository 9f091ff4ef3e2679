"""The limit on connections whose callers have not yet shown who they are.

Each takes a descriptor and, with TLS, a third of a MiB, even if it never sends a byte. Refusing
new ones would shut administrators out, so an old one from the busiest source makes room instead.
"""

import gc
import socket
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from penstock.access.throttle import source_of
from penstock.app.guard import ON_IDENTIFIED

MOST_STRANGERS = 512
_ACCEPTED_AT_ONCE = 16
_ACCEPTED_BETWEEN_COLLECTIONS = 128


class _Connection(socket.socket):
    def __init__(self, plain: socket.socket, client: Any, strangers: "_Strangers") -> None:
        super().__init__(fileno=plain.detach())
        self.source = source_of(client[0])
        self.ends = client[:2], self.getsockname()[:2]
        self._strangers = strangers

    def close(self) -> None:
        self._strangers.pop(self, None)
        super().close()


_Strangers = dict[_Connection, None]  # the oldest first


class Lobby(socket.socket):
    """A listener, for the event loop's thread. Uvicorn hears of a connection only after TLS."""

    def __init__(self, listener: socket.socket, places: int = MOST_STRANGERS) -> None:
        super().__init__(fileno=listener.detach())
        self._places = places
        self._strangers: _Strangers = {}
        self._calls = self._accepted = 0

    def accept(self) -> tuple[socket.socket, Any]:
        # asyncio would take thousands in a row, before it frees one or reads a request.
        self._calls += 1
        if self._calls % (_ACCEPTED_AT_ONCE + 1) == 0:
            raise BlockingIOError
        plain, client = super().accept()
        self._accepted += 1
        if self._accepted % _ACCEPTED_BETWEEN_COLLECTIONS == 0:
            gc.collect()  # a failed handshake leaves its buffers in a cycle, which is seldom swept
        if len(self._strangers) >= self._places:
            self._make_room()
        connection = _Connection(plain, client, self._strangers)
        self._strangers[connection] = None
        return connection, client

    def around(self, app: ASGIApp) -> ASGIApp:
        """Lets the guard take a known caller's connection out of the lobby."""

        async def marked(scope: Scope, receive: Receive, send: Send) -> None:
            admit = partial(self._admit, (scope["client"], scope["server"]))
            await app({**scope, ON_IDENTIFIED: admit}, receive, send)

        return marked

    def _admit(self, ends: object) -> None:
        for connection in [c for c in self._strangers if c.ends == ends]:
            del self._strangers[connection]

    def _make_room(self) -> None:
        counts = Counter(connection.source for connection in self._strangers)
        oldest = max(self._strangers, key=lambda connection: counts[connection.source])
        del self._strangers[oldest]
        with suppress(OSError):  # its client has reset it
            oldest.shutdown(socket.SHUT_RDWR)  # the event loop then closes it
