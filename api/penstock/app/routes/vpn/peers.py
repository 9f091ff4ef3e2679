"""A tunnel's peers."""

from typing import Annotated, Any

from fastapi import Body, Path, Query, Request
from fastapi.responses import JSONResponse
from pydantic import Field, SkipValidation

from penstock.app.context import ThisVisit
from penstock.app.editing import CHANGE, ThisEditor, item_change, shown
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Cursor, Limit, Page, next_page
from penstock.app.replies import Reply
from penstock.app.routes.vpn.tunnels import TunnelName
from penstock.app.schema import patch_of
from penstock.config.model import Peer
from penstock.dataplane.peer_list import Order
from penstock.views.changes import Outcome
from penstock.views.status import PeerState
from penstock.wgquick.addressing import fields_as_typed

router = make_router("peers", prefix="/api/v1/wireguard/{tunnel}/peers")

PeerName = Annotated[str, Path(description="The peer's name, percent-encoded.")]
PeerBody = Annotated[SkipValidation[Peer], Body()]
Fields = Annotated[dict[str, Any], patch_of(Peer)]
Search = Annotated[
    str,
    Query(
        max_length=200,
        description="Text in a name, key, allowed IP or endpoint, configured or last seen. An"
        " address or prefix also finds the allowed IPs that it overlaps.",
    ),
]
AsTyped = Annotated[
    bool,
    Query(
        description="Read `allowed_ips` and `file_addresses` as `export/new-peer` reads its own."
    ),
]


class ShownPeer(Peer):
    state: PeerState


class PeerPage(Page[ShownPeer]):
    total: int = Field(description="The peers that match, on all pages.")


class ChangedPeer(ShownPeer):
    outcome: Outcome


_CHANGE = item_change(ChangedPeer)


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


@router.get("", response_model=PeerPage, openapi_extra=needs("viewer"))
def list_peers(
    request: Request,
    tunnel: TunnelName,
    visit: ThisVisit,
    search: Search = "",
    sort: Annotated[Order | None, Query(description="With a minus, descending.")] = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_LIMIT,
) -> JSONResponse:
    """In the document's order unless they are sorted, each with its live state."""
    start, _, after = (cursor or "0").partition(":")
    page = visit.agent.wireguard.peers(tunnel, search, sort, int(start), after or None, limit)
    items, last = page.items, page.last
    following = None if last is None else next_page(request, f"{last}:{items[-1]['name']}")
    return Reply({"items": items, "next": following, "total": page.total})


@router.post("", status_code=201, **_CHANGE)
def create_peer(tunnel: TunnelName, body: PeerBody, editor: ThisEditor) -> JSONResponse:
    """Adds a peer that has a key of its own."""
    return editor.change_item("append", ["wireguard", tunnel, "peers"], body)


@router.get("/{name:path}", response_model=ShownPeer, openapi_extra=needs("viewer"))
def get_peer(tunnel: TunnelName, name: PeerName, visit: ThisVisit) -> JSONResponse:
    """A peer, with its live state and, if it is down, the reason."""
    return shown(visit, "wireguard", tunnel, "peers", name)


@router.put("/{name:path}", **_CHANGE)
def put_peer(
    tunnel: TunnelName, name: PeerName, body: PeerBody, editor: ThisEditor
) -> JSONResponse:
    """Replaces it; another `name` renames it. It keeps its `preshared_key` unless that is given,
    and with the same keys its session goes on."""
    return editor.change_item("replace", ["wireguard", tunnel, "peers", name], body)


@router.patch("/{name:path}", **_CHANGE)
def patch_peer(
    tunnel: TunnelName,
    name: PeerName,
    fields: Fields,
    editor: ThisEditor,
    as_typed: AsTyped = False,
) -> JSONResponse:
    """Changes some fields, such as `enabled`."""
    if as_typed and "allowed_ips" in fields:
        own = editor.visit.agent.document.entry(["wireguard", tunnel])["addresses"]
        typed = fields.get("file_addresses", []), fields["allowed_ips"]
        if all(map(_is_list_of_text, typed)):  # otherwise, the document's own rules judge it
            fields = fields | fields_as_typed(own, *typed)
    return editor.change_item("merge", ["wireguard", tunnel, "peers", name], fields)


@router.delete("/{name:path}", **CHANGE, openapi_extra=needs("operator"))
def delete_peer(tunnel: TunnelName, name: PeerName, editor: ThisEditor) -> JSONResponse:
    """Removes it, with its routes."""
    return editor.change("delete", ["wireguard", tunnel, "peers", name])
