"""Roles, and whoever is behind a request."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal, get_args

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may


@dataclass(frozen=True)
class Caller:
    kind: Literal["user", "token", "console"]
    name: str
    role: Role
    # What the tokens that it makes inherit: the user who answers for it, and a token's expiry.
    owner: str | None = field(default=None, compare=False)
    expires: float | None = field(default=None, compare=False)

    def has(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


CONSOLE = Caller("console", "root", "admin")


def lesser_role(*roles: Role) -> Role:
    return min(roles, key=ROLES.index)


def digest_of(credential: str) -> str:
    """For random credentials, which are too long to need a slow hash."""
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()
