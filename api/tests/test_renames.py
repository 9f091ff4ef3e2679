"""How a rename is told from a removal and an addition, and all that follows it by name."""

import base64
import random
from copy import deepcopy
from itertools import pairwise

import pytest

from penstock.config.problems import ConfigError
from penstock.dataplane.endpoint_journal import EndpointJournal, Learned
from penstock.dataplane.learned_endpoints import LearnedEndpoints
from penstock.host.renaming import plan_moves
from penstock.ipsec.initiators import Initiators
from penstock.revisions import difference, impact
from penstock.revisions.configuration import build
from penstock.revisions.edits import Edit, apply_edit
from penstock.revisions.lineage import find_renames, outline_of
from penstock.revisions.store import EMPTY, Authorship


@pytest.fixture(autouse=True)
def recent_linux(monkeypatch):
    monkeypatch.setattr(impact, "can_rename_while_up", lambda: True)


@pytest.fixture
def first(store, data, peer, cloud):
    """With a second tunnel to the same peer, and a route that names the first."""
    twin = {"name": "wg1", "listen_port": 51821, "peers": [peer | {"allowed_ips": []}]}
    data["wireguard"].append(twin)
    data["routes"].append({"to": "10.7.0.0/16", "via": "10.99.0.2", "interface": "wg0"})
    made = build(data, store.vault, EMPTY)
    store.append(EMPTY, made, Authorship("test", "first"))
    return made


def patched(store, old, path, **fields):
    data, _ = apply_edit(old.public, Edit(action="merge", path=path.split("/"), value=fields))
    return build(data, store.vault, old)


def swapped(store, old):
    data = deepcopy(old.public)
    data["wireguard"][0]["name"] = data["routes"][1]["interface"] = "wg1"
    data["wireguard"][1]["name"] = "wg0"
    return build(data, store.vault, old)


@pytest.mark.parametrize(
    ("path", "subject"),
    [
        ("wireguard/wg0", "tunnel 'wg0'"),
        ("wireguard/wg0/peers/branch", "peer 'branch'"),
        ("ipsec/cloud", "IPsec tunnel 'cloud'"),
    ],
)
def test_a_rename_is_one_change_that_interrupts_nothing(store, first, path, subject):
    steps = difference.compare(first.public, patched(store, first, path, name="new").public)
    told, old_name = difference.describe(steps), path.rpartition("/")[2]
    assert told.summary == f"Renamed {subject} to 'new'"
    (change,) = told.changes
    assert (change.action, change.name, change.renamed_from) == ("change", "new", old_name)
    assert [dict(f) for f in change.fields] == [
        {"field": "name", "label": "name", "before": old_name, "after": "new"}
    ]
    assert steps[0].as_task() == f"rename {subject} to 'new'"
    assert impact.find_interruptions(steps) == []


def test_an_older_linux_is_said_to_lose_the_routes_of_others(store, first, monkeypatch):
    monkeypatch.setattr(impact, "can_rename_while_up", lambda: False)
    new = patched(store, first, "wireguard/wg0", name="hub")
    (pause,) = impact.find_interruptions(difference.compare(first.public, new.public))
    assert "added outside Penstock are lost" in pause


def test_a_rename_hides_no_other_change(store, first):
    new = patched(store, first, "ipsec/cloud", name="new", remote="198.51.100.8")
    steps = difference.compare(first.public, new.public)
    assert difference.summarise(steps) == "Renamed IPsec tunnel 'cloud' to 'new' and changed it"
    assert impact.find_interruptions(steps)[0].endswith(
        "negotiate the change of the far side's address."
    )


def test_another_far_end_with_the_same_key_is_another_tunnel(store, first):
    fields = {"name": "new", "remote": "198.51.100.8", "remote_subnets": ["10.4.0.0/16"]}
    steps = difference.compare(first.public, patched(store, first, "ipsec/cloud", **fields).public)
    assert [step.action for step in steps] == ["add", "remove"]


def test_tunnels_to_one_peer_swap_names(store, first):
    new = swapped(store, first)
    summary = difference.summarise(difference.compare(first.public, new.public))
    assert summary == "Renamed tunnel 'wg0' to 'wg1', renamed tunnel 'wg1' to 'wg0'"
    assert find_renames(outline_of(first.public), new.public) == {"wg0": "wg1", "wg1": "wg0"}


def test_a_peer_is_missed_from_a_tunnel_that_takes_a_deleted_ones_name(store, first):
    data = deepcopy(first.public)
    data["wireguard"] = [data["wireguard"][1] | {"name": "wg0", "peers": []}]
    del data["routes"][1]
    found = impact.find_interruptions(
        difference.compare(first.public, build(data, store.vault, first).public)
    )
    assert found == [
        "The traffic of tunnel 'wg0' stops.",
        "The traffic of peer 'branch' of tunnel 'wg0' stops.",
    ]


def test_routes_follow_but_not_to_a_name_that_is_refused(store, first):
    new = patched(store, first, "wireguard/wg0", name=" hub ")
    assert new.public["routes"][1]["interface"] == "hub"
    for name in ("Not a name", 7, "wg1", "lan"):
        with pytest.raises(ConfigError) as caught:
            patched(store, first, "wireguard/wg0", name=name)
        assert {problem.location[0] for problem in caught.value.problems} == {"wireguard"}


def test_the_peers_of_a_renamed_tunnel_are_not_built_again(store, first):
    new = patched(store, first, "wireguard/wg0", name="hub")
    assert new.document.wireguard[0].peers[0] is first.document.wireguard[0].peers[0]
    assert new.public["wireguard"][0]["peers"][0] is first.public["wireguard"][0]["peers"][0]


def test_revisions_with_renames_come_back_whole(store, first):
    made = [first, swapped(store, first)]
    made.append(patched(store, made[-1], "wireguard/wg1", name="hub"))
    made.append(patched(store, made[-1], "wireguard/hub/peers/branch", name="depot"))
    made.append(patched(store, made[-1], "ipsec/cloud", name="wg1"))
    for old, new in pairwise(made):
        store.append(old.public, new, Authorship("test", "renamed"))
    assert [store.document(n) for n in range(1, 6)] == [each.public for each in made]


def test_a_rename_does_not_cut_its_author_off(store, first):
    via = impact.Connection(client="10.2.0.5", server="10.99.0.1")
    assert impact.find_lock_out(first, swapped(store, first), via) is None
    key = base64.b64encode(bytes(range(32))).decode()
    rekeyed = patched(store, first, "wireguard/wg0", name="hub", private_key=key)
    assert "tunnel 'hub'" in impact.find_lock_out(first, rekeyed, via)


def test_no_move_takes_a_name_that_is_in_use():
    chance = random.Random(1)
    for _ in range(200):
        actual, wanted = (dict(enumerate(chance.sample("abcdefg", 5))) for _ in range(2))
        for index, old, new in plan_moves(actual, wanted):
            assert actual[index] == old and new not in actual.values()
            actual[index] = new
        assert actual == wanted


def test_what_was_learned_follows_a_rename_and_is_not_inherited(tmp_path):
    renames, path = {"a": "b", "b": "c"}, tmp_path / "learned"  # and c goes
    seen = {name: Learned(None, f"192.0.2.{n}", 1, "192.0.2.9") for n, name in enumerate("abcd")}
    EndpointJournal(path).update({(name, "key"): at for name, at in seen.items()})
    Initiators(tmp_path / "ike").note({name: at.address for name, at in seen.items()})
    LearnedEndpoints(path).rename(renames)
    Initiators(tmp_path / "ike").rename(renames)
    expected = {"b": seen["a"], "c": seen["b"], "d": seen["d"]}
    assert EndpointJournal(path).entries == {(name, "key"): at for name, at in expected.items()}
    hints = {name: Initiators(tmp_path / "ike").address_of(name) for name in seen}
    assert {n: str(a) for n, a in hints.items() if a} == {n: e.address for n, e in expected.items()}
