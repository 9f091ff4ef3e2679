"""What the agent asks of the hardware."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from penstock.config.advice import Advice
from penstock.config.model import Document
from penstock.config.problems import ConfigError, Problem
from penstock.errors import PenstockError
from penstock.hardware import checks, findings, memory
from penstock.hardware.binding import Binding
from penstock.hardware.hugepages import FragmentedError, Hugepages
from penstock.hardware.inventory import Inventory
from penstock.hardware.isolation import Isolation, cores_to_reserve
from penstock.hardware.kernel import Kernel
from penstock.hardware.nics import dpdk_nics, used_nics
from penstock.hardware.placement import Placement, place_threads, placement_warnings
from penstock.hardware.survey import Survey
from penstock.host.cpu import Cpu, read_affinity, read_cpu

_AUTOMATIC: dict[str, Any] = {"mode": "auto", "cores": [], "workers": None, "stage_cores": None}


@dataclass(frozen=True)
class Provision:
    start_fields: dict[str, Any]  # for the dataplane's `start` request
    macs: dict[str, str]  # of the `pci:` and `bond:` devices, by names such as `bond:uplink`


@dataclass(frozen=True)
class BootNeeds:
    """What only the kernel's command line can give."""

    gigabyte_pages: dict[int, int]  # by node
    quiet_cores: frozenset[int]


class Machine:
    """Only `prepare` and `release` change anything. Any thread may call the rest."""

    def __init__(self, records: Path, root: Path = Path("/"), *, plans_boot: bool = False) -> None:
        """`records` is a private directory that outlasts the process; `root` holds sys and proc.

        `plans_boot` says that somebody sees to `boot_needs`.
        """
        self._plans_boot = plans_boot
        self._kernel = Kernel(root)
        self._binding = Binding(self._kernel, records)
        self._hugepages = Hugepages(self._kernel, records)
        self._isolation = Isolation(self._kernel, records)
        # Isolation narrows the agent's own affinity too, which must not move the plan.
        self._allowed = self._isolation.affinity_before() or read_affinity(root)
        self._last_cpu: tuple[str, Cpu] | None = None

    @property
    def _cpu(self) -> Cpu:
        """Read again only when the online cores change: it takes long on a large machine."""
        online, last = self._kernel.read("sys/devices/system/cpu/online"), self._last_cpu
        if not last or last[0] != online:
            last = self._last_cpu = online, read_cpu(self._kernel.root, self._allowed)
        return last[1]

    def find_problems(self, document: Document) -> list[Problem]:
        return [
            *checks.cpu_problems(document.dataplane, self._cpu),
            *checks.hugepage_problems(self._kernel, document),
            *checks.nic_problems(self._kernel, self._binding, document),
        ]

    def place(self, document: Document) -> Placement:
        nodes = (nic.pci.node for nic in used_nics(self._kernel, document))
        return place_threads(document, self._cpu, [node for node in nodes if node is not None])

    def calibration_cores(self, placement: Placement, *, beside_traffic: bool) -> list[int]:
        """The best first: of one L3 domain, and no two of one physical core."""
        cpu, taken = self._cpu, placement.cores
        spare = sorted(cpu.allowed - cpu.with_siblings(taken))
        cores = taken + spare
        if beside_traffic:
            cores = spare or sorted(cpu.allowed - set(taken))[:1] or taken[-1:]
        first_of = {cpu.physical(core): core for core in reversed(cores)}
        cores = [core for core in cores if core in first_of.values()]
        in_order = sorted(cpu.by_domain(cores), key=lambda group: cores.index(group[0]))
        return next((group for group in in_order if len(group) > 1), cores[:1])

    def warnings(self, document: Document, placement: Placement) -> list[Advice]:
        return [
            *placement_warnings(document.dataplane, placement, self._cpu),
            *self._isolation_warnings(document, placement),
            *self._nic_warnings(document, placement),
        ]

    def _isolation_warnings(self, document: Document, placement: Placement) -> Iterator[Advice]:
        if not document.dataplane.isolate:
            return
        if not cores_to_reserve(placement.cores, self._cpu):
            sentence = "Isolating cores has no effect, as every core is a packet core."
            yield Advice("isolation", "dataplane", sentence, "Leave a core for everything else.")
        elif self._isolation.has_irqbalance():
            sentence = "The packet cores are isolated, but irqbalance will move interrupts back."
            yield Advice("isolation", "dataplane", sentence, "Stop irqbalance.")

    def _nic_warnings(self, document: Document, placement: Placement) -> Iterator[Advice]:
        driven = dpdk_nics(self._kernel, document)
        if exposed := dict.fromkeys(nic.owner for nic in driven if not nic.pci.iommu_group):
            yield Advice(
                "no_iommu",
                "dataplane",
                f"No IOMMU guards {', '.join(exposed)}, so a fault in the NIC or in penstockd can"
                " read or overwrite any memory.",
                "Turn the IOMMU on.",
            )
        nics = used_nics(self._kernel, document)
        for index, nic in enumerate(nics):
            device, later = nic.pci, [n.pci for n in nics[index + 1 :]]  # a pair is named once
            is_driven = nic.device.kind != "linux"
            firmware = self._binding.identify(device).firmware if is_driven else None
            for finding in (
                *findings.slow_slot(device),
                *findings.other_firmware(self._kernel, device, firmware),
                *findings.shared_card(device, later),
                *findings.wrong_node(device, placement.cores, self._cpu),
            ):
                sentence = f"{'Bond' if nic.bond else 'Port'} '{nic.owner}': {finding.sentence}"
                yield Advice(finding.kind, nic.owner, sentence, finding.remedy)

    def prepare(self, document: Document, placement: Placement) -> Provision:
        """Makes the machine match, whatever was done before. No dataplane may be running."""
        # The host may have begun to use a NIC since the document was accepted.
        if problems := list(checks.nic_problems(self._kernel, self._binding, document)):
            raise ConfigError(problems)
        cpu, nics = self._cpu, dpdk_nics(self._kernel, document)
        size, pages = self._reserve_pages(document, placement)
        self._binding.give_back(keep=[nic.pci for nic in nics])
        self._binding.take([nic.pci for nic in nics])
        self._isolation.reserve(self._isolated(document, placement), cpu)
        by_node = [
            {"node": node, "megabytes": count * memory.PAGE_MEGABYTES[size]}
            for node, count in pages.items()
            if size
        ]
        macs: dict[str, str] = {}
        for nic in nics:  # a bond has its first member's, whichever is active
            macs.setdefault(str(nic.device), self._binding.mac(nic.pci))
        return Provision(
            start_fields={"hugepages": by_node} if by_node else {},
            macs=macs,
        )

    def _reserve_pages(
        self, document: Document, placement: Placement
    ) -> tuple[memory.PageSize | None, dict[int, int]]:
        size = memory.page_size(document)
        pages = memory.plan_pages(self._kernel, document, placement, self._cpu)
        try:
            self._hugepages.reserve(size, pages)
        except FragmentedError:
            if not (self._plans_boot and size == "1GiB"):
                raise
            # Small pages serve until the reboot that brings the large ones.
            smaller = document.dataplane.model_copy(update={"hugepages": "2MiB"})
            meanwhile = document.model_copy(update={"dataplane": smaller})
            return self._reserve_pages(meanwhile, placement)
        return size, pages

    def _isolated(self, document: Document, placement: Placement) -> frozenset[int]:
        return cores_to_reserve(placement.cores if document.dataplane.isolate else [], self._cpu)

    def boot_needs(self, document: Document, placement: Placement) -> BootNeeds:
        pages = {}
        if memory.page_size(document) == "1GiB":
            pages = memory.plan_pages(self._kernel, document, placement, self._cpu)
        return BootNeeds(pages, self._isolated(document, placement))

    def release(self) -> None:
        """Gives back all that it can. No dataplane may be running."""
        steps: list[Callable[[], None]] = [
            partial(self._isolation.reserve, frozenset(), self._cpu),
            partial(self._binding.give_back, keep=[]),
            partial(self._hugepages.reserve, None, {}),
        ]
        failures = []
        for step in steps:
            try:
                step()
            except PenstockError as error:
                failures.append(str(error))
        if failures:
            raise PenstockError("\n".join(failures))

    def inventory(self, document: Document) -> Inventory:
        unpinned = document.dataplane.model_copy(update=_AUTOMATIC)
        automatic = self.place(document.model_copy(update={"dataplane": unpinned}))
        survey = Survey(self._kernel, self._binding, self._cpu, document, self.place(document))
        return survey.inventory(self._hugepages, automatic)
