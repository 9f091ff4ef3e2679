"""Whether the host itself depends on a NIC."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from penstock.hardware.kernel import Kernel
from penstock.hardware.pci import VFIO, PciDevice

PLACEHOLDER_DRIVERS = (None, VFIO, "pci-stub")


class HostUsage:
    """One look at the host's addresses and routes, taken only if a question needs it."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @cached_property
    def _interfaces(self) -> dict[str, dict[str, Any]]:
        return {entry["ifname"]: entry for entry in self._kernel.interfaces()}

    def why_management(self, device: PciDevice) -> str | None:
        """What makes it a management port, as in `bond0 has the address 192.0.2.7`."""
        if not device.is_ethernet or not device.has_interface_anywhere:
            return None
        interfaces = device.interfaces
        if not interfaces or any(own.name not in self._interfaces for own in interfaces):
            return "it is in another network namespace"
        for interface in interfaces:
            for name in (interface.name, *self._uppers(interface.folder)):
                if use := self._use_of(name):
                    return f"{name} {use}"
        return None

    def uppers(self, device: PciDevice) -> list[str]:
        """The bonds, bridges and VLANs over it."""
        return [name for own in device.interfaces for name in self._uppers(own.folder)]

    def _uppers(self, folder: str) -> Iterator[str]:
        for entry in self._kernel.names(folder):
            if entry.startswith("upper_"):
                yield entry.removeprefix("upper_")
                yield from self._uppers(f"{folder}/{entry}")

    def _use_of(self, name: str) -> str | None:
        if name not in self._interfaces:
            return None
        for address in self._interfaces[name].get("addr_info", []):
            if "local" in address and address.get("scope") not in ("link", "host"):
                return f"has the address {address['local']}"
        for route in self._kernel.routes(name):
            # Any interface that is up has the link-local ones, and some in the `local` table.
            if route.get("type", "unicast") == "unicast" and route["dst"] != "fe80::/64":
                is_default = route["dst"] == "default"
                return (
                    "carries the default route" if is_default else f"has a route to {route['dst']}"
                )
        return None
