"""Ping, the log, packet capture and the support bundle."""

import base64
import io
import json
import logging
import os
import platform
import zipfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Response
from pydantic import Field
from pydantic_core import to_jsonable_python

from penstock.agent.diagnostics_capture import (
    DEFAULT_PACKETS,
    DEFAULT_SECONDS,
    DEFAULT_SNAP_LENGTH,
    Packets,
    Seconds,
    SnapLength,
)
from penstock.agent.diagnostics_log import LogEntry, RecentLog, newest_first
from penstock.agent.diagnostics_ping import DEFAULT_COUNT, Count, PingResult
from penstock.app.context import ThisVisit, Visit
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.config.values import Address, InterfaceName
from penstock.errors import PenstockError

router = make_router("diagnostics", prefix="/api/v1/diagnostics")

_PCAPNG, _ZIP = "application/x-pcapng", "application/zip"
_REVISIONS_IN_BUNDLE = 100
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
    address: Address = Field(description="An IP address, not a name.")
    interface: InterfaceName | None = Field(
        default=None, description="A port or tunnel; null to follow the routes."
    )
    count: Count | None = Field(default=None, description=f"Null for {DEFAULT_COUNT}.")


class CaptureRequest(Form):
    port: InterfaceName
    seconds: Seconds | None = Field(default=None, description=f"Null for {DEFAULT_SECONDS}.")
    packets: Packets | None = Field(default=None, description=f"Null for {DEFAULT_PACKETS:,}.")
    snap_length: SnapLength | None = Field(
        default=None, description=f"The bytes kept of each frame; null for {DEFAULT_SNAP_LENGTH}."
    )


def _gives_file(media_type: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _attachment(content: bytes, media_type: str, subject: str, suffix: str) -> Response:
    name = f"penstock-{subject}-{datetime.now(UTC):%Y%m%d-%H%M%S}.{suffix}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, 200, headers, media_type)


def _log_entries(visit: Visit) -> list[LogEntry]:
    others = [LogEntry.model_validate(entry) for entry in visit.agent.call("log_entries")]
    return newest_first(_own_log.entries() + others)


@router.post("/ping", openapi_extra=needs("operator"))
def ping(body: PingRequest, visit: ThisVisit) -> PingResult:
    """Sends echo requests from the gateway, and answers within four seconds."""
    visit.detail = f"{body.address}" + (f" through {body.interface}" if body.interface else "")
    result = visit.agent.call(
        "ping",
        address=str(body.address),
        interface=body.interface,
        count=body.count or DEFAULT_COUNT,
    )
    return PingResult.model_validate(result)


@router.get("/logs", openapi_extra=needs("viewer"))
def list_log_entries(visit: ThisVisit) -> Page[LogEntry]:
    """The last 500 lines of the agent, the api and the dataplane, the newest first."""
    return Page[LogEntry](items=_log_entries(visit))


@router.post("/capture/export", openapi_extra=needs("admin"), **_gives_file(_PCAPNG))
def export_capture(body: CaptureRequest, visit: ThisVisit) -> Response:
    """A port's frames, both ways, as pcapng. It ends at the first limit, or at 16 MiB."""
    visit.detail = f"Port {body.port}"
    capture = visit.agent.call(
        "capture",
        port=body.port,
        seconds=body.seconds or DEFAULT_SECONDS,
        packets=body.packets or DEFAULT_PACKETS,
        snap_length=body.snap_length or DEFAULT_SNAP_LENGTH,
    )
    visit.detail += f", {capture['packets']:,} packet{'' if capture['packets'] == 1 else 's'}"
    return _attachment(base64.b64decode(capture["file"]), _PCAPNG, body.port, "pcapng")


@router.post("/support-bundle", openapi_extra=needs("admin"), **_gives_file(_ZIP))
def make_support_bundle(visit: ThisVisit) -> Response:
    """The configuration, state and log as a ZIP archive, with no secret."""
    ask = visit.agent.call
    parts: dict[str, Callable[[], object]] = {
        "versions": lambda: _VERSIONS,
        "config": lambda: ask("read", path=[])["value"],
        "status": partial(ask, "status"),
        "telemetry": partial(ask, "telemetry"),
        "dataplane": partial(ask, "raw_telemetry"),
        "hardware": partial(ask, "hardware"),
        "revisions": partial(ask, "revisions", before=None, limit=_REVISIONS_IN_BUNDLE),
        "log": partial(_log_entries, visit),
        "routing": partial(ask, "linux_routing"),
        "neighbours": partial(ask, "neighbours"),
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
            for name, text in ask("system_logs").items():
                archive.writestr(name, text)
    return _attachment(file.getvalue(), _ZIP, "support", "zip")
