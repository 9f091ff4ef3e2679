"""When problems began and ended."""

from fastapi import Request
from fastapi.responses import JSONResponse

from penstock.app.context import ThisVisit
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Before, Limit, Page, page_of
from penstock.app.replies import Reply
from penstock.health.timeline import Event

router = make_router("status")


@router.get("/events", response_model=Page[Event], openapi_extra=needs("viewer"))
def list_events(
    request: Request, visit: ThisVisit, cursor: Before = None, limit: Limit = DEFAULT_LIMIT
) -> JSONResponse:
    """When each item of the status's `health` began and ended: the last 1,000, the newest first."""
    events = visit.agent.health.events(before=cursor, limit=limit + 1)
    return Reply(page_of(request, events, limit, lambda event: event.number))
