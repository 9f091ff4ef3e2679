"""The two pages."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from penstock.app.application import create_app
from penstock.app.body import LARGE_BODY, SMALL_BODY
from penstock.config.model import MAX_ALLOWED_IPS, MAX_PEERS, Document
from penstock.config.reading.syntax import MAX_DEPTH, MAX_VALUES
from penstock.config.values import FORMS
from penstock.revisions.vault import Json
from reference.tables import default_of, object_section, table, type_of

FOLDER = Path(__file__).parents[2] / "docs/reference"
_GENERATED = "<!-- Written by `make format` from api/penstock/. Edit that, not this. -->"


def _reachable(start: object, objects: Json) -> list[str]:
    """The objects that `start` refers to, in the order in which a reader meets them."""
    names: dict[str, None] = {}

    def visit(schema: object) -> None:
        for name in re.findall(r'"\$ref": "[^"]*/([^"/]+)"', json.dumps(schema)):
            if name not in names:
                names[name] = None
                visit(objects[name])

    visit(start)
    return list(names)


def _sections() -> Json:
    schema = Document.model_json_schema()
    parts = schema.pop("$defs")
    return {"Document": schema} | {name: parts[name] for name in _reachable(schema, parts)}


def _link(name: str, page: str = "") -> str:
    return f"[{name}]({page}#{name.lower()})"


def config_page() -> str:
    parts = [
        _GENERATED,
        "# Configuration reference",
        "Every field of [the document](../configuration.md). A null counts as left out. All tunnels"
        f" together hold up to {MAX_PEERS:,} peers and {MAX_ALLOWED_IPS:,} allowed IPs.",
        "## Fields",
        *(object_section(name, schema, _link) for name, schema in _sections().items()),
        "## Kinds of text",
        table(["Type", "Written as"], ([f"*{form}*", words] for form, words in FORMS.items())),
    ]
    return "\n\n".join(parts).replace(" or null", "") + "\n"


def api_page() -> str:
    schema, in_config = create_app(None).openapi(), set(_sections())
    objects = schema["components"]["schemas"]
    routes = [
        (f"{method.upper()} {path}", operation)
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    ]
    sent = _reachable([operation.get("requestBody") for _, operation in routes], objects)

    def link(name: str) -> str:
        return _link(name, "config.md" if name in in_config else "")

    def row(route: str, operation: Json) -> list[str]:
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        takes = [type_of(body["schema"], link).removesuffix(" or null")] if body else []
        if operation["x-body-limit"] == LARGE_BODY:
            takes.append("(large)")
        takes += [f"`{parameter['name']}`" for parameter in _options(operation)]
        status = next(code for code in ("201", "204", "200") if code in operation["responses"])
        gives = [
            type_of(content["schema"], link) if "schema" in content else f"`{kind}`"
            for kind, content in operation["responses"][status].get("content", {}).items()
        ]
        reply = " ".join([status, *gives])
        return [f"`{route}`", operation["x-role"], " ".join(takes), reply, operation["description"]]

    options = dict.fromkeys(
        (
            f"`{p['name']}`" + (" (header)" if p["in"] == "header" else ""),
            type_of(p["schema"], link).removesuffix(" or null"),
            default_of(p["schema"], is_required=False),
            p.get("description", ""),
        )
        for _, operation in routes
        for p in _options(operation)
    )
    parts = [
        _GENERATED,
        "# API reference",
        "The same as `GET /api/v1/openapi.json`. [Access](../access.md) explains roles and errors;"
        " types in italics are [kinds of text](config.md#kinds-of-text).",
        "A route that takes `dry_run` answers 200 after one, and 202 for a change that must be"
        f" confirmed. Every error is a {link('ProblemDetails')}. A body holds up to"
        f" {SMALL_BODY >> 10} KiB, or {LARGE_BODY >> 20} MiB where it is marked large, with"
        f" {MAX_VALUES:,} values in {MAX_DEPTH} levels.",
        "## Routes",
    ]
    tags = list(dict.fromkeys(operation["tags"][0] for _, operation in routes))
    routes.sort(key=lambda route: tags.index(route[1]["tags"][0]))
    for tag, group in groupby(routes, lambda route: route[1]["tags"][0]):
        rows = [row(*route) for route in group]
        parts += [f"### Routes: {tag}", table(["Route", "Role", "Takes", "Gives", "Does"], rows)]
    parts += ["## Parameters", table(["Name", "Type", "Default", "Meaning"], options), "## Objects"]
    parts += [
        object_section(name, objects[name], link, is_reply=name not in sent)
        for name in sorted(objects.keys() - in_config)
    ]
    return "\n\n".join(parts) + "\n"


def _options(operation: Json) -> Iterator[Json]:
    return (p for p in operation.get("parameters", ()) if p["in"] != "path")


PAGES = {"config.md": config_page, "api.md": api_page}
