"""Replies that FastAPI does not validate, as the agent has built them from their types."""

from collections.abc import Callable
from typing import ParamSpec

from fastapi.responses import JSONResponse
from pydantic_core import to_json

from penstock.channel.client import as_json

Arguments = ParamSpec("Arguments")


class Reply(JSONResponse):
    """Its content is JSON already, or plain data with models anywhere in it."""

    def render(self, content: object) -> bytes:
        return content if isinstance(content, bytes) else to_json(content)


def relayed(
    operation: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Reply:
    """The agent's result as the body, unread."""
    return Reply(as_json(operation, *args, **kwargs))
