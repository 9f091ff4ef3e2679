"""The audit log."""

from typing import Annotated, Any

from fastapi import Query, Request
from fastapi.routing import APIRoute

from penstock.access.audit_sentences import AuditEntry, Narrator
from penstock.app.context import ThisVisit
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Before, Limit, Page, page_of

router = make_router("access")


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
