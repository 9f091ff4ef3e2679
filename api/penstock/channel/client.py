"""The api's end of the socket. `server.py` says what travels on it."""

import json
import socket
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from inspect import Signature
from types import GenericAlias, SimpleNamespace
from typing import Any, ParamSpec

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic_core import to_jsonable_python

from penstock.channel.operations import Operations, declarations
from penstock.config.problems import Problem
from penstock.errors import PenstockError, UnavailableError

_NO_ANSWER = "The agent did not answer. Try again, and first see whether a change was made."

Arguments = ParamSpec("Arguments")


class AgentError(PenstockError):
    """The agent's refusal, as the api receives it."""

    def __init__(self, status: int, detail: str, problems: list[Any]) -> None:
        super().__init__(detail)
        self.status = HTTPStatus(status)
        self.problems = [
            Problem(tuple(location), cause, place=place, is_elsewhere=is_elsewhere)
            for location, cause, place, is_elsewhere in problems
        ]


@dataclass(frozen=True)
class _RemoteOperation:
    address: str
    name: str
    signature: Signature

    def __call__(self, *args: object, **kwargs: object) -> object:
        reply_type = _reply_type(self.signature.return_annotation)
        return reply_type.validate_json(self.exchange(*args, **kwargs))[0]

    def exchange(self, *args: object, **kwargs: object) -> bytes:
        """Waits as long as it takes, since giving up would not stop a change."""
        arguments = self.signature.bind(*args, **kwargs).arguments
        request = json.dumps([self.name, arguments], default=_plain, separators=(",", ":"))
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self.address)
                connection.sendall(request.encode() + b"\n")
                with connection.makefile("rb") as replies:
                    reply = replies.readline()
        except OSError:
            raise UnavailableError(_NO_ANSWER) from None
        if not reply.endswith(b"\n"):
            raise UnavailableError(_NO_ANSWER)
        if reply.startswith(b"{"):
            raise AgentError(**json.loads(reply))
        return reply


def _plain(value: object) -> object:
    """Pydantic would refuse broken text in an edit, of which the agent can say where it is."""
    return dict(value) if isinstance(value, BaseModel) else to_jsonable_python(value, fallback=str)


@cache
def _reply_type(result: object) -> TypeAdapter[tuple[object]]:
    return TypeAdapter(GenericAlias(tuple, (result,)), config=ConfigDict(val_json_bytes="base64"))


def agent_at(address: str) -> Operations:
    """Each call makes a connection of its own."""
    services: dict[str, Any] = defaultdict(SimpleNamespace)
    for service, name, signature in declarations():
        remote = _RemoteOperation(address, f"{service}.{name}", signature)
        setattr(services[service], name, remote)
    return Operations(**services)


def as_json(
    operation: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> bytes:
    """The result as the agent wrote it, for a caller that only passes it on."""
    assert isinstance(operation, _RemoteOperation)
    return operation.exchange(*args, **kwargs).removeprefix(b"[").removesuffix(b"]\n")
