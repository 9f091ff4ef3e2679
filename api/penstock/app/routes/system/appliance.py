"""The appliance: its own settings, power and updates."""

import asyncio
import base64
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from penstock.app.body import BodyError
from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, shown
from penstock.app.guard import make_router, needs
from penstock.app.replies import relayed
from penstock.app.schema import patch_of
from penstock.appliance.views import MAX_BUNDLE_BYTES, ApplianceState
from penstock.config.model import System
from penstock.errors import PenstockError

router = make_router("appliance")

SystemFields = Annotated[dict[str, Any], patch_of(System)]

_PIECE_BYTES = 1 << 20
_SILENCE_SECONDS = 60
_BUNDLE = {
    "x-body-limit": MAX_BUNDLE_BYTES,
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    },
}


@router.get("/system", response_model=System, openapi_extra=needs("viewer"))
def get_system(visit: ThisVisit) -> JSONResponse:
    """The management port, host name, name and time servers, and SSH keys."""
    return shown(visit, "system")


@router.patch("/system", **CHANGE, openapi_extra=needs("admin"))
def patch_system(fields: SystemFields, editor: ThisEditor) -> JSONResponse:
    """Changes some of them. Confirm a new management port or address at that address."""
    return editor.change("merge", ["system"], fields)


@router.get("/appliance", response_model=ApplianceState, openapi_extra=needs("viewer"))
def get_appliance(visit: ThisVisit) -> JSONResponse:
    """Versions, the management port, and what waits for a reboot. 404 on another machine."""
    return relayed(visit.agent.appliance.state)


@router.post("/appliance/reboot", status_code=204, openapi_extra=needs("admin"))
def reboot(visit: ThisVisit) -> None:
    """Reboots, a second later."""
    visit.agent.appliance.shut_down("reboot")


@router.post("/appliance/power-off", status_code=204, openapi_extra=needs("admin"))
def power_off(visit: ThisVisit) -> None:
    """Powers off, a second later."""
    visit.agent.appliance.shut_down("poweroff")


@router.put("/appliance/update", openapi_extra=needs("admin") | _BUNDLE)
async def put_update(request: Request, visit: ThisVisit) -> ApplianceState:
    """Checks a bundle and writes it to the other slot, which the next boot tries."""
    appliance = visit.agent.appliance
    upload = await run_in_threadpool(appliance.begin_upload, _announced_size(request))
    try:
        piece, chunks = bytearray(), request.stream()
        while chunk := await asyncio.wait_for(anext(chunks), _SILENCE_SECONDS):
            piece += chunk
            if len(piece) >= _PIECE_BYTES:
                await run_in_threadpool(appliance.add_to_upload, upload, base64.b64encode(piece))
                piece.clear()
        await run_in_threadpool(appliance.add_to_upload, upload, base64.b64encode(piece))
        await run_in_threadpool(appliance.install_upload, upload)
    except (ClientDisconnect, TimeoutError):
        raise BodyError("was cut short, so nothing was changed", None) from None
    finally:
        with suppress(PenstockError):
            await run_in_threadpool(appliance.abandon_upload, upload)
    state = await run_in_threadpool(appliance.state)
    visit.detail = f"Version {state.other_version}"
    return state


def _announced_size(request: Request) -> int:
    if "content-length" not in request.headers:
        raise BodyError("needs a Content-Length", None, HTTPStatus.LENGTH_REQUIRED)
    if (size := int(request.headers["content-length"])) > MAX_BUNDLE_BYTES:
        cause = f"is larger than this route's limit of {MAX_BUNDLE_BYTES:,} bytes"
        raise BodyError(cause, None, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return size


@router.post("/appliance/switch", status_code=204, openapi_extra=needs("admin"))
def switch_slot(visit: ThisVisit) -> None:
    """Has the next boot try the version in the other slot, with today's configuration."""
    visit.agent.appliance.try_other_slot()


@router.delete("/appliance/switch", status_code=204, openapi_extra=needs("admin"))
def stay_in_slot(visit: ThisVisit) -> None:
    """Has the next boot stay with this version."""
    visit.agent.appliance.stay_in_slot()
