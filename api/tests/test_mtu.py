"""What a tunnel's MTU comes to, and what earlier releases stored of it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from penstock.backup import Backup, unpack
from penstock.config.load import validate
from penstock.config.mtu import find_fragmenting, tunnel_mtus
from penstock.revisions import difference
from penstock.revisions.configuration import build
from penstock.revisions.formats import FIRST_FORMAT, upgraded
from penstock.revisions.store import EMPTY, Authorship, Store

SAMPLES = Path(__file__).parent / "samples"
BACKUP_PORT = {"name": "backup", "zone": "outside", "device": "linux:eth3"}


@pytest.fixture
def wan(data):
    return data["ports"][1]


@pytest.fixture
def cloud(data):
    subnets = {"local_subnets": ["10.1.0.0/24"], "remote_subnets": ["10.3.0.0/16"]}
    data["ipsec"] = [
        {"name": "cloud", "remote": "198.51.100.7", "psk": "a long text that both know", **subnets}
    ]
    return data["ipsec"][0]


def mtus(data, **ports):
    return tunnel_mtus(validate(data), {"lan": 576, **ports})


def warnings(data, **devices):
    return list(map(str, find_fragmenting(validate(data), devices)))


@pytest.mark.parametrize(
    ("port", "over_ipv4", "over_both"),
    [(1500, 1420, 1420), (9000, 1420, 1420), (1492, 1420, 1412), (1460, 1400, 1380)],
)
def test_wireguard_follows_the_port_and_its_ip_versions(data, wan, port, over_ipv4, over_both):
    assert mtus(data, wan=port) == {"wg0": over_ipv4}
    wan["addresses"].append("2001:db8::1/64")
    assert mtus(data, wan=port) == {"wg0": over_both}
    assert warnings(data, wan=port) == []


def test_wireguard_takes_the_narrowest_port_that_can_be_used(data):
    data["ports"].append(dict(BACKUP_PORT))
    assert mtus(data, wan=1500, backup=1400) == {"wg0": 1420}
    data["ports"][-1]["dhcp"] = True
    assert mtus(data, wan=1500, backup=1400) == {"wg0": 1340}


@pytest.mark.parametrize(
    ("remote", "mtu"), [("198.51.100.7", 1420), ("203.0.113.9", 1338), ("vpn.example.net", 1338)]
)
def test_ipsec_takes_the_port_that_leads_to_its_far_end(data, cloud, remote, mtu):
    data["ports"].append(BACKUP_PORT | {"addresses": ["203.0.113.1/24"]})
    cloud.update(remote=remote, ciphers=["aes128gcm"])
    assert mtus(data, wan=1500, backup=1400)["cloud"] == mtu


def test_ipv6_keeps_its_minimum_and_is_warned_of(data, peer):
    assert mtus(data, wan=1300) == {"wg0": 1240}
    assert mtus(data, wan=576) == {"wg0": 576}
    peer["allowed_ips"].append("fd00:2::/64")
    assert mtus(data, wan=1300) == {"wg0": 1280}
    (warning,) = warnings(data, wan=1300)
    assert "cannot be under 1280" in warning


def test_a_written_mtu_stays_and_is_warned_of_only_if_it_must_fragment(data, tunnel, cloud):
    tunnel["mtu"], cloud["mtu"] = 1400, 1406
    assert warnings(data, wan=1460) == []
    tunnel["mtu"], cloud["force_nat_t"] = 1401, True
    assert mtus(data, wan=1460) == {"wg0": 1401, "cloud": 1406}
    first, second = warnings(data, wan=1460)
    assert first == (
        "Packets of 1401 bytes leave tunnel 'wg0' in fragments, as port 'wan' has room for 1400"
        " over IPv4. Clear the tunnel's MTU, and it follows the port."
    )
    assert "'cloud'" in second and "room for 1398" in second


def test_a_device_whose_mtu_is_not_known_yet_causes_no_warning(data, tunnel, wan):
    tunnel["mtu"] = 8920
    assert warnings(data) == []
    wan["device"] = "pci:0000:3b:00.0"
    assert len(warnings(data)) == 1
    wan["mtu"] = 9000
    assert warnings(data, wan=1500) == []


def test_the_1420_that_format_1_filled_in_is_automatic_but_a_new_one_is_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "config.db")) as database:
        database.executescript((SAMPLES / "config-1.sql").read_text())
    with closing(Store(tmp_path / "config.db")) as store:
        for fields in ({}, {"mtu": 1420}, {}):
            old = store.document(store.latest)
            assert difference.compare(old, build(old, store.vault, EMPTY).public) == []
            new = old | {"wireguard": [old["wireguard"][0] | fields]}
            store.append(old, build(new, store.vault, old), Authorship("ada", "A change"))
        stored = [store.document(number)["wireguard"][0] for number in range(1, 6)]
    assert [tunnel.get("mtu") for tunnel in stored] == [None, None, None, 1420, 1420]
    assert [len(tunnel["peers"]) for tunnel in stored] == [1, 2, 2, 2, 2]


def test_a_backup_of_format_1_loses_nothing_else():
    backup = Backup.model_validate_json((SAMPLES / "backup/format-1-plain.backup").read_bytes())
    content = unpack(backup, None)
    config = upgraded(content.config, content.config_format)
    (tunnel,) = config["wireguard"]
    assert "mtu" not in tunnel
    assert config | {"wireguard": [tunnel | {"mtu": 1420}]} == content.config


@pytest.mark.parametrize("tunnels", [None, "text", [7, None], [{"mtu": 1400}, {"mtu": [1420]}]])
def test_anything_else_in_a_backup_is_left_for_validation(tunnels):
    assert upgraded({"wireguard": tunnels}, FIRST_FORMAT) == {"wireguard": tunnels}
