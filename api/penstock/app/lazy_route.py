"""A route whose parameters and reply are worked out when it is first used."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi.routing import APIRoute
from starlette.routing import compile_path, get_name
from starlette.types import Receive, Scope, Send

from penstock.lazy import once


class LazyRoute(APIRoute):
    """Until `build`, it has only what finds and names it. Building all would double the start."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.path, self.endpoint = path, endpoint
        self.path_regex, self.path_format, self.param_convertors = compile_path(path)
        self.name = options["name"] or get_name(endpoint)
        self.methods = set(options["methods"])
        self.build = once(partial(super().__init__, path, endpoint, **options))

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.build()
        await super().handle(scope, receive, send)
