"""The NICs behind a document's ports. Ports may share a device, and a bond has several NICs."""

from dataclasses import dataclass

from penstock.config.model import Document, Port
from penstock.config.per_frame import per_frame
from penstock.config.problems import Location
from penstock.config.values import Device
from penstock.hardware.kernel import Kernel
from penstock.hardware.pci import PciDevice, device_of_interface


@dataclass(frozen=True)
class UsedNic:
    pci: PciDevice
    device: Device  # the NIC itself, or its bond
    ports: list[Port]  # on that device
    location: Location  # where the document first names the NIC

    @property
    def bond(self) -> str | None:
        return self.device.name if self.device.kind == "bond" else None

    @property
    def owner(self) -> str:
        """The name by which an operator knows it."""
        return self.bond or self.ports[0].name


def ports_by_device(document: Document) -> dict[Device, list[Port]]:
    """The devices that the dataplane opens: a bond that no port uses is not among them."""
    devices: dict[Device, list[Port]] = {}
    for port in document.ports:
        devices.setdefault(port.device, []).append(port)
    return devices


@per_frame
def _named_nics(document: Document) -> list[tuple[Device, Device, list[Port], Location]]:
    named: list[tuple[Device, Device, list[Port], Location]] = []
    first_port = {port.device: i for i, port in reversed(list(enumerate(document.ports)))}
    for device, ports in ports_by_device(document).items():
        named.append((device, device, ports, ("ports", first_port[device], "device")))
        for index, bond in enumerate(document.bonds):
            if device == Device("bond", bond.name):
                for place, member in enumerate(bond.members):
                    named.append((member, device, ports, ("bonds", index, "members", place)))
    return named


def dpdk_nics(kernel: Kernel, document: Document) -> list[UsedNic]:
    """Those that are taken from Linux: `pci:` devices, and the members of bonds."""
    return [
        UsedNic(PciDevice(kernel, nic.name), device, ports, location)
        for nic, device, ports, location in _named_nics(document)
        if nic.kind == "pci"
    ]


def linux_nics(kernel: Kernel, document: Document) -> list[UsedNic]:
    """Those of `linux:` devices, which Linux goes on driving."""
    return [
        UsedNic(pci, device, ports, location)
        for nic, device, ports, location in _named_nics(document)
        if nic.kind == "linux" and (pci := device_of_interface(kernel, nic.name))
    ]


def used_nics(kernel: Kernel, document: Document) -> list[UsedNic]:
    return dpdk_nics(kernel, document) + linux_nics(kernel, document)
