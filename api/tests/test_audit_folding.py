"""Nobody can flood the audit log."""

import time

import pytest
from test_access import add_user, log_in

from penstock.access import audit


@pytest.fixture
def viewer(admin, new_client):
    made = admin.post("/api/v1/tokens/export", json={"name": "eye", "role": "viewer"}).json()
    client = new_client()
    client.headers["Authorization"] = f"Bearer {made['token']}"
    return client


def entries_of(services, actor):
    return [entry for entry in reversed(services.audit.entries(None, 999)) if entry.actor == actor]


def test_repeated_refusals_are_folded_for_an_hour(viewer, services, monkeypatch):
    for _ in range(3):
        viewer.post("/api/v1/backup")
        viewer.delete("/api/v1/users/ada")
    later = time.time() + audit.FOLD_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    viewer.post("/api/v1/backup")
    first, _, last = entries = entries_of(services, "token eye")
    assert [entry.count for entry in entries] == [3, 3, 1]
    assert first.time < first.last_time < last.time
    assert last.last_time is None


def test_what_succeeds_is_never_folded(admin, services):
    for _ in range(3):
        admin.post("/api/v1/keys/export")
    assert [entry.count for entry in entries_of(services, "token tests")] == [1, 1, 1]


def test_varied_refusals_are_folded_too(viewer, admin, services):
    for number in range(audit.DISTINCT_REFUSALS + 30):
        viewer.delete(f"/api/v1/users/{number}")
    *distinct, rest = entries_of(services, "token eye")
    assert len(distinct) == audit.DISTINCT_REFUSALS
    assert (rest.action, rest.address, rest.status, rest.count) == (
        "(various)",
        "192.0.2.9",
        403,
        30,
    )
    admin.delete("/api/v1/users/who")
    assert entries_of(services, "token tests")[-1].action == "DELETE /api/v1/users/who"


def test_failed_logins_from_many_addresses_are_folded(new_client, services, monkeypatch):
    monkeypatch.setattr(audit, "DISTINCT_REFUSALS", 2)
    for host in range(5):
        log_in(new_client(f"198.51.100.{host}"), f"guess {host}")
    assert [(entry.address, entry.count) for entry in entries_of(services, "nobody")] == [
        ("198.51.100.0", 1),
        ("198.51.100.1", 1),
        ("(various)", 3),
    ]


def test_an_actor_pushes_out_only_their_own_entries(admin, new_client, services, monkeypatch):
    monkeypatch.setattr(audit, "KEPT_ENTRIES", 3)
    add_user(admin, "ada", "admin")
    add_user(admin, "eve", "viewer")
    admin.delete("/api/v1/users/who")
    before, eve = entries_of(services, "token tests"), new_client()
    for _ in range(4):
        log_in(eve, "eve")
    for number in range(4):
        eve.delete(f"/api/v1/users/{number}")
        log_in(new_client(f"198.51.100.{number}"), "who")
    assert entries_of(services, "token tests") == before
    assert [entry.status for entry in entries_of(services, "user eve")] == [200] * 3 + [403] * 3
    assert len(entries_of(services, "nobody")) == 3
