"""IPsec tunnels in revisions: their secrets, their storage, and what a change interrupts."""

import copy
import json
import sqlite3
from contextlib import closing

import pytest
from pki import certificate_fields
from test_revisions import SAMPLES, commit

from penstock.config.problems import ConfigError
from penstock.revisions import difference, impact
from penstock.revisions.configuration import build
from penstock.revisions.edits import Edit, apply_edit
from penstock.revisions.footing import footing_of
from penstock.revisions.store import EMPTY, Store


def edited(store, old, action, value):
    edit = Edit(action=action, path=["ipsec", "cloud"], value=value)
    return build(apply_edit(old.public, edit)[0], store.vault, old)


@pytest.mark.parametrize("field", ["psk", "private_key"])
def test_a_secret_is_stored_as_a_reference_that_keeps_it(store, data, cloud, field):
    cloud.update({"psk": " as typed "} if field == "psk" else certificate_fields())
    first = commit(store, data)
    stored = store.document(1)
    assert stored["ipsec"][0][field].startswith("secret:")
    assert not any(secret in json.dumps(stored) for secret in ("as typed", "PRIVATE KEY"))
    assert build(stored, store.vault, EMPTY).document == first.document
    without = {name: value for name, value in cloud.items() if name != field}
    assert edited(store, first, "replace", without).document == first.document


def test_a_private_key_cannot_be_passed_off_as_a_pre_shared_key(store, data, cloud):
    plain = dict(cloud)
    cloud.update(certificate_fields())
    first = commit(store, data)
    for tunnel in (first.public["ipsec"][0], first.public["wireguard"][0]):
        with pytest.raises(ConfigError, match=r"ipsec\[0\].psk: refers to no secret"):
            edited(store, first, "replace", plain | {"psk": tunnel["private_key"]})


def test_putting_a_tunnel_changes_between_a_key_and_certificates(store, data, cloud):
    first = commit(store, data)
    second = edited(store, first, "replace", cloud | certificate_fields())
    assert second.document.ipsec[0].psk is None
    assert edited(store, second, "replace", cloud).document == first.document


def test_one_tunnels_change_stores_only_that_tunnel(store, tmp_path, data, cloud):
    data["ipsec"] += [
        cloud | {"name": f"t{n}", "remote_id": f"t{n}", "remote_subnets": f"10.4.{n}.0/24"}
        for n in range(200)
    ]
    history = [commit(store, data)]
    for change in (lambda: cloud.update(mtu=1300), data["ipsec"].reverse, data["ipsec"].pop):
        change()
        history.append(commit(store, data, history[-1]))
    assert [store.document(n) for n in (1, 2, 3, 4)] == [each.public for each in history]
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        sizes = [size for (size,) in database.execute("SELECT length(delta) FROM revisions")]
    assert sizes[0] > 80_000 and max(sizes[1:]) < 2_500


def test_a_revision_from_before_ipsec_does_not_seem_changed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        database.executescript((SAMPLES / "config-1.sql").read_text())
    with closing(Store(tmp_path / "config.db")) as store:
        stored = store.document(2)
        assert difference.compare(stored, build(stored, store.vault, stored).public) == []


@pytest.mark.parametrize(
    ("fields", "interrupts"),
    [
        ({"mtu": 1300, "clamp_mss": False}, []),
        ({"psk": "new"}, ["pauses to negotiate the change of pre-shared key."]),
        ({"enabled": False}, ["stops."]),
    ],
)
def test_what_a_change_interrupts(store, data, cloud, fields, interrupts):
    first = commit(store, data)
    steps = difference.compare(first.public, edited(store, first, "merge", fields).public)
    assert difference.summarise(steps) == "Changed IPsec tunnel 'cloud'"
    expected = [f"The traffic of IPsec tunnel 'cloud' {words}" for words in interrupts]
    assert impact.find_interruptions(steps) == expected


def test_offload_restarts_the_dataplane_and_a_tunnel_does_not(store, data, cloud):
    footing = footing_of(build(data | {"ipsec": []}, store.vault, EMPTY).public)
    assert footing_of(build(data, store.vault, EMPTY).public) == footing
    data["ports"][1]["ipsec_offload"] = True
    assert footing_of(build(data, store.vault, EMPTY).public) != footing


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda data: data["ipsec"][0].update(psk="new"), "IPsec tunnel 'cloud'"),
        (lambda data: data["ipsec"].clear(), "the route back"),
        (lambda data: data["routes"].clear(), "the outside routes"),
        (lambda data: data["wireguard"].clear(), None),
    ],
)
def test_the_tunnel_that_a_request_came_through(store, data, cloud, change, part):
    first, changed = commit(store, data), copy.deepcopy(data)
    change(changed)
    second = build(changed, store.vault, first)
    reason = impact.find_lock_out(
        first, second, impact.Connection(client="10.3.0.5", server="10.1.0.1")
    )
    assert reason == (part and f"It changes {part}, which this request depends on.")
    on_the_lan = impact.Connection(client="10.1.0.5", server="10.1.0.1")
    assert impact.find_lock_out(first, second, on_the_lan) is None
