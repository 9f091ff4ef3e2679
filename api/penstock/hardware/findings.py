"""What will hold a NIC back, in plain words. None of it stops a gateway from running."""

import re
from collections.abc import Iterator

from penstock.hardware import catalogue
from penstock.hardware.inventory import Finding
from penstock.hardware.kernel import Kernel
from penstock.hardware.pci import PciDevice
from penstock.hardware.placement import name_cores
from penstock.host.cpu import Cpu

_PCIE_3_X8_GIGABITS = 63


def slow_slot(device: PciDevice) -> Iterator[Finding]:
    link, best = device.pcie_link, device.best_pcie_link
    if not link or not best or link.gigabits >= best.gigabits:
        return
    faults = {"narrow": link.lanes < best.lanes, "slow": link.gigatransfers < best.gigatransfers}
    yield Finding.of(
        "pcie_link",
        f"{device} is in a {' and '.join(word for word in faults if faults[word])} PCIe"
        f" slot: its link runs at {link}, which caps all the NIC's ports together at"
        f" {link.gigabits:.0f} Gbit/s before overhead.",
        f"A slot with {best} would carry {best.gigabits:.0f}.",
    )


def other_firmware(kernel: Kernel, device: PciDevice, firmware: str | None) -> Iterator[Finding]:
    version = re.match(r"\d+\.\d+", firmware or "")
    if not version or device.ids not in catalogue.I40E:
        return
    match = catalogue.matching_i40e_firmware(kernel)
    if match and version[0] != match[1]:
        yield Finding.of(
            "firmware",
            f"{device} has firmware {version[0]}, but DPDK {match[0]} was tested with {match[1]}.",
            "If the port misbehaves, install that with Intel's NVM update tool.",
        )


def shared_card(device: PciDevice, others: list[PciDevice]) -> Iterator[Finding]:
    if device.ids not in catalogue.FORTY_GIGABIT:
        return
    for other in others:
        if other.slot == device.slot and other.address != device.address:
            link = device.pcie_link
            ceiling = link.gigabits if link else _PCIE_3_X8_GIGABITS
            yield Finding.of(
                "shared_card",
                f"{device} and {other} are two 40G ports on one NIC, whose PCIe link carries"
                f" {ceiling:.0f} Gbit/s before overhead.",
                "To fill both, use one port on each of two NICs.",
            )
            return


def wrong_node(device: PciDevice, cores: list[int], cpu: Cpu) -> Iterator[Finding]:
    node = device.node
    if node is None or not (far := [core for core in cores if cpu.node(core) != node]):
        return
    yield Finding.of(
        "wrong_node",
        f"{device} is on NUMA node {node}, away from packet {name_cores(far)}, so its packets"
        " cross between nodes.",
        f"Use cores of node {node}, or move the NIC to a slot of node {cpu.node(far[0])}.",
    )
