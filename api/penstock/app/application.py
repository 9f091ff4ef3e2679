"""The FastAPI application."""

from functools import cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Match

from penstock.app.context import Services
from penstock.app.lazy_route import LazyRoute
from penstock.app.problems import problem_response
from penstock.app.routes.access import audit, certificate, sessions, tokens, users
from penstock.app.routes.network import bonds, neighbours, ports, routes
from penstock.app.routes.observing import diagnostics, drops, events, monitoring, status, telemetry
from penstock.app.routes.system import appliance, backups, config, hardware
from penstock.app.routes.vpn import exports, imports, ipsec, ipsec_export, peers, rotation, tunnels
from penstock.app.schema import finish_schema
from penstock.app.webui import WebUi
from penstock.errors import PenstockError
from penstock.release import VERSION

_RESOURCES = (
    status,
    events,
    telemetry,
    drops,
    monitoring,
    config,
    routes,
    tunnels,
    peers,
    ipsec,
    imports,
    exports,
    ipsec_export,
    rotation,
    hardware,
    ports,
    bonds,
    neighbours,
    diagnostics,
    sessions,
    users,
    tokens,
    audit,
    certificate,
    backups,
    appliance,
)


def create_app(services: Services | None, webui: Path | None = None) -> FastAPI:
    """Without services, it is good only for its schema."""
    app = FastAPI(
        title="Penstock",
        version=VERSION,
        openapi_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        exception_handlers={HTTPException: _on_error, PenstockError: _on_error},
    )
    app.state.services = services
    app.state.calls = {}
    app.router.default = WebUi(webui)
    for resource in _RESOURCES:
        app.router.routes += resource.router.routes  # include_router would build each again
    usual_schema = app.openapi

    @cache
    def schema() -> dict[str, Any]:
        for route in app.routes:
            assert isinstance(route, LazyRoute)
            route.build()
        return finish_schema(usual_schema())

    app.openapi = schema  # type: ignore[method-assign]
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    """For a request that no route takes."""
    response = problem_response(error)
    if "Allow" in response.headers:  # Starlette names only the first route with this path
        methods = {
            method
            for route in request.app.routes
            if route.matches(request.scope)[0] is Match.PARTIAL
            for method in route.methods
        }
        response.headers["Allow"] = ", ".join(sorted(methods))
    return response
