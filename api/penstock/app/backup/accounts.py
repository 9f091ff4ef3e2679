"""Which of a backup's users and tokens a restore adds. It undoes nothing that was done here."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from penstock.access.caller import lesser_role
from penstock.access.makers import Origin, trace_origins
from penstock.access.tokens import StoredToken, Tokens
from penstock.access.users import StoredUser, User, Users
from penstock.backup import Content
from penstock.config.problems import ConfigError, Problem, quote
from penstock.views import View


class WithheldToken(View):
    name: str
    reason: Literal["revoked", "expired", "owner_deleted"]


@dataclass
class Additions:
    users: list[StoredUser] = field(default_factory=list)
    tokens: list[StoredToken] = field(default_factory=list)
    users_withheld: list[User] = field(default_factory=list)
    tokens_withheld: list[WithheldToken] = field(default_factory=list)
    users_kept: list[str] = field(default_factory=list)  # here already
    tokens_kept: list[str] = field(default_factory=list)


def plan_accounts(
    content: Content, revive: Collection[str], users: Users, tokens: Tokens
) -> Additions:
    theirs = {user.name: user for user in content.users}
    here, deleted = {user.name: user for user in users.stored()}, set(users.deleted_names())
    plan = Additions()
    for user in theirs.values():
        if user.name in here:
            plan.users_kept.append(user.name)
        elif user.name in deleted and user.name not in revive:
            plan.users_withheld.append(User(**user.model_dump()))
        else:
            plan.users.append(user)

    # A namesake stands in for the backup's user, as a new machine's first account does; but not
    # for one who was deleted.
    owners = {
        name: user
        for name, user in (here | {user.name: user for user in plan.users}).items()
        if name in theirs and (name not in deleted or user.created == theirs[name].created)
    }
    origins, valid = _origins(content), {token.digest for token in tokens.stored()}
    plan.tokens_kept = [token.name for token in content.tokens if token.digest in valid]
    for token in {t.digest: t for t in content.tokens if t.digest not in valid}.values():
        name, is_owner_deleted = origins[token.digest].owner, origins[token.digest].is_owner_deleted
        if token.expires is not None and token.expires <= time.time():
            plan.tokens_withheld.append(WithheldToken(name=token.name, reason="expired"))
        elif tokens.knows(token):
            plan.tokens_withheld.append(WithheldToken(name=token.name, reason="revoked"))
        elif name is not None and (is_owner_deleted or name not in owners):
            plan.tokens_withheld.append(WithheldToken(name=token.name, reason="owner_deleted"))
        else:
            role = lesser_role(token.role, owners[name].role, theirs[name].role) if name else None
            plan.tokens.append(token.model_copy(update={"owner": name, "role": role or token.role}))
    return plan


def restore_accounts(
    content: Content, revive: Collection[str], users: Users, tokens: Tokens
) -> Additions:
    """All or nothing, and planned anew, as a user may have been deleted since any earlier plan."""
    with users.transaction():
        plan = plan_accounts(content, revive, users, tokens)
        for user in plan.users:
            users.restore(user)
        for token in plan.tokens:
            tokens.restore(token)
        if content.removed:
            users.note_deleted(content.removed.users)
            tokens.note_revoked(content.removed.tokens)
    return plan


def check_revivals(content: Content, revive: Collection[str], users: Users) -> None:
    """A name that would do nothing is refused, so that nobody counts on it."""
    theirs, problems = {user.name for user in content.users}, []
    for name in revive:
        if name not in theirs:
            problems.append(Problem(("revive",), f"the backup has no user {quote(name)}"))
        elif users.find(name):
            cause = f"there is a user {quote(name)} already, and a restore changes no user"
            problems.append(Problem(("revive",), cause))
    if problems:
        raise ConfigError(problems)


def _origins(content: Content) -> dict[str, Origin]:
    if content.removed is not None:
        return {token.digest: Origin(token.owner) for token in content.tokens}
    created = {user.name: user.created for user in content.users}
    return trace_origins(
        content.tokens, lambda name, since: name not in created or created[name] > since, {}
    )
