"""A restore undoes nothing that was done to accounts, and brings a new machine all of them."""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from test_access import OTHER, PASSWORD
from test_accounts_upgrade import KEPT, SAMPLE, SAMPLES, valid_tokens

from penstock.access.caller import CONSOLE, Caller
from penstock.access.schema import open_accounts
from penstock.access.tokens import Tokens
from penstock.access.users import Users
from penstock.app.backup.accounts import restore_accounts
from penstock.backup import Backup, Content, content_of, pack


class Gateway:
    def __init__(self):
        self.database = open_accounts(None)
        self.users, self.tokens = Users(self.database), Tokens(self.database)

    def backup(self):
        text = content_of({}, self.users, self.tokens).model_dump_json(exclude_none=True)
        return Content.model_validate_json(text)

    def restore(self, content, *revive):
        return restore_accounts(content, revive, self.users, self.tokens)

    def token_by(self, user, name, expires=None):
        return self.tokens.create(name, "admin", Caller("user", user, "admin", user), expires)

    def token_roles(self):
        return {token.name: token.role for token in self.tokens.all()}


def reasons(additions):
    return {token.name: token.reason for token in additions.tokens_withheld}


@pytest.fixture
def gateway():
    gateway = Gateway()
    gateway.tokens.create("root's", "viewer", CONSOLE)
    for name in ("ada", "bob"):
        gateway.users.create(name, "admin", PASSWORD)
    gateway.token_by("ada", "ada's", datetime.now(UTC) + timedelta(hours=1))
    gateway.token_by("bob", "bob's")
    return gateway


def test_a_deleted_user_comes_back_only_by_name_and_without_their_tokens(gateway):
    backup = gateway.backup()
    gateway.users.delete("bob")
    additions = gateway.restore(backup)
    assert [user.name for user in additions.users_withheld] == ["bob"]
    assert not gateway.users.log_in("bob", PASSWORD)
    assert reasons(gateway.restore(backup, "bob")) == {"bob's": "revoked"}
    assert gateway.users.log_in("bob", PASSWORD)
    assert "bob's" not in gateway.token_roles()


def test_no_old_password_or_role_comes_back(gateway):
    backup = gateway.backup()
    gateway.users.change("bob", "viewer", OTHER)
    before = gateway.backup()
    gateway.restore(backup)
    assert gateway.backup() == before
    assert gateway.token_roles()["bob's"] == "viewer"


def test_a_new_machine_gets_everything_and_also_what_was_removed(gateway):
    older, new = gateway.backup(), Gateway()
    gateway.users.delete("bob")
    new.restore(gateway.backup())
    assert new.backup() == gateway.backup()
    new.restore(older)
    assert new.backup() == gateway.backup()


def test_a_new_machines_first_account_stands_in_for_its_namesake(gateway):
    new = Gateway()
    new.users.create("ada", "admin", OTHER)
    new.restore(gateway.backup())
    assert new.tokens.stored() == gateway.tokens.stored()
    assert new.users.log_in("ada", OTHER)


def test_a_token_from_another_machine_follows_its_owner_here(gateway):
    standby = Gateway()
    standby.restore(gateway.backup())
    gateway.token_by("bob", "while demoted")
    standby.users.change("bob", "operator")
    standby.restore(gateway.backup())
    assert standby.token_roles()["while demoted"] == "operator"

    gateway.token_by("bob", "while deleted")
    standby.users.delete("bob")
    assert reasons(standby.restore(gateway.backup()))["while deleted"] == "owner_deleted"
    standby.users.create("bob", "admin", OTHER)
    assert reasons(standby.restore(gateway.backup()))["while deleted"] == "owner_deleted"
    assert list(standby.token_roles()) == ["root's", "ada's"]


def test_a_token_that_has_expired_since_is_left_out(gateway, monkeypatch):
    backup, later = gateway.backup(), time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert reasons(Gateway().restore(backup)) == {"ada's": "expired"}


def test_a_stored_backup_with_owners_opens():
    new, file = Gateway(), SAMPLES / "backup/format-1-owners.backup"
    new.restore(Backup.model_validate_json(file.read_bytes()).content)
    assert valid_tokens(new.database) == KEPT
    assert new.tokens.caller_with("pst_ada").expires == 2**32
    assert "gone" in new.users.deleted_names()


def test_a_backup_without_owners_has_them_worked_out():
    with closing(sqlite3.connect(":memory:")) as old:
        old.row_factory = sqlite3.Row
        old.executescript(SAMPLE)
        users = [dict(row) for row in old.execute("SELECT * FROM users")]
        tokens = [dict(row) for row in old.execute("SELECT * FROM tokens WHERE NOT revoked")]
    new = Gateway()
    additions = new.restore(Content(config={}, users=users, tokens=tokens))
    assert valid_tokens(new.database) == KEPT | {"old-ci-child": ("admin", None)}
    assert list(reasons(additions)) == ["gone", "gone-child", "gone-grandchild", "again-old"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"revive": ["who"]}, "the backup has no user 'who'"),
        ({"revive": ["ada"]}, "a restore changes no user"),
        ({"revive": ["bob"], "accounts": False}, "no accounts are added"),
    ],
)
def test_a_revival_that_would_do_nothing_is_refused(gateway, admin, services, fields, words):
    services.users.create("ada", "admin", OTHER)
    body = {"backup": pack(gateway.backup(), None).model_dump(mode="json"), **fields}
    (error,) = admin.post("/api/v1/backup/restore", json=body).json()["errors"]
    assert (error["field"], words in error["detail"]) == ("revive", True)
