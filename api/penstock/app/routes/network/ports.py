"""Ports, and the devices that they can use."""

from typing import Annotated, Any

from fastapi import Body, Path, Query
from fastapi.responses import JSONResponse
from pydantic import SkipValidation

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, shown
from penstock.app.far_side import inside_subnets
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.app.schema import patch_of
from penstock.config.model import Port
from penstock.views.status import SpareDevice

router = make_router("hardware")

PortName = Annotated[str, Path(description="The port's name.")]
PortBody = Annotated[SkipValidation[Port], Body()]
PortFields = Annotated[dict[str, Any], patch_of(Port)]


@router.get("/ports", response_model=list[Port], openapi_extra=needs("viewer"))
def get_ports(visit: ThisVisit) -> JSONResponse:
    """The ports."""
    return shown(visit, "ports")


@router.post("/ports", **CHANGE, openapi_extra=needs("admin"))
def create_port(port: PortBody, editor: ThisEditor) -> JSONResponse:
    """Adds a port. The dataplane restarts if it is the first on its device."""
    return editor.change("append", ["ports"], port)


@router.get("/ports/{name}", response_model=Port, openapi_extra=needs("viewer"))
def get_port(name: PortName, visit: ThisVisit) -> JSONResponse:
    """One port."""
    return shown(visit, "ports", name)


@router.put("/ports/{name}", **CHANGE, openapi_extra=needs("admin"))
def put_port(name: PortName, port: PortBody, editor: ThisEditor) -> JSONResponse:
    """Replaces it. The dataplane restarts only if a device has to be opened anew."""
    return editor.change("replace", ["ports", name], port)


@router.patch("/ports/{name}", **CHANGE, openapi_extra=needs("admin"))
def patch_port(name: PortName, fields: PortFields, editor: ThisEditor) -> JSONResponse:
    """Changes some fields. The dataplane restarts only if a device has to be opened anew."""
    return editor.change("merge", ["ports", name], fields)


@router.delete("/ports/{name}", **CHANGE, openapi_extra=needs("admin"))
def delete_port(name: PortName, editor: ThisEditor) -> JSONResponse:
    """Removes it. A device's last port gives it back to Linux, and the dataplane restarts."""
    return editor.change("delete", ["ports", name])


@router.get("/inside-subnets", openapi_extra=needs("viewer"))
def list_inside_subnets(visit: ThisVisit) -> Page[str]:
    """Those of the inside and one-armed ports: what to offer as `local_subnets`."""
    return Page[str](items=inside_subnets(visit, visit.agent.document.ports()))


@router.get("/devices", openapi_extra=needs("viewer"))
def list_spare_devices(
    visit: ThisVisit,
    shared: Annotated[
        bool, Query(description="Also the bonds, and the devices that have ports already.")
    ] = False,
) -> Page[SpareDevice]:
    """The devices that could take a new port. Unless asked, only NICs that nothing uses."""
    devices = visit.agent.hardware.devices()
    return Page[SpareDevice](items=[device for device in devices if shared or device.is_free])
