"""The load on the stages, once or as a stream, and the traffic of a tunnel or a peer."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Path, Query, Request
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from penstock.app.context import ThisVisit, Visit
from penstock.app.guard import identify, make_router, needs
from penstock.app.replies import relayed
from penstock.app.shared import shared
from penstock.channel.client import as_json
from penstock.errors import PenstockError
from penstock.telemetry.rates import Rates
from penstock.telemetry.sampler import Sample
from penstock.telemetry.traffic import Traffic

_EVENTS = "text/event-stream"
_RECHECK_SECONDS = 2  # for how long a stream outlasts its token or session

router = make_router("status", prefix="/api/v1/telemetry")


@router.get("", response_model=Rates, openapi_extra=needs("viewer"))
def get_telemetry(visit: ThisVisit) -> JSONResponse:
    """The load on each stage, core and queue, over a fifth of a second."""
    return relayed(visit.agent.telemetry.rates)


@router.get("/sample", response_model=Sample, openapi_extra=needs("viewer"))
def get_sample(visit: ThisVisit) -> JSONResponse:
    """The same, with a point for graphs and a sentence on what limits the gateway."""
    return relayed(visit.agent.telemetry.next_sample, outwait_slowness=True)


@router.get("/traffic/{tunnel}", response_model=Traffic, openapi_extra=needs("viewer"))
def get_traffic(
    visit: ThisVisit,
    tunnel: Annotated[str, Path(description="A WireGuard or IPsec tunnel's name.")],
    peer: Annotated[str | None, Query(description="The name of one of its peers.")] = None,
) -> JSONResponse:
    """The last five minutes' traffic of a tunnel, or of one peer."""
    return relayed(visit.agent.telemetry.traffic, tunnel, peer)


@router.get(
    "/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {_EVENTS: {}}}},
    openapi_extra=needs("viewer"),
)
async def stream_telemetry(
    request: Request,
    visit: ThisVisit,
    seconds: Annotated[int | None, Query(ge=0, le=86_400, description="End after so long.")] = None,
) -> StreamingResponse:
    """Server-sent events: `history`, a list of the last five minutes' points, and then a `sample`
    five times a second, or `waiting` while the dataplane is down."""
    history = _event(
        "history", await run_in_threadpool(lambda: as_json(visit.agent.telemetry.history))
    )
    end = time.monotonic() + (float("inf") if seconds is None else seconds)

    async def events() -> AsyncIterator[bytes]:
        yield history
        checked_at = time.monotonic()
        while time.monotonic() < end:
            yield await shared(request, _next_event, visit)
            if time.monotonic() > checked_at + _RECHECK_SECONDS:
                checked_at = time.monotonic()
                try:
                    identify(request, visit.services)
                except (HTTPException, PenstockError):
                    return

    return StreamingResponse(events(), media_type=_EVENTS)


def _event(name: str, data: bytes) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data)


def _next_event(visit: Visit) -> bytes:
    try:
        # A page connects anew after 5 s of silence, and the token is checked between events.
        return _event("sample", as_json(visit.agent.telemetry.next_sample, outwait_slowness=False))
    except PenstockError:
        time.sleep(1)  # an agent that is away refuses at once
        return _event("waiting", b"null")
