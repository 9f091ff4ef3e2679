"""Users, API tokens and the audit log."""

from typing import Annotated, Any

from fastapi import Path, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import AwareDatetime, Field

from penstock.access.audit_sentences import AuditEntry, Narrator
from penstock.access.caller import Role
from penstock.access.tokens import NewToken, Token
from penstock.access.users import User
from penstock.app.context import ThisVisit
from penstock.app.fields import Form, Password
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Before, Limit, Page, page_of
from penstock.config.problems import quote
from penstock.config.values import Name
from penstock.views import View

router = make_router("access")

UserName = Annotated[str, Path(description="The user's name, percent-encoded.")]
DryRun = Annotated[bool, Query(description="Only say which tokens it would lower or revoke.")]


class NewUser(Form):
    name: Name
    role: Role
    password: Password


class UserChange(Form):
    role: Role | None = None
    password: Password | None = None


class TokenRequest(Form):
    name: Name
    role: Role
    expires: AwareDatetime | None = Field(
        default=None, description="Left out, it lasts as long as the token that makes it, if any."
    )


class UserPreview(View):
    tokens: list[Token] = Field(description="Those that would be lowered or revoked, as they are.")


def _detail(parts: list[str | None], verb: str, tokens: list[Token], dry_run: bool) -> str | None:
    """For the audit log."""
    if tokens:
        numbers = ", ".join(str(token.id) for token in tokens)
        parts = [*parts, f"{verb} token{'s' if len(tokens) > 1 else ''} {numbers}"]
    text = ", ".join(filter(None, parts)).capitalize()
    return f"Dry run: {text or 'No tokens'}" if dry_run else text or None


@router.get("/users", openapi_extra=needs("admin"))
def list_users(visit: ThisVisit) -> Page[User]:
    """All users, on one page."""
    return Page(items=visit.services.users.all())


@router.post("/users", status_code=201, openapi_extra=needs("admin"))
def create_user(body: NewUser, visit: ThisVisit) -> User:
    """Adds a user. The first must be an admin."""
    visit.detail = f"User {quote(body.name)}, {body.role}"
    user = visit.services.users.create(body.name, body.role, body.password)
    visit.services.setup.spend()
    return user


@router.patch("/users/{name:path}", openapi_extra=needs("admin"))
def change_user(
    name: UserName, body: UserChange, visit: ThisVisit, dry_run: DryRun = False
) -> User | UserPreview:
    """Changes the role, at once, and lowers the user's tokens to it; or the password, which ends
    the user's sessions."""
    users = visit.services.users
    changes = [body.role and f"role {body.role}", body.password and "a new password"]
    visit.detail = _detail(changes, "lowers", [], dry_run)  # in case it is refused
    tokens = users.tokens_at_stake(name, body.role or users.get(name).role)
    visit.detail = _detail(changes, "lowers", tokens, dry_run)
    return UserPreview(tokens=tokens) if dry_run else users.change(name, body.role, body.password)


@router.delete(
    "/users/{name:path}",
    status_code=204,
    responses={200: {"model": UserPreview, "description": "After a dry run."}},
    openapi_extra=needs("admin"),
)
def delete_user(name: UserName, visit: ThisVisit, dry_run: DryRun = False) -> Response:
    """Removes a user, ends their sessions and revokes their tokens."""
    tokens = visit.services.users.tokens_at_stake(name, None)
    visit.detail = _detail([], "revokes", tokens, dry_run)
    if dry_run:
        return JSONResponse(UserPreview(tokens=tokens).model_dump(mode="json"))
    visit.services.users.delete(name)
    return Response(status_code=204)


@router.get("/tokens", openapi_extra=needs("admin"))
def list_tokens(visit: ThisVisit) -> Page[Token]:
    """All valid tokens, on one page."""
    return Page(items=visit.services.tokens.all())


@router.post("/tokens/export", status_code=201, openapi_extra=needs("admin"))
def create_token(body: TokenRequest, visit: ThisVisit) -> NewToken:
    """Makes a token, and shows it this once."""
    assert visit.caller
    token = visit.services.tokens.create(body.name, body.role, visit.caller, body.expires)
    visit.detail = token.summary()
    return token


@router.delete("/tokens/{number}", status_code=204, openapi_extra=needs("admin"))
def revoke_token(number: Annotated[int, Path(ge=1, le=2**53)], visit: ThisVisit) -> None:
    """Revokes it, at once."""
    visit.services.tokens.revoke(number)


@router.get("/audit", response_model=Page[AuditEntry], openapi_extra=needs("admin"))
def list_audit_log(
    request: Request,
    visit: ThisVisit,
    cursor: Before = None,
    limit: Limit = DEFAULT_LIMIT,
    dry_runs: Annotated[bool, Query(description="False leaves out those not refused.")] = True,
) -> dict[str, Any]:
    """Every request but a read, every attempt to log in, and every revision that the gateway made
    by itself; the newest first. An actor's repeated refusals are folded into one entry."""
    services = visit.services
    services.throttled.write()
    services.own_revisions.catch_up()
    routes = [
        (method, route.path_format, route.name)
        for route in request.app.routes
        if isinstance(route, APIRoute)
        for method in route.methods
    ]
    narrator = Narrator(routes, services.audit.token_name)
    entries = list(map(narrator.describe, services.audit.entries(cursor, limit + 1, dry_runs)))
    return page_of(request, entries, limit, lambda entry: entry.id)
