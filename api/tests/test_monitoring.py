"""The peers' series, shared scrapes, and the files for Prometheus and Grafana."""

import asyncio
import os
import sqlite3
import subprocess
import sys
import threading
from array import array
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from penstock.agent.services.metrics import MetricsService
from penstock.app.routes.observing import status
from penstock.config.keys import generate_private_key
from penstock.config.load import validate
from penstock.dataplane.client import DataplaneClient, DataplaneError, DataplaneUnreachableError
from penstock.revisions.configuration import build
from penstock.revisions.difference import compare
from penstock.revisions.store import EMPTY, Store
from penstock.state import StateDirectory

IMAGES = Path(__file__).parents[2] / "images"
FILES = IMAGES / "monitoring"
STRANGER = {"address": "192.0.2.9", "port": 1}


def peer_named(name, **fields):
    return {
        "name": name,
        "public_key": generate_private_key(),
        "persistent_keepalive": 25,
        **fields,
    }


@pytest.fixture
def read(data, tmp_path, monkeypatch):
    """Reads the counters of a dataplane that gives each peer's name as why it is down."""

    def read(errors=None):
        document = validate(data)
        names = {p.public_key: p.name for tunnel in document.wireguard for p in tunnel.peers}

        def state(key):
            zeros = "last_handshake_ms", "rx_packets", "rx_bytes", "tx_packets", "tx_bytes"
            endpoint = STRANGER if names[key] == "no_reply" else None
            down = {} if names[key] == "up" else {"down": names[key]}
            return {"public_key": key, "endpoint": endpoint, **down, **dict.fromkeys(zeros, 0)}

        def table(keys):
            rows = array("Q", [n for place in range(len(keys)) for n in (place + 1, 0, 0, 0, 0, 0)])
            conditions = [(state(key).get("down"), False) for key in keys]
            return {"rows": b64encode(rows), "conditions": conditions}

        def request(_self, op, tunnel=None, public_keys=(), in_endpoint=None, **_options):
            if error := (errors or {}).get(tunnel):
                raise error
            stranger = {"public_key": "no peer's", "endpoint": STRANGER}
            if op == "peers.table":
                return {**table(public_keys), "strangers": [stranger]}
            if in_endpoint:
                seen = [key for key in names if state(key)["endpoint"]]
                return {"public_keys": seen if in_endpoint in STRANGER["address"] else []}
            return {"peers": [*map(state, public_keys)], "strangers": [stranger]}

        monkeypatch.setattr(DataplaneClient, "request", request)
        agent = SimpleNamespace(
            warning_count=0,
            current=SimpleNamespace(configuration=SimpleNamespace(document=document)),
            subsystems=SimpleNamespace(
                dataplane=SimpleNamespace(
                    endpoints=SimpleNamespace(failure_of=lambda _: "no such name")
                )
            ),
        )
        return MetricsService(agent, StateDirectory(tmp_path)).counters()

    return read


@pytest.fixture
def two_tunnels(data, tunnel):
    tunnel["peers"] = [peer_named("off", enabled=False), peer_named("up"), peer_named("idle")]
    peers = [peer_named("waiting"), peer_named("no_route")]
    data["wireguard"].append({"name": "wg1", "listen_port": 51821, "peers": peers})


def names_in(counters):
    return [name for tunnel in counters.tunnels.values() for name in tunnel.names]


def test_a_fault_is_told_from_idleness(read, tunnel):
    tunnel["peers"] += map(peer_named, ["up", "idle", "waiting", "no_route", "no_reply"])
    peers = read().tunnels["wg0"]
    assert list(zip(peers.states, peers.causes, strict=True)) == [
        ("down", "name_not_resolved"),
        ("up", None),
        ("idle", "idle"),
        ("idle", "waiting"),
        ("down", "no_route"),
        ("down", "unknown_key"),
    ]


@pytest.mark.usefixtures("two_tunnels")
@pytest.mark.parametrize("most", range(6))
def test_the_cap_keeps_the_first_enabled_peers_and_all_are_counted(read, data, most):
    data["metrics"] = {"max_peers": most}
    counters = read()
    assert names_in(counters) == ["up", "idle", "waiting", "no_route"][:most]
    assert (counters.max_peers, counters.omitted_peers) == (most, max(4 - most, 0))
    assert [dict(tunnel.counts) for tunnel in counters.tunnels.values()] == [
        {"up": 1, "idle": 1, "down": 0, "disabled": 1},
        {"up": 0, "idle": 1, "down": 1, "disabled": 0},
    ]


@pytest.mark.usefixtures("two_tunnels")
def test_a_tunnel_that_is_being_removed_moves_no_other_series(read, data):
    data["metrics"] = {"max_peers": 3}
    assert names_in(read({"wg0": DataplaneError("There is no such tunnel.")})) == ["waiting"]


def test_without_a_dataplane_there_are_no_counters(read):
    counters = read({None: DataplaneUnreachableError("It did not answer.")})
    assert (counters.telemetry, counters.tunnels) == (None, {})


def test_scrapes_that_overlap_share_a_reading(monkeypatch):
    readings, may_end = [], threading.Event()

    def scrape(visit):
        readings.append(visit)
        may_end.wait()
        return b"text"

    async def scrape_together():
        request = SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(calls={})))
        scrapes = asyncio.gather(*(status.get_metrics(request, None) for _ in range(8)))
        await asyncio.sleep(0)  # each runs until it waits
        may_end.set()
        return await scrapes

    monkeypatch.setattr(status, "_scrape", scrape)
    assert [reply.body for reply in asyncio.run(scrape_together())] == [b"text"] * 8
    assert len(readings) == 1


def test_a_revision_stored_without_the_section_has_its_defaults(tmp_path):
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        database.executescript((Path(__file__).parent / "samples/config-1.sql").read_text())
    with closing(Store(tmp_path / "config.db")) as store:
        stored = store.document(2)
        steps = compare(stored, build(stored, store.vault, EMPTY).public)
    assert stored["metrics"] == {"max_peers": 20_000}
    assert "metrics" not in [step.kind for step in steps]


def test_the_dashboards_are_up_to_date(tmp_path):
    command = sys.executable, "-m", "dashboards", tmp_path
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(IMAGES)}, check=True)
    made, kept = ({p.name: p.read_text() for p in f.glob("*.json")} for f in (tmp_path, FILES))
    is_fresh = made == kept
    assert is_fresh, "The dashboards in images/monitoring are stale: run `make format`."


def test_every_file_is_offered(admin):
    page = admin.get("/api/v1/monitoring").json()
    assert page["next"] is None
    assert {item["name"] for item in page["items"]} == {path.name for path in FILES.iterdir()}
    for path in FILES.iterdir():
        response = admin.get(f"/api/v1/monitoring/{path.name}")
        assert response.content == path.read_bytes() or path.name == "prometheus.yml"  # generated
        assert response.headers["content-disposition"] == f'attachment; filename="{path.name}"'


@pytest.mark.parametrize("name", ["other.json", "..%2Fpy.typed", "%22%0D%0A"])
def test_no_other_file_is(admin, name):
    assert admin.get(f"/api/v1/monitoring/{name}").status_code == 404
