"""What a valid document may ask for, but this machine cannot give. Nothing here changes it."""

from collections.abc import Iterator

from penstock.config.model import Dataplane, Document
from penstock.config.problems import Location, Problem
from penstock.errors import PenstockError, describe
from penstock.hardware import catalogue, dpdk_drivers, hugepages, memory
from penstock.hardware.binding import Binding
from penstock.hardware.kernel import Kernel
from penstock.hardware.nics import dpdk_nics, linux_nics
from penstock.hardware.pci import PciDevice
from penstock.hardware.usage import PLACEHOLDER_DRIVERS, HostUsage
from penstock.host.cpu import Cpu

_CPU_FEATURE = {"avx2": "avx2", "avx512": "avx512f"}


def cpu_problems(settings: Dataplane, cpu: Cpu) -> Iterator[Problem]:
    for location, core in _named_cores(settings):
        if core not in cpu.online:
            cause = f"core {core} is not online here; the highest is {max(cpu.online)}"
            yield Problem(("dataplane", *location), cause)
    if (feature := _CPU_FEATURE.get(settings.crypto)) and feature not in cpu.features:
        yield Problem(("dataplane", "crypto"), f"this CPU lacks {settings.crypto}: use auto")


def _named_cores(settings: Dataplane) -> Iterator[tuple[Location, int]]:
    for index, core in enumerate(settings.cores):
        yield ("cores", index), core
    if stages := settings.stage_cores:
        for stage, core in (("rx", stages.rx), ("classify", stages.classify), ("tx", stages.tx)):
            yield ("stage_cores", stage), core
        for index, core in enumerate(stages.crypto):
            yield ("stage_cores", "crypto", index), core


def hugepage_problems(kernel: Kernel, document: Document) -> Iterator[Problem]:
    size = memory.page_size(document)
    if size and size not in (offered := hugepages.sizes(kernel)):
        advice = f"use {offered[0]}" if offered else "boot a kernel with CONFIG_HUGETLBFS"
        yield Problem(("dataplane", "hugepages"), f"this machine has no {size} pages: {advice}")


def nic_problems(kernel: Kernel, binding: Binding, document: Document) -> Iterator[Problem]:
    if not (nics := dpdk_nics(kernel, document)):
        return
    usage = HostUsage(kernel)
    taken = {nic.pci.address for nic in nics}
    kept = {nic.pci.address: nic.owner for nic in linux_nics(kernel, document)}
    for nic in nics:
        device = nic.pci
        cause = why_unfit(kernel, device, usage) or _why_blocked(device, binding, taken, kept)
        if not (cause or device.iommu_group or document.dataplane.no_iommu):
            cause = (
                f"{device} has no IOMMU: turn on VT-d or AMD-Vi in the firmware and reboot, with"
                " intel_iommu=on for Intel; or accept the risk, and allow binding without an IOMMU"
                " (no_iommu in the dataplane's settings)"
            )
        if cause:
            yield Problem(nic.location, cause)


def why_unfit(kernel: Kernel, device: PciDevice, usage: HostUsage) -> str | None:
    """Why no document may have it as a `pci:` device or in a bond."""
    if not device.exists:
        return f"there is no PCI device {device}: name one that the hardware inventory lists"
    if not device.is_ethernet:
        return f"{device} is not an Ethernet NIC: name one that the hardware inventory lists"
    if use := usage.why_management(device):
        return f"{device} is a management port ({use}): choose another NIC"
    if device.driver not in PLACEHOLDER_DRIVERS and not device.has_interface_anywhere:
        return (
            f"{device} is held by {device.driver}, which gives it no interface: stop the program"
            " that uses it, and unbind it"
        )
    for member in device.group_members:
        if use := usage.why_management(member):
            return (
                f"{device} shares IOMMU group {device.iommu_group} with the management port"
                f" {member} ({use}): choose another NIC, or use this one as a linux: port"
            )
    if uppers := usage.uppers(device):
        return f"{device} is busy under {uppers[0]}: free it from that, or choose another NIC"
    if count := device.virtual_functions:
        return (
            f"{device} has {count} virtual functions, which would vanish: use one of those,"
            " or remove them first"
        )
    if device.ids.startswith(catalogue.MELLANOX):
        return f"{device} is a Mellanox NIC, which vfio-pci cannot serve: use it as a linux: port"
    return _why_undriven(kernel, device)


def _why_undriven(kernel: Kernel, device: PciDevice) -> str | None:
    try:
        if dpdk_drivers.has_driver(kernel, device):
            return None
    except (PenstockError, OSError) as error:
        return f"DPDK's drivers cannot be listed: {describe(error).removesuffix('.')}"
    own = next((f"linux:{own.name}" for own in device.interfaces), "a linux: port")
    return (
        f"{device} has no driver in the installed DPDK (its PCI id is {device.ids}): use it as"
        f" {own}, or choose another NIC"
    )


def siblings_in_the_way(device: PciDevice, binding: Binding, taken: set[str]) -> Iterator[str]:
    """VFIO gives out an IOMMU group only when the kernel drives none of it, bridges apart."""
    for sibling in device.group_members:
        if sibling.address in taken or sibling.is_bridge:
            continue
        driver = binding.identify(sibling).driver  # which it has, or would go back to
        if driver not in PLACEHOLDER_DRIVERS:
            advice = "make both pci: ports" if sibling.is_ethernet else "use another slot"
            yield (
                f"{device} shares IOMMU group {device.iommu_group} with {sibling}, which the"
                f" kernel's {driver} driver holds, and a group goes to vfio-pci only whole:"
                f" {advice}, or unbind {sibling.address} from its driver"
            )


def _why_blocked(
    device: PciDevice, binding: Binding, taken: set[str], kept: dict[str, str]
) -> str | None:
    """`kept` has the name of the `linux:` port on each NIC that has one."""
    if port := kept.get(device.address):
        return f"{device} is also the device of port '{port}': choose another NIC"
    return next(siblings_in_the_way(device, binding, taken), None)
