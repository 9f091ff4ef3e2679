"""What stands before every route: who is calling, whether they may, and the audit log.

It runs before the body is read, and a route that does not say what it needs cannot be made.
"""

import hmac
import logging
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from http import HTTPStatus
from ipaddress import IPv6Address, ip_address
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_dependant
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Message

from penstock.access.caller import CONSOLE, Caller, Role
from penstock.access.users import csrf_token_of
from penstock.app import audit_trail
from penstock.app.body import LARGE_BODY, SMALL_BODY, BoundedRequest
from penstock.app.context import Services, Visit
from penstock.app.lazy_route import LazyRoute
from penstock.app.problems import ProblemDetails, problem_response
from penstock.config.problems import ConfigError, Problem, quote
from penstock.errors import ForbiddenError, PenstockError

SESSION_COOKIE = "penstock_session"
CSRF_HEADER = "X-CSRF-Token"
SETUP_HEADER = "Penstock-Setup"
AT_CONSOLE = "penstock.console"  # in the scope of a request on the socket that only root reaches
ON_IDENTIFIED = "penstock.on_identified"  # in the scope: what to call once the caller is known
_READS = ("GET", "HEAD")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Need = Role | Literal["nobody", "session"]

log = logging.getLogger(__name__)


def needs(need: Need, *, large_body: bool = False) -> dict[str, Any]:
    """For a route's `openapi_extra`, so the schema says what the guard enforces."""
    ways = {"nobody": [], "session": ["session"]}.get(need, ["token", "session"])
    return {
        "x-role": need,
        "x-body-limit": LARGE_BODY if large_body else SMALL_BODY,
        "security": [{way: []} for way in ways],
    }


def make_router(tag: str, prefix: str = "/api/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": ProblemDetails, "description": "An error (RFC 9457)."}},
    )


class GuardedRoute(LazyRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        extra = options["openapi_extra"] or {}
        self._need: Need = extra["x-role"]
        self._limit: int = extra["x-body-limit"]
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        need, limit = self._need, self._limit
        gives_secrets = "export" in self.path or "backup" in self.path
        options = [parameter.alias for parameter in get_flat_dependant(self.dependant).query_params]

        async def guarded(plain: Request) -> Response:
            visit = _begin(plain)
            source = plain if need == "nobody" else _rechecked(plain, visit, need)
            request = BoundedRequest(source, limit)
            request.state.visit = visit
            turn = AsyncExitStack()
            try:
                if need != "nobody":
                    visit.caller = identify(request, visit.services)
                    if notify := request.scope.get(ON_IDENTIFIED):
                        notify()
                    _admit(request, visit.caller, need)
                if request.method not in _READS:
                    _refuse_other_sites(request)
                    _refuse_unknown_options(request, options)
                    if need == "nobody":
                        await request.body()  # first, so that a slow one holds up no other
                        await turn.enter_async_context(visit.services.turns.take(visit.client))
                response = await handle(request)
            except Exception as error:
                response = await run_in_threadpool(problem_response, error, request.with_lines)
            finally:
                await turn.aclose()
            is_throttled = response.status_code == HTTPStatus.TOO_MANY_REQUESTS
            if request.method not in _READS and (visit.caller or visit.detail or is_throttled):
                try:
                    await run_in_threadpool(audit_trail.record, request, visit, response, options)
                except PenstockError as error:
                    log.error("Cannot write the audit log: %s", error)
                    response = problem_response(error) if gives_secrets else response
            response.headers.update(_HEADERS)
            return response

        return guarded


def _rechecked(request: Request, visit: Visit, need: Role | Literal["session"]) -> Request:
    """Admits the caller again as the body ends. Otherwise a request that was held open would
    outlast their deletion, demotion or expiry."""

    async def receive() -> Message:
        message = await request.receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            try:
                visit.caller = identify(request, visit.services)
                _admit(request, visit.caller, need)
            except PenstockError as error:  # FastAPI would call it a fault of the body
                raise HTTPException(error.status, str(error)) from None
        return message

    return Request(request.scope, receive)


def _plain_address(end: tuple[str, int] | None) -> str | None:
    if not end:
        return None
    address = ip_address(end[0].partition("%")[0])
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    return str(mapped or address)


def _begin(request: Request) -> Visit:
    scope = {} if request.scope.get(AT_CONSOLE) else request.scope
    client, server = _plain_address(scope.get("client")), _plain_address(scope.get("server"))
    return Visit(request.app.state.services, None, client, server)


def identify(request: HTTPConnection, services: Services) -> Caller:
    if request.scope.get(AT_CONSOLE):
        return CONSOLE
    caller = None
    if authorization := request.headers.get("authorization"):
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() == "bearer":
            caller = services.tokens.caller_with(token.strip())
    elif cookie := request.cookies.get(SESSION_COOKIE):
        caller = services.users.caller_with(cookie)
    if not caller:
        detail = "Log in, or send a valid API token as `Authorization: Bearer TOKEN`."
        # So the web UI knows which form to show.
        headers = {SETUP_HEADER: "needed"} if services.setup.is_needed else None
        raise HTTPException(HTTPStatus.UNAUTHORIZED, detail, headers)
    return caller


def _admit(request: Request, caller: Caller, need: Role | Literal["session"]) -> None:
    if caller.kind == "user" and request.method not in _READS:
        expected = csrf_token_of(request.cookies[SESSION_COOKIE])
        if not hmac.compare_digest(
            request.headers.get(CSRF_HEADER, "").encode(), expected.encode()
        ):
            raise ForbiddenError(f"Send the session's `csrf_token` in the header {CSRF_HEADER}.")
    if need == "session":
        if caller.kind != "user":
            raise ForbiddenError("This route is for a user who has logged in, not for a token.")
    elif not caller.has(need):
        raise ForbiddenError(f"This needs the role `{need}`, and yours is `{caller.role}`.")


def _refuse_other_sites(request: Request) -> None:
    """Login has no CSRF token yet, and any site's form can send a body that reads as JSON."""
    if request.headers.get("sec-fetch-site") == "cross-site":
        raise ForbiddenError("A page of another site cannot do this: use the gateway's own.")


def _refuse_unknown_options(request: Request, options: list[str]) -> None:
    """A misspelt `dry_run` must not make the change."""
    for name in request.query_params:
        if name not in options:
            advice = f"it takes {', '.join(options) or 'none'}"
            cause = f"{quote(name)} is not a query parameter of this route; {advice}"
            raise ConfigError([Problem((), cause)])
