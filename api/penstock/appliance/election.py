"""Which NIC becomes the management port when nobody has named one. Never one that faces the ISP."""

import logging
import time
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path

from penstock.config.model import System
from penstock.config.values import IPInterface
from penstock.dhcp.client import DhcpClient
from penstock.errors import PenstockError
from penstock.host.commands import ip
from penstock.host.links import Link
from penstock.state import write_private

# Not `is_private`: an ISP leases from more than the global ranges, such as 100.64.0.0/10.
_PRIVATE = [ip_network(p) for p in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")]
_NO_DHCP_SECONDS = 8  # four requests

log = logging.getLogger(__name__)


def is_public(address: IPInterface) -> bool:
    return not any(address.ip in network for network in _PRIVATE)


def _read_macs(file: Path) -> list[str]:
    return file.read_text(errors="replace").split() if file.exists() else []


class Election:
    """Belongs to the management port's thread. Others may read `public_leases`."""

    def __init__(self, folder: Path) -> None:
        self._winners = folder / "elected-private"
        # Release 0.1 elected these on any network, and their owners may have no other way in.
        self._winners_anywhere = folder / "elected"
        self._candidates: dict[str, DhcpClient] = {}  # by the NIC's name
        self._linked_since: dict[str, float] = {}
        self.public_leases: dict[str, IPInterface] = {}  # by MAC

    @property
    def events(self) -> list[int]:
        return [event for client in self._candidates.values() for event in client.events]

    @property
    def is_under_way(self) -> bool:
        return bool(self._candidates)

    def winners(self) -> list[str]:
        """The oldest first, so that a NIC that is late once does not lose its place for good."""
        return _read_macs(self._winners_anywhere) + _read_macs(self._winners)

    def allows_public_lease(self, mac: str, system: System) -> bool:
        return mac in (system.management_port, *_read_macs(self._winners_anywhere))

    def hold(self, system: System, spare: dict[str, Link]) -> str | None:
        """One round among these NICs, by MAC. Returns the winner, if there is one yet."""
        for name in self._candidates.keys() - {link.name for link in spare.values()}:
            self._candidates.pop(name).stop()
        for mac, link in spare.items():
            if self._qualifies(link, system):
                write_private(self._winners, "\n".join([*_read_macs(self._winners), mac, ""]))
                return mac
        return None

    def end(self, spare: dict[str, Link]) -> None:
        for link in spare.values():
            if link.name in self._candidates:
                ip("link", "set", "dev", link.name, "down")
        while self._candidates:
            self._candidates.popitem()[1].stop()
        self._linked_since.clear()
        self.public_leases.clear()

    def _qualifies(self, link: Link, system: System) -> bool:
        client = self._candidates.setdefault(link.name, DhcpClient(link.name, None))
        if not link.is_up:
            with suppress(PenstockError):  # one broken NIC must not hide the others
                ip("link", "set", "dev", link.name, "up")
        if not link.has_carrier:  # its cable may come back in another network
            client.forget()
            self._linked_since.pop(link.name, None)
            self.public_leases.pop(link.mac, None)
            return False
        if any(map(is_public, system.addresses)):  # which is asking for a public network
            return True
        client.tend(system.host_name)
        if lease := client.lease:
            if is_public(lease.address) and link.mac not in self.public_leases:
                log.info("%s is not chosen for management: %s is public", link.name, lease.address)
                self.public_leases[link.mac] = lease.address
            return not is_public(lease.address)
        # With given addresses a link is enough, once DHCP has had time to betray an ISP.
        since = self._linked_since.setdefault(link.name, time.monotonic())
        is_silent = time.monotonic() - since >= _NO_DHCP_SECONDS
        return bool(system.addresses) and is_silent and link.mac not in self.public_leases
