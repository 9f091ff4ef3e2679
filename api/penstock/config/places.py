"""Where in a document a problem is, by its users' names: "Route 10.4.0.0/16, next hop"."""

from collections.abc import Iterable
from dataclasses import replace

from penstock.config.problems import Location, Problem, place_of, quote
from penstock.config.unchecked import list_in, text_in
from penstock.wording import capitalised

NOUNS = {
    "bonds": "bond",
    "ports": "port",
    "routes": "route",
    "wireguard": "tunnel",
    "peers": "peer",
    "ipsec": "IPsec tunnel",
}


def with_places(problems: Iterable[Problem], document: object) -> list[Problem]:
    """The document need not be valid."""
    return [replace(p, place=p.place or _place(p.location, document)) for p in problems]


def _place(location: Location, node: object) -> str:
    owners: list[str] = []
    while len(location) > 1 and location[0] in NOUNS and isinstance(index := location[1], int):
        items = list_in(node, str(location[0]))
        node = items[index] if index < len(items) else None
        owners.insert(0, _name(NOUNS[str(location[0])], node, index))
        location = location[2:]
    return capitalised(", ".join(filter(None, (" of ".join(owners), place_of(location)))))


def _name(noun: str, item: object, index: int) -> str:
    if noun == "route" and (destination := text_in(item, "to")):
        return f"route {quote(destination)[1:-1]}"
    name = text_in(item, "name")
    return f"{noun} {quote(name)}" if name else f"{noun} number {index + 1}"
