"""Which of a `--config` file and the stored revision a start puts in force."""

import copy
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from test_released import RELEASE
from test_revisions import key, new_peer

from penstock.agent.config_file import ConfigFile
from penstock.config.problems import ConfigError, Problem
from penstock.revisions.configuration import build
from penstock.revisions.store import FILE_AUTHOR, Authorship, Store


class Gateway:
    """Does with the file what the agent does, with no dataplane."""

    def __init__(self, store, path):
        self.store, self.path = store, path

    @property
    def running(self):
        return copy.deepcopy(self.store.document(self.store.latest))

    def write(self, data):
        draft = self.path.with_suffix(".new")
        draft.write_text(yaml.safe_dump(data))
        draft.replace(self.path)

    def start(self, check=lambda _: []):
        """Returns whether the file was chosen."""
        self.file = ConfigFile(self.path, self.store, Path("/var/lib/my gateway"))
        new = self.file.read_at_start(check)
        if new and new.public != self.running:
            self.store.append(self.running, new, Authorship(FILE_AUTHOR, "From the file"))
        return new is not None

    def change(self, data, fallback=None):
        new = build(data, self.store.vault, self.running)
        self.store.append(self.running, new, Authorship("user ada", "A change"), fallback)
        self.warning()

    def add_peer(self, number, **terms):
        data = self.running
        data["wireguard"][0]["peers"].append(new_peer(number))
        self.change(data, **terms)

    def warning(self):
        is_confirmed = self.store.fallback is None
        self.file.follow(self.store.latest, self.running, is_confirmed=is_confirmed)
        return self.file.warning and str(self.file.warning)


@pytest.fixture
def gateway(store, tmp_path, data, tunnel, cloud):
    del tunnel["private_key"]
    gateway = Gateway(store, tmp_path / "gateway.yaml")
    gateway.write(data)
    assert gateway.start() and gateway.warning() is None
    return gateway


def test_a_file_that_means_the_same_leaves_later_changes_in_force(gateway, data, peer, cloud):
    gateway.add_peer(1)
    assert not gateway.start() and gateway.warning() is None
    peer |= {"enabled": True, "allowed_ips": "10.2.0.9/16"}
    del cloud["psk"]
    gateway.path.write_text("# A comment\n" + yaml.safe_dump(data, default_flow_style=True))
    assert not gateway.start() and gateway.warning() is None


def test_an_unchanged_file_may_rely_on_what_has_gone_since(gateway, data, cloud):
    del cloud["psk"]
    gateway.write(data)
    gateway.change(gateway.running | {"ipsec": []})
    assert not gateway.start(lambda _: [Problem(("ports", 0), "has no such NIC")])
    assert gateway.warning() is None


def test_a_changed_file_applies_if_no_change_would_be_lost(gateway, data, peer):
    gateway.add_peer(1)
    gateway.change(gateway.store.document(1))
    peer["persistent_keepalive"] = 5
    gateway.write(data)
    assert "takes effect at the next start" in gateway.warning()
    with pytest.raises(ConfigError, match=r"line \d+: ports\[0\]: has no such NIC"):
        gateway.start(lambda _: [Problem(("ports", 0), "has no such NIC")])
    assert gateway.start() and gateway.warning() is None
    assert gateway.running["wireguard"][0]["peers"][0]["persistent_keepalive"] == 5


def test_both_changed(gateway, data, peer):
    gateway.add_peer(1)
    peer["preshared_key"] = key(7)
    gateway.write(data)
    for _ in range(2):
        assert not gateway.start()
        assert gateway.warning() == (
            f"{gateway.path} has changed, but so has the running configuration, which stays in"
            " force. The file would change peer 'branch' (preshared_key); remove peer 'peer 1'."
            f" To apply it, run: penstock config apply {gateway.path} --state-dir"
            " '/var/lib/my gateway'"
        )
    gateway.add_peer(2)
    assert "remove peer 'peer 2'" in gateway.warning()
    gateway.change(data)
    assert gateway.warning() is None
    gateway.add_peer(3)
    assert not gateway.start() and gateway.warning() is None


def test_the_warning_ends_when_the_file_is_made_to_match_or_put_back(gateway, data):
    gateway.add_peer(1)
    for mended in (data, gateway.running):
        gateway.write(data | {"routes": []})
        assert "remove route '0.0.0.0/0'" in gateway.warning()
        gateway.path.write_text("version: [")
        assert gateway.warning()
        gateway.write(mended)
        assert gateway.warning() is None
    gateway.write(gateway.running | {"routes": []})
    assert gateway.start()


def test_a_file_that_is_applied_live_counts_once_it_is_confirmed(gateway, data):
    gateway.add_peer(1)
    gateway.write(data | {"routes": []})
    gateway.change(data | {"routes": []}, fallback=2)
    assert not gateway.start()
    gateway.change(gateway.store.document(2))
    assert "remove peer 'peer 1'" in gateway.warning()


def test_an_unconfirmed_revision_is_no_change_to_keep(gateway, data):
    unconfirmed = gateway.running
    unconfirmed["wireguard"][0]["peers"][0]["preshared_key"] = key(7)
    gateway.change(unconfirmed, fallback=1)
    assert not gateway.start()
    gateway.write(data | {"routes": []})
    assert gateway.start()
    assert gateway.running == gateway.store.document(1) | {"routes": []}


def test_a_first_file_does_not_replace_what_was_built_without_one(store, tmp_path, data):
    gateway = Gateway(store, tmp_path / "gateway.yaml")
    store.append(gateway.running, build(data, store.vault, gateway.running), Authorship("a", "b"))
    gateway.write(data | {"wireguard": []})
    assert not gateway.start() and "remove tunnel 'wg0'" in gateway.warning()


def test_a_released_state_directory_knows_its_file(tmp_path):
    state = shutil.copytree(RELEASE / "state", tmp_path / "state", copy_function=shutil.copyfile)
    with closing(Store(state / "config.db")) as store:
        store.confirm()
        gateway = Gateway(store, RELEASE / "gateway.yaml")
        assert not gateway.start() and gateway.warning() is None


def test_a_released_file_that_wrote_the_default_mtu_is_unchanged(gateway, store, data):
    data["wireguard"][0]["mtu"] = 1420
    gateway.write(data)
    assert gateway.start()
    in_format_1 = json.dumps(gateway.running)
    query = "UPDATE revisions SET delta = ? WHERE number = ?"
    store._database.run(query, in_format_1, store.latest)
    gateway.add_peer(7)
    assert not gateway.start() and gateway.warning() is None
