"""Documents as earlier releases stored them, in revisions and in backups.

Format 1 filled in `mtu: 1420` for every WireGuard tunnel that was given none, so there it reads as
left out. That comes to 1420 again wherever 1420 fits.

In formats 1 and 2, a revision is the document itself, but for this: a section that is unchanged is
left out, a tunnel that is unchanged is just its name, and in a tunnel's `peers`, a pair
[START, END] stands for that slice of the peers that it had. From format 3, it is a `delta`.
"""

from copy import deepcopy
from typing import Any

from penstock.config.shape import Shape
from penstock.revisions.delta import apply_delta
from penstock.revisions.vault import Json

FIRST_FORMAT, FORMAT = 1, 3
_FIRST_WITH_DELTAS = 3
_FILLED_IN_MTU = ("mtu", 1420)


def apply_revision(document: Json, stored: Json) -> None:
    """Turns the document of the revision before into this one's."""
    its_format = stored.pop("format", FIRST_FORMAT)
    if its_format >= _FIRST_WITH_DELTAS:
        apply_delta(document, stored)
        return
    sections = upgraded(stored, its_format)
    for name in sections.keys() & {"wireguard", "ipsec"}:
        before = {tunnel["name"]: tunnel for tunnel in document.get(name, ())}
        sections[name] = [_whole_tunnel(tunnel, before) for tunnel in sections[name]]
    document.update(sections)


def _whole_tunnel(tunnel: Json | str, before: dict[str, Json]) -> Json:
    if isinstance(tunnel, str):
        return before[tunnel]
    if "peers" not in tunnel:
        return tunnel
    peers: list[Json] = []
    for part in tunnel["peers"]:
        peers += before[tunnel["name"]]["peers"][slice(*part)] if isinstance(part, list) else [part]
    return {**tunnel, "peers": peers}


def with_defaults(shape: Shape, stored: Any) -> Any:
    """A field that is younger than what was stored has its default. The order is the model's."""
    if not shape.entry.fields or stored is None:
        return stored
    if shape.item and isinstance(stored, list):
        return [with_defaults(shape.item, entry) for entry in stored]
    if shape.item:
        return {key: with_defaults(shape.item, entry) for key, entry in stored.items()}
    section = {}
    for name, field in shape.fields.items():
        if name in stored:
            has_parts = field.fields or field.item
            section[name] = with_defaults(field, stored[name]) if has_parts else stored[name]
        elif field.default is not None:
            section[name] = deepcopy(field.default)
    return stored | section if stored.keys() - section.keys() else section


def upgraded(stored: Json, its_format: int) -> Json:
    """Takes a document, or a revision of format 1 or 2. A backup's has not been validated yet."""
    tunnels = stored.get("wireguard")
    if its_format > FIRST_FORMAT or not isinstance(tunnels, list):
        return stored
    return {**stored, "wireguard": [_without_filled_in_mtu(tunnel) for tunnel in tunnels]}


def _without_filled_in_mtu(tunnel: object) -> object:
    if not isinstance(tunnel, dict):
        return tunnel
    return dict(field for field in tunnel.items() if field != _FILLED_IN_MTU)
