"""The management port: which NIC it is, and its addresses.

It lives in a network namespace of its own, with the api. So no tunnel's route can capture it, no
document can name it, and nothing that arrives on another port can reach the UI.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from penstock.appliance import spare_nics
from penstock.appliance.election import Election, is_public
from penstock.appliance.views import Card
from penstock.config.model import Document, System
from penstock.config.values import Device, IPAddress, IPInterface
from penstock.dhcp.client import DhcpClient, Lease
from penstock.errors import PenstockError, describe
from penstock.host import sysctl
from penstock.host.commands import PROTOCOL, ip, ip_batch, ip_json
from penstock.host.links import Link, read_links
from penstock.host.namespace import OWN_NAMESPACE, entered
from penstock.supervision.stop import Stop, StopRequested

_LOOK_SECONDS = 3
_REPLY_SECONDS = 1  # the answer to a change must leave by the address that it takes away

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Wish:
    system: System
    taken: frozenset[Device]


def _nics() -> dict[str, Link]:
    """By MAC, which a NIC shares with its TAP interfaces, and on Azure with a VF beneath it."""
    return {k.mac: k for k in read_links().values() if k.is_nic and not k.master}


def _taken_by(document: Document) -> frozenset[Device]:
    """A bond that no port uses takes no NIC."""
    devices = frozenset(port.device for port in document.ports)
    return devices.union(*(b.members for b in document.bonds if Device("bond", b.name) in devices))


def _is_taken(link: Link, taken: frozenset[Device]) -> bool:
    addresses = Path("/sys/class/net", link.name).resolve().parts
    return not taken.isdisjoint(
        [Device("linux", link.name), *(Device("pci", a) for a in addresses)]
    )


def _nic(link: Link, public_lease: IPInterface | None) -> Card:
    return Card(
        name=link.name,
        mac=link.mac,
        has_link=link.has_carrier if link.is_up else None,
        addresses=[str(a) for a in link.addresses if a.ip in link.global_addresses],
        public_lease=str(public_lease) if public_lease else None,
    )


def _set_addresses(name: str, wanted: list[IPInterface], router: IPAddress | None) -> None:
    """What IPv6 routers advertise is left alone."""
    present = [
        f"{address['local']}/{address['prefixlen']}"
        for link in ip_json("address", "show", "dev", name, "permanent", "scope", "global")
        for address in link["addr_info"]
        if "local" in address
    ]
    # The last first: a subnet's first address takes the others with it.
    stale = [address for address in reversed(present) if address not in map(str, wanted)]
    ip_batch(
        [f"address delete {address} dev {name}" for address in stale]
        + [f"address replace {address} dev {name}" for address in wanted]
    )
    for family in (4, 6):
        route = f"default protocol {PROTOCOL}"
        if router and router.version == family:
            ip_batch([f"route replace {route} via {router} dev {name} onlink"], family)
        else:
            ip_batch([f"route flush {route}"], family)


class ManagementPort:
    """`run` has a thread of its own. Others call the rest, and read `nic`."""

    def __init__(
        self, namespace: Path, folder: Path, on_settled: Callable[[System, Lease | None], None]
    ) -> None:
        self._namespace = namespace
        self._folder = folder
        self._election = Election(folder)
        self._on_settled = on_settled
        self._wish: _Wish | None = None
        self._news = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._client: DhcpClient | None = None
        self._lease: Lease | None = None  # the one in use
        self._link: Link | None = None
        self._applied: object = None
        self.nic: Card | None = None

    def follow(self, document: Document) -> None:
        wish = _Wish(document.system, _taken_by(document))
        if wish != self._wish:
            self._wish = wish
            os.eventfd_write(self._news, 1)

    def spare_nics(self, document: Document) -> list[Card]:
        taken = _taken_by(document)
        return [
            _nic(link, self._election.public_leases.get(mac))
            for mac, link in _nics().items()
            if not _is_taken(link, taken)
        ]

    def run(self, stop: Stop) -> None:
        fault = None
        with suppress(StopRequested), OWN_NAMESPACE.open("rb") as home:
            while True:
                events = self._election.events + (self._client.events if self._client else [])
                if self._news in stop.wait(_LOOK_SECONDS, [self._news, *events]):
                    os.eventfd_read(self._news)
                    stop.wait(_REPLY_SECONDS if self.nic else 0)
                try:
                    if wish := self._wish:
                        self._follow(wish, f"/proc/{os.getpid()}/fd/{home.fileno()}")
                    fault = None
                except (PenstockError, OSError) as error:
                    if fault != describe(error):
                        log.error("The management port: %s", fault := describe(error))
                    time.sleep(0.5)  # an event that is not read would end every wait at once
        self._election.end({})
        self._drop_client()

    def _follow(self, wish: _Wish, home: str) -> None:
        try:
            self._tend(wish, home)
        finally:  # a key that was taken away must go, whatever is wrong with the NIC
            self._on_settled(wish.system, self._lease)
            if self._election.is_under_way:
                spare_nics.let_hear()
            else:
                spare_nics.keep_silent(lambda link: not _is_taken(link, wish.taken))

    def _tend(self, wish: _Wish, home: str) -> None:
        with entered(self._namespace):
            held = _nics()
        preferred = [wish.system.management_port, *self._election.winners()]
        first = next(filter(None, preferred), None)
        spare = {} if first in held else _nics()
        spare = {mac: link for mac, link in spare.items() if not _is_taken(link, wish.taken)}
        mac = next((mac for mac in preferred if mac in held or mac in spare), None)
        if not (mac := mac or self._election.hold(wish.system, spare)):
            self.nic = self._link = None
            self._drop_client()
        elif self._election.is_under_way:
            self._election.end(spare)
        with entered(self._namespace):
            for link in held.values():
                if link.mac != mac:
                    ip("link", "set", "dev", link.name, "netns", home)
        if mac and mac not in held:
            ip("link", "set", "dev", spare[mac].name, "netns", str(self._namespace))
            log.info("The management port is %s, %s", spare[mac].name, mac)
        if mac:
            with entered(self._namespace):
                self._configure(held.get(mac) or _nics()[mac], wish.system)

    def _drop_client(self) -> None:
        if self._client:
            self._client.stop()
        self._client = self._lease = None

    def _tend_lease(self, link: Link, system: System) -> IPInterface | None:
        """Returns the address of a lease that is not used, because the cable leads to the ISP."""
        self._client = self._client or DhcpClient(link.name, self._folder / f"lease-{link.mac}")
        self._client.tend(system.host_name)
        lease = self._client.lease
        if (
            lease
            and is_public(lease.address)
            and not self._election.allows_public_lease(link.mac, system)
        ):
            self._lease = None
            return lease.address
        self._lease = lease
        return None

    def _configure(self, link: Link, system: System) -> None:
        before, self._link = self._link, link
        if not link.is_up:
            self._applied = None
            ip("link", "set", "dev", link.name, "up")
        # A cable that was pulled may come back in another network.
        if system.addresses or not (before and before.mac == link.mac and before.has_carrier):
            self._drop_client()
        addresses, router = system.addresses, system.gateway
        refused = None if addresses else self._tend_lease(link, system)
        if self._lease:
            addresses, router = [self._lease.address], self._lease.router
        if self._applied != (link.index, addresses, router, refused):
            self._applied = None
            if refused:
                log.warning("The management port does not use the public address %s", refused)
            try:
                # The ISP's router advertisements would open a way in as well.
                sysctl.write(6, link.name, "disable_ipv6", int(refused is not None))
                _set_addresses(link.name, addresses, router)
            finally:  # an address serves even if its router is refused
                self.nic = _nic(_nics().get(link.mac, link), refused)
            self._applied = link.index, addresses, router, refused
        else:
            self.nic = _nic(link, refused)
