"""Revisions: what is stored, what comes back, and what a change is said to do."""

import base64
import copy
import json
import random
import sqlite3
import stat
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from test_released import without_later_fields

from penstock.config.problems import ConfigError
from penstock.errors import NotFoundError, PenstockError
from penstock.revisions import difference, impact
from penstock.revisions import store as store_module
from penstock.revisions.configuration import build, with_secrets
from penstock.revisions.store import EMPTY, Authorship, Store

SAMPLES = Path(__file__).parent / "samples"
BY = Authorship("a test", "A change")


def key(number):
    return base64.b64encode(number.to_bytes(32)).decode()


def new_peer(number, **fields):
    address = f"10.128.{number // 256}.{number % 256}"
    return {"name": f"peer {number}", "public_key": key(number), "allowed_ips": [address], **fields}


def commit(store, data, previous=EMPTY):
    new = build(data, store.vault, previous)
    store.append(getattr(previous, "public", previous), new, BY)
    return new


def shuffle_a_little(data, chance, counter):
    tunnel = chance.choice(data["wireguard"])
    peers = tunnel["peers"]
    match chance.randrange(7):
        case 0 | 1:
            peers.insert(
                chance.randint(0, len(peers)), new_peer(counter, preshared_key=key(counter))
            )
        case 2 if peers:
            peers.pop(chance.randrange(len(peers)))
        case 3 if peers:
            chance.choice(peers)[chance.choice(["name", "persistent_keepalive"])] = str(counter)
        case 4:
            chance.shuffle(peers)
        case 5:
            tunnel["name"] = f"wg{counter}"
        case _:
            data["wireguard"].insert(
                0, {"name": f"wg{counter}", "listen_port": counter, "peers": []}
            )
            del data["wireguard"][3:]


@pytest.mark.parametrize("seed", range(3))
def test_every_revision_comes_back_whole(store, tmp_path, data, monkeypatch, seed):
    monkeypatch.setattr(store_module, "SMALLEST_CHAIN_BYTES", 0)
    chance, history = random.Random(seed), [commit(store, data)]
    for counter in range(1, 80):
        data = copy.deepcopy(history[-1].public)
        shuffle_a_little(data, chance, counter)
        history.append(commit(store, data, history[-1]))
    with closing(Store(tmp_path / "config.db")) as reopened:
        for number, expected in enumerate(history, 1):
            assert reopened.document(number) == expected.public
            assert build(expected.public, reopened.vault, EMPTY).document == expected.document
        with pytest.raises(NotFoundError):
            reopened.document(len(history) + 1)


def test_the_files_are_private_and_revisions_hold_only_references(
    store, tmp_path, data, tunnel, peer
):
    peer["preshared_key"] = key(7)
    first = commit(store, data)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}
    shown = (
        json.dumps(store.document(1))
        + difference.describe(difference.compare(EMPTY, first.public)).model_dump_json()
    )
    assert key(7) not in shown and tunnel["private_key"] not in shown
    assert with_secrets(first.document)["wireguard"][0]["peers"][0]["preshared_key"] == key(7)


def test_a_reference_follows_a_rename_but_fits_no_other_kind_of_field(store, data):
    first = commit(store, data)
    public = copy.deepcopy(first.public)
    tunnel = public["wireguard"][0]
    tunnel["name"] = "other"
    renamed = build(public, store.vault, first).document.wireguard[0]
    assert renamed.private_key == first.document.wireguard[0].private_key
    for reference in (tunnel["private_key"], "secret:unknown", "secret:\ud800"):
        tunnel["peers"][0]["preshared_key"] = reference
        with pytest.raises(ConfigError, match=r"peers\[0\].preshared_key: refers to no secret"):
            build(public, store.vault, first)


def test_a_generated_key_is_kept(store, data, tunnel):
    del tunnel["private_key"]
    first = commit(store, data)
    assert build(data, store.vault, store.document(1)).document == first.document
    assert build(data, store.vault, EMPTY).document != first.document


def test_format_1_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        database.executescript((SAMPLES / "config-1.sql").read_text())
    with closing(Store(tmp_path / "config.db")) as store:
        first, second = (build(store.document(n), store.vault, EMPTY).document for n in (1, 2))
        assert store.fallback == 1
    assert [peer.name for peer in first.wireguard[0].peers] == ["branch"]
    assert [peer.name for peer in second.wireguard[0].peers] == ["branch", "peer 9"]
    assert second.wireguard[0].peers[1].preshared_key.get_secret_value() == key(7)


def test_format_2_opens_and_takes_revisions_of_the_next(tmp_path):
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        database.executescript((SAMPLES / "config-2.sql").read_text(encoding="utf-8"))
    meaning = json.loads((SAMPLES / "config-2.json").read_text(encoding="utf-8"))
    with closing(Store(tmp_path / "config.db")) as store:
        stored = [store.document(number) for number in range(1, 6)]
        latest = build(stored[-1], store.vault, EMPTY)
        assert without_later_fields(with_secrets(latest.document), meaning) == meaning
        assert latest.public == stored[-1]  # so its references are still the same
        assert [difference.summarise(difference.compare(*pair)) for pair in pairwise(stored)] == [
            "Added peer 'annex 2'",
            "Renamed tunnel 'wg0' to 'hub' and changed it",
            "Changed IPsec tunnel 'cloud'",
            "Removed peer 'Zürich'",
        ]
        bond = {"name": "uplink", "members": ["pci:0000:af:00.0"]}
        new = commit(store, latest.public | {"bonds": [bond]}, latest)
        assert [store.document(number) for number in range(1, 7)] == [*stored, new.public]


def test_a_later_format_and_a_damaged_file_are_refused_and_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "later.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(PenstockError, match="from a later release"):
        Store(tmp_path / "later.db")
    (tmp_path / "damaged.db").write_text("precious" * 100)
    with pytest.raises(PenstockError, match="Cannot use"):
        Store(tmp_path / "damaged.db")
    assert (tmp_path / "damaged.db").read_text() == "precious" * 100


@pytest.mark.parametrize(
    ("fields", "summary", "interrupts"),
    [
        ({"name": "depot"}, "Renamed peer 'branch' to 'depot'", None),
        ({"allowed_ips": ["10.2.0.0/16", "10.3.0.0/16"]}, "Changed peer 'branch'", None),
        ({"persistent_keepalive": 0}, "Changed peer 'branch'", None),
        ({"allowed_ips": []}, "Changed peer 'branch'", "may stop, with the change of networks"),
        ({"public_key": key(1)}, "Changed peer 'branch'", "sessions of peer 'branch'"),
        ({"preshared_key": key(1)}, "Changed peer 'branch'", "sessions of peer 'branch'"),
        (
            {"name": "depot", "preshared_key": key(1)},
            "Renamed peer 'branch' to 'depot' and changed it",
            "sessions of peer 'depot'",
        ),
        ({"enabled": False}, "Changed peer 'branch'", "sessions of peer 'branch'"),
    ],
)
def test_what_a_change_to_a_peer_interrupts(store, data, peer, fields, summary, interrupts):
    first = commit(store, data)
    peer.update(fields)
    steps = difference.compare(first.public, build(data, store.vault, first).public)
    assert difference.summarise(steps) == summary
    found = impact.find_interruptions(steps)
    assert interrupts in found[0] if interrupts else found == []


def test_even_a_disabled_peer_with_a_narrower_prefix_cuts_the_client_off(store, data, tunnel):
    first, via = commit(store, data), impact.Connection(client="10.2.0.5", server="10.99.0.1")
    tunnel["peers"].append(new_peer(1, allowed_ips=["10.2.1.0/24"], enabled=False))
    assert impact.find_lock_out(first, build(data, store.vault, first), via) is None
    tunnel["peers"].append(new_peer(2, allowed_ips=["10.2.0.0/24"], enabled=False))
    assert "the peer" in impact.find_lock_out(first, build(data, store.vault, first), via)


def test_taking_the_clients_address_cuts_off_even_the_management_port(store, data, tunnel):
    first, via = commit(store, data), impact.Connection(client="172.16.0.2", server="172.16.0.1")
    tunnel["addresses"].append("172.17.0.2/24")
    assert impact.find_lock_out(first, build(data, store.vault, first), via) is None
    tunnel["addresses"].append("172.16.0.2/24")
    assert "client's address" in impact.find_lock_out(first, build(data, store.vault, first), via)
