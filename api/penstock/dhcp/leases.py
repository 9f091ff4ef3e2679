"""What DHCP gives the outside ports. It is added to the document in force, and never stored."""

from ipaddress import IPv4Network
from pathlib import Path

from penstock.config.advice import Advice
from penstock.config.checks.document import find_address_conflict
from penstock.config.model import Document, Route
from penstock.config.values import Device
from penstock.dhcp.client import DhcpClient, Lease
from penstock.host.links import is_running
from penstock.supervision.subsystem import Subsystem
from penstock.wording import for_page

_EVERYWHERE = IPv4Network("0.0.0.0/0")


def _clash(document: Document) -> str | None:
    problem = find_address_conflict(document)
    return problem.cause if problem else None


def _no_lease(name: str) -> Advice:
    remedy = "Check its link and the DHCP server, or give it an address."
    return Advice("no_lease", name, f"Port '{name}' has no DHCP lease yet.", remedy)


def with_lease(document: Document, name: str, lease: Lease) -> tuple[Document, Advice | None]:
    """Or the document as it is, and why. A default route that it has already comes first."""
    ports = [
        port.model_copy(update={"addresses": [lease.address, *port.addresses]})
        if port.name == name and lease.address not in port.addresses
        else port
        for port in document.ports
    ]
    addressed = document.model_copy(update={"ports": ports})
    if clash := _clash(addressed):
        sentence = f"The DHCP lease of {lease.address} on port '{name}' is not used, as {clash}."
        remedy = "Renumber that network, or the DHCP server's."
        return document, Advice("lease_unused", name, for_page(sentence), remedy)
    if not lease.router:
        return addressed, None
    if lease.router not in lease.address.network:
        sentence = (
            f"The router {lease.router} from DHCP on port '{name}' is outside"
            f" {lease.address.network}, so it gives no route."
        )
        return addressed, Advice("lease_router", name, sentence, "Add a default route.")
    route = Route.model_construct(to=_EVERYWHERE, via=lease.router, interface=name)
    routed = addressed.model_copy(update={"routes": [*document.routes, route]})
    return addressed if _clash(routed) else routed, None


class Leases(Subsystem):
    """Any thread may read `addresses`, which is replaced whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._clients: dict[str, DhcpClient] = {}
        self._segments: dict[str, tuple[Device, int | None]] = {}
        self._followed: dict[str, Lease | None] = {}
        self._faults: dict[str, Advice | None] = {}
        self._host_name = ""
        self.addresses: dict[str, str] = {}

    @property
    def events(self) -> list[int]:
        return [event for client in self._clients.values() for event in client.events]

    @property
    def is_outdated(self) -> bool:
        return self._leases() != self._followed

    def amend(self, document: Document) -> Document:
        """Returns it with the leases that there are so far."""
        segments = {port.name: (port.device, port.vlan) for port in document.ports if port.dhcp}
        for name, _ in self._segments.items() - segments.items():  # a lease is for its segment
            self._clients.pop(name).forget()
        self._segments, names = segments, segments.keys()
        self._clients = {
            name: self._clients.get(name) or DhcpClient(name, self._folder / name) for name in names
        }
        self._host_name, self._followed = document.system.host_name, self._leases()
        self._faults = {name: _no_lease(name) for name in names}
        for name, lease in self._followed.items():
            if lease:
                document, self._faults[name] = with_lease(document, name, lease)
        self.addresses = {
            port.name: str(lease.address)
            for port in document.ports
            if (lease := self._followed.get(port.name)) and lease.address in port.addresses
        }
        return document

    def tend(self) -> None:
        for name, client in self._clients.items():
            if is_running(name):
                client.tend(self._host_name)
            else:  # it asks anew with the link, which may come back in another network
                client.stop()

    def end(self) -> None:
        for client in self._clients.values():
            client.stop()

    def warnings(self, document: Document) -> list[Advice]:
        faults = (self._faults.get(port.name) for port in document.ports if port.dhcp)
        return [fault for fault in faults if fault]

    def _leases(self) -> dict[str, Lease | None]:
        return {name: client.lease for name, client in self._clients.items()}
