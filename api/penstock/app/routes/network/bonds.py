"""Bonds of NICs. Their members' state is in the status of the ports on them."""

from typing import Annotated, Any

from fastapi import Body, Path
from fastapi.responses import JSONResponse
from pydantic import SkipValidation

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, shown
from penstock.app.guard import make_router, needs
from penstock.app.schema import patch_of
from penstock.config.model import Bond

router = make_router("hardware")

BondName = Annotated[str, Path(description="The bond's name.")]
BondBody = Annotated[SkipValidation[Bond], Body()]
BondFields = Annotated[dict[str, Any], patch_of(Bond)]


@router.get("/bonds", response_model=list[Bond], openapi_extra=needs("viewer"))
def get_bonds(visit: ThisVisit) -> JSONResponse:
    """The bonds."""
    return shown(visit, "bonds")


@router.post("/bonds", **CHANGE, openapi_extra=needs("admin"))
def create_bond(bond: BondBody, editor: ThisEditor) -> JSONResponse:
    """Adds a bond. It is opened once a port has the device `bond:NAME`."""
    return editor.change("append", ["bonds"], bond)


@router.get("/bonds/{name}", response_model=Bond, openapi_extra=needs("viewer"))
def get_bond(name: BondName, visit: ThisVisit) -> JSONResponse:
    """One bond."""
    return shown(visit, "bonds", name)


@router.put("/bonds/{name}", **CHANGE, openapi_extra=needs("admin"))
def put_bond(name: BondName, bond: BondBody, editor: ThisEditor) -> JSONResponse:
    """Replaces it. The dataplane restarts if a port uses it."""
    return editor.change("replace", ["bonds", name], bond)


@router.patch("/bonds/{name}", **CHANGE, openapi_extra=needs("admin"))
def patch_bond(name: BondName, fields: BondFields, editor: ThisEditor) -> JSONResponse:
    """Changes some fields. The dataplane restarts if a port uses it."""
    return editor.change("merge", ["bonds", name], fields)


@router.delete("/bonds/{name}", **CHANGE, openapi_extra=needs("admin"))
def delete_bond(name: BondName, editor: ThisEditor) -> JSONResponse:
    """Removes a bond that no port uses."""
    return editor.change("delete", ["bonds", name])
