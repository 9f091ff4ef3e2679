"""The static routes as they are listed: each with its zone, and the way that it leaves by."""

from collections.abc import Sequence

from penstock.channel.messages import RouteSelection
from penstock.config.blocks import block_of
from penstock.config.model import Document
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.topology import Interface, next_hop_of
from penstock.revisions.vault import Json
from penstock.search import Search


def list_routes(
    document: Document, entries: list[Json], search: str, page: slice
) -> RouteSelection:
    """`entries` are its routes as they are shown."""
    wanted, exits, routes = Search(search), destinations_of(document).exits, document.routes

    def exit_of(place: int) -> Interface:
        (by,) = exits.of(next_hop_of(routes[place]))
        return by

    def matches(place: int) -> bool:
        entry, by = entries[place], exit_of(place)
        if wanted.is_in((entry["to"], entry["via"], by.name, by.zone)):
            return True
        return bool(overlapping) and block_of(routes[place].to) in overlapping

    overlapping = wanted.overlapping(block_of(route.to) for route in routes)
    places: Sequence[int] = range(len(routes))
    if wanted.text:
        places = list(filter(matches, places))
    shown = ((entries[place], exit_of(place)) for place in places[page])
    items = [{"route": entry, "zone": by.zone, "leaves_by": by.name} for entry, by in shown]
    return RouteSelection(items, len(places))
