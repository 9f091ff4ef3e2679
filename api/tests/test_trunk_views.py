"""What the API, the metrics, the health list and the CLI make of a bond with 1,024 VLANs."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from test_hardware_bonds import member
from test_telemetry import reading
from test_verdict import SERIAL, rates_of

from penstock.agent.services.status import StatusService
from penstock.app import metrics
from penstock.app.backup.ports import LocalDevice, bonds_of, move_to_devices, ports_of
from penstock.cli import panel
from penstock.cli.resources.network import bonds as bond_commands
from penstock.cli.resources.observing.status import _port_lines
from penstock.config.model import Document
from penstock.config.problems import ConfigError
from penstock.diagnostics.capture import Capture, CaptureSettings
from penstock.health.checks.links import degraded_bonds, down_links
from penstock.telemetry.drop_rules import worst_loss
from penstock.telemetry.rates import rates_between

ROOT = Path(__file__).parents[2]
BOND, ADDRESSES = "bond:uplink", ["0000:3b:00.0", "0000:5e:00.0"]
NICS = [f"pci:{address}" for address in ADDRESSES]
TRAFFIC = "rx_packets", "rx_bytes", "tx_packets", "tx_bytes"
COUNTERS = dict.fromkeys((*TRAFFIC, "rx_missed", "rx_errors", "tx_errors"), 7)


def stored(vlans):
    ports = [{"name": f"v{n}", "zone": "both", "device": BOND, "vlan": n} for n in vlans]
    return {"version": 1, "bonds": [{"name": "uplink", "members": NICS}], "ports": ports}


@pytest.fixture(scope="module")
def document():
    tunnel = {"name": "wg0", "listen_port": 51820, "private_key": "A" * 42 + "E="}
    return Document.model_validate(stored(range(1, 1025)) | {"wireguard": [tunnel]})


def trunk(spans, states=("active", "active")):
    """The higher a port's VLAN, the more it carries."""
    found = reading(spans)
    lists = {"counters": COUNTERS, "driver_counters": {"rx_broadcast": 1}}
    members = [member(nic, state) | lists for nic, state in zip(ADDRESSES, states, strict=True)]
    link = {"link_up": set(states) != {"down"}}
    found["devices"][0] |= {"name": BOND, "queues": 1, "members": members, **link}
    found["queues"].append(found["queues"][0] | {"name": f"device:{BOND}"})
    found["ports"] = [
        {"name": f"v{n}", "device": BOND, "vlan": n, **link, **dict.fromkeys(TRAFFIC, n * spans)}
        for n in range(1, 1025)
    ]
    return found


def shown_ports(document, live):
    agent = SimpleNamespace(subsystems=SimpleNamespace(leases=SimpleNamespace(addresses={})))
    states = StatusService._ports(SimpleNamespace(_agent=agent), document, live)
    return [state.model_dump() for state in states]


def findings(document, *states):
    facts = SimpleNamespace(document=document, reading=trunk(1, states), is_starting=False)
    return [*down_links(facts), *degraded_bonds(facts)]


def test_every_port_has_the_members_and_only_the_first_their_long_lists(document):
    first, *_, last = shown_ports(document, trunk(1, ("active", "down")))
    assert (last["device"], last["vlan"], last["zone"]) == (BOND, 1024, "both")
    assert [bool(each["why_idle"]) for each in last["members"]] == [False, True]
    assert first["members"][0]["driver_counters"] and not last["members"][0]["driver_counters"]


def test_a_shared_queue_counts_once_and_a_sample_has_the_busiest_ports():
    rates = rates_between(trunk(1), trunk(2), most_ports=3)
    assert list(rates.ports) == ["v1", "v1022", "v1023", "v1024"]
    assert [name for name in rates.queues if ":" in name] == ["port:v1"]
    assert len(rates_between(trunk(1), trunk(2)).ports) == 1024
    stalls = re.findall(r'stalls_total{queue="(\w+:.*)"} (\d+)', "".join(metrics._stages(trunk(1))))
    assert stalls == [("port:v1", "7")]


def test_stray_tags_neither_are_a_loss_nor_make_a_trickle_look_like_one():
    assert worst_loss(rates_of([SERIAL], unknown_vlan=900_000, no_route=1)) is None


@pytest.mark.parametrize(
    ("states", "item", "why"),
    [
        (("down", "down"), f"link_down:{BOND}", f"For {' and '.join(NICS)}, it has no link"),
        (("negotiating", "down"), f"link_down:{BOND}", "no LACPDU arrives"),
        (("active", "down"), "bond_degraded:uplink", f"For {NICS[1]}, it has no link"),
        (("negotiating", "active"), "bond_degraded:uplink", f"For {NICS[0]}, no LACPDU arrives"),
    ],
)
def test_a_bond_in_trouble_is_one_item_that_says_why(document, states, item, why):
    (finding,) = findings(document, *states)
    assert finding.id == item and why in finding.remedy and len(finding.sentence) < 100
    assert finding.tunnels == (() if "active" in states else ("wg0",))


def test_a_backup_member_is_no_problem(document):
    assert findings(document, "active", "backup") == []


def test_the_members_series_are_those_of_the_manual_the_alerts_and_the_panels():
    text = "".join(metrics._bonds(trunk(1, ("active", "down"))["devices"]))
    own = f'bond="uplink",member="{NICS[1]}"'
    assert f'state{{{own},state="down"}} 1\n' in text and f"link_up{{{own}}} 0\n" in text
    helps = re.findall(r"^# HELP penstock_(\w+) (.*)", text, re.MULTILINE)
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert re.findall(r"^\| `(bond_\w+)` \|.*\| (.*) \|$", manual, re.MULTILINE) == helps
    files = "".join(path.read_text() for path in (ROOT / "images/monitoring").iterdir())
    assert set() < set(re.findall(r"penstock_(bond_\w+)", files)) <= dict(helps).keys()


def test_the_commands_stay_short(document):
    ports = shown_ports(document, trunk(1, ("active", "down")))
    _, row, _ = _port_lines(ports)
    assert row.startswith("1,024 ports") and row.endswith("1-1024")
    top = panel.traffic(rates_between(trunk(1), trunk(2)), {p["name"]: p["vlan"] for p in ports})
    assert top[1].startswith("VLAN 1024 v1024") and top[-2].startswith("and 1,008 more")
    assert max(map(len, top)) <= 80
    state = {"ports": [port["name"] for port in ports], "members": ports[0]["members"]}
    bond = {"name": "uplink", "mode": "lacp", "members": NICS, "state": state}
    text = "\n".join(bond_commands._lines([bond], ports))
    assert "and 1,020 more" in text and f"For {NICS[1]}, it has no link" in text


def test_a_capture_counts_a_shared_devices_overflow_once():
    kinds = {"v1": "port", "wg0": "tunnel", "v2": "port", "wan": "port"}
    devices = {"v1": BOND, "v2": BOND, "wan": "linux:eth1"}
    capture = Capture(CaptureSettings(kinds, devices, "", {}, 1, 1, 64))
    capture._report = {"packets": 0, "lost": [5, 0, 5, 2]}
    assert capture.progress().lost == 7


def restored(devices, members=None):
    config = stored([1, 2, 3])
    move_to_devices(config, devices, members or {})
    return [port["device"] for port in config["ports"]], [b["members"] for b in config["bonds"]]


def test_a_restore_moves_a_devices_ports_together_and_remaps_members():
    assert restored({}, {"uplink": NICS[:1]}) == ([BOND] * 3, [NICS[:1]])
    assert restored({"v2": NICS[0]}) == ([NICS[0]] * 3, [])
    apart = {"v1": "linux:a", "v2": BOND, "v3": BOND}
    assert restored(apart) == (list(apart.values()), [NICS])
    with pytest.raises(ConfigError, match="give one for 'v3'"):
        restored({"v1": "linux:a", "v2": "linux:b"})
    with pytest.raises(ConfigError, match="no bond 'other'"):
        restored({}, {"other": NICS})


def test_a_backups_bond_is_here_if_all_its_members_are():
    here = [LocalDevice(device=nic, description="", kind="pci") for nic in NICS]
    config = stored([1])
    assert [ports_of(config, found)[0].is_here for found in (here, here[:1])] == [True, False]
    assert [each.is_here for each in bonds_of(config, here[:1])[0].members] == [True, False]
    assert ports_of({"ports": [7], "bonds": [{"members": 7}, None]}, here) == []
