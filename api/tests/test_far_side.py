"""A peer's address, the other branches' networks, and the fields that remember a file's choices."""

from ipaddress import ip_interface, ip_network

import pytest

from penstock.config.keys import generate_private_key, public_key_of
from penstock.config.model import FILE_FIELDS, Peer
from penstock.config.problems import ConfigError
from penstock.dataplane.configure import set_peers
from penstock.dataplane.peer_changes import from_known
from penstock.revisions.configuration import build
from penstock.revisions.difference import compare
from penstock.revisions.impact import Connection, find_interruptions, find_lock_out
from penstock.revisions.store import EMPTY
from penstock.revisions.vault import Vault
from penstock.wgquick.addressing import addresses_of, fields_as_typed
from penstock.wgquick.branches import Branches

OWN = ["10.99.0.1/24", "fd00:99::1/64"]
KEY, TUNNEL_KEY = public_key_of(generate_private_key()), generate_private_key()
CHOICES = {
    "file_addresses": ["10.99.0.9/25"],
    "file_subnets": [],
    "file_other_branches": True,
    "file_dns": ["10.1.0.53", "corp.example"],
    "file_endpoint": "vpn.example:443",
}


def hub(*others, **fields):
    peers = [{"name": "a", "public_key": KEY, "allowed_ips": "10.99.0.9, 10.2.0.0/24", **fields}]
    peers += [
        {
            "name": f"other {n}",
            "public_key": public_key_of(generate_private_key()),
            "allowed_ips": ips,
        }
        for n, ips in enumerate(others)
    ]
    tunnel = {"name": "wg0", "private_key": TUNNEL_KEY, "addresses": OWN, "peers": peers}
    return build({"version": 1, "wireguard": [tunnel]}, Vault(b"key", lambda _: None), EMPTY)


@pytest.mark.parametrize(
    ("addresses", "typed", "allowed", "in_file"),
    [
        ("", "10.99.0.9/24", "10.99.0.9/32", "10.99.0.9/24"),
        ("", "10.99.0.9/32", "10.99.0.9/32", "10.99.0.9/24"),
        (
            "",
            "fd00:99::9/112 10.99.0.9",
            "fd00:99::9/128 10.99.0.9/32",
            "fd00:99::9/112 10.99.0.9/24",
        ),
        ("", "10.99.0.0/25", "10.99.0.0/25", ""),
        ("", "10.2.0.1/16", "10.2.0.0/16", ""),
        ("", "10.2.0.1", "10.2.0.1/32", "10.2.0.1/32"),
        ("10.50.0.9/24", "10.2.0.0/16", "10.50.0.9/32 10.2.0.0/16", "10.50.0.9/24"),
    ],
)
def test_what_is_typed(addresses, typed, allowed, in_file):
    fields = fields_as_typed(OWN, addresses.split(), typed.split())
    (peer,) = hub(**fields).public["wireguard"][0]["peers"]
    assert peer["allowed_ips"] == allowed.split()
    assert addresses_of(peer, list(map(ip_interface, OWN))) == in_file.split()


@pytest.mark.parametrize(
    "typed",
    ["10.99.0.1/24", "10.99.0.1", "fd00:99::1/64", "10.99.0.255/24", "10.99.0.255", "fd00:99::/64"],
)
def test_an_address_that_cannot_be_a_peers_is_refused(typed):
    with pytest.raises(ConfigError, match="give the peer an address of its own"):
        hub(**fields_as_typed(OWN, [typed], []))


def test_an_address_that_is_no_longer_allowed_leaves_the_file():
    peer = {"allowed_ips": ["10.99.0.10/32"], "file_addresses": ["10.99.0.9/24"]}
    assert addresses_of(peer, [ip_interface(OWN[0])]) == ["10.99.0.10/24"]


def test_choices_disturb_nothing_and_are_not_stored_unless_made():
    assert set(CHOICES) == set(FILE_FIELDS) == {f for f in Peer.model_fields if "file_" in f}
    old, new = hub(file_dns=[], file_other_branches=False), hub(**CHOICES)
    assert not set(CHOICES) & set(old.public["wireguard"][0]["peers"][0])
    (step,) = compare(old.public, new.public)
    assert set(step.fields) == set(CHOICES) and find_interruptions([step]) == []
    assert find_lock_out(old, new, Connection(client="10.99.0.9", server="10.99.0.1")) is None

    class Untouched:
        def request(self, operation, **_):
            pytest.fail(f"The dataplane was asked for {operation}.")

    tunnels = new.document.wireguard
    set_peers(Untouched(), tunnels, from_known(old.document.wireguard, tunnels))


def test_other_branches_are_merged_exactly_and_searched():
    others = [f"10.99.0.{n + 10}, 10.2.{n}.0/24" for n in range(1, 201)]
    configuration = hub(*others, "0.0.0.0/0, ::/1, fd00:2::/48")
    branches = Branches(lambda: configuration)
    *ipv4, ipv6 = map(ip_network, branches.merged_branch_networks("wg0", "a"))
    assert len(ipv4) < 16 and str(ipv6) == "fd00:2::/48"
    subnets = [str(subnet) for network in ipv4 for subnet in network.subnets(new_prefix=24)]
    assert subnets == [f"10.2.{n}.0/24" for n in range(1, 201)]
    found = branches.branch_networks("wg0", "", " OTHER 19", 2)
    assert ([item.network for item in found.items], found.total) == (
        ["10.2.20.0/24", "10.2.191.0/24"],
        11,
    )
