"""Requests to the API, and its errors as sentences."""

import json
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import httpx

from penstock.config.problems import Problem
from penstock.errors import PenstockError

_PREFIX = "/api/v1/"
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class RefusedError(PenstockError):
    """An RFC 9457 reply."""

    def __init__(self, code: int, details: dict[str, Any]) -> None:
        self.code = code
        self.problems = [_problem(error) for error in details["errors"]]
        super().__init__("\n".join(map(str, self.problems)) or details["detail"])


def _problem(error: dict[str, Any]) -> Problem:
    parts = error["pointer"].split("/")[1:]
    location = tuple(int(part) if part.isdecimal() else part for part in parts)
    return Problem(location, error["detail"], error["line"])


class Client:
    """Paths are below /api/v1."""

    def __init__(
        self, http: httpx.Client, place: str, advice_for: Callable[[Exception], str]
    ) -> None:
        self._http = http
        self._place = place
        self._advice_for = advice_for

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, **query)

    def items(self, path: str, **query: object) -> Iterator[Any]:
        """Of all pages, each fetched when it is needed."""
        page = self.get(path, **query)
        yield from page["items"]
        while page["next"]:
            page = self.get(page["next"].removeprefix(_PREFIX))
            yield from page["items"]

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        /,
        **query: Any,
    ) -> Any:
        """`if_match` is sent as a header, and whatever is None not at all."""
        headers = {"Content-Type": "application/json"}
        if tag := query.pop("if_match", None):
            headers["If-Match"] = tag
        given = urlencode({k: v for k, v in query.items() if v is not None}, errors="replace")
        url = _PREFIX + path + ("&" if "?" in path else "?") * bool(given) + given
        content = None if body is None else json.dumps(body)
        try:
            response = self._http.request(method, url, content=content, headers=headers)
        except httpx.InvalidURL:
            raise PenstockError("That name or search is too long.") from None
        except httpx.RequestError as error:
            may_have_acted = method != "GET" and not query.get("dry_run")
            if may_have_acted and not isinstance(error, _NEVER_SENT):
                raise PenstockError(
                    f"The gateway {self._place} did not answer, and may have made the change:"
                    " see `penstock status` and `penstock audit`."
                ) from None
            advice = self._advice_for(error)
            raise PenstockError(f"Cannot reach the gateway {self._place}: {advice}.") from None
        return self._content_of(response)

    def _content_of(self, response: httpx.Response) -> Any:
        if response.status_code == HTTPStatus.NO_CONTENT:
            return None
        try:
            content = response.json()
            if response.is_success:
                return content
            refusal = RefusedError(response.status_code, content)
        except (ValueError, LookupError, TypeError):
            raise PenstockError(
                f"What answers {self._place} is not Penstock's API (HTTP {response.status_code}):"
                " check the address."
            ) from None
        if refusal.code == HTTPStatus.UNAUTHORIZED:
            raise PenstockError(
                "The gateway does not accept the token: make one with `penstock token create`."
            )
        raise refusal
