"""The static routes as they are listed: each with its zone, and the way that it leaves by."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from penstock.config.model import Document
from penstock.config.topology import Exits, interfaces_of


def list_routes(
    document: Document, entries: list[dict[str, Any]], search: str
) -> list[dict[str, Any]]:
    """`entries` are its routes as they are shown. An address finds the routes that hold it."""
    wanted, host = search.strip().casefold(), None
    with suppress(ValueError):
        host = ip_address(wanted)
    exits, found = Exits(interfaces_of(document)), []
    for route, entry in zip(document.routes, entries, strict=True):
        (by,) = exits.of(route)
        text = "\n".join((entry["to"], entry["via"], by.name, by.zone)).casefold()
        if wanted in text or (host and host in route.to):
            found.append({"route": entry, "zone": by.zone, "leaves_by": by.name})
    return found
