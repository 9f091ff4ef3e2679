"""Works out tokens' owners from `created_by`, which is all that release 0.1 recorded."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from penstock.access.tokens import StoredToken


@dataclass(frozen=True)
class Origin:
    owner: str | None = None
    is_owner_deleted: bool = False


def trace_origins(
    tokens: Iterable[StoredToken],
    is_deleted: Callable[[str, float], bool],
    revoked_at: Mapping[str, float],
) -> dict[str, Origin]:
    """By digest. `is_deleted` is asked about the user who had a name at a time.

    Several tokens may have had the maker's name. The newest is taken, unless one was a deleted
    user's: that user may hold what it made.
    """
    origins: dict[str, Origin] = {}
    admin_tokens: dict[str, list[str]] = {}  # no others can make one
    for token in sorted(tokens, key=lambda token: token.created):
        kind, _, maker = token.created_by.partition(" ")
        possible = []
        if kind == "user":
            possible = [Origin(maker, is_deleted(maker, token.created))]
        elif kind == "token":
            possible = [
                origins[digest]
                for digest in reversed(admin_tokens.get(maker, []))
                if revoked_at.get(digest, math.inf) >= token.created
            ]
        origins[token.digest] = max(possible, key=lambda o: o.is_owner_deleted, default=Origin())
        if token.role == "admin":
            admin_tokens.setdefault(token.name, []).append(token.digest)
    return origins
