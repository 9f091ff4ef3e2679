"""The machine, what it will carry, and how the dataplane uses it."""

from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import JSONResponse
from pydantic import Field

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, shown
from penstock.app.guard import make_router, needs
from penstock.app.replies import relayed
from penstock.app.schema import patch_of
from penstock.config.model import Dataplane
from penstock.hardware.inventory import Inventory
from penstock.sizing.forecast import described, forecast
from penstock.sizing.modes import ModePlan
from penstock.sizing.views import USUAL_SIZE, Forecast, Server, Size

router = make_router("hardware")

DataplaneFields = Annotated[dict[str, Any], patch_of(Dataplane)]


@router.get("/hardware", response_model=Inventory, openapi_extra=needs("viewer"))
def get_hardware(visit: ThisVisit) -> JSONResponse:
    """Cores, hugepages and NICs, with what is wrong with each in plain words."""
    return relayed(visit.agent.hardware.inventory)


class DescribedQuestion(Server):
    size: Size = Field(default=USUAL_SIZE, description="Bytes of an inner packet.")


@router.get("/capacity", response_model=Forecast, openapi_extra=needs("viewer"))
def get_capacity(
    visit: ThisVisit,
    size: Annotated[Size, Query(description="Bytes of an inner packet.")] = USUAL_SIZE,
) -> JSONResponse:
    """What this machine will carry, and what limits it. The first call calibrates, for seconds."""
    return relayed(visit.agent.capacity.capacity, size)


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
    return relayed(visit.agent.capacity.mode_plans)


@router.patch("/dataplane", **CHANGE, openapi_extra=needs("admin"))
def patch_dataplane(fields: DataplaneFields, editor: ThisEditor) -> JSONResponse:
    """Changes some of them. The dataplane restarts."""
    return editor.change("merge", ["dataplane"], fields)
