"""The static routes as they are listed: each with its zone, and the way that it leaves by."""

from typing import Any

from penstock.config.blocks import block_of
from penstock.config.model import Document
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.topology import next_hop_of
from penstock.search import Search


def list_routes(
    document: Document, entries: list[dict[str, Any]], search: str
) -> list[dict[str, Any]]:
    """`entries` are its routes as they are shown."""
    wanted, exits, found = Search(search), destinations_of(document).exits, []
    for route, entry in zip(document.routes, entries, strict=True):
        (by,) = exits.of(next_hop_of(route))
        fields = entry["to"], entry["via"], by.name, by.zone
        if wanted.is_in(fields) or wanted.overlapping([block_of(route.to)]):
            found.append({"route": entry, "zone": by.zone, "leaves_by": by.name})
    return found
