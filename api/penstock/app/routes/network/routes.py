"""The static routes."""

from typing import Annotated

from fastapi import Body, Depends, Query, Request
from fastapi.responses import JSONResponse
from pydantic import Field, SkipValidation

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, shown
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Cursor, Limit, Page, counted_page, start_of
from penstock.app.schema import patch_of
from penstock.config.model import PortZone, Route
from penstock.config.values import Address, InterfaceName, Prefix, prefix_text
from penstock.revisions.vault import Json
from penstock.views import View

router = make_router("configuration")

Search = Annotated[
    str,
    Query(max_length=200, description="Part of a route, or an address or prefix that it overlaps."),
]


class ListedRoute(View):
    route: Route
    zone: PortZone
    leaves_by: str = Field(description="The port or tunnel that reaches its next hop.")


class RoutePage(Page[ListedRoute]):
    total: int = Field(description="On all pages.")


@router.get("/routes", response_model=list[Route], openapi_extra=needs("viewer"))
def get_routes(visit: ThisVisit) -> JSONResponse:
    """The static routes."""
    return shown(visit, "routes")


@router.put("/routes", **CHANGE, openapi_extra=needs("operator", large_body=True))
def put_routes(
    routes: Annotated[SkipValidation[list[Route]], Body()], editor: ThisEditor
) -> JSONResponse:
    """Replaces the static routes."""
    return editor.change("replace", ["routes"], routes)


def _one_route(
    to: Annotated[Prefix, Query(description="The route's destination.")],
    via: Annotated[Address | None, Query(description="Its next hop, if several fit.")] = None,
    interface: Annotated[
        InterfaceName | None, Query(description="With `via`: its port or tunnel.")
    ] = None,
) -> list[str]:
    return ["routes", " ".join(str(part) for part in (prefix_text(to), via, interface) if part)]


OneRoute = Annotated[list[str], Depends(_one_route)]


@router.post("/routes", **CHANGE, openapi_extra=needs("operator"))
def create_route(
    route: Annotated[SkipValidation[Route], Body()], editor: ThisEditor
) -> JSONResponse:
    """Adds one static route."""
    return editor.change("append", ["routes"], route)


@router.patch("/routes", **CHANGE, openapi_extra=needs("operator"))
def patch_route(
    route: OneRoute, fields: Annotated[Json, patch_of(Route)], editor: ThisEditor
) -> JSONResponse:
    """Changes the fields that it names, of one static route."""
    return editor.change("merge", route, fields)


@router.delete("/routes", **CHANGE, openapi_extra=needs("operator"))
def delete_route(route: OneRoute, editor: ThisEditor) -> JSONResponse:
    """Removes one static route."""
    return editor.change("delete", route)


@router.get("/routing-table", response_model=RoutePage, openapi_extra=needs("viewer"))
def list_routes(
    request: Request,
    visit: ThisVisit,
    search: Search = "",
    cursor: Cursor = None,
    limit: Limit = DEFAULT_LIMIT,
) -> JSONResponse:
    """The static routes, each with its zone."""
    start = start_of(cursor)
    found = visit.agent.network.routes(search, start, limit)
    return JSONResponse(counted_page(request, found.items, start, found.total))
