"""Puts new names into whatever has the old ones. `lineage` finds the renames."""

from collections.abc import Mapping
from itertools import compress, count, repeat
from typing import TypeVar

from penstock.config.model import Document, IpsecConnection, Tunnel
from penstock.revisions.lineage import TUNNEL_SECTIONS
from penstock.revisions.vault import Json

Renames = Mapping[str, str]  # new names by old ones
Value = TypeVar("Value")
AnyTunnel = TypeVar("AnyTunnel", Tunnel, IpsecConnection)


def name_after(name: str, renames: Renames) -> str | None:
    """None for a tunnel that goes, and leaves its name to another."""
    return renames.get(name) or (None if name in renames.values() else name)


def renamed_keys(by_name: Mapping[str, Value], renames: Renames) -> dict[str, Value]:
    return {new: value for old, value in by_name.items() if (new := name_after(old, renames))}


def with_references_renamed(public: Json, section: str, renames: Renames) -> Json:
    """Routes follow their tunnels and ports, and ports their bonds."""
    renames = {old: new for old, new in renames.items() if old != new}
    if renames and section in (*TUNNEL_SECTIONS, "ports"):
        return public | {"routes": _with_values(public["routes"], "interface", renames)}
    if renames and section == "bonds":
        devices = {f"bond:{old}": f"bond:{new}" for old, new in renames.items()}
        return public | {"ports": _with_values(public["ports"], "device", devices)}
    return public


def _with_values(entries: list[Json], field: str, renames: Renames) -> list[Json]:
    changed, values = entries.copy(), map(dict.get, entries, repeat(field))
    for index in compress(count(), map(renames.__contains__, values)):
        changed[index] = entries[index] | {field: renames[entries[index][field]]}
    return changed


def renamed_outline(outline: Json, renames: Renames) -> Json:
    return {
        section: [
            {**tunnel, "name": name}
            for tunnel in outline[section]
            if (name := name_after(tunnel["name"], renames))
        ]
        for section in TUNNEL_SECTIONS
    }


def renamed_document(document: Document, renames: Renames) -> Document:
    routes = [
        route.model_copy(update={"interface": renames[route.interface]})
        if route.interface and route.interface in renames
        else route
        for route in document.routes
    ]
    tunnels = {
        section: [renamed_tunnel(tunnel, renames) for tunnel in getattr(document, section)]
        for section in TUNNEL_SECTIONS
    }
    return document.model_copy(update={"routes": routes, **tunnels})


def renamed_tunnel(tunnel: AnyTunnel, renames: Renames) -> AnyTunnel:
    name = renames.get(tunnel.name)
    return tunnel.model_copy(update={"name": name}) if name else tunnel
