"""Changes to one part of a document. A path goes through fields, and through lists by name."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from penstock.config.problems import ConfigError, Location, Problem, quote
from penstock.config.unchecked import NONE, text_in
from penstock.config.values import InterfaceName
from penstock.errors import NotFoundError
from penstock.revisions.lineage import TUNNEL_SECTIONS
from penstock.revisions.renames import renamed_routes
from penstock.revisions.vault import Json

_NOUNS = {"wireguard": "tunnel", "peers": "peer", "ports": "port", "ipsec": "IPsec tunnel"}
# The API adds these to what it shows of a tunnel or a peer, and may be given them back.
_SHOWN_BESIDE = ("state", "outcome")
_INTERFACE_NAME: TypeAdapter[str] = TypeAdapter(InterfaceName)


class Edit(BaseModel):
    # `restore` replaces too, with a document that a gateway has stored.
    action: Literal["replace", "restore", "append", "merge", "delete"]
    path: list[str] = []
    value: Any = None


def locate(document: Json, path: Sequence[str]) -> tuple[Location, Any]:
    location: Location = ()
    node: Any = document
    for part in path:
        step: str | int | None = part if isinstance(node, dict) and part in node else None
        if isinstance(node, list) and location[-1] in _NOUNS:
            step = next((i for i, entry in enumerate(node) if entry["name"] == part), None)
        if step is None:
            noun = _NOUNS.get(str(location[-1]), "field") if location else "field"
            raise NotFoundError(f"There is no {noun} {quote(part)}.")
        location, node = (*location, step), node[step]
    return location, node


def without_peers(node: Any) -> Any:
    return {k: v for k, v in node.items() if k != "peers"} if isinstance(node, dict) else node


def tag_of(node: Any) -> str:
    """An entity tag for a part of a document."""
    text = json.dumps(node, sort_keys=True)
    return f'"{hashlib.sha256(text.encode()).hexdigest()[:24]}"'


def apply_edit(document: Json, edit: Edit) -> tuple[object, Location]:
    """Returns the new data, not yet validated, and where in it the edited part is."""
    location, node = locate(document, edit.path)
    value = edit.value
    if edit.action in ("merge", "replace") and len(location) == 2:
        document = _with_routes_following(document, location, node, value)
    if location and isinstance(value, dict):
        value = {name: field for name, field in value.items() if name not in _SHOWN_BESIDE}
    if edit.action == "append" and isinstance(node, list):
        return _put(document, location, [*node, value]), (*location, len(node))
    if edit.action == "delete" and location and isinstance(index := location[-1], int):
        _, siblings = locate(document, edit.path[:-1])
        return _put(document, location[:-1], siblings[:index] + siblings[index + 1 :]), ()
    if edit.action == "merge" and isinstance(node, dict) and isinstance(value, dict):
        return _put(document, location, _merged(node, value, location)), location
    if edit.action not in ("replace", "restore"):
        raise ConfigError([Problem((), "must be a group of fields")])
    if location and isinstance(location[-1], int) and isinstance(value, dict):
        kept = {name: node[name] for name in _kept_fields(location, value) if name in node}
        value = {**value, **{name: kept[name] for name in kept if value.get(name) is None}}
    return _put(document, location, value), location


def _with_routes_following(document: Json, location: Location, old: Any, new: object) -> Json:
    """Routes that name a tunnel are renamed with it."""
    if location[0] in TUNNEL_SECTIONS:
        with suppress(ValidationError):  # a bad name is refused once, at the tunnel
            name = _INTERFACE_NAME.validate_python(text_in(new, "name"))
            return {**document, "routes": renamed_routes(document["routes"], {old["name"]: name})}
    return document


def _merged(node: Json, fields: Json, location: Location) -> Json:
    """Null asks for the default: no shared key, and the private key that a tunnel has."""
    defaults = {"preshared_key": NONE, "psk": NONE}
    if location[:1] == ("wireguard",) and "private_key" in node:
        defaults["private_key"] = node["private_key"]
    return node | {name: defaults.get(name) if v is None else v for name, v in fields.items()}


def _kept_fields(location: Location, value: Json) -> tuple[str, ...]:
    """What an item keeps unless it is given, even if it is renamed."""
    if location[0] == "ipsec":
        return "name", "psk" if value.get("certificate") is None else "private_key"
    return "name", "private_key", "preshared_key", "peers"


def _put(node: Any, location: Location, value: object) -> object:
    if not location:
        return value
    copy = node.copy()
    copy[location[0]] = _put(node[location[0]], location[1:], value)
    return copy
