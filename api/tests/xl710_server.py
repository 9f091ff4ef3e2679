"""A two-socket server with XL710 cards: its sysfs and procfs, and how its kernel answers writes.

Each socket is a NUMA node of 8 cores with 2 hyperthreads: 0-7 and 16-23, then 8-15 and 24-31.
"""

import errno
import json
import os
import shutil

import pytest

from penstock.config.model import Document
from penstock.errors import PenstockError
from penstock.hardware.kernel import Kernel
from penstock.hardware.machine import Machine

MANAGEMENT, BESIDE_MANAGEMENT = "0000:01:00.0", "0000:01:00.1"  # an I350, in one IOMMU group
NEAR = "0000:18:00.0"  # one port, on node 0
DUAL_A, DUAL_B = "0000:86:00.0", "0000:86:00.1"  # two ports of a card, on node 1
SINGLE = "0000:af:00.0"  # one port, on node 1
DISK = "0000:3b:00.0"
ALL_CORES = frozenset(range(32))
TIMER_INTERRUPT = "proc/irq/0/smp_affinity"
PER_CORE_THREAD = 30
DPDK_DRIVERS = "usr/lib/dpdk/pmds"
ANY = 0xFFFF
NO_IOMMU = "sys/module/vfio/parameters/enable_unsafe_noiommu_mode"


class Server(Kernel):
    def __init__(self, root):
        super().__init__(root)
        self.writes = []
        self.cards = {}  # each one's kernel driver, interface and MAC
        self.firmwares = {}
        self.addresses = {"eno1": ["203.0.113.7"]}
        self.route_lists = {}
        self.affinities = {}
        self.open_groups = set()
        self.most_pages = {}  # by node and kB: what memory is whole enough to give
        self.has_vfio_module = True
        self.elsewhere = {}  # by address: the interfaces in other network namespaces
        self.install_dpdk_driver("net_e1000", (0x8086, 0x1521, ANY, ANY))
        self.install_dpdk_driver("net_i40e", *((0x8086, n, ANY, ANY) for n in (0x1583, 0x1584)))
        self._add_processors()
        self.put("usr/lib/x86_64-linux-gnu/librte_eal.so.23", "")
        self.put("proc/sys/kernel/random/boot_id", "first")
        self.put("sys/class/iommu/dmar0/uevent", "")
        self.add_device(MANAGEMENT, "8086:1521", "igb", "eno1", node=0, group=10, link=(5, 4))
        self.add_device(BESIDE_MANAGEMENT, "8086:1521", "igb", "eno2", 0, 10, link=(5, 4))
        self.add_device(NEAR, "8086:1584", "i40e", "ens1", node=0, group=20)
        self.add_device(DUAL_A, "8086:1583", "i40e", "ens2f0", node=1, group=30)
        self.add_device(DUAL_B, "8086:1583", "i40e", "ens2f1", node=1, group=31)
        self.add_device(SINGLE, "8086:1584", "i40e", "ens3", node=1, group=40)
        self.add_device(DISK, "144d:a808", "nvme", None, node=0, group=50, kind=0x010802)

    def put(self, path, value):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{value}\n")

    def point(self, path, target):
        (self.root / target).mkdir(parents=True, exist_ok=True)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).unlink(missing_ok=True)
        (self.root / path).symlink_to(self.root / target)

    def install_dpdk_driver(self, name, *ids):
        description = json.dumps({"name": name, "pci_ids": ids})
        self.put(f"{DPDK_DRIVERS}/librte_{name}.so", f"\0PMD_INFO_STRING= {description}\0")
        folder = self.dpdk_driver_folder()  # a test outruns the file system's clock
        os.utime(folder, (0, len(self.names(DPDK_DRIVERS))))

    def _add_processors(self):
        self.put(
            "proc/cpuinfo",
            "\n".join(
                f"processor\t: {n}\nmodel name\t: Xeon\nphysical id\t: {n // 8 % 2}\n"
                f"core id\t\t: {n % 8}\nflags\t\t: sse aes avx2 avx512f\n"
                for n in range(32)
            ),
        )
        self.put("proc/self/status", "Name:\tpenstock\nCpus_allowed_list:\t0-255")
        self.put("sys/devices/system/cpu/online", "0-31")
        for node, cores in enumerate(["0-7,16-23", "8-15,24-31"]):
            self.put(f"sys/devices/system/node/node{node}/cpulist", cores)
            self.put(f"sys/devices/system/node/node{node}/compact", "")
            self.set_free_memory(node, 30_000)
            for kilobytes in (2048, 1048576):
                self.put(f"sys/kernel/mm/hugepages/hugepages-{kilobytes}kB/nr_hugepages", 0)
                self.set_pages(node, kilobytes, total=0, free=0)
        self.put("sys/devices/virtual/workqueue/cpumask", "ffffffff")
        for path in ("default_smp_affinity", "0/smp_affinity", "40/smp_affinity"):
            self.put(f"proc/irq/{path}", "ffffffff")
        self.put("proc/irq/41/smp_affinity", "00000200")
        for task, cores in {1: ALL_CORES, PER_CORE_THREAD: {9}, 500: {1, 9}, 501: {10}}.items():
            self.add_task(task, cores)

    def add_task(self, task, cores, name="task) 1"):
        self.put(f"proc/{task}/comm", name)
        self.put(f"proc/{task}/task/{task}/stat", f"{task} ({name}) S{' 0' * 18} {7 * task} 0")
        self.affinities[task] = frozenset(cores)

    def set_free_memory(self, node, megabytes):
        lines = [f"MemTotal: {32_000 * 1024} kB", f"MemFree: {megabytes * 1024} kB", "Huge: 0"]
        text = "\n".join(f"Node {node} {line}" for line in lines)
        self.put(f"sys/devices/system/node/node{node}/meminfo", text)

    def _pool(self, node, kilobytes):
        return f"sys/devices/system/node/node{node}/hugepages/hugepages-{kilobytes}kB"

    def set_pages(self, node, kilobytes, total, free):
        self.put(f"{self._pool(node, kilobytes)}/nr_hugepages", total)
        self.put(f"{self._pool(node, kilobytes)}/free_hugepages", free)

    def pages(self, kilobytes=2048):
        return [self.number(f"{self._pool(node, kilobytes)}/nr_hugepages") for node in (0, 1)]

    def add_device(self, address, ids, driver, name, node, group, link=(8, 8), kind=0x020000):
        folder = f"sys/bus/pci/devices/{address}"
        vendor, device = ids.split(":")
        facts = {"vendor": f"0x{vendor}", "device": f"0x{device}", "class": f"{kind:#08x}"}
        for fact, value in {**facts, "numa_node": node, "driver_override": ""}.items():
            self.put(f"{folder}/{fact}", value)
        self.set_pcie(address, *link, which="max")
        self.set_pcie(address, *link)
        self.set_group(address, group)
        self.cards[address] = driver, name, f"3c:fd:fe:00:{address[5:7]}:0{address[-1]}"
        self.firmwares[name] = "9.01 0x8000cec2 1.3179.0" if driver == "i40e" else "1.63"
        self.bind(address, driver)

    def set_pcie(self, address, speed, width, which="current"):
        self.put(f"sys/bus/pci/devices/{address}/{which}_link_speed", f"{speed:.1f} GT/s PCIe")
        self.put(f"sys/bus/pci/devices/{address}/{which}_link_width", width)

    def set_group(self, address, group):
        link = f"sys/bus/pci/devices/{address}/iommu_group"
        (self.root / link / "devices" / address).unlink(missing_ok=True)
        (self.root / link).unlink(missing_ok=True)
        if group is not None:
            self.point(link, f"sys/kernel/iommu_groups/{group}")
            self.point(f"{link}/devices/{address}", f"sys/bus/pci/devices/{address}")

    def stack(self, upper, lower):
        self.point(f"sys/class/net/{upper}", f"sys/devices/virtual/net/{upper}")
        self.point(f"sys/class/net/{lower}/upper_{upper}", f"sys/devices/virtual/net/{upper}")

    def driver(self, address):
        return self.link(f"sys/bus/pci/devices/{address}/driver")

    def bind(self, address, driver):
        folder = f"sys/bus/pci/devices/{address}"
        own_driver, name, mac = self.cards[address]
        (self.root / folder / "driver").unlink(missing_ok=True)
        (self.root / f"sys/class/net/{name}").unlink(missing_ok=True)
        shutil.rmtree(self.root / folder / "net", ignore_errors=True)
        if self.exists(f"{folder}/iommu_group/name"):
            self.set_group(address, None)
        if driver:
            self.point(f"{folder}/driver", f"sys/bus/pci/drivers/{driver}")
        if driver == own_driver and name:
            for fact, value in {"address": mac, "carrier": 1, "speed": 40000, "mtu": 1500}.items():
                self.put(f"{folder}/net/{name}/{fact}", value)
            self.point(f"{folder}/net/{name}/device", folder)
            self.point(f"sys/class/net/{name}", f"{folder}/net/{name}")

    def reboot(self):
        self.put("proc/sys/kernel/random/boot_id", "second")
        for address, (driver, _, _) in self.cards.items():
            self.put(f"sys/bus/pci/devices/{address}/driver_override", "")
            self.bind(address, driver)
        self._add_processors()

    def _probe(self, address):
        folder = f"sys/bus/pci/devices/{address}"
        driver = self.read(f"{folder}/driver_override") or self.cards[address][0]
        lacks_group = driver == "vfio-pci" and not self.exists(f"{folder}/iommu_group")
        if lacks_group and self.read(NO_IOMMU) != "Y":
            return
        self.bind(address, driver)
        if lacks_group:
            self.set_group(address, int(address[5:7], 16))
            self.put(f"{folder}/iommu_group/name", "vfio-noiommu")

    def write(self, path, value):
        self.writes.append(path)
        if path == TIMER_INTERRUPT:
            raise PenstockError(f"Cannot write /{path}.")
        if path.endswith("/unbind"):
            self.bind(value, None)
        elif path.endswith("/drivers_probe"):
            self._probe(value)
        elif path.endswith("/nr_hugepages"):
            node, kilobytes = int(path.split("/")[4][4:]), int(path.split("-")[1].split("kB")[0])
            used = self.number(path) - self.number(path.replace("nr_", "free_"))
            total = max(min(value, self.most_pages.get((node, kilobytes), value)), used)
            self.set_pages(node, kilobytes, total, total - used)
        else:
            super().write(path, value)

    def load_module(self, name):
        if self.has_vfio_module:
            (self.root / "sys/bus/pci/drivers" / name).mkdir()
            self.put(NO_IOMMU, "N")

    def is_group_open(self, group):
        return group in self.open_groups

    def firmware(self, interface):
        return self.firmwares[interface]

    def interface_elsewhere(self, address):
        return self.elsewhere.get(address)

    def dpdk_driver_folder(self):
        return self.root / DPDK_DRIVERS

    def interfaces(self):
        link_local = {"local": "fe80::1", "scope": "link"}
        return [
            {
                "ifname": name,
                "addr_info": [link_local]
                + [{"local": local, "scope": "global"} for local in self.addresses.get(name, [])],
            }
            for name in self.names("sys/class/net")
        ]

    def routes(self, interface):
        always = [{"dst": "fe80::/64"}, {"type": "multicast", "dst": "ff00::/8", "table": "local"}]
        return always + [{"dst": to} for to in self.route_lists.get(interface, [])]

    def affinity(self, task):
        return self.affinities[task]

    def set_affinity(self, task, cores):
        if task == PER_CORE_THREAD:
            raise OSError(errno.EINVAL, "Invalid argument")
        self.affinities[task] = cores


@pytest.fixture(name="server")
def server_fixture(tmp_path, monkeypatch):
    server = Server(tmp_path / "root")
    monkeypatch.setattr("penstock.hardware.machine.Kernel", lambda root: server)
    return server


def new_machine(server):
    """As a newly started agent has it."""
    return Machine(server.root.parent / "records", server.root)


def document(*devices, mtu=None, **dataplane):
    """A bare PCI address stands for a `pci:` device."""
    ports = [
        {
            "name": f"p{index}",
            "zone": "inside",
            "device": f"pci:{device}" if device[0].isdigit() else device,
            "mtu": mtu,
        }
        for index, device in enumerate(devices)
    ]
    return Document.model_validate({"version": 1, "dataplane": dataplane, "ports": ports})


def prepare(server, *devices, **settings):
    machine, wanted = new_machine(server), document(*devices, **settings)
    assert machine.find_problems(wanted) == []
    return machine.prepare(wanted, machine.place(wanted))


def warnings(server, *devices, **settings):
    machine, wanted = new_machine(server), document(*devices, **settings)
    return list(map(str, machine.warnings(wanted, machine.place(wanted))))
