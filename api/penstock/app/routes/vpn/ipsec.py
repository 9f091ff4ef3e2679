"""IPsec tunnels."""

from ipaddress import ip_network
from typing import Annotated, Any

from fastapi import Body, Path, Query, Request
from fastapi.responses import JSONResponse
from pydantic import Field, SkipValidation

from penstock import search as searching
from penstock.app.context import ThisVisit, Visit
from penstock.app.editing import CHANGE, ThisEditor, item_change, shown
from penstock.app.guard import make_router, needs
from penstock.app.paging import DEFAULT_LIMIT, Cursor, Limit, Page, next_page
from penstock.app.replies import Reply
from penstock.app.schema import patch_of
from penstock.config.blocks import block_of
from penstock.config.model import IpsecConnection
from penstock.revisions.vault import Json
from penstock.views.changes import Outcome
from penstock.views.status import IpsecState

router = make_router("ipsec", prefix="/api/v1/ipsec")

IpsecName = Annotated[str, Path(description="The tunnel's name.")]
IpsecBody = Annotated[SkipValidation[IpsecConnection], Body()]
Fields = Annotated[dict[str, Any], patch_of(IpsecConnection)]
Search = Annotated[
    str,
    Query(
        max_length=200,
        description="Text in a name, address, identity or subnet; or a host in a remote subnet.",
    ),
]


class ShownIpsec(IpsecConnection):
    state: IpsecState


class IpsecPage(Page[ShownIpsec]):
    total: int = Field(description="The tunnels that match, on all pages.")


class ChangedIpsec(ShownIpsec):
    outcome: Outcome


_CHANGE = item_change(ChangedIpsec)


def _with_states(visit: Visit, entries: list[Json]) -> list[Json]:
    states = visit.agent.ipsec.states([entry["name"] for entry in entries])
    return [entry | {"state": state} for entry, state in zip(entries, states, strict=True)]


def _matches(entry: Json, wanted: searching.Search) -> bool:
    if not wanted.text:
        return True
    words = [entry.get(field, "") for field in ("name", "remote", "local_id", "remote_id")]
    remote = (block_of(ip_network(subnet)) for subnet in entry["remote_subnets"])
    fields = words + entry["local_subnets"] + entry["remote_subnets"]
    return wanted.is_in(fields) or bool(wanted.overlapping(remote))


@router.get("", response_model=IpsecPage, openapi_extra=needs("viewer"))
def list_ipsec(
    request: Request,
    visit: ThisVisit,
    search: Search = "",
    cursor: Cursor = None,
    limit: Limit = DEFAULT_LIMIT,
) -> JSONResponse:
    """In the document's order, each with its live state."""
    wanted = searching.Search(search)
    found = [e for e in visit.agent.document.entries("ipsec") if _matches(e, wanted)]
    place, _, after = (cursor or "0").partition(":")
    start = next((n + 1 for n, entry in enumerate(found) if entry["name"] == after), int(place))
    page, last = found[start : start + limit], start + limit - 1
    following = next_page(request, f"{last}:{page[-1]['name']}") if last + 1 < len(found) else None
    return Reply({"items": _with_states(visit, page), "next": following, "total": len(found)})


@router.post("", status_code=201, **_CHANGE)
def create_ipsec(body: IpsecBody, editor: ThisEditor) -> JSONResponse:
    """Adds a tunnel. `POST /api/v1/keys/export` makes a strong `psk`."""
    return editor.change_item("append", ["ipsec"], body)


@router.get("/{name}", response_model=ShownIpsec, openapi_extra=needs("viewer"))
def get_ipsec(name: IpsecName, visit: ThisVisit) -> JSONResponse:
    """A tunnel, with its live state and, if it is down, the reason."""
    return shown(visit, "ipsec", name)


@router.put("/{name}", **_CHANGE)
def put_ipsec(name: IpsecName, body: IpsecBody, editor: ThisEditor) -> JSONResponse:
    """Replaces it. It keeps its `psk`, or its certificate's key, unless another is given."""
    return editor.change_item("replace", ["ipsec", name], body)


@router.patch("/{name}", **_CHANGE)
def patch_ipsec(name: IpsecName, fields: Fields, editor: ThisEditor) -> JSONResponse:
    """Changes some fields, such as `enabled`. Another `name` renames it, and its SAs stay."""
    return editor.change_item("merge", ["ipsec", name], fields)


@router.delete("/{name}", **CHANGE, openapi_extra=needs("operator"))
def delete_ipsec(name: IpsecName, editor: ThisEditor) -> JSONResponse:
    """Removes it, with its routes."""
    return editor.change("delete", ["ipsec", name])


@router.post("/{name}/restart", response_model=ShownIpsec, openapi_extra=needs("operator"))
def restart_ipsec(name: IpsecName, visit: ThisVisit) -> JSONResponse:
    """Ends its SAs, so that it is negotiated anew. It does not wait for that."""
    visit.agent.ipsec.restart(name)
    return shown(visit, "ipsec", name)
