"""The socket between the api and the agent: on each connection, a line of JSON each way."""

import errno
import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from penstock.config.problems import ConfigError, Problem, place_of
from penstock.errors import PenstockError, UnavailableError, describe, log_without_values
from penstock.host.sockets import listen_at

_LONGEST_REQUEST = 256 << 20  # a body of the largest size, with every character escaped
_MOST_CALLERS = 64
_CALLER_SECONDS = 60  # for sending a request, or taking a reply

log = logging.getLogger(__name__)


class AgentError(PenstockError):
    """The agent's refusal, as the api receives it."""

    def __init__(self, status: int, detail: str, problems: list[Any]) -> None:
        super().__init__(detail)
        self.status = HTTPStatus(status)
        self.problems = [
            Problem(tuple(location), cause, place=place, is_elsewhere=is_elsewhere)
            for location, cause, place, is_elsewhere in problems
        ]


def _line(message: object) -> bytes:
    return json.dumps(message, default=to_jsonable_python, separators=(",", ":")).encode() + b"\n"


class AgentClient:
    def __init__(self, address: str) -> None:
        self._address = address

    def call(self, operation: str, **arguments: object) -> Any:
        """Waits as long as it takes, since giving up would not stop a change."""
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self._address)
                connection.sendall(_line([operation, arguments]))
                with connection.makefile("rb") as replies:
                    reply = json.loads(replies.readline())
        except (OSError, ValueError):
            raise UnavailableError(
                "The agent did not answer. Try again, and first see whether a change was made."
            ) from None
        if "error" in reply:
            raise AgentError(**reply["error"])
        return reply["result"]


@contextmanager
def answering(path: Path, operations: Mapping[str, Callable[..., object]]) -> Iterator[None]:
    """The directories above it decide who can reach the socket."""
    with listen_at(path, 0o666) as listener:
        acceptor = threading.Thread(target=_accept, args=(listener, operations))
        acceptor.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
            path.unlink(missing_ok=True)


def _accept(listener: socket.socket, operations: Mapping[str, Callable[..., object]]) -> None:
    places = threading.Semaphore(_MOST_CALLERS)

    def serve(connection: socket.socket) -> None:
        try:
            with suppress(OSError), connection, connection.makefile("rb") as requests:
                connection.settimeout(_CALLER_SECONDS)
                connection.sendall(_answer(requests.readline(_LONGEST_REQUEST), operations))
        finally:
            places.release()

    while places.acquire():
        try:
            # Not daemons: one that Python cut off inside Pydantic would abort the process.
            threading.Thread(target=serve, args=(listener.accept()[0],)).start()
        except (OSError, RuntimeError) as error:
            if getattr(error, "errno", None) == errno.EINVAL:  # the listener has been shut
                return
            places.release()
            time.sleep(0.1)  # descriptors or threads have run out


def _answer(request: bytes, operations: Mapping[str, Callable[..., object]]) -> bytes:
    problems: list[object] = []
    try:
        name, arguments = json.loads(request)
        return _line({"result": operations[name](**arguments)})
    except PenstockError as error:
        status, detail = error.status, str(error)
        if isinstance(error, ConfigError):
            problems = [(p.location, p.cause, p.place, p.is_elsewhere) for p in error.problems]
    except ValidationError as error:
        fields = "; ".join(place_of(e["loc"]) for e in error.errors()[:3])
        status, detail = HTTPStatus.BAD_REQUEST, f"The agent refused the request's {fields}."
    except OSError as error:
        status, detail = HTTPStatus.SERVICE_UNAVAILABLE, describe(error)
    except Exception as error:
        log_without_values(log, error)
        status, detail = HTTPStatus.INTERNAL_SERVER_ERROR, "The agent failed; its log says where."
    return _line({"error": {"status": status, "detail": detail, "problems": problems}})
