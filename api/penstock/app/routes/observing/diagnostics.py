"""Ping, the log, packet capture and the support bundle."""

import asyncio
import io
import json
import logging
import os
import platform
import secrets
import zipfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from fastapi import Request, Response
from pydantic import Field
from pydantic_core import to_jsonable_python
from starlette.concurrency import run_in_threadpool

from penstock.app.context import ThisVisit, Visit
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.values import Address, Host, InterfaceName
from penstock.diagnostics.capture import (
    DEFAULT_PACKETS,
    DEFAULT_SECONDS,
    DEFAULT_SNAP_LENGTH,
    MOST_INTERFACES,
    Captured,
    CaptureProgress,
    Packets,
    Seconds,
    SnapLength,
)
from penstock.diagnostics.filters import LONGEST_FILTER
from penstock.diagnostics.log import LogEntry, RecentLog, newest_first
from penstock.diagnostics.ping import DEFAULT_COUNT, Count, PingResult, PingSource
from penstock.errors import PenstockError
from penstock.health.timeline import MOST_EVENTS
from penstock.views import View

router = make_router("diagnostics", prefix="/api/v1/diagnostics")

_PCAPNG, _ZIP = "application/x-pcapng", "application/zip"
_REVISIONS_IN_BUNDLE = 100
_LOOK_SECONDS = 0.25
_INTERFACES_IN_AUDIT = 8
# Read now: without root, the api may be unable to read the place where it is installed.
_VERSIONS = {
    **{name: version(name) for name in ("penstock", "fastapi", "pydantic", "cryptography")},
    "python": platform.python_version(),
    "linux": os.uname().release,
}

_own_log = RecentLog("api")
for _name in ("penstock", "uvicorn", "__main__"):
    logging.getLogger(_name).addHandler(_own_log)


class PingRequest(Form):
    address: Host = Field(description="An IP address or a host name.")
    source: Address | None = Field(
        default=None, description="One of the gateway's own. The routes of its zone are followed."
    )
    interface: InterfaceName | None = Field(
        default=None, description="A port or tunnel to leave by; null to follow the routes."
    )
    count: Count | None = Field(default=None, description=f"Null for {DEFAULT_COUNT}.")


class CaptureRequest(Form):
    interfaces: list[InterfaceName] | None = Field(
        default=None, max_length=MOST_INTERFACES, description="Ports and tunnels."
    )
    port: InterfaceName | None = Field(default=None, description="In place of a list of one.")
    filter: str | None = Field(
        default=None, max_length=LONGEST_FILTER, description="In pcap's syntax, as for tcpdump."
    )
    seconds: Seconds | None = Field(default=None, description=f"Null for {DEFAULT_SECONDS}.")
    packets: Packets | None = Field(default=None, description=f"Null for {DEFAULT_PACKETS:,}.")
    snap_length: SnapLength | None = Field(
        default=None, description=f"The bytes kept of each packet; null for {DEFAULT_SNAP_LENGTH}."
    )


class CaptureState(View):
    running: CaptureProgress | None


def _gives_file(media_type: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _attachment(content: bytes, media_type: str, subject: str, suffix: str) -> Response:
    name = f"penstock-{subject}-{datetime.now(UTC):%Y%m%d-%H%M%S}.{suffix}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, 200, headers, media_type)


def _log_entries(visit: Visit) -> list[LogEntry]:
    return newest_first(_own_log.entries() + visit.agent.diagnostics.log_entries())


@router.post("/ping", openapi_extra=needs("operator"))
def ping(body: PingRequest, visit: ThisVisit) -> PingResult:
    """Sends echo requests from the gateway, and says why any went unanswered."""
    way = f" from {body.source}" if body.source else ""
    way += f" through {body.interface}" if body.interface else ""
    if not isinstance(body.address, str):  # a name that does not resolve may be a password
        visit.detail = f"{body.address}{way}"
    count = body.count or DEFAULT_COUNT
    result = visit.agent.diagnostics.ping(body.address, body.source, body.interface, count)
    visit.detail = visit.detail or f"{quote(body.address)} ({result.address}){way}"
    return result


@router.get("/ping/sources", openapi_extra=needs("viewer"))
def list_ping_sources(visit: ThisVisit) -> Page[PingSource]:
    """The gateway's own addresses, with those from DHCP, on one page."""
    return Page[PingSource](items=visit.agent.diagnostics.ping_sources())


@router.get("/logs", openapi_extra=needs("viewer"))
def list_log_entries(visit: ThisVisit) -> Page[LogEntry]:
    """The last 500 lines of the agent, the api and the dataplane, the newest first."""
    return Page[LogEntry](items=_log_entries(visit))


@router.post("/capture/export", openapi_extra=needs("admin"), **_gives_file(_PCAPNG))
async def export_capture(body: CaptureRequest, request: Request, visit: ThisVisit) -> Response:
    """What crosses these ports and tunnels, both ways, as pcapng. It ends at the first limit, at
    16 MiB, when it is stopped, or when its client goes away."""
    names = list(dict.fromkeys([body.port] if body.port else body.interfaces or []))
    if not names or (body.port and body.interfaces):
        cause = "cannot be given beside a port" if names else "choose at least one port or tunnel"
        raise ConfigError([Problem(("interfaces",), cause)])
    more = len(names) - _INTERFACES_IN_AUDIT
    listed = ", ".join(names[:_INTERFACES_IN_AUDIT]) + (f" and {more} more" if more > 0 else "")
    visit.detail = f"Port {body.port}" if body.port else f"On {listed}"
    filter_text = (body.filter or "").strip()
    diagnostics, ticket = visit.agent.diagnostics, secrets.token_hex(8)
    capturing = run_in_threadpool(
        diagnostics.capture,
        ticket=ticket,
        port=body.port,
        interfaces=names,
        filter_text=filter_text,
        seconds=body.seconds or DEFAULT_SECONDS,
        packets=body.packets or DEFAULT_PACKETS,
        snap_length=body.snap_length or DEFAULT_SNAP_LENGTH,
    )
    capture, is_abandoned = await _while_connected(
        request, asyncio.ensure_future(capturing), lambda: diagnostics.stop_capture(ticket)
    )
    visit.detail += f", {capture.packets:,} packet{'' if capture.packets == 1 else 's'}"
    visit.detail += f" matching {quote(filter_text)}" if filter_text else ""
    visit.detail += f", {capture.lost:,} lost" if capture.lost else ""
    visit.detail += ", abandoned by its client" if is_abandoned else ""
    subject = "-".join(names) if len(names) <= 3 else "capture"
    response = _attachment(capture.file, _PCAPNG, subject, "pcapng")
    response.headers["Penstock-Packets"] = str(capture.packets)
    response.headers["Penstock-Lost"] = str(capture.lost)
    response.headers["Penstock-Ended-By"] = capture.ended_by
    return response


async def _while_connected(
    request: Request, capturing: asyncio.Future[Captured], stop: Callable[[], object]
) -> tuple[Captured, bool]:
    """Also returns whether the client went away."""
    is_abandoned = False
    while not (await asyncio.wait([capturing], timeout=_LOOK_SECONDS))[0]:
        # Again each time, since the agent may not have begun yet.
        if is_abandoned := is_abandoned or await request.is_disconnected():
            with suppress(PenstockError):  # the capture then fails too
                await run_in_threadpool(stop)
    return capturing.result(), is_abandoned


@router.get("/capture", openapi_extra=needs("viewer"))
def get_capture(visit: ThisVisit) -> CaptureState:
    """The progress of the capture that is running, if one is."""
    return CaptureState(running=visit.agent.diagnostics.capture_progress())


@router.post("/capture/stop", status_code=204, openapi_extra=needs("admin"))
def stop_capture(visit: ThisVisit) -> None:
    """Ends the capture now. The request that began it gets what was captured so far."""
    if not visit.agent.diagnostics.stop_capture(ticket=None):
        raise PenstockError("No capture is running.")


@router.post("/support-bundle", openapi_extra=needs("admin"), **_gives_file(_ZIP))
def make_support_bundle(visit: ThisVisit) -> Response:
    """The configuration, state and log as a ZIP archive, with no secret."""
    agent = visit.agent
    parts: dict[str, Callable[[], object]] = {
        "versions": lambda: _VERSIONS,
        "config": lambda: agent.document.entry([]),
        "status": agent.status.read,
        "events": lambda: agent.health.events(None, MOST_EVENTS),
        "telemetry": agent.telemetry.rates,
        "dataplane": agent.diagnostics.raw_telemetry,
        "drops": agent.telemetry.drops,
        "hardware": agent.hardware.inventory,
        "revisions": lambda: agent.revisions.entries(None, _REVISIONS_IN_BUNDLE),
        "log": lambda: _log_entries(visit),
        "routing": agent.network.linux_routing,
        "neighbours": agent.network.neighbours,
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, read in parts.items():
            try:
                part = read()
            except PenstockError as error:  # a bundle is wanted most when something is broken
                part = {"error": str(error)}
            archive.writestr(f"{name}.json", json.dumps(part, default=to_jsonable_python, indent=1))
        with suppress(PenstockError):  # the parts above say why
            for name, text in agent.diagnostics.system_logs().items():
                archive.writestr(name, text)
    return _attachment(file.getvalue(), _ZIP, "support", "zip")
