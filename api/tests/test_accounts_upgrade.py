"""Accounts in format 1, which knew no owners. The sample's history, in order:

Root made `root`, which made `root-child`. The admins ada, gone, demoted and again made tokens of
their own names, and those made children. Then gone made `old-ci`, which was revoked, and ada
`new-ci`, both named ci. Zoë/ops, gone and again were deleted, demoted became an operator, and a new
again made `again-new`.
"""

import resource
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from penstock.access.audit import Audit
from penstock.access.caller import CONSOLE
from penstock.access.schema import open_accounts
from penstock.access.tokens import Tokens
from penstock.access.users import Users
from penstock.cli.main import main
from penstock.errors import UnavailableError
from penstock.state import StateDirectory

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = (SAMPLES / "accounts-1.sql").read_text(encoding="utf-8")
KEPT = {
    "root": ("admin", None),
    "root-child": ("viewer", None),
    "ada": ("admin", "ada"),
    "ada-child": ("admin", "ada"),
    "demoted": ("operator", "demoted"),
    "demoted-child": ("operator", "demoted"),
    "demoted-viewer": ("viewer", "demoted"),
    "new-ci": ("admin", "ada"),
    "new-ci-child": ("admin", "ada"),
    "again-new": ("admin", "again"),
}
ENDED = ["gone", "gone-child", "gone-grandchild", "again-old", "old-ci", "old-ci-child"]


def write_format_1(folder, changes=""):
    with closing(sqlite3.connect(folder / "accounts.db")) as database:
        database.executescript(f"PRAGMA journal_mode=WAL; {SAMPLE} {changes}")
    shutil.copy(folder / "accounts.db", folder / "accounts.spare.db")
    return folder / "accounts.db"


def valid_tokens(database):
    callers = {word: Tokens(database).caller_with(f"pst_{word}") for word in [*KEPT, *ENDED]}
    return {word: (caller.role, caller.owner) for word, caller in callers.items() if caller}


def test_tokens_follow_what_became_of_their_makers(tmp_path, caplog):
    with closing(open_accounts(write_format_1(tmp_path), as_owner=True)) as database:
        assert valid_tokens(database) == KEPT
        assert Users(database).deleted_names() == ["Zoë/ops", "again", "gone"]
        assert Users(database).log_in("ada", "the sample's password")
        entries = Audit(database).entries(None, 99)
    reports = [entry.detail for entry in entries if entry.action == "upgrade"]
    assert (len(reports), len(entries)) == (7, 7 + SAMPLE.count('INSERT INTO "audit"'))
    assert "Revoked token 6, 'gone-child', since 'gone' was deleted" in reports
    assert "Lowered token 8, 'demoted', to operator, the role of 'demoted'" in reports
    assert all(report in caplog.text for report in reports)


def test_format_2_opens(tmp_path):
    """Its sample is the other one upgraded, with an expiry and a folded refusal added."""
    with closing(sqlite3.connect(tmp_path / "accounts.db")) as database:
        database.executescript((SAMPLES / "accounts-2.sql").read_text(encoding="utf-8"))
    with closing(open_accounts(tmp_path / "accounts.db", as_owner=True)) as database:
        assert valid_tokens(database) == KEPT
        assert Tokens(database).caller_with("pst_ada").expires == 2**32
        assert "gone" in Users(database).deleted_names()
        assert Audit(database).entries(None, 1)[0].count == 2


def test_with_the_audit_log_pushed_out_no_deleted_users_token_survives(tmp_path):
    with closing(open_accounts(write_format_1(tmp_path, "DELETE FROM audit"))) as database:
        assert valid_tokens(database).keys() == KEPT.keys() - {"new-ci-child"}
        assert Users(database).deleted_names() == ["gone"]


def test_tokens_that_were_restored_beside_a_new_first_account_stay(tmp_path):
    moved = """
        UPDATE users SET created = created + 1000 WHERE name = 'ada';
        INSERT INTO audit SELECT NULL, created + 1, 'user ada', NULL,
            'POST /api/v1/backup/restore', 200, NULL FROM users WHERE name = 'ada'"""
    with closing(open_accounts(write_format_1(tmp_path, moved))) as database:
        assert valid_tokens(database) == KEPT


@pytest.mark.parametrize("first", ["nobody", "the api", "token create"])
def test_the_spare_is_upgraded_too(tmp_path, first):
    path = write_format_1(tmp_path)
    if first != "nobody":
        with closing(open_accounts(path, as_owner=first == "the api")) as database:
            made = Tokens(database).create("later", "viewer", CONSOLE)
    path.write_bytes(b"damaged")
    with closing(open_accounts(path, as_owner=True)) as mended:
        assert valid_tokens(mended) == KEPT
        assert first == "nobody" or Tokens(mended).caller_with(made.token)


def test_token_create_does_not_upgrade_under_a_running_gateway(tmp_path):
    path = write_format_1(tmp_path)
    before = path.read_bytes()
    create = ["token", "create", "--state-dir", str(tmp_path), "--role", "viewer", "later"]

    def create_while_running():
        with closing(StateDirectory(tmp_path)) as gateway:
            gateway.lock_if_present()
            return CliRunner().invoke(main, create)

    refused = create_while_running()
    assert refused.exit_code == 1 and "restart it with this release" in refused.output
    assert path.read_bytes() == before
    made = [CliRunner().invoke(main, create), create_while_running()]
    with closing(open_accounts(path, as_owner=True)) as database:
        assert all(Tokens(database).caller_with(each.stdout.strip()) for each in made)


def test_on_a_full_disk_it_is_read_as_upgraded_until_there_is_room(tmp_path):
    path, limits = write_format_1(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    before = path.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        database = open_accounts(path, as_owner=True)
        with pytest.raises(UnavailableError):  # it would be lost
            Tokens(database).revoke(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with closing(database):
        assert valid_tokens(database) == KEPT and path.read_bytes() == before
        Tokens(database).revoke(1)
    for _ in ("the database", "its spare"):
        with closing(open_accounts(path, as_owner=True)) as database:
            assert valid_tokens(database).keys() == KEPT.keys() - {"root"}
        path.write_bytes(b"damaged")
