"""The machine, and the parts of the document that use it."""

from typing import Annotated, Any

from fastapi import Body, Path, Query
from fastapi.responses import JSONResponse
from pydantic import Field, SkipValidation

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, shown
from penstock.app.guard import make_router, needs
from penstock.app.schema import patch_of
from penstock.config.model import Dataplane, Port
from penstock.hardware.inventory import Inventory
from penstock.sizing.forecast import described, forecast
from penstock.sizing.modes import ModePlan
from penstock.sizing.views import USUAL_SIZE, Forecast, Server, Size

router = make_router("hardware")

PortName = Annotated[str, Path(description="The port's name.")]
DataplaneFields = Annotated[dict[str, Any], patch_of(Dataplane)]
PortFields = Annotated[dict[str, Any], patch_of(Port)]


@router.get("/hardware", response_model=Inventory, openapi_extra=needs("viewer"))
def get_hardware(visit: ThisVisit) -> JSONResponse:
    """Cores, hugepages and network cards, with what is wrong with each in plain words."""
    return JSONResponse(visit.agent.call("hardware"))


class DescribedQuestion(Server):
    size: Size = Field(default=USUAL_SIZE, description="Bytes of an inner packet.")


@router.get("/capacity", response_model=Forecast, openapi_extra=needs("viewer"))
def get_capacity(
    visit: ThisVisit,
    size: Annotated[Size, Query(description="Bytes of an inner packet.")] = USUAL_SIZE,
) -> JSONResponse:
    """What this machine will carry, and what limits it. The first call calibrates, for seconds."""
    return JSONResponse(visit.agent.call("capacity", size=size))


@router.get("/capacity/described", openapi_extra=needs("viewer"))
def get_described_capacity(question: Annotated[DescribedQuestion, Query()]) -> Forecast:
    """The same for a server that is not at hand. It is a projection."""
    return forecast(described(question), question.size)


@router.get("/dataplane", response_model=Dataplane, openapi_extra=needs("viewer"))
def get_dataplane(visit: ThisVisit) -> JSONResponse:
    """The mode, cores and hugepages."""
    return shown(visit, "dataplane")


@router.get("/dataplane/plans", response_model=list[ModePlan], openapi_extra=needs("viewer"))
def get_mode_plans(visit: ThisVisit) -> JSONResponse:
    """For each mode, the cores that it takes without `cores`, `workers` and `stage_cores`."""
    return JSONResponse(visit.agent.call("mode_plans"))


@router.patch("/dataplane", **CHANGE, openapi_extra=needs("admin"))
def patch_dataplane(fields: DataplaneFields, editor: ThisEditor) -> JSONResponse:
    """Changes some of them. The dataplane restarts."""
    return editor.change("merge", ["dataplane"], fields)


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
