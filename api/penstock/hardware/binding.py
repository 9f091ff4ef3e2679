"""Moves NICs to vfio-pci, and back to their drivers.

A NIC is recorded before it is touched, and forgotten only once it is back.
"""

import socket
from pathlib import Path

from pydantic import BaseModel, Field

from penstock.errors import PenstockError
from penstock.hardware.kernel import Kernel
from penstock.hardware.pci import VFIO, PciDevice
from penstock.hardware.records import Record, RecordFile
from penstock.host.tuntap import stable_mac

_DRIVERS = "sys/bus/pci/drivers"
_NO_IOMMU = "sys/module/vfio/parameters/enable_unsafe_noiommu_mode"


class Identity(BaseModel):
    """What only a NIC's kernel driver can tell."""

    driver: str | None
    mac: str | None = None
    firmware: str | None = None


class _Taken(Record):
    cards: dict[str, Identity] = Field(default_factory=dict)  # by address
    has_allowed_no_iommu: bool = False


class Binding:
    def __init__(self, kernel: Kernel, records: Path) -> None:
        self._kernel = kernel
        self._file = RecordFile(records / "cards.json", _Taken, kernel)

    def identify(self, device: PciDevice) -> Identity:
        """As it is, or as it was before it was taken."""
        if state := device.interface_state:
            return Identity(driver=device.driver, mac=state.mac, firmware=state.firmware)
        taken = self._file.read() or _Taken()
        found = taken.cards.get(device.address) if device.driver in (VFIO, None) else None
        return found or Identity(driver=device.driver)

    def mac(self, device: PciDevice) -> str:
        """Its own, unless no kernel driver ever told it."""
        return self.identify(device).mac or stable_mac(f"{socket.gethostname()} {device.address}")

    def take(self, devices: list[PciDevice]) -> None:
        if not devices:
            return
        self._load_vfio()
        taken = self._file.read() or _Taken()
        for device in devices:
            self._require_idle(device)
            taken.cards[device.address] = self.identify(device)
        must_allow = self._kernel.read(_NO_IOMMU) != "Y" and not all(d.iommu_group for d in devices)
        if must_allow and not self._kernel.exists(_NO_IOMMU):
            raise PenstockError(
                "This kernel's VFIO needs an IOMMU: turn one on, or boot a kernel with"
                " CONFIG_VFIO_NOIOMMU."
            )
        taken.has_allowed_no_iommu |= must_allow
        self._file.store(taken)
        if must_allow:
            self._kernel.write(_NO_IOMMU, "Y")
        for device in devices:
            self._move(device, VFIO)

    def give_back(self, keep: list[PciDevice]) -> None:
        """Returns all that it can."""
        if not (taken := self._file.read()):
            self._file.remove()
            return
        failures = []
        for address in sorted(taken.cards.keys() - {device.address for device in keep}):
            try:
                self._return(PciDevice(self._kernel, address), taken.cards[address].driver)
            except PenstockError as error:
                failures.append(str(error))
            else:
                del taken.cards[address]
        if taken.cards:
            self._file.store(taken)
        else:
            if taken.has_allowed_no_iommu and self._kernel.exists(_NO_IOMMU):
                self._kernel.write(_NO_IOMMU, "N")
            self._file.remove()
        if failures:
            raise PenstockError("\n".join(failures))

    def _return(self, device: PciDevice, driver: str | None) -> None:
        if not device.exists or driver == VFIO:
            return
        self._require_idle(device)  # unbinding would wait for its user, however long
        is_ours = device.driver in (VFIO, None)
        self._move(device, driver if is_ours else device.driver)
        self._kernel.write(f"{device.folder}/driver_override", "")

    def _require_idle(self, device: PciDevice) -> None:
        if (group := device.vfio_group) and self._kernel.is_group_open(group):
            raise PenstockError(
                f"Another program is driving {device} or a device of its IOMMU group through"
                " VFIO: stop that program."
            )

    def _load_vfio(self) -> None:
        if not self._kernel.exists(f"{_DRIVERS}/{VFIO}"):
            self._kernel.load_module(VFIO)
        if not self._kernel.exists(f"{_DRIVERS}/{VFIO}"):
            raise PenstockError(
                "The kernel has no vfio-pci driver, and `modprobe vfio-pci` brings none: install"
                " the kernel's modules, or use the NIC as a `linux:` port."
            )

    def _move(self, device: PciDevice, driver: str | None) -> None:
        """Without the override, a virtual function may not be probed at all."""
        self._kernel.write(f"{device.folder}/driver_override", driver or "")
        if device.driver == driver:
            return
        if device.driver:
            self._kernel.write(f"{device.folder}/driver/unbind", device.address)
        if driver:
            self._kernel.write("sys/bus/pci/drivers_probe", device.address)
        if driver and not device.driver:
            raise PenstockError(
                f"The {driver} driver does not take {device}: see `dmesg` for the reason."
            )
