"""Changes to one part of a document. A path goes through fields, and through lists by name.

An entry that is known by several fields is named by their values, with spaces between, and the
first few will do if they fit it alone: the route `10.4.0.0/16`, or `10.4.0.0/16 192.0.2.254`.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from penstock.config.marks import Entries
from penstock.config.problems import ConfigError, Location, Problem, quote
from penstock.config.shape import DOCUMENT, Shape
from penstock.config.sharing import Shared
from penstock.config.unchecked import NONE, text_in
from penstock.config.values import InterfaceName
from penstock.errors import NotFoundError, PenstockError
from penstock.revisions.keeping import may_stay
from penstock.revisions.listing import places_of
from penstock.revisions.renames import with_references_renamed
from penstock.revisions.vault import Json

# The API adds these to what it shows of a tunnel or a peer, and may be given them back.
_SHOWN_BESIDE = ("state", "outcome")
_INTERFACE_NAME: TypeAdapter[str] = TypeAdapter(InterfaceName)
_VALUE = Shape()


class Edit(BaseModel):
    # `restore` replaces too, with a document that a gateway has stored.
    action: Literal["replace", "restore", "append", "merge", "delete"]
    path: list[str] = []
    value: Any = None


def locate(document: Json, path: Sequence[str]) -> tuple[Location, Any]:
    location: Location = ()
    node: Any = document
    for part in path:
        step: str | int = part
        if entries := _shape_at(location).entries:
            step = _find(entries, node, part)
        elif not isinstance(node, dict) or part not in node:
            raise NotFoundError(f"There is no field {quote(part)}.")
        location, node = (*location, step), node[step]
    return location, node


def _shape_at(location: Location) -> Shape:
    shape = DOCUMENT
    for step in location:
        shape = shape.item or shape.fields.get(str(step), _VALUE)
    return shape


def _full_name(entries: Entries, entry: Json) -> str:
    return " ".join(str(entry[key]) for key in entries.known_by if key in entry)


def _find(entries: Entries, node: list[Json], name: str) -> int:
    key, *others = entries.known_by
    alike = places_of(node, key, name.partition(" ")[0] if others else name)
    names = {index: _full_name(entries, node[index]) for index in alike}
    fitting = [index for index in names if names[index] == name][:1]
    fitting = fitting or [index for index in names if names[index].startswith(f"{name} ")]
    if len(fitting) > 1:
        fields = " or ".join(f"`{other}`" for other in others)
        raise PenstockError(f"Several {entries.noun}s fit {quote(name)}: give {fields} too.")
    if fitting:
        return fitting[0]
    raise NotFoundError(f"There is no {entries.noun} {quote(name)}.")


def without_peers(node: Any) -> Any:
    """Of a tunnel, or of a list of them."""
    if isinstance(node, list):
        return list(map(without_peers, node))
    return {k: v for k, v in node.items() if k != "peers"} if isinstance(node, dict) else node


def tag_of(node: Any) -> str:
    """An entity tag for a part of a document."""
    text = json.dumps(node, sort_keys=True)
    return f'"{hashlib.sha256(text.encode()).hexdigest()[:24]}"'


def apply_edit(document: Json, edit: Edit) -> tuple[object, Location]:
    """Returns the new data, not yet validated, and where in it the edited part is."""
    location, node = locate(document, edit.path)
    shape, value = _shape_at(location), edit.value
    if edit.action in ("merge", "replace") and len(location) == 2 and text_in(node, "name"):
        with suppress(ValidationError):  # a bad name is refused once, at the entry
            renames = {node["name"]: _INTERFACE_NAME.validate_python(text_in(value, "name"))}
            document = with_references_renamed(document, str(location[0]), renames)
    if location and isinstance(value, dict):
        value = {name: field for name, field in value.items() if name not in _SHOWN_BESIDE}
    if edit.action == "append" and isinstance(node, list):
        longer = Shared.spliced(node, slice(len(node), len(node)), [value])
        return _put(document, location, longer), (*location, len(node))
    if edit.action == "delete" and location and isinstance(index := location[-1], int):
        siblings = locate(document, edit.path[:-1])[1]
        shorter = Shared.spliced(siblings, slice(index, index + 1), [])
        return _put(document, location[:-1], shorter), ()
    if edit.action == "merge" and isinstance(node, dict) and isinstance(value, dict):
        nulls = {name: _for_null(shape, node, name) for name in value if value[name] is None}
        return _put(document, location, node | value | nulls), location
    if edit.action not in ("replace", "restore"):
        raise ConfigError([Problem((), "must be a group of fields")])
    if location and isinstance(location[-1], int) and isinstance(value, dict):
        kept = [name for name in node if value.get(name) is None and _stays(shape, name, value)]
        value = value | {name: node[name] for name in kept}
    return _put(document, location, value), location


def _for_null(shape: Shape, node: Json, name: str) -> object:
    """Null asks for the default: no shared key, and the private key that there is."""
    secret = shape.fields.get(name, _VALUE).secret
    if not secret or secret.with_certificates:
        return None
    return node.get(name) if secret.generate else NONE


def _stays(shape: Shape, name: str, value: Json) -> bool:
    """Whether an entry keeps a field that is not given, even if it is renamed."""
    field = shape.fields[name]
    return name == "name" or bool(field.entries or (field.secret and may_stay(field.secret, value)))


def _put(node: Any, location: Location, value: object) -> object:
    if not location:
        return value
    step = location[0]
    part = _put(node[step], location[1:], value)
    if isinstance(step, int):
        return Shared.spliced(node, slice(step, step + 1), [part])
    return node | {step: part}
