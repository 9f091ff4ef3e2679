"""Ports, and the devices that could become ports."""

from typing import Annotated, Any

from fastapi import Body, Path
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
PortFields = Annotated[dict[str, Any], patch_of(Port)]


@router.get("/ports", response_model=list[Port], openapi_extra=needs("viewer"))
def get_ports(visit: ThisVisit) -> JSONResponse:
    """The ports."""
    return shown(visit, "ports")


@router.post("/ports", **CHANGE, openapi_extra=needs("admin"))
def create_port(port: Annotated[SkipValidation[Port], Body()], editor: ThisEditor) -> JSONResponse:
    """Adds a port, and binds a `pci:` device to vfio-pci. The dataplane restarts."""
    return editor.change("append", ["ports"], port)


@router.patch("/ports/{name}", **CHANGE, openapi_extra=needs("admin"))
def patch_port(name: PortName, fields: PortFields, editor: ThisEditor) -> JSONResponse:
    """Changes some fields. The dataplane restarts, unless only `addresses` change."""
    return editor.change("merge", ["ports", name], fields)


@router.delete("/ports/{name}", **CHANGE, openapi_extra=needs("admin"))
def delete_port(name: PortName, editor: ThisEditor) -> JSONResponse:
    """Removes it, and gives its device back to Linux. The dataplane restarts."""
    return editor.change("delete", ["ports", name])


@router.get("/inside-subnets", openapi_extra=needs("viewer"))
def list_inside_subnets(visit: ThisVisit) -> Page[str]:
    """Those of the inside ports: what to offer as an IPsec tunnel's `local_subnets`."""
    return Page[str](items=inside_subnets(visit.agent.document.ports()))


@router.get("/devices", openapi_extra=needs("viewer"))
def list_spare_devices(visit: ThisVisit) -> Page[SpareDevice]:
    """The devices that could become ports."""
    return Page[SpareDevice](items=visit.agent.hardware.spare_devices())
