"""Single fields, and the rules between them."""

import base64

import pytest

from penstock.config.keys import public_key_of
from penstock.config.load import load_text, validate
from penstock.config.model import MAX_PEERS, Document
from penstock.config.problems import ConfigError

OWN_PUBLIC_KEY = "hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo="


def key(number):
    return base64.b64encode(number.to_bytes(32, "little")).decode()


def refusal(data):
    with pytest.raises(ConfigError) as caught:
        validate(data)
    return str(caught.value)


def put(data, path, value):
    """Sets a field, or adds to a list if the path ends in `+`."""
    *parents, last = [int(part) if part.isdigit() else part for part in path.split(".")]
    for part in parents:
        data = data[part]
    if last == "+":
        data.append(value)
    else:
        data[last] = value


def other_peer(**fields):
    return {"name": "depot", "public_key": key(9), **fields}


PEER = "wireguard.0.peers.0"
PEERS = "wireguard.0.peers.+"


def test_defaults():
    document = validate({"version": 1, "wireguard": [{"name": "wg0"}]})
    tunnel = document.wireguard[0]
    assert (tunnel.mtu, tunnel.listen_port, tunnel.private_key) == (None, 51820, None)
    assert tunnel.clamp_mss and tunnel.route_allowed_ips
    assert (document.dataplane.mode, document.dataplane.idle) == ("auto", "adaptive")


def test_the_public_key_of_an_unclamped_private_key(tunnel):
    assert public_key_of(tunnel["private_key"]) == OWN_PUBLIC_KEY


def test_secrets_are_written_only_on_request(data, tunnel, peer):
    peer["preshared_key"] = key(77)
    document = validate(data)
    for secret in (tunnel["private_key"], key(77)):
        assert secret not in repr(document) + document.model_dump_json()
    assert load_text(document.to_json_with_secrets()) == document


def test_the_model_has_a_schema():
    port = Document.model_json_schema()["$defs"]["Port"]
    assert port["required"] == ["name", "zone", "device"]


def test_what_wg_accepts(data, peer):
    peer.update(allowed_ips="10.2.3.4/16, 10.9.9.9, fd00:2::1/64", persistent_keepalive="off")
    read = validate(data).wireguard[0].peers[0]
    assert list(map(str, read.allowed_ips)) == ["10.2.0.0/16", "10.9.9.9/32", "fd00:2::/64"]
    assert read.persistent_keepalive == 0


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 2, "version: must be 1"),
        ("ports.0.name", "LAN", "ports[0].name: 'LAN' cannot name an interface"),
        ("ports.0.name", "a" * 16, "cannot name an interface"),
        ("ports.0.name", "a\nb", "cannot name an interface"),
        ("ports.0.name", "all", "Linux reserves"),
        ("ports.0.device", "eth1", "must start with linux:, memif:, pci: or bond:"),
        ("ports.0.device", "linux:../x", "not the name of a Linux device"),
        ("ports.0.device", "memif:lan.sock", "absolute path"),
        ("ports.0.device", "memif:/" + "x" * 107, "at most 107 bytes"),
        ("ports.0.device", "pci:3b:00.0", "whole PCI address"),
        ("ports.0.mtu", 575, "ports[0].mtu: must be at least 576"),
        ("ports.0.mtu", 9217, "must be at most 9216"),
        ("ports.0.addresses.0", "10.1.0.1", "needs its prefix length"),
        ("ports.0.addresses.0", "10.1.0.0/24", "network or broadcast"),
        ("ports.0.addresses.0", "224.0.0.1/24", "not the address of one host"),
        ("ports.0.addresses.0", "fe80::1%x y/64", "not an address"),
        ("wireguard.0.mtu", 9137, "must be at most 9136"),
        ("wireguard.0.listen_port", True, "must be a whole number"),
        ("wireguard.0.listen_port", 0, "must be at least 1"),
        ("wireguard.0.clamp_mss", "maybe", "must be true or false"),
        (f"{PEER}.name", "a\nb", "control character"),
        (f"{PEER}.name", "\ud800", "half of a character"),
        (f"{PEER}.public_key", "abc=", "public_key: must be a WireGuard key"),
        (f"{PEER}.public_key", key(0), "all zeros"),
        (f"{PEER}.endpoint", "vpn.example.net", "must be a host and a port"),
        (f"{PEER}.endpoint", "2001:db8::2:51820", "[2001:db8::2]:51820"),
        (f"{PEER}.endpoint", "192.0.2.300:1", "not an IP address"),
        (f"{PEER}.endpoint", "a b:1", "nor a host name"),
        (f"{PEER}.endpoint", "a:65536", "from 1 to 65535"),
        (f"{PEER}.allowed_ips.0", "10.2.0.0/33", "allowed_ips[0]: '10.2.0.0/33' is not a prefix"),
        (f"{PEER}.allowed_ips.0", "10.2.0.0/", "is not a prefix"),
        (f"{PEER}.allowed_ips.0", "10.2/16", "is not a prefix"),
        (f"{PEER}.allowed_ips.0", "010.2.0.0/16", "is not a prefix"),
        (f"{PEER}.allowed_ips.0", "fe80::%lan/64", "is not a prefix"),
        (f"{PEER}.colour", None, "colour: is not a known field"),
    ],
)
def test_a_bad_value(data, path, value, message):
    put(data, path, value)
    assert message in refusal(data)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("wireguard.0.name", "lan", ["wireguard[0].name", "port 'lan'"]),
        ("ports.1.device", "linux:eth1", ["port 'wan'", "port 'lan'"]),
        ("wireguard.+", {"name": "wg1"}, ["51820", "tunnel 'wg0'", "tunnel 'wg1'"]),
        ("ports.1.addresses.+", "10.1.0.1/24", ["10.1.0.1", "port 'wan'", "port 'lan'"]),
        ("wireguard.0.addresses.+", "10.1.9.9/16", ["overlaps", "port 'lan'", "tunnel 'wg0'"]),
        ("dataplane.cores", [1, 1], ["cores[1]", "core 1"]),
        ("ports.0.mtu", 1279, ["ports[0].mtu", "IPv6", "1280"]),
        (PEERS, other_peer(name="branch"), ["peers[1].name", "another peer"]),
        (PEERS, other_peer(allowed_ips=["10.2.0.1/16"]), ["10.2.0.0/16", "'depot'", "'branch'"]),
        (PEERS, other_peer(allowed_ips=["10.1.0.0/24"]), ["'depot'", "subnet of port 'lan'"]),
        (PEERS, other_peer(public_key=OWN_PUBLIC_KEY), ["'depot'", "public key of tunnel 'wg0'"]),
        (
            "wireguard.+",
            {"name": "wg1", "listen_port": 1, "peers": [other_peer(allowed_ips=["10.2.0.0/16"])]},
            ["'depot'", "'branch' of tunnel 'wg0'"],
        ),
        ("routes.+", {"to": "10.2.0.0/16", "via": "10.1.0.9"}, ["'branch'", "route via 10.1.0.9"]),
        ("routes.+", {"to": "0.0.0.0/0", "via": "192.0.2.9"}, ["routes[1].to", "via 192.0.2.254"]),
        ("routes.0.via", "198.51.100.1", ["routes[0].via", "no port reaches 198.51.100.1"]),
        ("routes.0.via", "192.0.2.1", ["own address on port 'wan'"]),
        ("routes.0.via", "192.0.2.255", ["broadcast"]),
        ("routes.0.via", "fd00:1::9", ["IPv6", "IPv4"]),
        ("routes.0.interface", "lan", ["'lan'", "192.0.2.254"]),
        ("ports.0.addresses.+", "192.0.2.7/24", ["port 'lan' and port 'wan'", "`interface`"]),
    ],
)
def test_a_conflict_names_both_parties(data, path, value, words):
    put(data, path, value)
    message = refusal(data)
    assert [word for word in words if word not in message] == []


def test_one_key_on_two_peers_however_spelled(data, peer):
    put(data, PEERS, other_peer(public_key=peer["public_key"].replace("8=", "9=")))
    assert "'depot' has the same key as peer 'branch'" in refusal(data)


def test_allowed_ips_make_a_tunnel_carry_ipv6(data, tunnel, peer):
    tunnel["mtu"] = 1279
    assert validate(data).wireguard[0].mtu == 1279
    peer["allowed_ips"].append("::/0")
    assert "tunnel 'wg0' carries IPv6" in refusal(data)


@pytest.mark.parametrize(
    "prefix", ["10.2.3.0/24", "10.0.0.0/8", "0.0.0.0/0", "10.99.0.0/24", "192.0.2.0/24"]
)
def test_prefixes_that_do_not_conflict(data, prefix):
    put(data, PEERS, other_peer(allowed_ips=[prefix, prefix]))
    assert str(validate(data).wireguard[0].peers[1].allowed_ips[0]) == prefix


def test_allowed_ips_that_are_not_routes_conflict_with_none(data, tunnel, peer):
    tunnel["route_allowed_ips"] = False
    peer["allowed_ips"] = ["10.1.0.0/24"]
    assert not validate(data).wireguard[0].route_allowed_ips


def test_the_peer_limit_is_for_all_tunnels_together(data):
    peers = [{"name": str(n), "public_key": key(n + 1)} for n in range(MAX_PEERS)]
    put(data, "wireguard.+", {"name": "wg1", "listen_port": 1, "peers": peers})
    assert refusal(data) == "wireguard: there would be 65,001 peers in all; the limit is 65,000"
