"""What a start leaves for later."""

import subprocess
import sys

import pytest

from penstock.app.guard import make_router

LEFT_FOR_LATER = """
import importlib, sys
from penstock.app import privileges, process
from penstock.channel import client, operations
app = process.create_app(None)
for module in privileges._IMPORTED_LATE:
    importlib.import_module(module)
before = set(sys.modules)
app.openapi()
for *_, signature in operations.declarations():
    client._reply_type(signature.return_annotation)
print(*set(sys.modules) - before)
"""


def said_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_building_the_routes_imports_nothing_since_root_is_given_up_by_then():
    assert said_by(LEFT_FOR_LATER) == []


def test_traffic_waits_for_no_web_library_and_no_service():
    loaded = said_by("import sys, penstock.cli.main, penstock.cli.local.serve; print(*sys.modules)")
    assert "penstock.agent.agent" in loaded
    assert {"fastapi", "uvicorn", "httpx", "penstock.channel.operations"}.isdisjoint(loaded)


def test_a_route_that_does_not_say_what_it_needs_is_refused_before_it_is_built():
    with pytest.raises(KeyError, match="x-role"):
        make_router("test").get("/open")(lambda: None)
