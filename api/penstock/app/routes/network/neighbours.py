"""The neighbours that Linux knows."""

from ipaddress import ip_address
from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from penstock.app.context import ThisVisit
from penstock.app.guard import make_router, needs
from penstock.app.paging import Cursor, Limit, Page, counted_page, start_of
from penstock.search import Search
from penstock.views.status import Neighbour

router = make_router("hardware")


class NeighbourPage(Page[Neighbour]):
    total: int = Field(description="The neighbours that match, on all pages.")


def _by_address(entry: Neighbour) -> tuple[str, int, int]:
    address = ip_address(entry.address)
    return entry.port, address.version, int(address)


@router.get("/neighbours", openapi_extra=needs("viewer"))
def list_neighbours(
    request: Request,
    visit: ThisVisit,
    search: Annotated[str, Query(max_length=200, description="In an address, MAC or port.")] = "",
    cursor: Cursor = None,
    limit: Limit = 1_000,
) -> NeighbourPage:
    """Those that ARP and ND have found on the ports, by port and address."""
    wanted = Search(search)
    everyone = visit.agent.network.neighbours()
    found = [n for n in everyone if wanted.is_in([n.address, n.mac or "", n.port])]
    start = start_of(cursor)
    page = sorted(found, key=_by_address)[start : start + limit]
    return NeighbourPage(**counted_page(request, page, start, len(found)))
