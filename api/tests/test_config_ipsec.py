"""IPsec tunnels in the document."""

import ssl
import textwrap

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import PrivateFormat
from pki import certificate_fields, issue

from penstock.config.load import load_text, validate
from penstock.config.model import MAX_TUNNELS
from penstock.config.prefixes.outside import Outside
from penstock.config.problems import ConfigError, ConflictError
from penstock.config.topology import interfaces_of

YAML = """\
ipsec:
  - name: cloud
    remote: 198.51.100.7
    psk: {}
    local_subnets: [10.1.0.0/24]
    remote_subnets: [10.3.0.0/16]
"""


def refusal(data, kind=ConfigError):
    with pytest.raises(ConfigError) as caught:
        validate(data)
    assert caught.type is kind
    return str(caught.value)


def second(cloud, **fields):
    return cloud | {"name": "depot", "remote_subnets": ["10.4.0.0/16"], **fields}


def test_a_tunnel_is_an_inside_interface_without_addresses(data, cloud):
    twin = interfaces_of(validate(data))[-1]
    assert (str(twin), twin.zone, twin.addresses) == ("IPsec tunnel 'cloud'", "inside", [])
    assert twin.is_tunnel and not twin.has_ipv6
    cloud.update(local_subnets="fd00:1::/64", remote_subnets="::/0")
    assert interfaces_of(validate(data))[-1].has_ipv6


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        *((text, text) for text in ("0012345", "1e10", "1.10", "0x1F", "no", "12:30", "a#b", "é€")),
        ("' spaces kept '", " spaces kept "),
        ("""'a "b" \\n # {c}'""", 'a "b" \\n # {c}'),
    ],
)
def test_a_key_is_taken_as_typed(text, typed, key):
    assert load_text(text + YAML.format(typed)).ipsec[0].psk.get_secret_value() == key


@pytest.mark.parametrize("typed", ["|\n      hunter2", "*hunter2", "!hunter2", "[hunter2]"])
def test_a_key_that_yaml_reads_otherwise_is_told_to_go_in_quotes(text, typed):
    with pytest.raises(ConfigError, match=r"line 29: .*quotes") as caught:
        load_text(text + YAML.format(typed))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("field", "name", "spellings"),
    [
        (
            "ciphers",
            "aes256gcm",
            "AES-256-GCM, aes256gcm16, AES_GCM_16_256, GCMAES256, aes-gcm-256",
        ),
        ("ciphers", "aes128gcm", "AES128-GCM-16, aes128gcm128, esp-gcm 128, aes128gcm16-prfsha256"),
        (
            "ciphers",
            "aes256cbc",
            "aes256, AES-256-CBC, aes-cbc-256, aes256-sha256, AES256-SHA2_512",
        ),
        ("ciphers", "chacha20poly1305", "ChaCha20-Poly1305, chachapoly, CHACHA20_POLY1305"),
        ("groups", "modp2048", "14, group 14, DH14, DHGroup14, MODP_2048, PFS2048"),
        ("groups", "modp2048", 14),
        ("groups", "ecp256", [19, "P-256", "secp256r1", "ECP_256"]),
        ("groups", "curve25519", "x25519, Group 31, CURVE_25519"),
    ],
)
def test_other_vendors_spellings(data, cloud, field, name, spellings):
    cloud[field] = spellings
    assert getattr(validate(data).ipsec[0], field) == [name]


@pytest.mark.parametrize(
    ("field", "name", "reason"),
    [
        ("ciphers", "3des", "3DES has blocks"),
        ("ciphers", "esp-3des", "3DES has blocks"),
        ("ciphers", "DES", "56 bits"),
        ("ciphers", "null", "does not encrypt"),
        ("ciphers", "aes128gmac", "does not encrypt"),
        ("ciphers", "md5", "MD5"),
        ("ciphers", "sha1", "SHA-1"),
        ("ciphers", "aes256-sha1-modp2048", "SHA-1"),
        ("ciphers", "aes128gcm8", "tag"),
        ("ciphers", "blowfish", "64 bits"),
        ("groups", "modp1024", "2,048 bits"),
        ("groups", "MODP-1536", "2,048 bits"),
        ("groups", "group 2", "2,048 bits"),
        ("groups", 5, "2,048 bits"),
        ("groups", "24", "subgroups"),
        ("groups", "ecp192", "256 bits"),
    ],
)
def test_a_weak_algorithm_is_refused_by_name(data, cloud, field, name, reason):
    cloud[field] = [name]
    message = refusal(data)
    assert message.startswith(f"ipsec[0].{field}[0]: '{name}' is refused as too weak: ")
    assert reason in message


def test_null_without_quotes_is_the_weak_cipher_too(text):
    with pytest.raises(ConfigError, match="'null' is refused as too weak"):
        load_text(text + YAML.format("key") + "    ciphers: [null]\n")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "My Cloud"}, "name: 'My Cloud' cannot name an interface"),
        ({"psk": None}, "psk: is required, or else `certificate`"),
        ({"psk": " "}, "psk: must have 1 to 1,024 characters"),
        ({"psk": 1234}, "psk: must be text"),
        ({"psk": "a\0b"}, "psk: holds a line break, a tab or another control character"),
        ({"remote": None}, "remote: is required, or else `remote_id`"),
        ({"remote": "fe80::1"}, "remote: fe80::1 is a link-local address"),
        ({"remote": "::ffff:127.0.0.1"}, "remote: 127.0.0.1 is a loopback address"),
        ({"local_address": "2001:db8::1"}, "local_address: 2001:db8::1 is IPv6, but"),
        ({"remote_id": "東" * 100}, "remote_id: is too long"),
        ({"local_id": "*.example.net"}, "local_id: must be one identity, not a pattern"),
        ({"local_subnets": []}, "local_subnets: needs at least one subnet"),
        ({"remote_subnets": None}, "remote_subnets: needs at least one subnet"),
        ({"remote_subnets": "10.3.0.0/16, fd03::/64"}, "remote_subnets: fd03::/64 could carry"),
        ({"ciphers": []}, "ciphers: needs at least one"),
        ({"ciphers": "aes"}, "ciphers[0]: 'aes' is not a cipher that Penstock has; use aes128gcm"),
        ({"ciphers": "aes192gcm16"}, "ciphers[0]: 'aes192gcm16' is not a cipher"),
        ({"ciphers": "aes256gcm16-ecp384"}, "ciphers[0]: 'aes256gcm16-ecp384' names a group"),
        ({"groups": "modp8192"}, "groups[0]: 'modp8192' is not a group"),
    ],
)
def test_a_bad_tunnel(data, cloud, fields, message):
    cloud.update(fields)
    assert refusal(data).startswith(f"ipsec[0].{message}")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "wg0"}, ["ipsec[0].name", "by tunnel 'wg0'"]),
        ({"remote_subnets": "10.2.0.0/16"}, ["peer 'branch'", "IPsec tunnel 'cloud'"]),
        ({"remote_subnets": "10.1.0.0/24"}, ["ipsec[0].remote_subnets[0]", "port 'lan'"]),
        ({"remote_subnets": "10.99.0.0/24"}, ["ipsec[0].remote_subnets[0]", "tunnel 'wg0'"]),
        ({"remote": "192.0.2.1"}, ["ipsec[0].remote", "own address on port 'wan'"]),
        ({"local_address": "10.1.0.1"}, ["ipsec[0].local_address", "outside port"]),
        ({"local_address": "203.0.113.9"}, ["ipsec[0].local_address", "`local_id`"]),
        (
            {"local_subnets": "::/0", "remote_subnets": "::/0", "mtu": 1279},
            ["ipsec[0].mtu", "1280"],
        ),
    ],
)
def test_a_clash_with_the_rest(data, cloud, fields, words):
    cloud.update(fields)
    message = refusal(data, ConflictError)
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"remote": "198.51.100.8", "remote_subnets": "10.3.0.0/16"}, "10.3.0.0/16"),
        ({}, "put all subnets in one tunnel"),
        ({"local_id": "192.0.2.1", "enabled": False}, "put all subnets in one tunnel"),
        ({"remote": None, "remote_id": "198.51.100.7"}, "cannot be told apart"),
        ({"remote": "198.51.100.8", "remote_id": "198.51.100.7", "psk": "other"}, "same `psk`"),
    ],
)
def test_a_clash_between_two_tunnels(data, cloud, fields, words):
    data["ipsec"].append(second(cloud, **fields))
    message = refusal(data, ConflictError)
    assert all(word in message for word in ("ipsec[1]", "'cloud'", "'depot'", words))


@pytest.mark.parametrize(
    "fields",
    [
        {"remote": "198.51.100.8", "remote_subnets": "10.3.1.0/24"},
        {"remote": "198.51.100.8", "remote_subnets": "0.0.0.0/0", "local_subnets": "0.0.0.0/0"},
        {"remote": "198.51.100.8", "remote_id": "198.51.100.7"},
        {"remote_id": "depot.example.net"},
        {"local_id": "second.example.net"},
        {"remote": None, "remote_id": "depot.example.net"},
    ],
)
def test_two_tunnels_that_do_not_clash(data, cloud, fields):
    data["ipsec"].append(second(cloud, **fields))
    assert [tunnel.name for tunnel in validate(data).ipsec] == ["cloud", "depot"]


@pytest.mark.parametrize("port", [500, 4500])
def test_ikes_ports_are_wireguards_only_without_ipsec(data, tunnel, cloud, port):
    tunnel["listen_port"] = port
    assert refusal(data, ConflictError).startswith("wireguard[0].listen_port: ")
    assert validate(data | {"ipsec": []}).wireguard[0].listen_port == port


def test_offload_is_for_outside_ports(data):
    data["ports"][1]["ipsec_offload"] = True
    assert validate(data).ports[1].ipsec_offload
    data["ports"][0]["ipsec_offload"] = True
    assert refusal(data, ConflictError).startswith("ports[0].ipsec_offload: is for outside")


def test_the_tunnel_limit_is_shared(data, cloud):
    data["ipsec"] = [
        cloud | {"name": f"t{n}", "remote_id": f"t{n}", "remote_subnets": f"fd03:{n}::/64"}
        for n in range(MAX_TUNNELS)
    ]
    for entry in data["ipsec"]:
        entry["local_subnets"] = "fd00:1::/64"
    assert "1,025 tunnels" in refusal(data, ConfigError)
    assert len(validate(data | {"wireguard": []}).ipsec) == MAX_TUNNELS


@pytest.mark.parametrize(
    ("remote", "own"),
    [
        ("198.51.100.7", "192.0.2.1"),
        ("203.0.113.7", "203.0.113.1"),
        ("198.18.0.7", "203.0.113.1"),
        ("2001:db8:9::7", "2001:db8::1"),
        ("vpn.example.net", "192.0.2.1"),
    ],
)
def test_our_end_is_the_address_that_reaches_the_far_one(data, cloud, remote, own):
    data["ports"][1]["addresses"] = ["2001:db8::1/64", "192.0.2.1/24", "203.0.113.1/24"]
    data["routes"].append({"to": "198.18.0.0/15", "via": "203.0.113.254"})
    cloud["remote"] = remote
    document = validate(data)
    assert str(Outside(document).address_for(document.ipsec[0])) == own


@pytest.mark.parametrize(
    "saved",
    [
        lambda pem: "\ufeff" + pem.replace("\n", "\r\n"),
        lambda pem: f"Bag Attributes\n    friendlyName: Köln\nsubject=CN = x\n{pem}\n\n",
        lambda pem: textwrap.indent(pem, "    "),
        lambda pem: pem.replace("\n", " "),
        lambda pem: pem.replace("\n", "\n\n"),
        lambda pem: pem.replace("\n", " \n"),
    ],
)
def test_pem_as_it_is_saved_or_pasted(data, cloud, saved):
    fields = certificate_fields()
    cloud.update(fields)
    clean = validate(data)
    cloud.update({name: saved(pem) for name, pem in fields.items() if pem})
    assert validate(data) == clean


def test_a_chain_in_any_order_and_a_key_in_any_form(data, cloud):
    root = issue("CN=root")
    middle = issue("CN=middle", root)
    ours = issue("CN=ours", middle)
    parameters = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
    cloud.update(psk=None, certificate=middle.pem + ours.pem, remote_ca=root.pem)
    cloud["private_key"] = parameters + ours.key_pem(PrivateFormat.TraditionalOpenSSL)
    tunnel = validate(data).ipsec[0]
    assert tunnel.certificate == (ours.pem + middle.pem).strip()
    assert tunnel.private_key.get_secret_value() == ours.key_pem().strip()


def test_certificates_that_will_not_do(data, cloud):
    good, other = certificate_fields(names=["vpn.example.net"]), issue("CN=other")
    small = issue("CN=small", key=rsa.generate_private_key(65537, 1024))
    odd = issue("CN=odd", key=ec.generate_private_key(ec.SECP256K1()))
    request = other.pem.replace("CERTIFICATE", "CERTIFICATE REQUEST")
    damaged = ssl.PEM_cert_to_DER_cert(other.pem).replace(b"\x0c\x05other", b"\x0d\x05other")
    for fields, message in [
        ({"remote_ca": ssl.DER_cert_to_PEM_cert(damaged)}, "remote_ca: must be the text"),
        ({"psk": "key"}, "certificate: cannot go with `psk`"),
        ({"remote_ca": None}, "remote_ca: is required with `certificate`"),
        ({"private_key": other.key_pem()}, "private_key: is not the key of `certificate`"),
        ({"private_key": other.key_pem(passphrase=b"x")}, "private_key: has a passphrase"),
        ({"private_key": other.pem}, "private_key: must be the text of a PEM file"),
        ({"private_key": odd.key_pem()}, "private_key: the key is too weak"),
        ({"certificate": other.pem + other.key_pem()}, "certificate: holds a private key"),
        ({"certificate": "/etc/ssl/ours.pem"}, "certificate: must be the text of a PEM file"),
        ({"certificate": good["certificate"] + other.pem[:200]}, "certificate: must be the text"),
        ({"certificate": request}, "certificate: is a signing request"),
        ({"remote_ca": small.pem}, "remote_ca: the key of 'CN=small' is too weak"),
        ({"local_id": "192.0.2.1"}, "local_id: is not a name in `certificate`"),
    ]:
        data["ipsec"] = [cloud | good | fields]
        assert refusal(data).startswith(f"ipsec[0].{message}")
    data["ipsec"] = [cloud | good | {"local_id": "@VPN.example.net"}]
    assert validate(data).ipsec[0].local_id == "@VPN.example.net"


def test_a_strongswan_file_is_named_as_one():
    with pytest.raises(ConfigError, match="is a strongSwan file"):
        load_text("# Ours\nconnections {\n  cloud {\n  }\n}\n")
