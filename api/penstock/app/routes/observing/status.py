"""How the gateway is doing."""

from typing import Literal

from fastapi import Request
from fastapi.responses import JSONResponse, PlainTextResponse

from penstock.app.context import ThisVisit, Visit
from penstock.app.guard import make_router, needs
from penstock.app.metrics import MEDIA_TYPE, render_metrics
from penstock.app.replies import relayed
from penstock.app.shared import shared
from penstock.errors import PenstockError
from penstock.views import View
from penstock.views.status import Status

router = make_router("status", prefix="")


class Health(View):
    status: Literal["ok", "unavailable"]


def _is_healthy(visit: Visit) -> bool:
    try:
        return visit.agent.status.is_healthy()
    except PenstockError:
        return False


@router.get(
    "/healthz",
    response_model=Health,
    responses={503: {"model": Health}},
    openapi_extra=needs("nobody"),
)
@router.head("/healthz", include_in_schema=False, openapi_extra=needs("nobody"))
async def get_health(request: Request, visit: ThisVisit) -> JSONResponse:
    """200 while the dataplane runs the current revision, whatever the traffic or links."""
    healthy = await shared(request, _is_healthy, visit)
    return JSONResponse({"status": "ok" if healthy else "unavailable"}, 200 if healthy else 503)


def _scrape(visit: Visit) -> bytes:
    return render_metrics(visit.agent.status.read(), visit.agent.metrics.counters())


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=needs("viewer"))
async def get_metrics(request: Request, visit: ThisVisit) -> PlainTextResponse:
    """For Prometheus. Scrapes that overlap share one reading."""
    return PlainTextResponse(await shared(request, _scrape, visit), media_type=MEDIA_TYPE)


@router.get("/api/v1/status", response_model=Status, openapi_extra=needs("viewer"))
def get_status(visit: ThisVisit) -> JSONResponse:
    """Health, warnings, ports, tunnels and drops."""
    return relayed(visit.agent.status.read)


@router.get("/api/v1/openapi.json", response_model=dict[str, object], openapi_extra=needs("viewer"))
def get_schema(request: Request) -> JSONResponse:
    """This API's schema."""
    return JSONResponse(request.app.openapi())
