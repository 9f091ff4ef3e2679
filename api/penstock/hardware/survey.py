"""Takes the inventory."""

import re

from penstock.config.model import Document
from penstock.hardware import catalogue, checks, findings, hugepages, memory
from penstock.hardware.binding import Binding
from penstock.hardware.hugepages import Hugepages, Pool
from penstock.hardware.interfaces import InterfaceState
from penstock.hardware.inventory import (
    Core,
    CorePlan,
    Finding,
    HugepagePool,
    Inventory,
    L3Domain,
    Nic,
    Node,
    Pcie,
    Socket,
)
from penstock.hardware.kernel import Kernel
from penstock.hardware.nics import dpdk_nics, used_nics
from penstock.hardware.pci import PciDevice, PcieLink, ethernet_devices
from penstock.hardware.placement import Placement
from penstock.hardware.usage import HostUsage
from penstock.host.cpu import Cpu

_CRYPTO_FEATURES = ("avx2", "avx512f", "avx512ifma", "aes", "vaes", "pclmulqdq", "vpclmulqdq")


class Survey:
    """For one reading, of a machine that runs `document` as `placement` says."""

    def __init__(
        self, kernel: Kernel, binding: Binding, cpu: Cpu, document: Document, placement: Placement
    ) -> None:
        self._kernel = kernel
        self._binding = binding
        self._cpu = cpu
        self._document = document
        self._placement = placement
        self._usage = HostUsage(kernel)
        self._devices = ethernet_devices(kernel)
        self._used = {nic.pci.address: nic for nic in used_nics(kernel, document)}
        self._taken = {nic.pci.address for nic in dpdk_nics(kernel, document)}

    def inventory(self, pages: Hugepages, automatic: Placement) -> Inventory:
        cores = [self._core(core) for core in sorted(self._cpu.online)]
        model = re.search(r"^model name\s*: (.*)", self._kernel.read("proc/cpuinfo"), re.MULTILINE)
        return Inventory(
            cpu_model=model[1] if model else "unknown",
            crypto_features=[name for name in _CRYPTO_FEATURES if name in self._cpu.features],
            sockets=[
                Socket(id=socket, cores=[core.id for core in cores if core.socket == socket])
                for socket in sorted({core.socket for core in cores})
            ],
            nodes=self._nodes(cores, pages),
            l3_domains=[
                self._domain(members)
                for members in sorted(self._cpu.by_domain(core.id for core in cores))
            ],
            cores=cores,
            has_iommu=bool(self._kernel.names("sys/class/iommu")),
            nics=[self._nic(device) for device in self._devices],
            plan=CorePlan(mode=automatic.mode, cores=automatic.cores, summary=str(automatic)),
        )

    def _core(self, core: int) -> Core:
        return Core(
            id=core,
            socket=self._cpu.physical(core).socket,
            node=self._cpu.node(core),
            l3_domain=self._cpu.domain(core),
            siblings=sorted(self._cpu.with_siblings([core]) - {core}),
        )

    def _domain(self, cores: list[int]) -> L3Domain:
        first, cache = self._core(cores[0]), self._cpu.caches.get(cores[0])
        return L3Domain(
            id=first.l3_domain,
            socket=first.socket,
            node=first.node,
            cores=cores,
            cache_kib=cache.kibibytes if cache else None,
        )

    def _nodes(self, cores: list[Core], pages: Hugepages) -> list[Node]:
        kernel = self._kernel
        needed = memory.plan_pages(kernel, self._document, self._placement, self._cpu)
        size_in_use = memory.page_size(self._document)
        numbers = re.findall(r"\bnode(\d+)", " ".join(kernel.names(hugepages.NODES)))
        return [
            Node(
                id=node,
                cores=[core.id for core in cores if core.node == node],
                memory_mib=hugepages.node_megabytes(kernel, node).get("MemTotal", 0),
                hugepages=[
                    HugepagePool(
                        size=pool.size,
                        total=pool.total,
                        free=pool.free,
                        reserved=pages.added(pool),
                        needed=needed.get(node, 0) if pool.size == size_in_use else 0,
                    )
                    for pool in (Pool(kernel, node, size) for size in hugepages.sizes(kernel))
                ],
            )
            for node in sorted(map(int, numbers)) or [0]
        ]

    def _nic(self, device: PciDevice) -> Nic:
        identity, group = self._binding.identify(device), device.iommu_group
        state, used = device.interface_state, self._used.get(device.address)
        ports = [port.name for port in used.ports] if used else []
        port = ports[0] if ports else None
        refusal = checks.why_unfit(self._kernel, device, self._usage)
        return Nic(
            address=device.address,
            model=catalogue.model_name(self._kernel, device.ids),
            ids=device.ids,
            interface=state.name if state else None,
            mac=identity.mac,
            driver=device.driver,
            kernel_driver=identity.driver,
            link_up=state.link_up if state else None,
            link_unknown_because=_why_link_unknown(device, state, port),
            speed_mbps=state.speed_mbps if state else None,
            firmware=identity.firmware,
            pcie=_pcie(device.pcie_link),
            pcie_best=_pcie(device.best_pcie_link),
            node=device.node,
            iommu_group=int(group) if group else None,
            is_management=bool(self._usage.why_management(device)),
            port=port,
            ports=ports,
            bond=used.bond if used else None,
            refusal=refusal,
            findings=self._findings(device, identity.firmware, may_be_taken=not refusal),
        )

    def _findings(
        self, device: PciDevice, firmware: str | None, *, may_be_taken: bool
    ) -> list[Finding]:
        found = [
            *findings.slow_slot(device),
            *findings.other_firmware(self._kernel, device, firmware),
            *findings.shared_card(device, self._devices),
        ]
        if device.address in self._used:
            found += findings.wrong_node(device, self._placement.cores, self._cpu)
        if may_be_taken:
            found += (
                Finding(kind="sibling", text=text)
                for text in checks.siblings_in_the_way(device, self._binding, self._taken)
            )
        return found


def _why_link_unknown(
    device: PciDevice, state: InterfaceState | None, port: str | None
) -> str | None:
    if state and state.link_up is not None:
        return None
    if state:
        return f"Linux cannot tell while {state.name} is set down"
    if device.has_interface_anywhere:
        return "its interface is in a network namespace that Penstock cannot enter"
    return "the dataplane has not told" if port else "neither Linux nor the dataplane drives it"


def _pcie(link: PcieLink | None) -> Pcie | None:
    if not link:
        return None
    return Pcie(speed_gts=link.gigatransfers, width=link.lanes, gbps=round(link.gigabits, 1))
