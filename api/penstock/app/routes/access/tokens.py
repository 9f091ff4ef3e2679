"""API tokens."""

from typing import Annotated

from fastapi import Path
from pydantic import AwareDatetime, Field

from penstock.access.caller import Role
from penstock.access.tokens import NewToken, Token
from penstock.app.context import ThisVisit
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.config.values import Name

router = make_router("access")


class TokenRequest(Form):
    name: Name
    role: Role
    expires: AwareDatetime | None = Field(
        default=None, description="Left out, it lasts as long as the token that makes it, if any."
    )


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
