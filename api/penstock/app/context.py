"""What the routes work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request

from penstock.access.audit import Audit
from penstock.access.audit_revisions import OwnRevisions
from penstock.access.audit_throttled import ThrottledAttempts
from penstock.access.caller import Caller
from penstock.access.setup import SetupSecret
from penstock.access.throttle import Throttle, Turns
from penstock.access.tokens import Tokens
from penstock.access.users import Users
from penstock.channel.operations import Operations


@dataclass(frozen=True)
class Services:
    agent: Operations
    users: Users
    tokens: Tokens
    audit: Audit
    setup: SetupSecret
    renew_certificate: Callable[[], None] = lambda: None
    self_signed: str | None = None  # the certificate; None with plain HTTP
    listens_at: tuple[str, int] = ("127.0.0.1", 8080)
    throttle: Throttle = field(default_factory=Throttle)
    turns: Turns = field(default_factory=Turns)

    @cached_property
    def throttled(self) -> ThrottledAttempts:
        return ThrottledAttempts(self.audit)

    @cached_property
    def own_revisions(self) -> OwnRevisions:
        return OwnRevisions(self.audit, self.agent.revisions.entries)


@dataclass
class Visit:
    """One request. A route may add to what the audit log says of it."""

    services: Services
    caller: Caller | None
    client: str | None  # addresses; None at the console
    server: str | None
    detail: str | None = None

    @property
    def agent(self) -> Operations:
        return self.services.agent


async def _visit(request: Request) -> Visit:
    visit: Visit = request.state.visit
    return visit


ThisVisit = Annotated[Visit, Depends(_visit)]
