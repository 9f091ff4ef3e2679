"""The agent's end of the socket. On each connection, a line of JSON goes each way.

A request is `["service.operation", {arguments}]`. A reply is `[result]`, or an object if refused.
"""

import errno
import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from penstock.channel.operations import Operations, declarations
from penstock.config.problems import ConfigError, place_of
from penstock.errors import (
    NotFoundError,
    PenstockError,
    describe,
    log_without_values,
)
from penstock.host.sockets import listen_at

_LONGEST_REQUEST = 256 << 20  # a body of the largest size, with every character escaped
_MOST_CALLERS = 64
_CALLER_SECONDS = 60  # for sending a request, or taking a reply

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Offer:
    arguments: type[BaseModel]
    run: Callable[..., object]


def _offers(operations: Operations) -> dict[str, _Offer]:
    """Only what is declared, whatever else a service has."""
    offers = {}
    for service, name, signature in declarations():
        fields: dict[str, Any] = {
            p.name: (p.annotation, ...) for p in signature.parameters.values()
        }
        arguments = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        offers[f"{service}.{name}"] = _Offer(arguments, getattr(getattr(operations, service), name))
    return offers


@contextmanager
def answering(path: Path, operations: Operations) -> Iterator[None]:
    """The directories above it decide who can reach the socket."""
    with listen_at(path, 0o666) as listener:
        acceptor = threading.Thread(target=_accept, args=(listener, _offers(operations)))
        acceptor.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
            path.unlink(missing_ok=True)


def _accept(listener: socket.socket, offers: Mapping[str, _Offer]) -> None:
    places = threading.Semaphore(_MOST_CALLERS)

    def serve(connection: socket.socket) -> None:
        try:
            with suppress(OSError), connection, connection.makefile("rb") as requests:
                connection.settimeout(_CALLER_SECONDS)
                connection.sendall(_answer(requests.readline(_LONGEST_REQUEST), offers))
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


def _answer(request: bytes, offers: Mapping[str, _Offer]) -> bytes:
    problems: list[object] = []
    try:
        name, arguments = json.loads(request)
        if not (offer := offers.get(name)):
            raise NotFoundError("The agent has no such operation.")
        result = offer.run(**dict(offer.arguments.model_validate(arguments)))
        return to_json([result], bytes_mode="base64") + b"\n"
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
    return json.dumps({"status": status, "detail": detail, "problems": problems}).encode() + b"\n"
