"""Asks the dataplane for its `pulse` again and again, on one connection, and never waits."""

import json
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from penstock.host.sockets import short_address

_QUESTION = b'{"op": "pulse"}\n'
_LONGEST_REPLY = 1 << 16


class PulseLine:
    def __init__(self, control_socket: Path) -> None:
        self._path = control_socket
        self._connection: socket.socket | None = None  # with a question under way
        self._line = b""
        self._ask()

    def take(self) -> dict[str, Any] | None:
        """The answer to the last question, if it has come. Then it asks again."""
        reply = None
        try:
            if self._connection:
                self._line += (chunk := self._connection.recv(_LONGEST_REPLY))
                if chunk and not chunk.endswith(b"\n"):
                    return None
                reply = json.loads(self._line.decode())
        except BlockingIOError:
            return None
        except (OSError, ValueError):
            self.close()
        self._ask()
        return reply if reply and reply["ok"] else None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _ask(self) -> None:
        self._line = b""
        if self._connection:
            with suppress(OSError):  # the dataplane has dropped it to admit another
                self._connection.send(_QUESTION)
                return
            self.close()
        try:
            self._connection = socket.socket(
                socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK
            )
            with short_address(self._path) as address:
                self._connection.connect(address)
            self._connection.send(_QUESTION)
        except OSError:
            self.close()
