"""The backup file. The samples are of format 1, and must open in every later release."""

import json
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from penstock.access.caller import Caller
from penstock.app.routes.system import backups
from penstock.backup import Backup, pack, unpack
from penstock.config.load import validate
from penstock.config.problems import ConfigError

SAMPLES = Path(__file__).parent / "samples/backup"
PASSPHRASE, PASSWORD, TOKEN = "the sample's pässphrase", "the sample's password", "pst_sample"


def sample(name):
    return Backup.model_validate_json((SAMPLES / f"format-1-{name}.backup").read_bytes())


@pytest.mark.parametrize("name", ["plain", "encrypted"])
def test_format_1_opens(name, services, tunnel):
    content = unpack(sample(name), PASSPHRASE)
    (restored,) = validate(content.config).wireguard
    assert restored.private_key.get_secret_value() == tunnel["private_key"]
    assert services.users.restore(*content.users)
    assert services.users.log_in("ada", PASSWORD)
    assert services.tokens.restore(*content.tokens)
    assert services.tokens.caller_with(TOKEN) == Caller("token", "prometheus", "viewer")


def test_each_encryption_has_a_key_of_its_own():
    content = sample("plain").content
    first, second = pack(content, PASSPHRASE), pack(content, PASSPHRASE)
    assert first.content is None
    assert first.sealed[32:64] != second.sealed[32:64]
    assert unpack(second, PASSPHRASE) == content


@pytest.mark.parametrize(("guess", "words"), [(None, "is required"), ("another", "is wrong")])
def test_the_passphrase_is_needed(guess, words):
    with pytest.raises(ConfigError, match=f"passphrase: {words}"):
        unpack(sample("encrypted"), guess)


def test_damage_is_noticed():
    backup = sample("encrypted")
    raw = b64decode(backup.sealed)
    flipped = [raw[:at] + bytes([raw[at] ^ 1]) + raw[at + 1 :] for at in (0, 99, len(raw) - 1)]
    for sealed in (None, "é", "abc", *(b64encode(r).decode() for r in (*flipped, raw[:20]))):
        with pytest.raises(ConfigError, match="damaged"):
            unpack(backup.model_copy(update={"sealed": sealed}), PASSPHRASE)


def test_content_cannot_be_slipped_in_beside_the_sealed():
    backup = sample("encrypted").model_copy(update={"content": sample("plain").content})
    with pytest.raises(ConfigError, match="has both"):
        unpack(backup, PASSPHRASE)


def test_a_passphrase_proves_that_the_backup_is_not_a_strangers(admin):
    body = {"backup": sample("plain").model_dump(mode="json"), "passphrase": PASSPHRASE}
    (error,) = admin.post("/api/v1/backup/restore", json=body).json()["errors"]
    assert (error["field"], "is not encrypted" in error["detail"]) == ("passphrase", True)


def test_a_revoked_token_does_not_come_back(services):
    (token,) = sample("plain").content.tokens
    services.tokens.restore(token)
    services.tokens.revoke(1)
    assert not services.tokens.restore(token)
    assert services.tokens.caller_with(TOKEN) is None


def test_a_hash_cannot_ask_for_all_the_memory(admin):
    backup = json.loads(sample("plain").model_dump_json().replace("m=65536", "m=99999999"))
    (error,) = admin.post("/api/v1/backup/restore", json={"backup": backup}).json()["errors"]
    assert error["field"] == "backup.content.users[0].password_hash"


def test_a_restore_stays_within_the_limit_on_tokens(admin, monkeypatch):
    monkeypatch.setattr(backups, "MAX_TOKENS", 1)
    body = {"backup": sample("plain").model_dump(mode="json")}
    assert "would make 2 tokens" in admin.post("/api/v1/backup/restore", json=body).json()["detail"]
