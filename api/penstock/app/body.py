"""A request's body: JSON or YAML, whatever its Content-Type says, and within the limits."""

from dataclasses import replace
from http import HTTPStatus
from typing import Any, NoReturn

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from penstock.config.load import read_text
from penstock.config.problems import ConfigError, Problem
from penstock.config.reading import syntax
from penstock.config.reading.syntax import MAX_VALUES

SMALL_BODY, LARGE_BODY = 128 << 10, 64 << 20


class BodyError(HTTPException):
    """FastAPI lets only this family through while it reads a body."""

    def __init__(self, cause: str, line: int | None, status: int = HTTPStatus.BAD_REQUEST) -> None:
        place = f"Line {line} of the body" if line else "The body"
        super().__init__(status, f"{place} {cause}.")
        self.problems = [Problem((), cause, line)]


def _refuse(cause: str, line: int | None = None) -> NoReturn:
    raise BodyError(cause, line) from None


def _refuse_size(cause: str) -> NoReturn:
    raise BodyError(cause, None, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


class BoundedRequest(Request):
    def __init__(self, plain: Request, limit: int) -> None:
        # With no Content-Type, FastAPI calls `json`. `curl -d` sends a form's, whatever the data.
        headers = [header for header in plain.scope["headers"] if header[0] != b"content-type"]
        super().__init__({**plain.scope, "headers": headers}, plain.receive)
        self._limit = limit
        self._content: bytes | None = None
        self._yaml: str | None = None

    async def body(self) -> bytes:
        if self._content is None:
            self._check_size(int(self.headers.get("content-length", 0)))
            content = bytearray()
            try:
                async for chunk in self.stream():
                    content += chunk
                    self._check_size(len(content))
            except ClientDisconnect:
                _refuse("was cut short: send it again")
            self._content = bytes(content)
        return self._content

    async def json(self) -> Any:
        data, self._yaml = await run_in_threadpool(parse_body, await self.body())
        return data

    def with_lines(self, problems: list[Problem]) -> list[Problem]:
        """YAML is written by people, who look for a field by its line."""
        if self._yaml is None or not problems:
            return problems
        lines = syntax.find_lines(self._yaml, [problem.location for problem in problems])
        return [
            problem if problem.line or problem.is_elsewhere else replace(problem, line=line)
            for problem, line in zip(problems, lines, strict=True)
        ]

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            _refuse_size(f"is larger than this route's limit of {self._limit:,} bytes")


def parse_body(content: bytes) -> tuple[Any, str | None]:
    """Returns the data, and its text if that was YAML."""
    # Counted first, since parsing millions of empty lists would take seconds and gigabytes.
    if max(sum(map(content.count, (b",", b"[", b"{"))), content.count(b"- ")) > MAX_VALUES:
        _refuse_size(f"holds over {MAX_VALUES:,} values")
    try:
        text = syntax.decode(content)
        try:
            return syntax.parse_json(text), None
        except syntax.NotJsonError:
            if syntax.is_meant_as_json(text):
                raise
        return read_text(text, lambda data: data), text
    except ConfigError as error:
        _refuse(error.problems[0].cause, error.problems[0].line)
