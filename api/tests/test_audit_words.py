"""The audit log as it is read: sentences, reasons, the gateway's own revisions, and floods."""

import re
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from test_access import PASSWORD, add_user, log_in

from penstock.access import audit
from penstock.access.audit import Audit
from penstock.access.audit_revisions import OwnRevisions
from penstock.access.audit_routes import RouteWords
from penstock.access.audit_throttled import REASON
from penstock.access.caller import CONSOLE
from penstock.access.schema import open_accounts
from penstock.app.application import create_app
from penstock.cli.output import table
from penstock.cli.resources.access.audit import _row
from penstock.views.changes import RevisionEntry

SAMPLES = Path(__file__).parent / "samples"


def entries(client, query=""):
    return client.get(f"/api/v1/audit{query}").json()["items"]


def said(client):
    (entry,) = entries(client, "?limit=1")
    return entry["sentence"], entry["reason"]


def test_every_route_has_words(admin, services):
    for route in create_app(None).routes:
        for method in getattr(route, "methods", set()) - {"GET", "HEAD"}:
            path = re.sub(r"{\w+}", "Zo%C3%AB%2F1", route.path_format)
            services.audit.record("user ada", None, f"{method} {path}", 200, None)
            sentence, _ = said(admin)
            assert re.fullmatch(r"User 'ada' [a-z]+[^_%{]*\.", sentence) and "/api" not in sentence
            assert sentence.count("'Zoë/1'") == route.path_format.count("{")


@pytest.mark.parametrize(
    ("path", "name", "past"),
    [
        ("/wireguard/{a}/key", "rotate_key", "rotated the key of tunnel 'x'"),
        ("/wireguard/{a}/peers/{b}", "delete_peer", "removed peer 'x' of tunnel 'x'"),
        ("/ipsec/{a}/psk", "rotate_ipsec_psk", "rotated the preshared key of IPsec tunnel 'x'"),
        ("/events", "clear_events", "cleared the events"),
        ("/alerts", "create_alert", "added an alert"),
        ("/bonds/{a}/stop", "stop_bond", "stopped bond 'x'"),
        ("/rules", "apply_rules", "applied the rules"),
    ],
)
def test_a_new_route_needs_no_entry_in_a_list(path, name, past):
    words = RouteWords([("POST", path, name)], str)
    assert words.deed_of(f"POST {re.sub('{.}', 'x', path)}").past == past


@pytest.mark.parametrize("sample", ["accounts-1.sql", "accounts-2.sql", "accounts-3.sql"])
def test_stored_entries_read_as_sentences(sample, tmp_path, services):
    with closing(sqlite3.connect(tmp_path / "accounts.db")) as database:
        database.executescript((SAMPLES / sample).read_text(encoding="utf-8"))
        database.executescript(
            "INSERT INTO audit (time, actor, action, status, detail) VALUES"
            " (1, 'user ada', 'DELETE /api/v1/wireguard/wg0/peers/a%20b', 200,"
            "  'Revision 7: Removed peer ''a b'''),"
            " (1, 'user ada', 'PUT /api/v1/routes', 403, NULL),"
            " (1, 'user ada', 'POST /api/v1/gone/Zo%C3%AB', 200, NULL)"
        )
    made = services.tokens.create("reader", "admin", CONSOLE)
    with closing(open_accounts(tmp_path / "accounts.db", as_owner=True)) as database:
        app = create_app(replace(services, audit=Audit(database)))
        client = TestClient(app, "http://192.0.2.1", client=("192.0.2.9", 1))
        client.headers["Authorization"] = f"Bearer {made.token}"
        found = {e["sentence"]: (e["revision"], e["reason"]) for e in entries(client)}
    assert (
        found.items()
        >= {
            "User 'ada' removed peer 'a b'.": (7, None),
            "User 'ada' tried to replace the routes.": (None, "It was not allowed."),
            "User 'ada' sent the request 'POST /api/v1/gone/Zoë'.": (None, None),
            "Token 'root' revoked token 'ci'.": (None, None),
            "Token 'root' removed user 'Zoë/ops'.": (None, None),
            "User 'ada' added a token: 'ci', admin.": (None, None),
            "User 'Zoë/ops' logged in.": (None, None),
            "The upgrade revoked token 'gone-child' since 'gone' was deleted.": (None, None),
        }.items()
    )


def test_tokens_are_named_and_dry_runs_can_be_left_out(admin, new_client):
    add_user(admin, "ada", "admin")
    add_user(admin, "bob", "admin")
    log_in(bob := new_client(), "bob")
    bob.post("/api/v1/tokens/export", json={"name": "script", "role": "admin"})
    admin.delete("/api/v1/users/who?dry_run=true")
    admin.delete("/api/v1/users/bob?dry_run=1")
    admin.delete("/api/v1/users/bob?dry_run=true&dry_run=false")
    done, dry, refused = entries(admin, "?limit=3")
    assert done["sentence"] == "Token 'tests' removed user 'bob': revokes token 'script'."
    assert [entry["outcome"] for entry in (done, dry, refused)] == ["done", "dry_run", "refused"]
    assert entries(admin, "?limit=2&dry_runs=false") == [done, refused]


def test_a_refusal_has_its_reason_and_none_of_the_body(admin):
    admin.delete("/api/v1/users/who")
    assert said(admin) == ("Token 'tests' tried to remove user 'who'.", "There is no user 'who'.")
    for body, reason in (
        ({"address": PASSWORD}, "Address: '...' is neither an IP address nor a host name."),
        ({"address": "192.0.2.7", "hunter2": 1}, "The request has an unknown field."),
    ):
        admin.post("/api/v1/diagnostics/ping", json=body)
        assert said(admin) == ("Token 'tests' tried to send a ping.", reason)


def test_a_name_cannot_drive_a_terminal(admin):
    admin.delete("/api/v1/users/%1B%5B2J%E2%80%AE%C2%9B")
    _, line = table(map(_row, entries(admin)), "")
    assert line.isprintable() and r"tried to remove user '\x1b[2J\u202e\x9b'" in line


def test_throttled_logins_are_folded_and_seldom_written(admin, new_client, services, monkeypatch):
    add_user(admin, "ada", "admin")
    guesser, writes, record = new_client("198.51.100.7"), [], services.audit.record
    for _ in range(5):
        log_in(guesser, password="wrong")
    monkeypatch.setattr(
        services.audit, "record", lambda *facts, **more: writes.append(record(*facts, **more))
    )
    assert {log_in(guesser, password="wrong").status_code for _ in range(40)} == {429}
    assert len(writes) == 1
    throttled, wrong, _ = entries(admin)
    assert (throttled["sentence"], throttled["reason"], throttled["count"]) == (
        "Someone tried to log in as 'ada'.",
        REASON,
        40,
    )
    assert (wrong["sentence"], wrong["count"]) == (
        "Someone tried to log in: wrong password for 'ada'.",
        5,
    )


def test_a_throttled_flood_from_anywhere_folds_nothing_else(admin, new_client, services):
    for host in range(2 * audit.DISTINCT_REFUSALS):
        services.throttled.add("nobody", f"198.51.100.{host}", "POST /api/v1/login", None)
        services.throttled.write()
    log_in(new_client("203.0.113.5"), "who")
    wrong, *throttled = entries(admin)
    assert (wrong["address"], wrong["detail"]) == ("203.0.113.5", "Unknown user")
    assert len(throttled) == audit.DISTINCT_THROTTLED + 1
    assert sum(entry["count"] for entry in throttled) == 2 * audit.DISTINCT_REFUSALS


def test_the_gateways_own_revisions_are_entered_once(services):
    history = []

    def add(author, at):
        history.append(
            RevisionEntry(number=len(history) + 1, time=at, author=author, summary="Did")
        )

    def page(before, limit):
        return history[: (before or len(history) + 1) - 1][::-1][:limit]

    def entered():
        OwnRevisions(services.audit, page).catch_up()  # as by an api that has just started
        return [entry.detail for entry in services.audit.entries(None, 99)[-2::-1]]

    services.audit.record("user ada", None, "an earlier release's", 200, None)
    for author, at in (("--config", 1), ("Penstock", 2), ("Penstock", time.time() + 9)):
        add(author, at)
    assert entered() == entered() == ["Revision 3: Did"]
    for author in ("Penstock", *["user ada"] * 9, "--config"):
        add(author, 3)  # whatever the clock says
    assert entered() == ["Revision 3: Did", "Revision 4: Did", "Revision 14: Did"]
    del history[1:]  # the history was lost, and begins anew
    entered()
    add("Penstock", 4)
    assert entered()[3:] == ["Revision 2: Did"]


@pytest.mark.parametrize("key", ["key-pair", "preshared-key"])
def test_a_peers_new_key_does_not_read_as_its_tunnels(admin, services, key):
    action = f"POST /api/v1/wireguard/wg0/export/new-{key}"
    services.audit.record("user ada", None, action, 200, "Revision 7: Changed peer 'Faro'")
    what = f"the {key.replace('-', ' ')} of a peer of tunnel 'wg0'"
    assert said(admin)[0] == f"User 'ada' rotated {what}: changed peer 'Faro'."
