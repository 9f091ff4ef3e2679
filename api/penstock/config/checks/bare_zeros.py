"""`0.0.0.0` with no length is one address, but other routers show a default route so."""

from collections.abc import Iterator
from typing import Any

from penstock.config.blocks import make_block
from penstock.config.model import Document
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.problems import Location, Problem
from penstock.config.sharing import differing_slices
from penstock.config.unchecked import list_in

_ZEROS = ("0.0.0.0", "::")
_ZERO_HOSTS = {make_block(4, 0, 32), make_block(6, 0, 128)}


def find_bare_zeros(data: object, document: Document, previous: Document) -> Iterator[Problem]:
    """`data` is what a user wrote, and `document` what it came to. What is stored has lengths."""
    destinations = destinations_of(document)
    if any(block in table for table in destinations.tables.values() for block in _ZERO_HOSTS):
        for index, route in enumerate(list_in(data, "routes")):
            yield from _in_field(route, ("routes", index), "to")
    for index, ipsec in _written(data, "ipsec", document.ipsec, previous.ipsec):
        for field in ("local_subnets", "remote_subnets"):
            yield from _in_field(ipsec, ("ipsec", index), field)
    for index, tunnel in _written(data, "wireguard", document.wireguard, previous.wireguard):
        allowed = destinations.peers[document.wireguard[index].name].names_by_block
        if any(block in allowed for block in _ZERO_HOSTS):
            for place, peer in enumerate(list_in(tunnel, "peers")):
                yield from _in_field(peer, ("wireguard", index, "peers", place), "allowed_ips")


def _written(data: object, field: str, new: list[Any], old: list[Any]) -> Iterator[tuple[int, Any]]:
    _, span = differing_slices(old, new)
    return enumerate(list_in(data, field)[span], span.start)


def _in_field(section: object, location: Location, field: str) -> Iterator[Problem]:
    value = section.get(field) if isinstance(section, dict) else None
    for text in value.split(",") if isinstance(value, str) else list_in(section, field):
        if (zero := str(text).strip()) in _ZEROS:
            cause = f"{zero} alone is one address. Did you mean {zero}/0, which is every address?"
            yield Problem((*location, field), cause)
