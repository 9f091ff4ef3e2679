"""The management port: which card it is, and its addresses.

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

from penstock.agent.state import write_private
from penstock.agent.stop import Stop, StopRequested
from penstock.appliance import spare_nics
from penstock.appliance.views import Card
from penstock.config.model import Document, System
from penstock.config.values import Device, IPAddress, IPInterface
from penstock.errors import PenstockError, describe
from penstock.host.commands import PROTOCOL, ip, ip_batch, ip_json
from penstock.host.dhcp import DhcpClient, Lease
from penstock.host.links import Link, read_links
from penstock.host.namespace import OWN_NAMESPACE, entered

_LOOK_SECONDS = 3
_REPLY_SECONDS = 1  # the answer to a change must leave by the address that it takes away

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Wish:
    system: System
    taken: frozenset[Device]  # by the document's ports


def _cards() -> dict[str, Link]:
    """By MAC. A twin has its card's."""
    return {k.mac: k for k in read_links().values() if k.is_nic}


def _is_taken(link: Link, taken: frozenset[Device]) -> bool:
    addresses = Path("/sys/class/net", link.name).resolve().parts
    return not taken.isdisjoint(
        [Device("linux", link.name), *(Device("pci", a) for a in addresses)]
    )


def _card(link: Link) -> Card:
    addresses = [str(a) for a in link.addresses if a.ip in link.global_addresses]
    has_link = link.has_carrier if link.is_up else None
    return Card(name=link.name, mac=link.mac, has_link=has_link, addresses=addresses)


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
    """`run` has a thread of its own. Others call the rest, and read `card`."""

    def __init__(
        self, namespace: Path, folder: Path, on_settled: Callable[[System, Lease | None], None]
    ) -> None:
        self._namespace = namespace
        self._folder = folder
        # The oldest first, so that a card that is late once does not lose its place for good.
        self._elected = folder / "elected"
        self._on_settled = on_settled
        self._wish: _Wish | None = None
        self._news = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._candidates: dict[str, DhcpClient] = {}  # by the card's name
        self._client: DhcpClient | None = None
        self._link: Link | None = None
        self._applied: object = None
        self.card: Card | None = None

    def follow(self, document: Document) -> None:
        wish = _Wish(document.system, frozenset(port.device for port in document.ports))
        if wish != self._wish:
            self._wish = wish
            os.eventfd_write(self._news, 1)

    def spare_cards(self, document: Document) -> list[Card]:
        taken = frozenset(port.device for port in document.ports)
        return [_card(link) for link in _cards().values() if not _is_taken(link, taken)]

    def run(self, stop: Stop) -> None:
        fault = None
        with suppress(StopRequested), OWN_NAMESPACE.open("rb") as home:
            while True:
                clients = [*self._candidates.values(), *filter(None, [self._client])]
                events = [event for client in clients for event in client.events]
                if self._news in stop.wait(_LOOK_SECONDS, [self._news, *events]):
                    os.eventfd_read(self._news)
                    stop.wait(_REPLY_SECONDS if self.card else 0)
                try:
                    if wish := self._wish:
                        self._follow(wish, f"/proc/{os.getpid()}/fd/{home.fileno()}")
                    fault = None
                except (PenstockError, OSError) as error:
                    if fault != describe(error):
                        log.error("The management port: %s", fault := describe(error))
                    time.sleep(0.5)  # an event that is not read would end every wait at once
        self._end_election({})
        self._drop_client()

    def _follow(self, wish: _Wish, home: str) -> None:
        try:
            self._tend(wish, home)
        finally:  # a key that was taken away must go, whatever is wrong with the card
            self._on_settled(wish.system, self._client.lease if self._client else None)
            if self._candidates:
                spare_nics.let_hear()
            else:
                spare_nics.keep_silent(lambda link: not _is_taken(link, wish.taken))

    def _tend(self, wish: _Wish, home: str) -> None:
        with entered(self._namespace):
            held = _cards()
        preferred = [wish.system.management_port, *self._remembered()]
        first = next(filter(None, preferred), None)
        spare = {} if first in held else _cards()
        spare = {mac: link for mac, link in spare.items() if not _is_taken(link, wish.taken)}
        mac = next((mac for mac in preferred if mac in held or mac in spare), None)
        if not (mac := mac or self._elect(wish.system, spare)):
            self.card = self._link = None
            self._drop_client()
        else:
            self._end_election(spare)
        with entered(self._namespace):
            for link in held.values():
                if link.mac != mac:
                    ip("link", "set", "dev", link.name, "netns", home)
        if mac and mac not in held:
            ip("link", "set", "dev", spare[mac].name, "netns", str(self._namespace))
            log.info("The management port is %s, %s", spare[mac].name, mac)
        if mac:
            with entered(self._namespace):
                self._configure(held.get(mac) or _cards()[mac], wish.system)

    def _remembered(self) -> list[str]:
        return self._elected.read_text(errors="replace").split() if self._elected.exists() else []

    def _elect(self, system: System, spare: dict[str, Link]) -> str | None:
        """The first card to get a lease or, where the addresses are given, to have a link."""
        for name in self._candidates.keys() - {link.name for link in spare.values()}:
            self._candidates.pop(name).stop()
        for mac, link in spare.items():
            if not link.is_up:
                with suppress(PenstockError):  # one broken card must not hide the others
                    ip("link", "set", "dev", link.name, "up")
            client = self._candidates.setdefault(link.name, DhcpClient(link.name, None))
            if link.has_carrier and not system.addresses:
                client.tend(system.host_name)
            else:
                client.stop()
            if link.has_carrier if system.addresses else client.lease:
                write_private(self._elected, "\n".join([*self._remembered(), mac, ""]))
                return mac
        return None

    def _end_election(self, spare: dict[str, Link]) -> None:
        for link in spare.values():
            if link.name in self._candidates:
                ip("link", "set", "dev", link.name, "down")
        while self._candidates:
            self._candidates.popitem()[1].stop()

    def _drop_client(self) -> None:
        if self._client:
            self._client.stop()
        self._client = None

    def _configure(self, link: Link, system: System) -> None:
        before, self._link = self._link, link
        if not link.is_up:
            self._applied = None
            ip("link", "set", "dev", link.name, "up")
        # A cable that was pulled may come back in another network.
        if system.addresses or not (before and before.mac == link.mac and before.has_carrier):
            self._drop_client()
        addresses, router = system.addresses, system.gateway
        if not addresses:
            self._client = self._client or DhcpClient(link.name, self._folder / f"lease-{link.mac}")
            self._client.tend(system.host_name)
            if lease := self._client.lease:
                addresses, router = [lease.address], lease.router
        if self._applied != (link.index, addresses, router):
            self._applied = None
            try:
                _set_addresses(link.name, addresses, router)
            finally:  # an address serves even if its router is refused
                self.card = _card(_cards().get(link.mac, link))
            self._applied = link.index, addresses, router
        else:
            self.card = _card(link)
