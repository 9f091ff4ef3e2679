"""What the manual shows exists, and so does what the released one showed.

The metrics need a gateway, and are in ci/system/test_prometheus.py.
"""

import re
import tarfile
from pathlib import Path

import click
import pytest
import yaml
from conftest import SAMPLE

from penstock.app.application import create_app
from penstock.cli.main import main
from penstock.config.load import load_text
from penstock.config.model import System

ROOT = Path(__file__).parents[2]
FOR_DEVELOPERS = ("architecture", "benchmark", "control-socket", "development")
METHOD = "GET|PUT|POST|PATCH|DELETE"


@pytest.fixture(scope="module")
def schema():
    return create_app(None).openapi()


@pytest.fixture(scope="module")
def released():
    with tarfile.open(Path(__file__).parent / "samples/manual-0.1.tar.gz") as archive:
        pages = (member for member in archive if member.name.endswith(".md"))
        return {page.name: archive.extractfile(page).read().decode() for page in pages}


@pytest.fixture(scope="module", params=["current", "released"])
def manual(request, released):
    """Without the reference pages, which are written from the code."""
    paths = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    pages = {path.name: path.read_text(encoding="utf-8") for path in paths}
    if request.param == "released":
        pages = {name: text for name, text in released.items() if "reference/" not in name}
    return "\n".join(text for name, text in pages.items() if Path(name).stem not in FOR_DEVELOPERS)


def test_its_routes_exist(manual, schema):
    routes = [
        (method.upper(), re.sub(r"{\w+}", "[^/]+", path))
        for path, methods in schema["paths"].items()
        for method in methods
    ]
    routes.append(("GET", "/api/v1/openapi.json"))
    shown = set(re.findall(rf"(?:({METHOD}) )?(/api/v1/[\w./-]*\w)", manual))
    assert len(shown) > 10
    assert not [
        (method, path)
        for method, path in shown
        if not any(
            method in ("", its) and (re.fullmatch(form, path) or form.startswith(f"{path}/"))
            for its, form in routes
        )
    ]


def faults_in(line):
    command, flags, words = main, {"--help"}, line.split()
    while True:
        flags |= {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        if not (
            isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]*", words[0])
        ):
            return [
                flag for flag in re.findall(r"(?<!\S)--[a-z][a-z\d-]*", line) if flag not in flags
            ]
        if not (command := command.get_command(click.Context(command), words.pop(0))):
            return ["no such command"]


def test_its_commands_and_options_exist(manual):
    lines = set(
        re.findall(r"(?:^|`|\$\(|sudo )(?:build/bin/)?penstock ([^`#|)\n]+)", manual, re.MULTILINE)
    )
    assert len(lines) > 30
    assert {line: faults_in(line) for line in lines if faults_in(line)} == {}


def test_its_yaml_loads(manual):
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) > 5
    for example in examples:
        data = yaml.safe_load(example)
        if "management_port" in data:  # the appliance's seed file
            System.model_validate({name: data[name] for name in data if name != "secret"})
        else:
            rest = {"version": 1} if "ports" in data else yaml.safe_load(SAMPLE)
            load_text(yaml.safe_dump(rest | data))


def test_the_released_reference_still_holds(released, schema):
    """Objects are paired by where they are used, since their names are in no request or reply."""
    text = released["docs/reference/api.md"] + released["docs/reference/config.md"]
    tables = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", text, re.MULTILINE | re.DOTALL))
    objects, seen, missing = schema["components"]["schemas"], set(), []

    def compare(cell, now):
        names = re.findall(r"#/components/schemas/([\w-]+)", str(now))
        for old in re.findall(r"\[(\w+)\]\([\w.]*#", cell):
            if (old, *names) in seen or old not in tables:
                continue
            seen.add((old, *names))
            for field, kind in re.findall(r"^\| `(\w+)` \| (.*?) \|", tables[old], re.MULTILINE):
                forms = [objects[name].get("properties", {}).get(field) for name in names]
                if not any(form is not None for form in forms):
                    missing.append(f"{old}.{field}")
                compare(kind, forms)

    rows = re.findall(rf"^\| `({METHOD}) (\S+)` \| \w+ \|(.*?)\|(.*?)\|", text, re.MULTILINE)
    for method, path, takes, gives in rows:
        operation = schema["paths"][path][method.lower()]
        parameters = {parameter["name"] for parameter in operation.get("parameters", ())}
        missing += [f"{path}?{p}" for p in re.findall(r"`([\w-]+)`", takes) if p not in parameters]
        compare(takes, operation.get("requestBody"))
        compare(gives, operation["responses"][gives.split()[0]])
    assert len(rows) > 50 and len(seen) > 50
    assert missing == []
