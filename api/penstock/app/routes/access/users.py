"""Users."""

from typing import Annotated

from fastapi import Path, Query, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from penstock.access.caller import Role
from penstock.access.tokens import Token
from penstock.access.users import User
from penstock.app.context import ThisVisit
from penstock.app.fields import Form, Password
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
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
