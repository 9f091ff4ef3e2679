"""PCI devices, as sysfs shows them."""

import re
from dataclasses import dataclass

from penstock.hardware.interfaces import InterfaceState
from penstock.hardware.kernel import Kernel

DEVICES = "sys/bus/pci/devices"
VFIO = "vfio-pci"

_ETHERNET_CLASS = 0x0200
_BRIDGE_CLASS = 0x0604


@dataclass(frozen=True)
class PcieLink:
    gigatransfers: float
    lanes: int

    @property
    def gigabits(self) -> float:
        """Each way, after the line code and before the overhead of packets."""
        efficiency = 128 / 130 if self.gigatransfers >= 8 else 8 / 10
        return self.gigatransfers * self.lanes * efficiency

    def __str__(self) -> str:
        return f"{self.gigatransfers:g} GT/s x{self.lanes}"


@dataclass(frozen=True)
class Interface:
    name: str
    folder: str


class PciDevice:
    """Reads each fact when it is asked for."""

    def __init__(self, kernel: Kernel, address: str) -> None:
        self._kernel = kernel
        self.address = address
        self.folder = f"{DEVICES}/{address}"

    def __str__(self) -> str:
        names = ", ".join(interface.name for interface in self.interfaces)
        return f"{names} ({self.address})" if names else self.address

    def _number(self, name: str) -> int | None:
        return self._kernel.number(f"{self.folder}/{name}")

    @property
    def exists(self) -> bool:
        return self._kernel.exists(self.folder)

    @property
    def ids(self) -> str:
        return f"{self._number('vendor') or 0:04x}:{self._number('device') or 0:04x}"

    @property
    def all_ids(self) -> tuple[int, ...]:
        names = ("vendor", "device", "subsystem_vendor", "subsystem_device")
        return tuple(self._number(name) or 0 for name in names)

    @property
    def is_ethernet(self) -> bool:
        return (self._number("class") or 0) >> 8 == _ETHERNET_CLASS

    @property
    def is_bridge(self) -> bool:
        return (self._number("class") or 0) >> 8 == _BRIDGE_CLASS

    @property
    def slot(self) -> str:
        """The same for all the ports of one NIC."""
        return self.address.rpartition(".")[0]

    @property
    def driver(self) -> str | None:
        return self._kernel.link(f"{self.folder}/driver")

    @property
    def node(self) -> int | None:
        return self._number("numa_node")

    @property
    def virtual_functions(self) -> int:
        return self._number("sriov_numvfs") or 0

    @property
    def vfio_group(self) -> str | None:
        return self._kernel.link(f"{self.folder}/iommu_group")

    @property
    def iommu_group(self) -> str | None:
        """None without an IOMMU, although VFIO then makes up a group."""
        is_made_up = self._kernel.read(f"{self.folder}/iommu_group/name") == "vfio-noiommu"
        return None if is_made_up else self.vfio_group

    @property
    def group_members(self) -> list["PciDevice"]:
        """The other devices of its IOMMU group."""
        addresses = self._kernel.names(f"{self.folder}/iommu_group/devices")
        return [PciDevice(self._kernel, other) for other in addresses if other != self.address]

    @property
    def _net_folders(self) -> list[str]:
        """A virtio device has its own one level down."""
        inner = [name for name in self._kernel.names(self.folder) if name.startswith("virtio")]
        return [f"{self.folder}/net", *(f"{self.folder}/{name}/net" for name in inner)]

    @property
    def has_interface_anywhere(self) -> bool:
        return any(map(self._kernel.exists, self._net_folders))

    @property
    def interfaces(self) -> list[Interface]:
        """Those in this network namespace."""
        folders = self._net_folders
        return [Interface(n, f"{net}/{n}") for net in folders for n in self._kernel.names(net)]

    @property
    def interface_state(self) -> InterfaceState | None:
        """Of its first interface, also in another network namespace."""
        kernel = self._kernel
        if not (own := next(iter(self.interfaces), None)):
            return kernel.interface_elsewhere(self.address) if self.has_interface_anywhere else None
        link_up = {"1": True, "0": False}.get(kernel.read(f"{own.folder}/carrier"))
        return InterfaceState(
            name=own.name,
            mac=kernel.read(f"{own.folder}/address") or None,
            firmware=kernel.firmware(own.name),
            link_up=link_up,
            speed_mbps=kernel.number(f"{own.folder}/speed") if link_up else None,
        )

    @property
    def pcie_link(self) -> PcieLink | None:
        return self._pcie_link("current")

    @property
    def best_pcie_link(self) -> PcieLink | None:
        return self._pcie_link("max")

    def _pcie_link(self, which: str) -> PcieLink | None:
        speed = re.match(r"\d+(\.\d+)?", self._kernel.read(f"{self.folder}/{which}_link_speed"))
        lanes = self._number(f"{which}_link_width")
        return PcieLink(float(speed[0]), lanes) if speed and lanes else None


def ethernet_devices(kernel: Kernel) -> list[PciDevice]:
    devices = (PciDevice(kernel, address) for address in kernel.names(DEVICES))
    return [device for device in devices if device.is_ethernet]


def device_of_interface(kernel: Kernel, name: str) -> PciDevice | None:
    """None for an interface with no NIC, such as a veth."""
    folder = f"sys/class/net/{name}/device"
    if not (target := kernel.link(folder)):
        return None
    if target.startswith("virtio"):
        target = (kernel.root / folder).resolve().parent.name
    device = PciDevice(kernel, target)
    return device if device.exists else None
