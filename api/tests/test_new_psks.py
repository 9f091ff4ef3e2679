"""A new pre-shared key must be what its author meant."""

import json
import secrets

import pytest
from pki import certificate_fields
from test_revisions import commit

from penstock.config.checks.psks import find_weak_keys
from penstock.config.keys import generate_psk
from penstock.config.load import load_text, read_text
from penstock.config.problems import ConfigError
from penstock.revisions.configuration import build, require_fit_keys

TUNNEL = """\
# Zürich, 東京 \N{ROCKET}: YAML's marks count characters
ipsec:
  - name: cloud
    remote: &host vpn.example.net # or its address
    local_subnets: [::/0]
    remote_subnets: [fd03::/64]
    psk: {}
"""
UNFIT = [
    *(
        (typed, "is a template")
        for typed in (
            *("${CLOUD_PSK}", "${CLOUD_PSK:-a default}", "site-${var.psk}-2", "$CLOUD_PSK"),
            *('"{{ vault_psk }}"', "'{{.Values.psk | quote}}'", "$(cat /etc/psk)", "$cloud_psk"),
            *("'%CLOUD_PSK%'", "<%= @psk %>", "<your key here>", "'@CLOUD_PSK@'", "((cloud-psk))"),
        )
    ),
    ("a", "at least 8"),
    ("1234567", "at least 8"),
    ("None", "at least 8"),
    ("&Xy7 secret", "an anchor"),
    ("&Xy7 a secret that is long enough", "an anchor"),
    ("!!str a secret that is long enough", "a tag"),
    ("a secret that is long enough #9", "a comment"),
    ("a secret that is long enough\t# really", "a comment"),
    ("*host", "a comment"),
]


@pytest.fixture
def take(store, text):
    def key_of(data):
        data = json.loads(json.dumps(data))  # as it reaches the agent
        new = build(data, store.vault, store.document(store.latest))
        require_fit_keys(data, store.vault)
        return (key := new.document.ipsec[0].psk) and key.get_secret_value()

    return lambda typed: read_text(text + TUNNEL.format(typed), key_of)


@pytest.mark.parametrize(("typed", "cause"), UNFIT)
def test_an_unfit_key_is_refused_unless_it_is_stored(store, text, take, typed, cause):
    with pytest.raises(ConfigError, match=rf"^line 32: ipsec\[0\].psk: .*{cause}") as caught:
        take(typed)
    assert not any(word in str(caught.value) for word in ("Xy7", "CLOUD", "secret", "1234567"))
    read_text(text + TUNNEL.format(typed), lambda data: commit(store, data))
    assert take(typed) == load_text(text + TUNNEL.format(typed)).ipsec[0].psk.get_secret_value()


@pytest.mark.parametrize("typed", ["&Xy7secret", "#Xy7secret", "none"])
def test_a_key_of_which_nothing_is_left_does_not_pass_for_left_out(store, text, take, typed):
    read_text(text + TUNNEL.format("the stored key"), lambda data: commit(store, data))
    assert take("") == "the stored key"
    with pytest.raises(ConfigError, match=r"psk: .*(single quotes|can be removed only)"):
        take(typed)


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        *(
            (t, t)
            for t in ("00123456", "1.000000", "0x1F2E3D", "2024-01-02", "a#b&c!d*e", "$ecret99")
        ),
        ("'&Xy7 secret #9' # from the provider", "&Xy7 secret #9"),
        ("&key 'a quoted key'", "a quoted key"),
        ("!!str '12345678'", "12345678"),
        ("&key used.twice\n    local_id: *key", "used.twice"),
        ("a plain key\n    # about the next field", "a plain key"),
        (">- # folded\n      on two\n      lines", "on two lines"),
    ],
)
def test_a_key_that_was_meant_is_taken(take, typed, key):
    assert take(typed) == key


def test_an_empty_key_with_a_comment_may_stand_beside_certificates(take):
    fields = [f"{n}: {json.dumps(pem)}" for n, pem in certificate_fields().items() if pem]
    assert take("\n    ".join(["# not used", *fields])) is None


def test_generated_keys_pass(take):
    for key in (generate_psk(), secrets.token_urlsafe(24), secrets.token_hex(16)):
        assert take(f"'{key}'") == key


@pytest.mark.parametrize(
    ("key", "flaw"),
    [("x" * 19, "under 20"), ("x" * 20, None), ("${THE_KEY_OF_THE_CLOUD}", "template")],
)
def test_a_weak_key_gets_a_warning(text, key, flaw):
    warnings = list(map(str, find_weak_keys(load_text(text + TUNNEL.format(key)))))
    assert [flaw in w and key not in w for w in warnings] == [True] * bool(flaw)
