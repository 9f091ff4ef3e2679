"""The appliance's logic that needs no root: the boot record, slots' state, seed files, leases."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from penstock.access.setup import SetupSecret
from penstock.appliance import disks
from penstock.appliance.boot import Boot, BootRecord, arguments_for
from penstock.appliance.management import ManagementPort
from penstock.appliance.places import Places
from penstock.appliance.seed import plant_secret, read_seed, store_seed
from penstock.config.load import validate
from penstock.config.problems import ConfigError
from penstock.dhcp.client import Lease
from penstock.dhcp.leases import Leases, with_lease
from penstock.errors import PenstockError
from penstock.hardware.machine import BootNeeds
from penstock.host.links import Link
from penstock.revisions.configuration import build
from penstock.revisions.store import Authorship, Store

SCRIPTS = Path(__file__).parents[2] / "images/rootfs/usr/lib/penstock"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIB8fHx8fHx8fHx8fHx8fHx8fHx8fHx8fHx8fHx8fHx8f"


@pytest.fixture
def places(tmp_path):
    places = Places(tmp_path)
    record = subprocess.check_output([SCRIPTS / "first-boot-record", "1.0"], text=True)
    files = {
        places.release: "1.0\n",
        places.command_line: "rauc.slot=A",
        places.boot_record: record,
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return places


def test_the_fullest_record_changes_one_sector_in_place(places):
    boot, before = Boot(places), places.boot_record.read_bytes()
    inode = places.boot_record.stat().st_ino
    assert boot.record == BootRecord(version_a="1.0")
    fullest = {"version_a": "a" * 40, "version_b": "b" * 40, "cores": "1" * 120, "pages": "2" * 120}
    boot.change(trial="B", tried="B", **fullest)
    after = places.boot_record.read_bytes()
    assert (len(after), after[512:], places.boot_record.stat().st_ino) == (
        1024,
        before[512:],
        inode,
    )
    assert after.startswith(b"# GRUB Environment Block\n")
    assert boot.record == BootRecord(trial="B", tried="B", **fullest)


@pytest.mark.parametrize("damage", [b"", bytes(1024), b"\xff" * 1024])
def test_a_damaged_record_means_slot_a_and_can_be_written_again(places, damage):
    places.boot_record.write_bytes(damage)
    boot = Boot(places)
    assert not boot.is_on_trial
    boot.change(trial="B")
    assert boot.record == BootRecord(trial="B")


def test_a_reboot_is_pending_until_the_kernel_has_the_arguments(places):
    arguments = arguments_for(BootNeeds({0: 1, 1: 2}, frozenset({2, 3, 4, 7, 9, 10})))
    assert arguments == {"cores": "2-4,7,9-10", "pages": "0:1,1:2"}
    assert arguments_for(BootNeeds({}, frozenset(range(0, 400, 2)))) == {"cores": "", "pages": ""}
    assert Boot(places).waiting_for_reboot() == []
    Boot(places).change(**arguments)
    assert len(Boot(places).waiting_for_reboot()) == 2
    places.command_line.write_text("hugepagesz=1G hugepages=0:1,1:2 nohz_full=2-4,7,9-10\n")
    assert Boot(places).waiting_for_reboot() == []


def test_a_trial_works_on_a_fresh_copy_of_the_state(tmp_path):
    def boot(running, good):
        subprocess.run([SCRIPTS / "slot-state", tmp_path, running, good], check=True)
        return tmp_path / f"state-{running}/config.db"

    boot("A", "A").write_text("first")
    assert (tmp_path / "state-A").stat().st_mode & 0o777 == 0o700
    assert boot("B", "A").read_text() == "first"
    (tmp_path / "state-B/config.db").write_text("migrated")
    assert boot("A", "A").read_text() == "first"

    (tmp_path / "state-A/config.db").write_text("second")
    (tmp_path / "state-B.new").mkdir()  # as a power cut leaves it
    assert boot("B", "A").read_text() == "second"
    (tmp_path / "state-B/config.db").write_text("third")
    assert boot("B", "B").read_text() == "third"


SEED = f"# Für Zürich\naddresses: 192.0.2.10/24\nssh_keys: {KEY}\nsecret: twelve letters\n"


@pytest.mark.parametrize("name", ["penstock.yaml", "PENSTOCK.YML", "penstock.yaml.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_seed_file_as_editors_save_it(tmp_path, name, encoding):
    (tmp_path / name).write_text(SEED, encoding, newline="\r\n")
    (tmp_path / f"._{name}").write_bytes(bytes(100))  # macOS leaves these on FAT
    seed = read_seed(tmp_path)
    assert seed.system == {"addresses": ["192.0.2.10/24"], "gateway": None, "ssh_keys": [KEY]}
    assert seed.secret == "twelve letters"


def test_a_pasted_secret_can_be_typed(tmp_path):
    (tmp_path / "penstock.yaml").write_text("secret: twelve\xa0letters")
    plant_secret(tmp_path, tmp_path / "secret")
    secret = SetupSecret(tmp_path / "secret", is_needed=True)
    assert secret.matches("twelve letters") and not secret.matches("twelveletters")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("secret: short", "secret: must have at least 12"),
        ("host_name: a\naddresses: 192.0.2.10", "2.*needs its prefix length"),
        ("gateway: 192.0.2.1", "needs `addresses`"),
        ("just words", "must be fields"),
    ],
)
def test_a_bad_seed_file_says_why(tmp_path, text, words):
    (tmp_path / "penstock.yaml").write_text(text)
    with pytest.raises(PenstockError, match=words):
        read_seed(tmp_path)


def test_a_seed_file_is_a_revision_only_when_it_has_changed(tmp_path):
    with closing(Store(tmp_path / "config.db")) as store:
        store.create()
        (tmp_path / "penstock.yaml").write_text(SEED)
        assert store_seed(tmp_path, store) is None
        first = store.document(1)
        later = build({**first, "system": {"host_name": "kept"}}, store.vault, first)
        store.append(first, later, Authorship("admin", "Went back to DHCP"))
        store_seed(tmp_path, store)
        assert store.latest == 2
        (tmp_path / "penstock.yaml").write_text("addresses: 192.0.2.11/24")
        store_seed(tmp_path, store)
        system = store.document(3)["system"]
        assert (system["host_name"], system["addresses"]) == ("kept", ["192.0.2.11/24"])


@pytest.mark.parametrize(
    "fields",
    [
        {"host_name": "a\nb"},
        {"host_name": "gw.example.net"},
        {"ntp": ["a\n[Time]"]},
        {"ssh_keys": [f'command="reboot" {KEY}']},
        {"ssh_keys": [f"{KEY}\n{KEY}"]},
        {"ssh_keys": [f"{KEY} \x1b[2J"]},
        {"ssh_keys": [KEY[:-8]]},
        {"ssh_keys": ["-----BEGIN OPENSSH PRIVATE KEY-----"]},
        {"management_port": "eth0"},
        {"addresses": "192.0.2.10/24", "gateway": "198.51.100.1"},
    ],
)
def test_what_would_not_stay_one_value_in_its_file_is_refused(fields):
    with pytest.raises(ConfigError) as refusal:
        validate({"version": 1, "system": fields})
    assert refusal.value.problems[0].location[:2] == ("system", [*fields][-1])


def test_only_other_real_and_large_disks_are_offered(places, tmp_path):
    facts = {"sda": {}, "sdb": {}, "sdc": {"size": 10**6}, "sr0": {"ro": 1}, "nvme0n1": {}}
    for name, files in facts.items():
        folder = tmp_path / ("usb1" if name == "sda" else "pci") / name
        (folder / "device").mkdir(parents=True)
        for file, value in ({"size": 10**9} | files).items():
            (folder / file).write_text(f"{value}\n")
        places.disks.mkdir(parents=True, exist_ok=True)
        (places.disks / name).symlink_to(folder)
    (places.disks / "loop0").mkdir()
    (places.disks / "sdb/sdb1").mkdir()
    (places.disks / "sdb/sdb1/partition").touch()
    places.own_disk.parent.mkdir(parents=True)
    places.own_disk.symlink_to("/nowhere/sda")
    assert disks.runs_from_usb(places)
    assert [str(disk) for disk in disks.other_disks(places)] == [
        "nvme0n1  disk, 512 GB, no partitions",
        "sdb  disk, 512 GB, HOLDS 1 partition(s)",
    ]


def two_uplinks(*routes):
    ports = [
        {"name": "lan", "zone": "inside", "device": "linux:a", "addresses": "10.1.0.1/24"},
        {"name": "wan", "zone": "outside", "device": "linux:b", "dhcp": True},
        {"name": "spare", "zone": "outside", "device": "linux:c", "addresses": "192.0.2.1/24"},
    ]
    return validate({"version": 1, "ports": ports, "routes": list(routes)})


def test_a_lease_gives_a_default_route_unless_the_document_has_one():
    lease = Lease(address="198.51.100.7/24", router="198.51.100.1")
    for routes, via in (
        ([], "198.51.100.1"),
        ([{"to": "0.0.0.0/0", "via": "192.0.2.9"}], "192.0.2.9"),
    ):
        document, fault = with_lease(two_uplinks(*routes), "wan", lease)
        assert (document.ports[1].addresses, fault) == ([lease.address], None)
        assert [str(route.via) for route in document.routes] == [via]


@pytest.mark.parametrize("address", ["10.1.0.1/24", "192.0.2.7/24", "192.0.0.7/16"])
def test_a_lease_that_clashes_is_not_used(address):
    document, fault = with_lease(two_uplinks(), "wan", Lease(address=address))
    assert document == two_uplinks()
    assert "is not used" in str(fault)


@pytest.mark.parametrize(
    ("code", "last_line"),
    [
        ("int(secret)", "ValueError"),
        ("threading.Thread(target=int, args=(secret,)).start()", "ValueError"),
        ("threading.nothing", "AttributeError: module 'threading' has no attribute 'nothing'"),
    ],
)
def test_a_crash_is_logged_without_a_value_that_could_be_a_secret(code, last_line):
    start = "import threading; from penstock.appliance.log_setup import log_to_journal"
    script = f"{start}; log_to_journal(); secret = input(); {code}"
    result = subprocess.run(
        [sys.executable, "-c", script], input="s3cret", capture_output=True, text=True, check=False
    )
    assert result.stderr.splitlines()[-1] == last_line
    assert "File " in result.stderr and "s3cret" not in result.stderr


def test_the_members_of_a_bond_in_use_are_not_spare(tmp_path, monkeypatch):
    nics = {
        f"02:00:00:00:00:0{n}": Link(f"eth{n}", n, True, True, "", 1500, None, None, None, [])
        for n in (1, 2, 3)
    }
    monkeypatch.setattr("penstock.appliance.management._nics", lambda: nics)
    bonds = [
        {"name": name, "mode": "lacp", "members": [f"pci:0000:0{n}:00.0"]}
        for n, name in ((1, "used"), (2, "idle"))
    ]
    ports = [{"name": "lan", "zone": "inside", "device": "bond:used", "vlan": 7}]
    document = validate({"version": 1, "bonds": bonds, "ports": ports})
    port = ManagementPort(tmp_path, tmp_path, lambda *_: None)
    with monkeypatch.context() as sysfs:
        sysfs.setattr(Path, "resolve", lambda p: Path(f"/sys/0000:0{p.name[-1]}:00.0/net", p.name))
        assert [nic.name for nic in port.spare_nics(document)] == ["eth2", "eth3"]


def test_a_lease_is_for_its_ports_vlan(tmp_path):
    kept = {"lease": {"address": "192.0.2.60/24"}, "expires": 2**40}
    (tmp_path / "wan").write_text(json.dumps(kept))
    wan = {"name": "wan", "zone": "outside", "device": "linux:eth1", "dhcp": True}
    leases = Leases(tmp_path)

    def addresses(**settings):
        leases.amend(validate({"version": 1, "ports": [wan | settings]}))
        return leases.addresses

    assert addresses(vlan=7) == addresses(vlan=7, zone="both", mtu=1400) == {"wan": "192.0.2.60/24"}
    assert addresses(vlan=8) == {}
