"""Certificates as CAs send them, and their dates."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    pkcs7,
    pkcs12,
)
from pki import certificate_fields, issue

from penstock.agent.config_file import ConfigFile
from penstock.app.routes.access.certificate import _sorted_out
from penstock.cli.changing import difference_lines
from penstock.cli.pem_files import read_chain_file, read_key_file
from penstock.config.pem import block_of, read_certificates
from penstock.config.problems import ConfigError
from penstock.config.tls import _as_served
from penstock.revisions import certificates
from penstock.revisions.certificates import find_lapsed, require_in_date
from penstock.revisions.configuration import build
from penstock.revisions.difference import compare, describe
from penstock.revisions.store import FILE_AUTHOR, Authorship

ROOT = issue("CN=Root")
MIDDLE = issue("CN=Middle", ROOT)
LEAF = issue("CN=gateway", MIDDLE, names=["gateway.example.net"])
CHAIN = [LEAF.certificate, MIDDLE.certificate, ROOT.certificate]
KEY = LEAF.key_pem()
BAG = "Bag Attributes\n    friendlyName: Zürich\nsubject=CN = x\n"
LAPSED = {"expired on": (-9, -1), "is not valid until": (1, 9)}

FILES = {
    "reversed": (ROOT.pem + MIDDLE.pem + LEAF.pem, KEY),
    "shuffled, twice": ((LEAF.pem + ROOT.pem + MIDDLE.pem) * 2, KEY),
    "bag attributes": (BAG + MIDDLE.pem + BAG + LEAF.pem + BAG + ROOT.pem, BAG + KEY),
    "joined on Windows": (
        "".join("\ufeff" + each.pem.replace("\n", "\r\n") for each in (ROOT, LEAF, MIDDLE)),
        "\ufeff" + KEY.replace("\n", "\r\n"),
    ),
    "pasted on one line": tuple(
        text.replace("\n", " ") for text in (MIDDLE.pem + LEAF.pem + ROOT.pem, KEY)
    ),
    "PKCS #7": (pkcs7.serialize_certificates(CHAIN[::-1], Encoding.PEM).decode(), KEY),
}
BINARY_FILES = {
    "one file": ((ROOT.pem + KEY + LEAF.pem + MIDDLE.pem).encode(), None),
    "UTF-16": ((MIDDLE.pem + ROOT.pem + LEAF.pem).encode("utf-16"), KEY.encode("utf-16")),
    "DER": (
        pkcs7.serialize_certificates(CHAIN, Encoding.DER),
        LEAF.key.private_bytes(Encoding.DER, PrivateFormat.TraditionalOpenSSL, NoEncryption()),
    ),
    "DER, and the rest beside the key": (
        LEAF.certificate.public_bytes(Encoding.DER),
        (KEY + ROOT.pem + MIDDLE.pem).encode(),
    ),
}


@pytest.fixture
def built(store):
    return lambda data: build(data, store.vault, store.document(0))


def served(configuration):
    management = configuration.document.management
    assert read_certificates(management.certificate)[0] == LEAF.certificate
    return read_certificates(
        _as_served(management.certificate, management.private_key.get_secret_value())
    )


def uploaded(folder, chain, key):
    """What `penstock certificate upload` and the route make of these files."""
    (folder / "chain").write_bytes(chain)
    (folder / "key").write_bytes(key or b"")
    text, its_key = read_chain_file(folder / "chain")
    its_key = read_key_file(folder / "key") if key else its_key
    return _sorted_out({"certificate": text, "private_key": its_key})


def pair_of(issued):
    return {"certificate": issued.pem, "private_key": issued.key_pem()}


@pytest.mark.parametrize("form", FILES)
def test_a_document_takes_a_chain_in_any_form(data, cloud, built, form):
    pair = dict(zip(("certificate", "private_key"), FILES[form], strict=True))
    cloud |= certificate_fields() | pair
    configuration = built(data | {"management": pair})
    assert served(configuration) == CHAIN
    own = read_certificates(configuration.document.ipsec[0].certificate)
    assert (own[0], set(own)) == (LEAF.certificate, set(CHAIN))


@pytest.mark.parametrize("form", BINARY_FILES)
def test_an_upload_takes_more_forms(data, built, tmp_path, form):
    assert served(built(data | {"management": uploaded(tmp_path, *BINARY_FILES[form])})) == CHAIN


def test_a_stray_root_does_not_pass_for_a_tunnels_own_certificate(data, cloud, built):
    cloud |= certificate_fields() | {"certificate": ROOT.pem + LEAF.pem, "private_key": KEY}
    assert read_certificates(built(data).document.ipsec[0].certificate)[0] == LEAF.certificate


def test_a_chain_that_could_be_stored_keeps_its_text(data, built):
    """Or else a start would find a difference in a file that nobody has changed."""
    text = f"A note\n{LEAF.pem}{ROOT.pem}\n{MIDDLE.pem}".strip()
    public = built(data | {"management": {"certificate": text, "private_key": KEY}}).public
    assert public["management"]["certificate"] == text


def with_trust(issued):
    """As `openssl x509 -addtrust serverAuth` writes it."""
    trust = bytes.fromhex("300c300a06082b06010505070301")
    return block_of("TRUSTED CERTIFICATE", issued.certificate.public_bytes(Encoding.DER) + trust)


def test_openssls_trusted_form_is_described_dated_and_keeps_its_text(data, built):
    before, lapsed = built(data).public, issue("CN=old", days=(-9, -1))
    text = with_trust(lapsed).strip()
    stored = built(data | {"management": pair_of(lapsed) | {"certificate": text}}).public
    assert stored["management"]["certificate"] == text
    assert [each.subject for each in certificates.details_in(text)] == ["CN=old"]
    with pytest.raises(ConfigError, match="expired on"):
        require_in_date(stored, [before])
    pair = _sorted_out({"certificate": ROOT.pem + with_trust(LEAF) + MIDDLE.pem + KEY})
    assert served(built(data | {"management": pair})) == CHAIN


@pytest.mark.parametrize(
    ("chain", "key", "advice"),
    [
        (
            pkcs12.serialize_key_and_certificates(b"x", LEAF.key, CHAIN[0], [], NoEncryption()),
            None,
            "openssl pkcs12",
        ),
        (LEAF.pem.encode(), LEAF.key_pem(passphrase=b"x").encode(), "has a passphrase"),
        ((LEAF.pem + MIDDLE.pem[:200]).encode(), KEY.encode(), "whole"),
        (KEY.encode(), LEAF.pem.encode(), "BEGIN PRIVATE KEY"),
    ],
    ids=["PKCS #12", "passphrase", "cut short", "swapped"],
)
def test_other_files_are_refused_with_advice(tmp_path, chain, key, advice):
    with pytest.raises(ConfigError, match=advice):
        uploaded(tmp_path, chain, key)


@pytest.mark.parametrize("cause", LAPSED)
@pytest.mark.parametrize("place", ["management", "certificate", "remote_ca"])
def test_one_that_is_out_of_date_is_refused_only_as_it_comes_in(data, cloud, built, cause, place):
    before, lapsed = built(data).public, issue("CN=old", days=LAPSED[cause])
    if place == "management":
        data["management"] = pair_of(lapsed)
    else:
        cloud |= certificate_fields()
        cloud |= pair_of(lapsed) if place == "certificate" else {"remote_ca": lapsed.pem}
    stored = built(data).public
    with pytest.raises(ConfigError, match=cause):
        require_in_date(stored, [before])
    (warning,) = find_lapsed(before, stored)
    assert "CN=old" in warning and cause in warning
    cloud["name"] = "renamed"
    require_in_date(built(data).public, [stored])
    assert not list(find_lapsed(stored, built(data).public))


def test_a_lapsed_extra_in_a_bundle_is_only_named(data, cloud, built):
    before, old = built(data).public, issue("CN=Old root", days=(-9, -1))
    cloud |= certificate_fields() | {"remote_ca": old.pem + ROOT.pem}
    after = built(data | {"management": pair_of(LEAF) | {"certificate": LEAF.pem + old.pem}}).public
    require_in_date(after, [before])
    assert len(list(find_lapsed(before, after))) == 2


def test_a_file_starts_after_its_certificate_has_expired(data, store, tmp_path, monkeypatch):
    def start(document):
        (path := tmp_path / "config.json").write_text(json.dumps(document))
        return ConfigFile(path, store, tmp_path).read_at_start(lambda _: [])

    class Later(datetime):
        @classmethod
        def now(cls, _zone=None):
            return datetime.now(UTC) + timedelta(days=30)

    monkeypatch.setattr(certificates, "datetime", Later)
    data["management"] = pair_of(LEAF)
    store.append(store.document(0), start(data), Authorship(FILE_AUTHOR, "First"))
    assert start(data).public == store.document(1)
    assert start(data | {"routes": []}).public["routes"] == []
    with pytest.raises(ConfigError, match=r"management\.certificate: expired on"):
        start(data | {"management": pair_of(issue("CN=another"))})


def test_a_plan_describes_a_tunnels_certificates(data, cloud, built):
    before = built(data).public
    cloud |= certificate_fields(names=["vpn.example.net"])
    difference = describe(compare(before, built(data).public)).model_dump(mode="json")
    text = "\n".join(difference_lines(difference))
    assert "Names    vpn.example.net" in text and "Issuer   CN=Example CA" in text
    assert "BEGIN" not in text and "private_key: - -> (new secret)" in text
