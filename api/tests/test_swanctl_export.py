"""The far side's swanctl.conf. ci/system/test_api_ipsec.py gives it to strongSwan."""

import pytest
from cryptography import x509
from pki import certificate_fields

from penstock.config.load import validate
from penstock.ipsec.ike.identity_text import spelled, subject_of
from penstock.swanctl.export import Gateway, far_side_file

GATEWAY = Gateway("192.0.2.1", "192.0.2.1")


def lines_for(data):
    return [line.strip() for line in far_side_file(validate(data).ipsec[0], GATEWAY).split("\n")]


def values_of(name, lines):
    return [line.removeprefix(f"{name} = ") for line in lines if line.startswith(f"{name} = ")]


def test_the_sides_are_swapped(data, cloud):
    cloud.update(ciphers="aes256gcm, aes256cbc", groups="ecp384, 14")
    lines = lines_for(data)
    assert values_of("id", lines) == ['"198.51.100.7"', '"192.0.2.1"']
    assert values_of("local_ts", lines) == ["10.3.0.0/16"]
    assert values_of("remote_ts", lines) == ["10.1.0.0/24"]
    assert values_of("esp_proposals", lines) == [
        "aes256gcm16-ecp384-modp2048, aes256-sha256-ecp384-modp2048"
    ]


@pytest.mark.parametrize(
    ("fields", "initiates"),
    [({}, False), ({"initiate": False}, True), ({"remote": None, "remote_id": "far"}, True)],
)
def test_the_far_side_initiates_if_we_do_not(data, cloud, fields, initiates):
    cloud.update(fields)
    lines = lines_for(data)
    assert values_of("start_action", lines) == ["start"] * initiates
    assert values_of("remote_addrs", lines) == ["192.0.2.1" if initiates else "192.0.2.1, %any"]


def test_a_child_for_each_pair_of_one_family(data, cloud):
    cloud.update(sa_per_subnet=True, local_subnets="10.1.0.0/24, fd00:1::/64")
    cloud.update(remote_subnets="10.3.0.0/16, 10.4.0.0/16, fd03::/64")
    lines = lines_for(data)
    assert values_of("local_ts", lines) == ["10.3.0.0/16", "10.4.0.0/16", "fd03::/64"]
    assert values_of("remote_ts", lines) == ["10.1.0.0/24", "10.1.0.0/24", "fd00:1::/64"]


@pytest.mark.parametrize(
    ("key", "written"),
    [
        (' a"} \\n # ', r'" a\"} \\n # "'),
        ("0x41", "0x30783431"),
        ("0SQQ", "0x30535151"),
        ("a\u2028", "0x61e280a8"),
    ],
)
def test_a_key_stays_text(data, cloud, key, written):
    cloud["psk"] = key
    assert values_of("secret", lines_for(data)) == [written]


def test_a_pattern_is_no_name_for_the_far_side(data, cloud):
    cloud["remote_id"] = "*.example.net"
    assert any(line.startswith("# Replace the pattern *.example.net") for line in lines_for(data))


def test_certificates_are_asked_for_and_our_key_stays_here(data, cloud):
    cloud.update(certificate_fields(), remote_id="far\u2028include /etc/passwd")
    text = "\n".join(lines_for(data))
    assert "signed by CN=Example CA" in text and "secrets" not in text
    assert cloud["private_key"].splitlines()[1] not in text
    assert not [line for line in text.splitlines() if line.startswith("include")]


@pytest.mark.parametrize(
    ("identity", "kind", "value"),
    [
        ("köln", "fqdn", "köln"),
        ("@köln", "fqdn", "köln"),
        ("ü@example.net", "email", "ü@example.net"),
        ("keyid:ü", "keyid", "ü"),
        ("ü=ü", "keyid", "ü=ü"),
    ],
)
def test_an_identity_beyond_ascii_keeps_its_type(identity, kind, value):
    assert spelled(identity) == f"{kind}:#{value.encode().hex()}"


def test_a_subject_is_in_words_unless_those_would_mislead():
    assert subject_of(certificate_fields()["certificate"]) == "O=Example, CN=gateway"
    for subject in (r"CN=a,O=Example\, Inc.", "CN=*", "CN=a,O=Müller"):
        encoded = x509.Name.from_rfc4514_string(subject).public_bytes().hex()
        assert subject_of(certificate_fields(subject)["certificate"]) == f"asn1dn:#{encoded}"
    assert spelled("O=Müller, cn=a") == f"asn1dn:#{encoded}"
