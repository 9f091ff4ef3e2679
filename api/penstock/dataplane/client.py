"""A client for penstockd's control socket; see docs/control-socket.md."""

import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from typing import Any

from penstock.errors import PenstockError, describe
from penstock.host.sockets import short_address
from penstock.state import StateDirectory
from penstock.supervision.stop import Stop

# penstockd serves 16 connections, and drops one to admit another. Readers must leave room for the
# agent's own, since it takes a dataplane that drops one for lost.
MOST_READERS = 8
READERS = threading.Semaphore(MOST_READERS)
_LONGEST_REPLY = 64 << 20
_CONNECT_AGAIN_SECONDS = 0.01
_ASK_AGAIN_SECONDS = 0.002
_MEANWHILE_SECONDS = 0.05


class DataplaneError(PenstockError):
    """The dataplane refused a request, or did not answer it."""


class DataplaneUnreachableError(DataplaneError):
    """There was no answer."""

    status = HTTPStatus.SERVICE_UNAVAILABLE


class DataplaneTimeoutError(DataplaneUnreachableError):
    """It is there, but did not answer in time."""


def _why_silent(error: OSError | ValueError) -> str:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return "is not running"
    if isinstance(error, ConnectionError):
        return "stopped before it had answered"
    if isinstance(error, OSError):
        return f"cannot be reached: {describe(error).removesuffix('.')}"
    return "gave an answer that cannot be read"


def _unanswered(error: OSError | ValueError) -> DataplaneUnreachableError:
    if isinstance(error, TimeoutError):
        return DataplaneTimeoutError("The dataplane did not answer in time.")
    return DataplaneUnreachableError(f"The dataplane {_why_silent(error)}.")


class DataplaneClient:
    """Connects for each request, so one client serves any thread, and outlasts a restart."""

    def __init__(
        self,
        state_dir: str | os.PathLike[str],
        timeout: float = 30,
        stop: Stop | None = None,
        places: threading.Semaphore | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """A request holds one of the `places` while it is connected. Given a `stop`, it calls
        `meanwhile` often while it is kept waiting."""
        self._path = StateDirectory(state_dir).control_socket
        self._timeout = timeout
        self._stop = stop
        self._places = places
        self._meanwhile = meanwhile

    def is_listening(self) -> bool:
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as connection:
                self._connect(connection)
        except OSError:
            return False
        return True

    def request(self, op: str, *, descriptors: Sequence[int] = (), **fields: Any) -> dict[str, Any]:
        """Repeats a request for as long as the reply says `again`, as that of `commit` may."""
        deadline = time.monotonic() + self._timeout
        while "again" in (reply := self._exchange({"op": op, **fields}, descriptors)):
            fields |= reply["again"]
            try:
                self._wait(deadline, _ASK_AGAIN_SECONDS)
            except TimeoutError:
                raise DataplaneTimeoutError("The dataplane did not finish in time.") from None
        return reply

    @contextmanager
    def requesting(self, op: str, **fields: Any) -> Iterator[None]:
        """The dataplane works on it while the block runs."""
        with ExitStack() as held:
            connection = self._send(held, {"op": op, **fields}, ())
            yield
            self._receive(connection)

    def _exchange(self, request: dict[str, Any], descriptors: Sequence[int]) -> dict[str, Any]:
        with ExitStack() as held:
            return self._receive(self._send(held, request, descriptors))

    def _send(
        self, held: ExitStack, request: dict[str, Any], descriptors: Sequence[int]
    ) -> socket.socket:
        message = json.dumps(request, ensure_ascii=False).encode() + b"\n"
        try:
            if self._places:
                if not self._places.acquire(timeout=self._timeout):
                    raise TimeoutError("timed out")
                held.callback(self._places.release)
            connection = held.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM))
            self._connect(connection)
            sent = socket.send_fds(connection, [message], descriptors) if descriptors else 0
            if sent < len(message):
                connection.sendall(message[sent:])
        except (OSError, ValueError) as error:
            raise _unanswered(error) from None
        return connection

    def _receive(self, connection: socket.socket) -> dict[str, Any]:
        try:
            reply: dict[str, Any] = json.loads(self._read_line(connection))
        except (OSError, ValueError) as error:
            raise _unanswered(error) from None
        if not reply.get("ok"):
            raise DataplaneError(reply.get("error", "The dataplane refused a request."))
        return reply

    def _connect(self, connection: socket.socket) -> None:
        connection.settimeout(self._timeout)
        deadline = time.monotonic() + self._timeout
        with short_address(self._path) as address:
            while True:
                try:
                    return connection.connect(address)
                except BlockingIOError:  # its backlog is full, and Linux does not wait for room
                    self._wait(deadline, _CONNECT_AGAIN_SECONDS)

    def _wait(self, deadline: float, seconds: float, descriptors: Sequence[int] = ()) -> bool:
        """Returns whether one of the descriptors is readable."""
        if (remaining := deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        if not self._stop:
            time.sleep(seconds)
        elif self._stop.wait(min(seconds, remaining), descriptors):
            return True
        else:
            self._meanwhile()
        return False

    def _read_line(self, connection: socket.socket) -> bytearray:
        deadline = time.monotonic() + self._timeout
        line = bytearray()
        while not line.endswith(b"\n"):
            if self._stop and not self._wait(deadline, _MEANWHILE_SECONDS, [connection.fileno()]):
                continue
            if not (chunk := connection.recv(1 << 16)):
                raise ConnectionError("it closed the connection")
            line += chunk
            if len(line) > _LONGEST_REPLY:
                raise ValueError("its reply is too long")
            if not line.endswith(b"\n") and time.monotonic() > deadline:
                raise TimeoutError("timed out")
        return line
