"""Binding, hugepages and isolation on a two-socket XL710 server, and undoing them."""

import pytest
from xl710_server import (
    ALL_CORES,
    DUAL_A,
    NEAR,
    NO_IOMMU,
    PER_CORE_THREAD,
    SINGLE,
    document,
    new_machine,
    prepare,
    server_fixture,  # noqa: F401
    warnings,
)

from penstock.errors import PenstockError
from penstock.hardware.machine import Provision

GIB = 1048576


def test_other_ports_take_nothing(server):
    assert prepare(server, "linux:ens1", "memif:/run/lan.sock") == Provision({}, {})
    new_machine(server).release()
    assert server.writes == []
    assert [path.name for path in server.root.parent.iterdir()] == ["root"]


def test_a_nic_is_bound_while_it_is_a_port(server):
    first = prepare(server, NEAR, SINGLE)
    assert first.macs == {f"pci:{NEAR}": "3c:fd:fe:00:18:00", f"pci:{SINGLE}": "3c:fd:fe:00:af:00"}
    assert [server.driver(nic) for nic in (NEAR, SINGLE, DUAL_A)] == ["vfio-pci"] * 2 + ["i40e"]

    server.writes.clear()
    assert prepare(server, NEAR, SINGLE) == first
    assert [path for path in server.writes if not path.endswith("driver_override")] == []

    prepare(server, SINGLE)
    assert [server.driver(nic) for nic in (NEAR, SINGLE)] == ["i40e", "vfio-pci"]
    assert server.pages()[0] == 0
    new_machine(server).release()
    assert (server.driver(SINGLE), server.pages()) == ("i40e", [0, 0])
    assert server.read(f"sys/bus/pci/devices/{SINGLE}/driver_override") == ""
    assert list((server.root.parent / "records").iterdir()) == []


def test_everything_is_taken_again_after_a_reboot(server):
    first, pages = prepare(server, SINGLE, isolate=True), server.pages()
    server.reboot()
    assert (server.driver(SINGLE), server.pages()) == ("i40e", [0, 0])
    assert prepare(server, SINGLE, isolate=True) == first
    assert (server.driver(SINGLE), server.pages()) == ("vfio-pci", pages)
    assert 9 not in server.affinities[1]


def test_records_of_an_earlier_boot_undo_nothing(server):
    prepare(server, SINGLE, isolate=True)
    server.reboot()
    server.set_pages(1, 2048, total=500, free=500)
    server.writes.clear()
    new_machine(server).release()
    assert server.writes == []


class CrashError(Exception):
    pass


def test_a_crash_at_any_write_is_undone_by_the_next_run(server, monkeypatch):
    found = dict(server.affinities)
    prepare(server, SINGLE, isolate=True)
    steps, write = len(server.writes), server.write
    new_machine(server).release()
    for step in range(steps):
        server.writes.clear()

        def write_or_crash(path, value, step=step):
            if len(server.writes) == step:
                raise CrashError
            write(path, value)

        with monkeypatch.context() as patch:
            patch.setattr(server, "write", write_or_crash)
            with pytest.raises(CrashError):
                prepare(server, SINGLE, isolate=True)
        assert prepare(server, SINGLE, isolate=True).macs == {f"pci:{SINGLE}": "3c:fd:fe:00:af:00"}
        new_machine(server).release()
        assert (server.driver(SINGLE), server.pages(), server.affinities) == ("i40e", [0, 0], found)
        assert server.read("proc/irq/40/smp_affinity") == "ffffffff"


@pytest.mark.parametrize("driver", ["vfio-pci", None])
def test_a_nic_found_without_its_driver_is_left_so(server, driver):
    server.bind(SINGLE, driver)
    server.put(NO_IOMMU, "N")
    macs = prepare(server, SINGLE).macs
    assert macs[f"pci:{SINGLE}"].startswith("02:")
    assert (server.driver(SINGLE), prepare(server, SINGLE).macs) == ("vfio-pci", macs)
    new_machine(server).release()
    assert server.driver(SINGLE) == driver


def test_a_nic_that_the_host_began_to_use_is_not_taken(server):
    machine, wanted = new_machine(server), document(SINGLE)
    server.addresses["ens3"] = ["198.51.100.9"]
    with pytest.raises(PenstockError, match="management port"):
        machine.prepare(wanted, machine.place(wanted))
    assert server.writes == []


def test_a_nic_that_another_program_drives_is_left_until_it_is_free(server):
    prepare(server, NEAR, SINGLE)
    server.open_groups.add("20")
    with pytest.raises(PenstockError, match=f"Another program is driving {NEAR}"):
        new_machine(server).release()
    assert [server.driver(NEAR), server.driver(SINGLE)] == ["vfio-pci", "i40e"]
    assert server.pages() == [0, 0]
    server.open_groups.clear()
    new_machine(server).release()
    assert server.driver(NEAR) == "i40e"


def test_pages_that_are_promised_to_another_program_are_not_counted_on(server):
    prepare(server, SINGLE)
    needed = server.pages()[1]
    new_machine(server).release()
    server.set_pages(1, 2048, total=500, free=500)
    for name in ("free", "resv"):
        server.put(f"sys/kernel/mm/hugepages/hugepages-2048kB/{name}_hugepages", 500)
    prepare(server, SINGLE)
    assert server.pages() == [0, 500 + needed]


def test_the_advice_to_reboot_names_every_node(server):
    server.most_pages[0, GIB] = 0
    with pytest.raises(PenstockError, match="hugepages=0:1,1:1`"):
        prepare(server, NEAR, SINGLE, hugepages="1GiB")


def test_a_node_without_memory_is_named(server):
    server.most_pages[1, 2048] = 0
    server.put("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 0 kB")
    with pytest.raises(PenstockError, match="node 1 has no memory"):
        prepare(server, SINGLE)


def test_a_kernel_without_vfio(server):
    server.has_vfio_module = False
    with pytest.raises(PenstockError, match="no vfio-pci driver"):
        prepare(server, SINGLE)
    prepare(server)
    assert (server.driver(SINGLE), server.pages()) == ("i40e", [0, 0])


def test_no_iommu_is_a_choice_with_a_lasting_warning(server):
    server.set_group(SINGLE, None)

    def is_refused():
        (problem,) = new_machine(server).find_problems(document(SINGLE))
        return "has no IOMMU" in problem.cause and "no_iommu" in problem.cause

    assert is_refused()
    prepare(server, SINGLE, no_iommu=True)
    assert (server.driver(SINGLE), server.read(NO_IOMMU)) == ("vfio-pci", "Y")
    (warning,) = warnings(server, SINGLE, no_iommu=True)
    assert warning.startswith("No IOMMU guards p0")
    assert is_refused()
    new_machine(server).release()
    assert (server.driver(SINGLE), server.read(NO_IOMMU)) == ("i40e", "N")


def test_a_kernel_whose_vfio_needs_an_iommu(server):
    server.set_group(SINGLE, None)
    server.load_module("vfio-pci")
    (server.root / NO_IOMMU).unlink()
    with pytest.raises(PenstockError, match="CONFIG_VFIO_NOIOMMU"):
        prepare(server, SINGLE, no_iommu=True)
    assert server.driver(SINGLE) == "i40e"


def test_hugepages_follow_the_nodes_the_cores_and_the_mtu(server):
    small = prepare(server, SINGLE, mode="single").start_fields
    assert small == {"hugepages": [{"node": 1, "megabytes": 2 * server.pages()[1]}]}
    pages = server.pages()
    prepare(server, SINGLE, mode="rss")
    assert server.pages()[1] > 3 * pages[1]
    prepare(server, SINGLE, mode="single", mtu=9000)
    assert server.pages()[1] > 2 * pages[1]
    prepare(server, SINGLE, cores=[1])
    assert server.pages() == [pages[1], pages[1]]
    prepare(server, SINGLE, hugepages="1GiB")
    assert (server.pages(), server.pages(GIB)) == ([0, 0], [0, 1])
    prepare(server, "linux:ens1", mode="single", hugepages="2MiB")
    assert (server.pages()[0] > 0, server.pages(GIB)) == (True, [0, 0])


def test_free_pages_are_used_first_and_others_are_left(server):
    server.set_pages(1, 2048, total=30, free=10)
    (wanted,) = prepare(server, SINGLE).start_fields["hugepages"]
    needed = wanted["megabytes"] // 2
    pool = new_machine(server).inventory(document(SINGLE)).nodes[1].hugepages[0]
    assert (pool.total, pool.reserved, pool.needed) == (needed + 20, needed - 10, needed)
    new_machine(server).release()
    assert server.pages() == [0, 30]


@pytest.mark.parametrize(
    ("size", "most", "free_megabytes", "advice"),
    [
        ("1GiB", 0, 30_000, "reboot is needed, with `hugepagesz=1G hugepages=1:1`"),
        ("2MiB", 7, 30_000, r"gives 7 of the (\d+) .* `hugepagesz=2M hugepages=1:\1`"),
        ("2MiB", 7, 20, "only 20 MiB more: .* A reboot alone will not help"),
    ],
)
def test_too_few_hugepages(server, size, most, free_megabytes, advice):
    server.most_pages = {(1, 2048): most, (1, GIB): most}
    server.set_free_memory(1, free_megabytes)
    with pytest.raises(PenstockError, match=advice):
        prepare(server, SINGLE, hugepages=size)
    assert "sys/devices/system/node/node1/compact" in server.writes
    assert (server.pages(), server.pages(GIB), server.driver(SINGLE)) == ([0, 0], [0, 0], "i40e")


def masks(server):
    interrupts = ("default_smp_affinity", "40/smp_affinity", "41/smp_affinity")
    paths = ["sys/devices/virtual/workqueue/cpumask", *(f"proc/irq/{i}" for i in interrupts)]
    return [int(server.read(path), 16) for path in paths]


def test_isolation_clears_the_packet_cores_and_their_siblings(server):
    found = masks(server), dict(server.affinities)
    prepare(server, cores=[9, 10], isolate=True)
    others = ALL_CORES - {9, 10, 25, 26}
    assert masks(server) == [0xF9FFF9FF] * 4
    assert server.affinities == {1: others, PER_CORE_THREAD: {9}, 500: {1}, 501: others}
    prepare(server, cores=[1], isolate=True)
    assert server.affinities == {1: ALL_CORES - {1, 17}, PER_CORE_THREAD: {9}, 500: {9}, 501: {10}}
    prepare(server, cores=[1])
    assert (masks(server), server.affinities) == found


def test_undoing_isolation_frees_newcomers_and_respects_later_choices(server):
    prepare(server, cores=[9], isolate=True)
    server.add_task(600, server.affinities[1])
    server.put("proc/irq/42/smp_affinity", server.read("proc/irq/default_smp_affinity"))
    server.affinities[500] = frozenset({3})
    prepare(server, cores=[9], isolate=True)
    new_machine(server).release()
    assert (server.affinities[600], server.affinities[500]) == (ALL_CORES, {3})
    assert server.read("proc/irq/42/smp_affinity") == "ffffffff"


def test_isolation_does_not_move_the_plan_of_a_restarted_agent(server):
    wanted = document(SINGLE, isolate=True)
    before = new_machine(server).place(wanted)
    prepare(server, SINGLE, isolate=True)
    server.put("proc/self/status", "Cpus_allowed_list:\t0-7,16-23")
    assert new_machine(server).place(wanted) == before


def test_isolation_says_when_it_cannot_work(server):
    assert warnings(server, mode="rss", cores=list(ALL_CORES), isolate=True) == [
        "Isolating cores has no effect, as every core is a packet core."
        " Leave a core for everything else."
    ]
    server.add_task(700, ALL_CORES, name="irqbalance")
    prepare(server, isolate=True)
    (warning,) = warnings(server, isolate=True)
    assert "irqbalance" in warning
