"""Which NICs DPDK can drive, and what is shown of their links."""

import os
import shutil

import pytest
from xl710_server import (
    ANY,
    MANAGEMENT,
    SINGLE,
    document,
    new_machine,
    prepare,
    server_fixture,  # noqa: F401
)

from penstock.cli.local.hardware import inventory_lines
from penstock.config.problems import ConfigError
from penstock.hardware.interfaces import InterfaceState
from penstock.hardware.kernel import Kernel

OTHER = "0000:d8:00.0"


def nic(server, address):
    return next(n for n in new_machine(server).inventory(document()).nics if n.address == address)


def printed(inventory):
    return " ".join("\n".join(inventory_lines(inventory.model_dump(mode="json"))).split())


def test_a_nic_that_dpdk_cannot_drive_is_refused_and_never_unbound(server):
    server.add_device(OTHER, "10ec:8168", "r8169", "enp2s0", node=1, group=60)
    why = (
        f"enp2s0 ({OTHER}) has no driver in the installed DPDK (its PCI id is 10ec:8168):"
        " use it as linux:enp2s0, or choose another NIC"
    )
    machine, wanted = new_machine(server), document(OTHER)
    assert nic(server, OTHER).refusal == why
    assert [problem.cause for problem in machine.find_problems(wanted)] == [why]
    with pytest.raises(ConfigError):
        machine.prepare(wanted, machine.place(wanted))
    assert server.writes == []
    assert machine.find_problems(document("linux:enp2s0")) == []

    server.install_dpdk_driver("net_r8169", (0x10EC, 0x8168, ANY, ANY))
    prepare(server, OTHER)
    assert server.driver(OTHER) == "vfio-pci"


def test_it_takes_a_network_driver_for_that_very_device(server):
    server.add_device(OTHER, "1af4:1041", "virtio-pci", "ens4", node=1, group=60)
    server.put(f"sys/bus/pci/devices/{OTHER}/subsystem_vendor", "0x1af4")
    server.put(f"sys/bus/pci/devices/{OTHER}/subsystem_device", "0x1100")
    server.install_dpdk_driver("vdpa_ifc", (0x1AF4, 0x1041, ANY, ANY))
    server.install_dpdk_driver("net_one", (0x1AF4, 0x1041, 0x8086, ANY), (0x1AF4, 0x1000, ANY, ANY))
    assert "has no driver" in nic(server, OTHER).refusal
    server.install_dpdk_driver("net_two", (0x1AF4, 0x1041, 0x1AF4, 0x1100))
    assert nic(server, OTHER).refusal is None


def test_without_penstockd_the_inventory_still_comes(server, monkeypatch):
    monkeypatch.setenv("PENSTOCKD", os.devnull)
    monkeypatch.setattr(server, "dpdk_driver_folder", Kernel(server.root).dpdk_driver_folder)
    assert "DPDK's drivers cannot be listed: PENSTOCKD names" in nic(server, SINGLE).refusal


def test_a_link_is_down_only_if_linux_says_so(server):
    carrier = "sys/class/net/ens3/carrier"
    server.put(carrier, 0)
    assert (nic(server, SINGLE).link_up, nic(server, SINGLE).link_unknown_because) == (False, None)
    assert nic(server, SINGLE).summary.endswith("3c:fd:fe:00:af:00, link down")
    (server.root / carrier).unlink()  # it cannot be read while the interface is down
    assert nic(server, SINGLE).link_up is None
    text = printed(new_machine(server).inventory(document()))
    assert "unknown: Linux cannot tell while ens3 is set down" in text


def test_a_nic_in_another_namespace_shows_its_mac_and_link(server):
    shutil.rmtree(server.root / f"sys/bus/pci/devices/{MANAGEMENT}/net/eno1")
    assert "namespace" in nic(server, MANAGEMENT).link_unknown_because
    server.elsewhere[MANAGEMENT] = InterfaceState("eno1", "3c:fd:fe:00:01:00", "1.63", True, 1000)
    found = nic(server, MANAGEMENT)
    assert (found.mac, found.link_up, found.speed_mbps) == ("3c:fd:fe:00:01:00", True, 1000)
    assert found.is_management


def test_a_bound_nic_has_no_interface_and_the_dataplanes_link(server):
    prepare(server, SINGLE)
    inventory = new_machine(server).inventory(document(SINGLE))
    inventory.note_links({"p0": (True, 25_000)})
    assert "up, 25 Gbit/s" in (text := printed(inventory))
    assert "ens3" not in text
    assert [found.link_unknown_because for found in inventory.nics if found.port] == [None]
