"""Dropped packets, by reason."""

from penstock.app.context import ThisVisit
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.telemetry.drops import DropReport

router = make_router("status")


@router.get("/drops", openapi_extra=needs("viewer"))
def list_drops(visit: ThisVisit) -> Page[DropReport]:
    """Every reason with its explanation, count, rate and latest samples; current ones first."""
    return Page[DropReport](items=visit.agent.telemetry.drops())
