"""A change to one entry costs the same whatever else there is."""

import copy
import json
import random
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from test_revisions import BY, commit, new_peer

from penstock import revisions
from penstock.config.checks import limits
from penstock.config.mtu import tunnel_mtus
from penstock.config.per_frame import have_one_frame
from penstock.config.problems import ConfigError
from penstock.errors import NotFoundError, PenstockError
from penstock.revisions import store as store_module
from penstock.revisions.configuration import build
from penstock.revisions.delta import apply_delta, make_delta
from penstock.revisions.difference import compare
from penstock.revisions.edits import Edit, apply_edit, locate

PEERS = ["wireguard", "wg0", "peers"]
EDITS = [
    Edit(action="merge", path=[*PEERS, "peer 30"], value={"enabled": False}),
    Edit(action="merge", path=[*PEERS, "peer 31"], value={"name": "depot"}),
    Edit(action="append", path=PEERS, value=new_peer(9999)),
    Edit(action="delete", path=[*PEERS, "peer 2"]),
    Edit(action="merge", path=["routes", "10.64.0.7/32"], value={"via": "10.1.0.8"}),
    Edit(action="append", path=["routes"], value={"to": "10.9.0.0/16", "via": "10.1.0.8"}),
    Edit(action="delete", path=["routes", "10.64.0.9/32"]),
    Edit(action="merge", path=["wireguard", "wg0"], value={"name": "hub"}),
    Edit(action="merge", path=["wireguard", "t3"], value={"mtu": 1300}),
    Edit(action="merge", path=["ports", "v0"], value={"mtu": 1400}),
]


def hosts(second, count):
    return [f"10.{second}.{n // 256}.{n % 256}/32" for n in range(count)]


def rows(tmp_path, query):
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        return database.execute(query).fetchall()


def grown(data, size):
    data = copy.deepcopy(data)
    data["wireguard"][0]["peers"] = [new_peer(n) for n in range(1, size)]
    data["wireguard"] += [{"name": f"t{n}", "listen_port": n} for n in range(1, size // 10)]
    data["routes"] += [{"to": to, "via": "10.1.0.9"} for to in hosts(64, size)]
    ports = [{"name": f"v{n}", "device": f"linux:v{n}"} for n in range(size // 50)]
    data["ports"] += [port | {"zone": "inside", "vlan": 20} for port in ports]
    return data


def lines_run_by(store, old, edit):
    """In `revisions/`. Unlike time, it is the same on every run."""
    lines, folder = 0, str(Path(revisions.__file__).parent)

    def count(frame, _event, _argument):
        nonlocal lines
        if not frame.f_code.co_filename.startswith(folder):
            return None
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        new = build(apply_edit(old.public, edit)[0], store.vault, old)
        assert len(compare(old.public, new.public)) == 1
        store.append(old.public, new, BY)
    finally:
        sys.settrace(before)
    return new, lines


def test_one_edit_runs_and_stores_no_more_in_a_large_document(store, tmp_path, data):
    costs = {}
    for size in (50, 600):
        current, costs[size] = commit(store, grown(data, size)), []
        for edit in EDITS:
            current, lines = lines_run_by(store, current, edit)
            costs[size].append(lines)
        assert store.document(store.latest) == current.public
        assert current.document == build(current.public, store.vault, current.public).document
    assert all(large < small * 1.1 for small, large in zip(*costs.values(), strict=True)), costs
    sizes = rows(tmp_path, "SELECT length(delta) FROM revisions")[-len(EDITS) :]
    assert max(sizes)[0] < 350


def test_the_first_change_after_a_start_reads_no_revision(store, tmp_path, data, monkeypatch):
    stored = commit(store, data).public
    with closing(store_module.Store(tmp_path / "config.db")) as reopened:
        first = build(reopened.document(1), reopened.vault, stored)
        reopened.recognise(first.public)
        reopened.recognise(first.public | {"routes": []})  # which is not what is stored
        with monkeypatch.context() as patch:
            patch.delattr(store_module, "apply_revision")
            new = commit(reopened, apply_edit(first.public, EDITS[2])[0], first)
        assert reopened.document(2) == new.public


def test_a_route_still_moves_an_ipsec_tunnel_to_another_ports_mtu(store, data, cloud):
    narrow = {"zone": "outside", "device": "linux:b", "addresses": ["203.0.113.1/29"]}
    data["ports"].append(narrow | {"name": "dsl"})
    cloud["remote"] = "198.51.100.7"
    old, mtus = commit(store, data), {"lan": 1500, "wan": 1500, "dsl": 1300}
    edit = Edit(
        action="append", path=["routes"], value={"to": "198.51.100.0/24", "via": "203.0.113.2"}
    )
    new = build(apply_edit(old.public, edit)[0], store.vault, old)
    assert have_one_frame(old.document, new.document)
    before, after = (tunnel_mtus(side.document, mtus)[cloud["name"]] for side in (old, new))
    assert after < 1300 < before


def test_one_prefix_among_thousands_stores_only_that_prefix(store, tmp_path, data, peer):
    peer["allowed_ips"] = hosts(65, 2000)
    first = commit(store, data)
    peer["allowed_ips"][700] = "10.66.0.0/16"
    del peer["allowed_ips"][1500]
    assert commit(store, data, first).public == store.document(2)
    assert rows(tmp_path, "SELECT length(delta) FROM revisions")[1][0] < 250


def test_whole_copies_bound_a_chain_and_add_a_fixed_share(store, tmp_path, data, monkeypatch):
    monkeypatch.setattr(store_module, "SMALLEST_CHAIN_BYTES", 0)
    current = commit(store, data)
    for port in range(1, 60):
        edit = Edit(action="merge", path=["wireguard", "wg0"], value={"listen_port": port})
        current = commit(store, apply_edit(current.public, edit)[0], current)
    stored = rows(tmp_path, "SELECT number = base, chain_bytes FROM revisions")
    wholes = [size for is_whole, size in stored if is_whole]
    assert 2 < len(wholes) < 7
    assert max(size for _, size in stored) < 3.3 * wholes[0]


@pytest.mark.parametrize("limit", ["MAX_PEERS", "MAX_ALLOWED_IPS"])
def test_what_an_edit_leaves_alone_counts_towards_the_limits(store, data, monkeypatch, limit):
    data["wireguard"].append({"name": "wg1", "listen_port": 1, "peers": [new_peer(1)]})
    first = commit(store, data)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ConfigError, match=r"there would be 3 .* in all"):
        build(apply_edit(first.public, EDITS[2])[0], store.vault, first)


def test_a_route_is_named_by_as_much_as_tells_it_apart(store, data):
    data["routes"].append({"to": "0.0.0.0/0", "via": "10.1.0.9", "interface": "lan"})
    public = commit(store, data).public
    assert locate(public, ["routes", "0.0.0.0/0 10.1.0.9"])[0] == ("routes", 1)
    with pytest.raises(PenstockError, match="Several routes fit"):
        locate(public, ["routes", "0.0.0.0/0"])
    with pytest.raises(NotFoundError, match="no route"):
        locate(public, ["routes", "0.0.0.0/0 10.1.0."])


def mutated(value, chance, depth=0):
    """Shares what it leaves, as an edit does."""
    if isinstance(value, dict) and chance.random() < 0.9:
        name = chance.choice("abc")
        changed = value | {name: mutated(value.get(name), chance, depth + 1)}
        return {k: v for k, v in changed.items() if chance.random() < 0.95}
    if isinstance(value, list) and value and chance.random() < 0.9:
        value, at = value.copy(), chance.randrange(len(value))
        value[at : at + chance.randrange(2)] = [mutated(chance.choice(value), chance, depth + 1)]
        value += chance.sample(value, chance.randrange(2))
        return chance.sample(value, len(value) // 2 + 1) if chance.random() < 0.3 else value
    return chance.choice(["x", "y", [], {"a": "x"}, ["x", "y", "x"], [{"a": "x"}, {"a": "y"}]])


def test_any_chain_of_deltas_leads_to_its_values():
    chance, old, read = random.Random(1), {}, {}
    for _ in range(3000):
        if isinstance(new := mutated(old, chance), dict):
            apply_delta(read, json.loads(json.dumps(make_delta(old, new))))
            assert read == new
            old = new
