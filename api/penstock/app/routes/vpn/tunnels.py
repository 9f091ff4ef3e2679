"""WireGuard tunnels."""

from typing import Annotated, Any

from fastapi import Body, Path
from fastapi.responses import JSONResponse
from pydantic import Field, SkipValidation

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, item_change, shown
from penstock.app.far_side import inside_subnets
from penstock.app.guard import make_router, needs
from penstock.app.paging import Page
from penstock.app.schema import patch_of
from penstock.config.model import WIREGUARD_MTU, Tunnel
from penstock.views import View
from penstock.views.changes import Outcome
from penstock.views.status import TunnelState

router = make_router("tunnels", prefix="/api/v1/wireguard")

TunnelName = Annotated[str, Path(description="The tunnel's name.")]
TunnelBody = Annotated[SkipValidation[Tunnel], Body()]
Fields = Annotated[dict[str, Any], patch_of(Tunnel)]


class ShownTunnel(Tunnel):
    """Without `peers`, which have routes of their own."""

    mtu: int = Field(default=WIREGUARD_MTU, description="The one in force, set or automatic.")
    state: TunnelState


class PeerHints(View):
    addresses: list[str] = Field(description="A free one in each of the tunnel's subnets.")
    subnets: list[str] = Field(description="Those of the inside ports.")


class ChangedTunnel(ShownTunnel):
    outcome: Outcome


_CHANGE = item_change(ChangedTunnel)


def _as_meant(body: object) -> object:
    """A tunnel that is sent back as it was shown keeps an MTU that follows the ports."""
    match body:
        case {"mtu": mtu, "state": {"mtu": shown_mtu, "mtu_is_automatic": True}, **rest}:
            return rest if mtu == shown_mtu else body
    return body


@router.get("", response_model=Page[ShownTunnel], openapi_extra=needs("viewer"))
def list_tunnels(visit: ThisVisit) -> JSONResponse:
    """All tunnels, on one page."""
    return JSONResponse({"items": visit.agent.wireguard.tunnels(), "next": None})


@router.post("", status_code=201, **_CHANGE)
def create_tunnel(body: TunnelBody, editor: ThisEditor) -> JSONResponse:
    """Adds a tunnel, with any peers. Without a private key, one is generated."""
    return editor.change_item("append", ["wireguard"], _as_meant(body))


@router.get("/{tunnel}", response_model=ShownTunnel, openapi_extra=needs("viewer"))
def get_tunnel(tunnel: TunnelName, visit: ThisVisit) -> JSONResponse:
    """A tunnel, with its public key and its traffic."""
    return shown(visit, "wireguard", tunnel)


@router.put("/{tunnel}", **_CHANGE)
def put_tunnel(tunnel: TunnelName, body: TunnelBody, editor: ThisEditor) -> JSONResponse:
    """Replaces its settings. It keeps its private key and its peers unless they are given."""
    return editor.change_item("replace", ["wireguard", tunnel], _as_meant(body))


@router.patch("/{tunnel}", **_CHANGE)
def patch_tunnel(tunnel: TunnelName, fields: Fields, editor: ThisEditor) -> JSONResponse:
    """Changes some fields, such as `enabled`. Another `name` renames it: its sessions go on, and
    routes that name it follow."""
    return editor.change_item("merge", ["wireguard", tunnel], _as_meant(fields))


@router.delete("/{tunnel}", **CHANGE, openapi_extra=needs("operator"))
def delete_tunnel(tunnel: TunnelName, editor: ThisEditor) -> JSONResponse:
    """Removes it, with its peers."""
    return editor.change("delete", ["wireguard", tunnel])


@router.get("/{tunnel}/hints", openapi_extra=needs("viewer"))
def get_peer_hints(tunnel: TunnelName, visit: ThisVisit) -> PeerHints:
    """What to offer for a new peer."""
    return PeerHints(
        addresses=visit.agent.wireguard.free_addresses(tunnel),
        subnets=inside_subnets(visit, visit.agent.document.ports()),
    )
