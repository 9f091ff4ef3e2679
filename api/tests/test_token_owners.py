"""A token has no more power, and no longer a life, than whoever made it."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from test_access import add_user, log_in

from penstock.access.caller import Caller
from penstock.errors import ForbiddenError

EXPORT = "/api/v1/tokens/export"


def make(maker, name, role="admin", **more):
    response = maker.post(EXPORT, json={"name": name, "role": role, **more})
    assert response.status_code == 201, response.text
    return response.json()


def roles(admin):
    return {token["name"]: token["role"] for token in admin.get("/api/v1/tokens").json()["items"]}


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


@pytest.fixture
def holder(new_client):
    def client_of(made):
        client = new_client()
        client.headers["Authorization"] = f"Bearer {made['token']}"
        return client

    return client_of


@pytest.fixture
def bobs(admin, new_client, holder):
    """Clients with a token that bob made, one that it made, and one that that made."""
    for name in ("ada", "bob"):
        add_user(admin, name, "admin")
    log_in(bob := new_client(), "bob")
    first = holder(make(bob, "first"))
    second = holder(make(first, "second"))
    return first, second, holder(make(second, "third", "viewer"))


def test_deleting_a_user_revokes_their_tokens_and_those_that_they_made(admin, bobs):
    admin.delete("/api/v1/tokens/2")  # the chain holds without its first link
    preview = admin.delete("/api/v1/users/bob?dry_run=true").json()["tokens"]
    assert [(t["name"], t["owner"]) for t in preview] == [("second", "bob"), ("third", "bob")]
    assert bobs[1].get("/api/v1/users").status_code == 200
    assert admin.delete("/api/v1/users/bob").status_code == 204
    assert admin.get("/api/v1/audit").json()["items"][0]["detail"] == "Revokes tokens 3, 4"
    add_user(admin, "bob", "admin")
    assert [client.get("/api/v1/users").status_code for client in bobs] == [401] * 3
    assert roles(admin) == {"tests": "admin"}


def test_demoting_a_user_lowers_their_tokens_for_good(admin, bobs):
    before, path = roles(admin), "/api/v1/users/bob"
    preview = admin.patch(f"{path}?dry_run=true", json={"role": "operator"}).json()["tokens"]
    assert [token["name"] for token in preview] == ["first", "second"]
    admin.patch(path, json={"password": "another long password"})
    assert roles(admin) == before
    for role in ("operator", "admin"):
        assert admin.patch(path, json={"role": role}).json()["role"] == role
        assert roles(admin) == before | {"first": "operator", "second": "operator"}
    assert bobs[0].get("/api/v1/users").status_code == 403


def test_a_dry_run_refuses_what_the_change_would(admin):
    add_user(admin, "ada", "admin")
    for name, status in (("ada", 409), ("who", 404)):
        path = f"/api/v1/users/{name}?dry_run=true"
        assert admin.delete(path).status_code == status
        assert admin.patch(path, json={"role": "viewer"}).status_code == status


def test_a_user_deleted_while_their_request_runs_gets_no_token(services):
    with pytest.raises(ForbiddenError):
        services.tokens.create("late", "admin", Caller("user", "bob", "admin", "bob"))


def test_a_token_expires_and_so_do_those_that_it_makes(admin, holder, services, monkeypatch):
    made = make(admin, "brief", expires=in_hours(2))
    child = make(holder(made), "child")
    assert child["expires"] == made["expires"]
    later = holder(made).post(EXPORT, json={"name": "a", "role": "admin", "expires": in_hours(3)})
    assert "must not be later" in later.json()["detail"]
    assert services.tokens.caller_with(child["token"])
    then = time.time() + 7201
    monkeypatch.setattr(time, "time", lambda: then)
    assert [holder(m).get("/api/v1/users").status_code for m in (made, child)] == [401, 401]
    assert roles(admin) == {"tests": "admin"}


@pytest.mark.parametrize(
    "expires", ["2001-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00", "2099-01-01T00:00", "soon", 60]
)
def test_an_expiry_must_be_a_time_to_come(admin, expires):
    response = admin.post(EXPORT, json={"name": "a", "role": "viewer", "expires": expires})
    assert [error["field"] for error in response.json()["errors"]] == ["expires"]
    assert roles(admin) == {"tests": "admin"}
