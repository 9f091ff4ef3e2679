"""What a release stored. The samples never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path

import pytest

from penstock.access.audit import Audit
from penstock.access.caller import Caller
from penstock.access.schema import open_accounts
from penstock.access.tokens import Tokens
from penstock.access.users import Users
from penstock.app.transport.self_signed import ensure_certificate
from penstock.cli.local.serve import run_gateway
from penstock.config.load import load_file
from penstock.errors import PenstockError
from penstock.revisions.configuration import build, with_secrets
from penstock.revisions.store import EMPTY, Store
from penstock.state import StateDirectory

RELEASE = Path(__file__).parent / "samples/release-0.1"
MEANING = json.loads((RELEASE / "meaning.json").read_text(encoding="utf-8"))


def without_later_fields(value, model):
    if isinstance(model, dict):
        return {name: without_later_fields(value[name], model[name]) for name in model}
    if isinstance(model, list):
        return [without_later_fields(*pair) for pair in zip(value, model, strict=True)]
    return value


@pytest.fixture
def state(tmp_path):
    directory = StateDirectory(shutil.copytree(RELEASE / "state", tmp_path / "state"))
    for path in (directory.path, *directory.path.rglob("*")):
        path.chmod(0o700)
    return directory


def test_its_config_file_means_the_same():
    document = with_secrets(load_file(RELEASE / "gateway.yaml"))
    assert without_later_fields(document, MEANING) == MEANING


def test_its_state_directory_opens_whole(state):
    with closing(Store(state.revisions)) as store:
        first, second = (build(store.document(n), store.vault, EMPTY).document for n in (1, 2))
        assert [(e.number, e.author) for e in store.entries(9, 9)] == [(2, "ada"), (1, "--config")]
        assert (store.fallback, store.trusted_devices) == (1, ["memif:/run/annex.sock"])
    assert without_later_fields(with_secrets(first), MEANING) == MEANING
    assert [peer.name for peer in second.wireguard[0].peers] == ["Zürich"]

    with closing(open_accounts(state.accounts, as_owner=True)) as accounts:
        assert Users(accounts).log_in("ada", "the sample's password")
        assert Tokens(accounts).caller_with("pst_sample") == Caller("token", "prometheus", "viewer")
        assert [entry.action for entry in Audit(accounts).entries(None, 9)] == [
            "PUT /api/v1/config"
        ]
    assert state.read_timestamp_floor() == 1798500000000
    certificate = ensure_certificate(state.tls_directory, ip_address("192.0.2.1")).certificate
    assert certificate.read_bytes() == (RELEASE / "state/tls/certificate.pem").read_bytes()


@pytest.mark.parametrize("name", ["config.db", "accounts.db"])
@pytest.mark.parametrize("was_killed", [False, True])
def test_a_state_from_a_later_release_is_refused_untouched(state, tmp_path, name, was_killed):
    with closing(sqlite3.connect(state.path / name)) as database:
        database.execute("PRAGMA user_version = 99")
        if was_killed:
            state = StateDirectory(shutil.copytree(state.path, tmp_path / "killed"))

    def contents():
        files = (path for path in state.path.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not path.name.endswith("-shm")}

    before = contents()
    with pytest.raises(PenstockError, match=f"{name} is from a later release"):
        run_gateway(None, state.path, "127.0.0.1:0")
    assert contents() == before
