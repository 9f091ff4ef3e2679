"""API tokens. Only their digests are kept."""

import secrets
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from penstock.access.caller import Caller, Role, digest_of, lesser_role
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.values import Name
from penstock.database import Database
from penstock.errors import ForbiddenError, NotFoundError, PenstockError
from penstock.views import View

MAX_TOKENS = 1_000
_PREFIX = "pst_"  # so that secret scanners can know one
_LATEST_TIME = 2**33
_IS_VALID = "NOT revoked AND (expires IS NULL OR expires > ?)"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Token(View):
    id: int
    name: str
    role: Role
    created: datetime
    created_by: str
    owner: str | None = Field(
        description="The user who made it, directly or through other tokens; null for root's."
    )
    expires: datetime | None

    def summary(self) -> str:
        """For the audit log."""
        until = f", until {self.expires:%Y-%m-%d %H:%M:%S} UTC" if self.expires else ""
        return f"Token {self.id}, {quote(self.name)}, {self.role}{until}"


class NewToken(Token):
    token: str = Field(description="Shown this once.")


class StoredToken(BaseModel):
    digest: Digest
    name: Name
    role: Role
    created: float = Field(ge=0, le=_LATEST_TIME)
    created_by: str = Field(max_length=200)
    owner: Name | None = None
    expires: float | None = Field(default=None, ge=0, le=_LATEST_TIME)


def _expiry(wanted: datetime | None, maker: Caller) -> float | None:
    """A token cannot escape its expiry by making another."""
    if wanted is None:
        return maker.expires
    if (expires := wanted.timestamp()) <= time.time():
        cause = "must be in the future, by the gateway's clock"
    elif maker.expires is not None and expires > maker.expires:
        cause = "must not be later than that of the token which makes it"
    elif expires > _LATEST_TIME:
        cause = "is too far off: leave it out, and the token never expires"
    else:
        return expires
    raise ConfigError([Problem(("expires",), cause)])


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, name: str, role: Role, by: Caller, expires: datetime | None = None
    ) -> NewToken:
        token = _PREFIX + secrets.token_urlsafe(32)
        stored = StoredToken(
            digest=digest_of(token),
            name=name,
            role=role,
            created=time.time(),
            created_by=str(by),
            owner=by.owner,
            expires=_expiry(expires, by),
        )
        with self._database.transaction():
            is_admin = "SELECT 1 FROM users WHERE name = ? AND role = 'admin'"
            if by.owner and not self._database.rows(is_admin, by.owner):  # since it was admitted
                raise ForbiddenError("You are no longer an admin.")
            if len(self._live()) >= MAX_TOKENS:
                raise PenstockError(f"There are {MAX_TOKENS:,} tokens already: revoke some.")
            self.restore(stored)
            (row,) = self._database.rows("SELECT * FROM tokens WHERE digest = ?", stored.digest)
        return NewToken(**row, token=token)

    def all(self) -> list[Token]:
        return [Token(**row) for row in self._live()]

    def exceeding(self, owner: str, role: Role | None) -> list[Token]:
        """A user's tokens that may do more than that role; with none, all of them."""
        owned = (token for token in self.all() if token.owner == owner)
        return [t for t in owned if role is None or lesser_role(t.role, role) != t.role]

    def limit(self, owner: str, role: Role | None) -> None:
        """Lowers a user's tokens to that role; with none, revokes them.

        Expired ones too, since the clock may be set back.
        """
        query = "SELECT id, role FROM tokens WHERE owner = ? AND NOT revoked"
        for number, own in self._database.rows(query, owner):
            if role is None:
                self.revoke(number)
            elif lesser_role(own, role) != own:
                self._database.run("UPDATE tokens SET role = ? WHERE id = ?", role, number)

    def revoke(self, number: int) -> None:
        """Its digest stays, so that restoring a backup cannot bring it back."""
        if not self._database.run(
            "UPDATE tokens SET revoked = 1 WHERE id = ? AND NOT revoked", number
        ):
            raise NotFoundError(f"There is no token {number}.")

    def caller_with(self, token: str) -> Caller | None:
        query = f"SELECT name, role, owner, expires FROM tokens WHERE digest = ? AND {_IS_VALID}"
        rows = self._database.rows(query, digest_of(token), time.time())
        return Caller("token", *rows[0]) if rows else None

    def stored(self) -> list[StoredToken]:
        return [StoredToken(**row) for row in self._live()]

    def knows(self, token: StoredToken) -> bool:
        """Revoked or not."""
        return bool(self._database.rows("SELECT 1 FROM tokens WHERE digest = ?", token.digest))

    def restore(self, token: StoredToken) -> bool:
        """Returns whether it was unknown here."""
        return bool(
            self._database.run(
                "INSERT OR IGNORE INTO tokens"
                " (digest, name, role, created, created_by, owner, expires)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(token.digest, token.name, token.role, token.created, token.created_by),
                *(token.owner, token.expires),
            )
        )

    def revoked_digests(self, most: int) -> list[str]:
        """Of the newest tokens that are revoked, the oldest first."""
        query = "SELECT digest FROM tokens WHERE revoked ORDER BY id DESC LIMIT ?"
        return [row[0] for row in reversed(self._database.rows(query, most))]

    def note_revoked(self, digests: Iterable[str]) -> None:
        """Elsewhere. One that is valid here stays so."""
        for digest in digests:
            self._database.run(
                "INSERT INTO tokens (digest, name, role, created, created_by, revoked)"
                " SELECT ?, '', 'viewer', 0, '', 1"
                " WHERE NOT EXISTS (SELECT 1 FROM tokens WHERE digest = ?)",
                *(digest, digest),
            )

    def _live(self) -> list[Any]:
        query = f"SELECT * FROM tokens WHERE {_IS_VALID} ORDER BY id"
        return self._database.rows(query, time.time())
