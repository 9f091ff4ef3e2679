"""What is read from a two-socket XL710 server: inventory, plan, findings and refusals."""

import shutil

import pytest
from xl710_server import (
    BESIDE_MANAGEMENT,
    DISK,
    DUAL_A,
    DUAL_B,
    MANAGEMENT,
    NEAR,
    SINGLE,
    document,
    new_machine,
    prepare,
    server_fixture,  # noqa: F401
    warnings,
)

from penstock.hardware.machine import Machine


def nic(server, address, *devices, **settings):
    inventory = new_machine(server).inventory(document(*devices, **settings))
    return next(nic for nic in inventory.nics if nic.address == address)


def problems(server, *devices, **settings):
    return "\n".join(map(str, new_machine(server).find_problems(document(*devices, **settings))))


def test_the_inventory_has_the_processors(server):
    inventory = new_machine(server).inventory(document())
    second = [*range(8, 16), *range(24, 32)]
    assert [socket.cores for socket in inventory.sockets][1:] == [second]
    assert [(node.cores, node.memory_mib) for node in inventory.nodes][1:] == [(second, 32_000)]
    assert inventory.cores[9].model_dump() == {
        "id": 9,
        "socket": 1,
        "node": 1,
        "l3_domain": 1,
        "siblings": [25],
    }
    assert (inventory.cpu_model, inventory.crypto_features) == ("Xeon", ["avx2", "avx512f", "aes"])
    assert [pool.size for pool in inventory.nodes[0].hugepages] == ["2MiB", "1GiB"]
    assert inventory.has_iommu
    assert [n.address for n in inventory.nics if n.is_management] == [MANAGEMENT]
    assert DISK not in [n.address for n in inventory.nics]


def test_the_inventory_knows_a_nic_before_and_after_it_is_taken(server):
    link = {"speed_gts": 8, "width": 8, "gbps": 63}
    before = {
        "address": SINGLE,
        "model": "Intel XL710, 40G QSFP+",
        "ids": "8086:1584",
        "interface": "ens3",
        "mac": "3c:fd:fe:00:af:00",
        "driver": "i40e",
        "kernel_driver": "i40e",
        "link_up": True,
        "link_unknown_because": None,
        "speed_mbps": 40000,
        "firmware": "9.01 0x8000cec2 1.3179.0",
        "pcie": link,
        "pcie_best": link,
        "node": 1,
        "iommu_group": 40,
        "is_management": False,
        "port": None,
        "ports": [],
        "bond": None,
        "refusal": None,
        "findings": [],
    }
    assert nic(server, SINGLE).model_dump() == before
    prepare(server, SINGLE)
    changes = {"driver": "vfio-pci", "link_up": None, "speed_mbps": None, "port": "p0"}
    changes |= {"ports": ["p0"]}
    changes |= {"interface": None, "link_unknown_because": "the dataplane has not told"}
    assert nic(server, SINGLE, SINGLE).model_dump() == before | changes


def test_an_unknown_card_is_named_from_the_system_list(server):
    server.add_device("0000:d8:00.0", "14e4:16d7", "bnxt_en", "ens4", node=1, group=60)
    assert nic(server, "0000:d8:00.0").model == "PCI device 14e4:16d7"
    listing = (
        "14e3  Other\n\t16d7  Wrong\n14e4  Broadcom\n\t16d6  A\n\t\t14e4 1 B\n\t16d7  BCM57414"
    )
    server.put("usr/share/misc/pci.ids", listing)
    assert nic(server, "0000:d8:00.0").model == "Broadcom BCM57414"


def test_reading_changes_nothing(server):
    machine, wanted = new_machine(server), document(NEAR, isolate=True)
    machine.find_problems(wanted)
    machine.warnings(wanted, machine.place(wanted))
    machine.inventory(wanted)
    assert server.writes == []
    assert [path.name for path in server.root.parent.iterdir()] == ["root"]


def test_this_machine_can_be_read(tmp_path):
    machine = Machine(tmp_path / "records")
    inventory = machine.inventory(document())
    assert set(inventory.plan.cores) <= {core.id for core in inventory.cores}
    assert machine.find_problems(document("linux:lo")) == []


@pytest.mark.parametrize(
    ("devices", "settings", "cores"),
    [
        ([NEAR], {}, [*range(1, 8)]),
        ([SINGLE], {}, [*range(8, 16)]),
        ([NEAR, DUAL_A, SINGLE], {}, [*range(8, 16)]),
        ([NEAR, SINGLE], {}, [*range(8, 16)]),
        (["linux:ens1", "linux:veth0"], {}, [*range(1, 8)]),
        ([NEAR], {"workers": 6}, [*range(1, 8)]),
        ([NEAR], {"workers": 8}, [*range(1, 8), 17, 18]),
    ],
)
def test_the_plan_is_near_the_ports_and_takes_siblings_last(server, devices, settings, cores):
    assert new_machine(server).place(document(*devices, **settings)).cores == cores


def test_the_inventory_has_the_automatic_plan_beside_named_cores(server):
    plan = new_machine(server).inventory(document(SINGLE, cores=[1])).plan
    assert (plan.mode, plan.cores) == ("pipeline", [*range(8, 16)])


def test_a_well_built_server_has_no_warnings(server):
    assert warnings(server, DUAL_A, SINGLE) == []


@pytest.mark.parametrize(
    ("link", "fault", "ceiling"),
    [((8, 4), "narrow", 32), ((5, 8), "slow", 32), ((2.5, 4), "narrow and slow", 8)],
)
def test_a_poor_slot_and_its_ceiling(server, link, fault, ceiling):
    server.set_pcie(SINGLE, *link)
    (finding,) = nic(server, SINGLE).findings
    assert finding.kind == "pcie_link"
    assert f"ens3 ({SINGLE}) is in a {fault} PCIe slot" in finding.text
    assert f"at {ceiling} Gbit/s before overhead. A slot with 8 GT/s x8 would carry 63" in (
        finding.text
    )
    assert warnings(server, SINGLE) == [f"Port 'p0': {finding.text}"]


def test_firmware_is_matched_to_the_installed_dpdk_also_on_vfio(server):
    server.firmwares["ens3"] = "9.52 0x8000f7a1 1.3755.0"
    assert [finding.kind for finding in nic(server, SINGLE).findings] == ["firmware"]
    assert warnings(server, "linux:ens3", mode="single") == []
    prepare(server, SINGLE)
    (warning,) = warnings(server, SINGLE)
    assert "has firmware 9.52, but DPDK 22.11 was tested with 9.01" in warning
    server.put("usr/lib/x86_64-linux-gnu/librte_eal.so.25", "")
    assert warnings(server, SINGLE) == []


def test_two_40g_ports_on_one_card(server):
    assert [finding.kind for finding in nic(server, DUAL_B).findings] == ["shared_card"]
    (warning,) = warnings(server, DUAL_A, DUAL_B)
    assert f"ens2f0 ({DUAL_A}) and ens2f1 ({DUAL_B}) are two 40G ports on one NIC" in warning
    assert "carries 63 Gbit/s" in warning


def test_cores_on_the_wrong_node(server):
    (finding,) = nic(server, SINGLE, SINGLE, cores=[2, 3, 9]).findings
    assert finding.kind == "wrong_node"
    assert "is on NUMA node 1, away from packet cores 2, 3," in finding.text
    spanning, misplaced = warnings(server, SINGLE, cores=[2, 3, 9])
    assert "spans L3 domains: crypto on cores 2, 3 " in spanning
    assert misplaced == f"Port 'p0': {finding.text}"


def test_a_sibling_in_the_way(server):
    server.set_group(DUAL_B, 30)
    server.add_device("0000:85:00.0", "8086:2030", "pcieport", None, 1, 30, kind=0x060400)
    text = f"shares IOMMU group 30 with ens2f1 ({DUAL_B}), which the kernel's i40e driver holds"
    assert [text in f.text for f in nic(server, DUAL_A).findings if f.kind == "sibling"] == [True]
    assert text in problems(server, DUAL_A)
    assert text in problems(server, DUAL_A, "linux:ens2f1")
    assert problems(server, DUAL_A, DUAL_B) == ""
    server.bind(DUAL_B, None)
    assert problems(server, DUAL_A) == ""


def test_a_sibling_that_would_return_to_its_driver_is_in_the_way(server):
    server.set_group(DUAL_B, 30)
    prepare(server, DUAL_A, DUAL_B)
    assert f"shares IOMMU group 30 with {DUAL_B}, which the kernel's i40e" in problems(
        server, DUAL_A
    )


def test_the_management_port_and_its_group_are_refused_by_name(server):
    use = "(eno1 has the address 203.0.113.7)"
    assert problems(server, SINGLE, MANAGEMENT).startswith(
        f"ports[1].device: eno1 ({MANAGEMENT}) is a management port {use}"
    )
    beside = f"shares IOMMU group 10 with the management port eno1 ({MANAGEMENT}) {use}"
    assert beside in problems(server, BESIDE_MANAGEMENT)
    assert beside in nic(server, BESIDE_MANAGEMENT).refusal


def test_any_use_by_the_host_makes_a_management_port(server):
    server.route_lists["ens1"] = ["default"]
    assert "management port (ens1 carries the default route)" in problems(server, NEAR)
    server.stack("bond0", "ens3")
    server.stack("bond0.7", "bond0")
    assert "is busy under bond0" in problems(server, SINGLE)
    server.addresses["bond0.7"] = ["2001:db8::7"]
    assert "management port (bond0.7 has the address 2001:db8::7)" in problems(server, SINGLE)
    shutil.rmtree(server.root / f"sys/bus/pci/devices/{DUAL_A}/net/ens2f0")
    assert "management port (it is in another network namespace)" in problems(server, DUAL_A)


def test_a_card_that_another_dataplane_left_is_no_management_port(server):
    server.bind(SINGLE, "uio_pci_generic")
    assert "is held by uio_pci_generic" in problems(server, SINGLE)
    assert not nic(server, SINGLE).is_management


def test_unsuitable_devices_are_refused(server):
    server.add_device("0000:d8:00.0", "15b3:1017", "mlx5_core", "ens4", node=1, group=60)
    server.put(f"sys/bus/pci/devices/{NEAR}/sriov_numvfs", 4)
    assert "there is no PCI device 0000:99:00.0" in problems(server, "0000:99:00.0")
    assert f"{DISK} is not an Ethernet NIC" in problems(server, DISK)
    assert "Mellanox" in problems(server, "0000:d8:00.0")
    assert "has 4 virtual functions" in problems(server, NEAR)
    assert "is also the device of port 'p1'" in problems(server, SINGLE, "linux:ens3")


def test_what_the_processor_lacks_is_refused(server):
    machine = new_machine(server)
    wanted = document(cores=[31], crypto="avx512", hugepages="1GiB")
    assert machine.find_problems(wanted) == []
    cpuinfo = server.read("proc/cpuinfo").replace("avx512f", "")
    server.put("proc/cpuinfo", cpuinfo.rpartition("\n\n")[0])
    server.put("sys/devices/system/cpu/online", "0-30")
    shutil.rmtree(server.root / "sys/kernel/mm/hugepages/hugepages-1048576kB")
    assert list(map(str, machine.find_problems(wanted))) == [
        "dataplane.cores[0]: core 31 is not online here; the highest is 30",
        "dataplane.crypto: this CPU lacks avx512: use auto",
        "dataplane.hugepages: this machine has no 1GiB pages: use 2MiB",
    ]
