"""A secret that is left out stays with whatever had it, and with nothing else."""

import copy

import pytest
import yaml
from pki import certificate_fields
from test_revisions import commit, key, new_peer

from penstock.config.load import load_text
from penstock.config.problems import ConfigError
from penstock.revisions.configuration import build, with_secrets
from penstock.revisions.edits import Edit, apply_edit
from penstock.revisions.keeping import exactly
from penstock.revisions.store import EMPTY

PEER = ["wireguard", "wg0", "peers", "peer 1"]
SECRETS = ("preshared_key", "private_key", "psk")


def without_secrets(node):
    if isinstance(node, dict):
        return {name: without_secrets(node[name]) for name in node if name not in SECRETS}
    return list(map(without_secrets, node)) if isinstance(node, list) else node


def preshared_keys(configuration):
    tunnels = with_secrets(configuration.document)["wireguard"]
    return {p["name"]: p.get("preshared_key") for t in tunnels for p in t["peers"]}


def psks(configuration):
    return {t["name"]: t.get("psk") for t in with_secrets(configuration.document)["ipsec"]}


@pytest.fixture
def first(store, data, tunnel, cloud):
    tunnel["peers"] = [new_peer(n, preshared_key=key(100 + n)) for n in (1, 2)] + [new_peer(3)]
    pair = certificate_fields()
    data["management"] = {name: pair[name] for name in ("certificate", "private_key")}
    data["ipsec"] += [
        cloud | {"name": name, "remote": f"{name}.example.net", "remote_subnets": subnet} | fields
        for name, subnet, fields in (
            ("depot", "10.4.0.0/16", {"psk": "the depot's key"}),
            ("signed", "10.5.0.0/16", certificate_fields()),
        )
    ]
    return commit(store, data)


@pytest.fixture
def bare(first, data):
    return without_secrets(data)


def test_every_secret_that_is_left_out_or_empty_is_kept(store, first, bare):
    assert build(bare, store.vault, first).document == first.document
    bare["wireguard"][0]["peers"][0]["preshared_key"] = bare["ipsec"][0]["psk"] = None
    assert build(bare, store.vault, store.document(1)).document == first.document


@pytest.mark.parametrize(
    ("peers", "expected"),
    [
        ([("new name", 1)], {"new name": key(101)}),
        ([("peer 1", 2), ("peer 2", 1)], {"peer 1": key(102), "peer 2": key(101)}),
        ([("peer 1", 9)], {"peer 1": key(101)}),
        ([("peer 1", 9), ("old", 1)], {"peer 1": None, "old": key(101)}),
        ([("peer 1", 3)], {"peer 1": None}),
        ([("stranger", 9)], {"stranger": None}),
    ],
    ids=["renamed", "swapped", "new-key-pair", "name-reused", "name-taken-over", "replaced"],
)
def test_a_preshared_key_follows_its_peer(store, first, bare, peers, expected):
    bare["wireguard"][0]["peers"] = [new_peer(number, name=name) for name, number in peers]
    assert preshared_keys(build(bare, store.vault, first)) == expected


def test_a_peer_takes_its_key_to_another_tunnel_but_its_copy_gets_none(store, first, bare):
    moved = bare["wireguard"][0]["peers"].pop(0)
    copied = new_peer(2, name="copy", allowed_ips=[])
    bare["wireguard"].append({"name": "wg1", "listen_port": 1, "peers": [moved, copied]})
    second = build(bare, store.vault, first)
    expected = {"peer 1": key(101), "peer 2": key(102), "peer 3": None, "copy": None}
    assert preshared_keys(second) == expected
    assert len({tunnel.private_key for tunnel in second.document.wireguard}) == 2


def test_a_renamed_tunnel_is_known_by_its_peers_or_its_far_end(store, first, bare):
    bare["wireguard"][0]["name"] = "renamed"
    bare["ipsec"][0]["name"], bare["ipsec"][1]["name"] = "depot", "cloud"
    bare["ipsec"][2]["name"] = "sealed"
    second = build(bare, store.vault, first)
    assert second.document.wireguard[0].private_key == first.document.wireguard[0].private_key
    assert preshared_keys(second) == preshared_keys(first)
    assert psks(second) == {"depot": "a shared key", "cloud": "the depot's key", "sealed": None}


def test_a_far_end_that_moves_keeps_its_key_and_a_new_one_gets_none(store, first, bare):
    bare["ipsec"][0]["remote"] = "198.51.100.99"
    assert psks(build(bare, store.vault, first)) == psks(first)
    bare["ipsec"][0]["name"] = "stranger"
    with pytest.raises(ConfigError, match=r"ipsec\[0\].psk: is required"):
        build(bare, store.vault, first)


def test_none_removes(store, first, bare):
    bare["wireguard"][0]["peers"][0]["preshared_key"] = "none"
    bare["ipsec"][0] |= certificate_fields() | {"psk": "none"}
    bare["management"] = {"private_key": "none"}
    second = build(bare, store.vault, first)
    assert preshared_keys(second) == {"peer 1": None, "peer 2": key(102), "peer 3": None}
    assert psks(second)["cloud"] is None and second.document.management.private_key is None
    assert load_text(yaml.safe_dump(bare | {"ipsec": bare["ipsec"][:1]})).ipsec[0].psk is None


def test_what_is_needed_cannot_be_removed(store, first, bare):
    for section in (bare["management"], bare["wireguard"][0], bare["ipsec"][2]):
        section["private_key"] = "none"
        with pytest.raises(ConfigError, match="private_key"):
            build(bare, store.vault, first)
        del section["private_key"]


def test_a_key_goes_with_its_way_of_authenticating(store, first, bare):
    del bare["management"], bare["ipsec"][2]["certificate"], bare["ipsec"][2]["remote_ca"]
    bare["ipsec"][2]["psk"] = "in place of certificates"
    bare["ipsec"][0] |= without_secrets(pair := certificate_fields())
    bare["ipsec"][0]["private_key"] = pair["private_key"]
    second = build(bare, store.vault, first).document
    assert (second.management.private_key, second.ipsec[0].psk) == (None, None)
    assert second.ipsec[2].private_key is None


@pytest.mark.parametrize(
    ("action", "value", "expected"),
    [
        ("replace", new_peer(1), key(101)),
        ("replace", new_peer(9, preshared_key=None), key(101)),
        ("replace", new_peer(1, preshared_key="none"), None),
        ("merge", {"public_key": key(9), "name": "other"}, key(101)),
        ("merge", {"preshared_key": "none"}, None),
        ("merge", {"preshared_key": None}, None),
    ],
)
def test_an_edit_of_one_peer(store, first, action, value, expected):
    data, _ = apply_edit(first.public, Edit(action=action, path=PEER, value=value))
    found = preshared_keys(build(data, store.vault, first))
    assert list(found.values()) == [expected, key(102), None]


@pytest.mark.parametrize("action", ["replace", "merge"])
def test_a_tunnel_renamed_at_its_own_route_keeps_all_keys(store, first, action):
    value = {"name": "wg1", "private_key": None, "peers": [new_peer(9, name="peer 1")]}
    data, _ = apply_edit(first.public, Edit(action=action, path=PEER[:2], value=value))
    second = build(data, store.vault, first)
    assert second.document.wireguard[0].private_key == first.document.wireguard[0].private_key
    assert preshared_keys(second) == {"peer 1": key(101)}


def test_what_was_stored_comes_back_without_later_secrets(store, first, data):
    later = copy.deepcopy(data)
    later["wireguard"][0]["peers"][2]["preshared_key"] = key(103)
    second = commit(store, later, first)
    for stored in (store.document(1), with_secrets(first.document)):
        assert build(exactly(stored), store.vault, second).document == first.document


def test_a_stored_key_that_reads_none_stays_a_key(store, data, cloud):
    cloud["psk"] = "none"
    backup = with_secrets(commit(store, data).document)
    assert psks(build(exactly(backup), store.vault, EMPTY)) == {"cloud": "none"}


def test_a_new_tunnel_that_takes_a_renamed_ones_name_gets_a_key_of_its_own(store, first):
    data = copy.deepcopy(first.public)
    data["wireguard"][0]["name"] = "old"
    data["wireguard"].append({"name": "wg0", "listen_port": 1})
    old, new = build(data, store.vault, first).document.wireguard
    assert old.private_key == first.document.wireguard[0].private_key != new.private_key


def test_two_tunnels_to_one_peer_are_renamed_by_their_ports_or_else_refused(store, data, tunnel):
    def both(names, ports, secrets):
        entries = [
            {"name": name, "listen_port": port, "peers": [new_peer(1, allowed_ips=[], **secret)]}
            for name, port, secret in zip(names, ports, secrets, strict=True)
        ]
        return data | {"wireguard": entries}

    first = commit(store, both("ab", (1, 2), [{"preshared_key": key(n)} for n in (101, 102)]))
    renamed = build(both("cd", (1, 2), ({}, {})), store.vault, first).document.wireguard
    kept = [(each.private_key, each.peers) for each in renamed]
    assert kept == [(each.private_key, each.peers) for each in first.document.wireguard]
    with pytest.raises(ConfigError, match=r"peers\[0\].preshared_key: is left out"):
        build(both("cd", (3, 4), ({}, {})), store.vault, first)
