"""Bonds, and ports that share a device, on the XL710 server."""

from xl710_server import (
    DUAL_A,
    MANAGEMENT,
    NEAR,
    SINGLE,
    document,
    new_machine,
    server_fixture,  # noqa: F401
)

from penstock.config.model import Document
from penstock.hardware.costs.calibration import reference
from penstock.hardware.inventory import BondMember
from penstock.selftest.report import check_device
from penstock.sizing.forecast import this_machine


def trunk(device, vlans, *members):
    """With one more bond, which no port uses."""
    ports = [
        {"name": f"v{vlan}", "zone": "both", "device": device, "vlan": vlan}
        for vlan in range(1, vlans + 1)
    ]
    bonds = [{"name": "unused", "members": [f"pci:{DUAL_A}"]}]
    if members:
        bonds.append({"name": "uplink", "members": [f"pci:{address}" for address in members]})
    return Document.model_validate({"version": 1, "bonds": bonds, "ports": ports})


def prepare(server, wanted):
    machine = new_machine(server)
    return machine.prepare(wanted, machine.place(wanted))


def member(address, state, partner=None):
    lacp = {"partner_mac": partner, "partner_key": 1, "partner_port": 1}
    return {
        "device": f"pci:{address}",
        "link_up": state != "down",
        "speed_mbps": None if state == "down" else 40_000,
        "state": state,
        "driver": "net_i40e",
        "lacp": lacp | {"actor_state": [], "partner_state": []} if partner else None,
        "counters": {},
        "driver_counters": {},
    }


def test_members_are_bound_with_pages_on_each_node_and_the_first_gives_the_mac(server):
    prepare(server, document(SINGLE, NEAR))
    for_two_nics = server.pages()
    assert prepare(server, trunk("bond:uplink", 3, SINGLE, NEAR)).macs == {
        "bond:uplink": "3c:fd:fe:00:af:00"
    }
    assert [server.driver(nic) for nic in (SINGLE, NEAR, DUAL_A)] == ["vfio-pci"] * 2 + ["i40e"]
    assert all(now >= then > 0 for now, then in zip(server.pages(), for_two_nics, strict=True))
    prepare(server, trunk("bond:uplink", 3, SINGLE))
    assert server.driver(NEAR) == "i40e"


def test_more_ports_on_a_device_change_nothing_in_the_machine(server):
    one, many = (trunk(f"pci:{SINGLE}", vlans) for vlans in (1, 1024))
    assert prepare(server, one) == prepare(server, many)
    machine = new_machine(server)
    assert machine.place(one) == machine.place(many)
    assert machine.warnings(one, machine.place(one)) == machine.warnings(many, machine.place(many))


def test_an_unfit_nic_is_refused_once_where_it_is_named(server):
    for wanted, location in (
        (trunk("bond:uplink", 3, SINGLE, MANAGEMENT), ("bonds", 1, "members", 1)),
        (trunk(f"pci:{MANAGEMENT}", 3), ("ports", 0, "device")),
    ):
        (problem,) = new_machine(server).find_problems(wanted)
        assert problem.location == location
        assert "is a management port" in problem.cause


def test_each_member_has_its_own_link_and_the_forecast_counts_one(server):
    wanted = trunk("bond:uplink", 2, SINGLE, NEAR)
    prepare(server, wanted)
    machine = new_machine(server)
    inventory = machine.inventory(wanted)
    members = [BondMember(**member(SINGLE, "down")), BondMember(**member(NEAR, "active"))]
    inventory.note_links({"v1": (True, 40_000)}, members)
    assert {nic.address: (nic.ports, nic.link_up) for nic in inventory.nics if nic.bond} == {
        SINGLE: (["v1", "v2"], False),
        NEAR: (["v1", "v2"], True),
    }
    subject = this_machine(wanted, inventory, machine.place(wanted), reference("avx2"))
    assert (subject.kinds, [wire.line_gbps for wire in subject.wires]) == (("pci",) * 2, [40, 40])


def test_the_selftest_says_why_a_member_is_idle_and_shows_no_mac():
    def failures(*members):
        checks = list(check_device("lan", {"link_up": True, "members": members}))
        assert "02:00" not in str(checks)
        return " ".join(check.detail for check in checks if check.verdict == "FAILED")

    good = member(SINGLE, "active", "02:00:00:00:00:01")
    assert failures(good, member(NEAR, "backup")) == ""
    assert f"{NEAR}: it has no link" in failures(good, member(NEAR, "down"))
    assert "no LACPDU arrives" in failures(good, member(NEAR, "negotiating"))
    assert "different switches" in failures(good, member(NEAR, "active", "02:00:00:00:00:02"))
