"""A NIC's interface in Linux, and its link, in whichever network namespace it is."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from penstock.errors import PenstockError
from penstock.hardware import ethtool
from penstock.host.links import read_links
from penstock.host.namespace import entered


@dataclass(frozen=True)
class InterfaceState:
    name: str
    mac: str | None
    firmware: str | None
    link_up: bool | None  # None while the interface is down: its driver then watches no link
    speed_mbps: int | None


def find_in_namespaces(namespaces: Iterable[Path], address: str) -> InterfaceState | None:
    """That of the NIC at this PCI address."""
    for namespace in namespaces:
        with suppress(OSError, PenstockError), entered(namespace):  # it may go, or be closed to us
            if found := _find_here(address):
                return found
    return None


def _find_here(address: str) -> InterfaceState | None:
    for _, name in socket.if_nameindex():
        info = ethtool.driver_info(name)
        if info.bus_address == address and (link := read_links().get(name)):
            return InterfaceState(
                name=name,
                mac=link.mac,
                firmware=info.firmware,
                link_up=link.has_carrier if link.is_up else None,
                speed_mbps=ethtool.speed_mbps(name) if link.has_carrier else None,
            )
    return None
