"""One gateway's hold on a network namespace: its slot, its devices, and the locks on both."""

import logging
import socket
from collections.abc import Callable, Collection, Mapping
from functools import partial

from penstock.config.model import DEFAULT_PORT_MTU, Document, Port
from penstock.config.per_frame import per_frame
from penstock.errors import PenstockError
from penstock.host import devices, ingress_filter, layout, preflight, rules, sysctl, tuntap
from penstock.host.links import Link, read_links
from penstock.host.locks import NameTakenError, try_lock
from penstock.host.rules import SLOTS, Slot
from penstock.host.tuntap import DeviceLink, PortLink

log = logging.getLogger(__name__)


def _lock_name(device: str) -> str:
    return f"device/{device}"


@per_frame
def linux_devices(document: Document) -> dict[str, Port]:
    """By Linux's names, each with the port that asks for the largest MTU."""
    devices: dict[str, Port] = {}
    for port in (port for port in document.ports if port.device.kind == "linux"):
        if (port.mtu or 0) > (devices.setdefault(port.device.name, port).mtu or 0):
            devices[port.device.name] = port
    return devices


def own_mtus(links: Mapping[str, DeviceLink]) -> dict[str, int]:
    return {device: link.mtu for device, link in links.items()}


@per_frame
def port_links(document: Document, links: Mapping[str, DeviceLink]) -> dict[str, PortLink]:
    """By port, from the devices' own."""
    return {
        port.name: PortLink(port.mtu or link.mtu, link.mac, port.vlan)
        for port in document.ports
        for link in [links[str(port.device)]]
    }


class Network:
    """The dataplane shares the locks, so they last as long as either it or the agent does."""

    def __init__(self, owner: str) -> None:
        """`owner` is the same for every run of this gateway, and differs between gateways."""
        self._owner = owner
        self._locks: dict[str, socket.socket] = {}
        self._found_taken = set(devices.read_claims())
        self._slot: Slot | None = None
        # The notes in the devices' tables, which `nft flush ruleset` would take away.
        self.claims: dict[str, devices.Claim] = {}
        self.filtered: set[str] = set()  # the devices that have an ingress filter

    def locks_for(self, slot: Slot, document: Document) -> list[int]:
        """Not those of devices yet to be given back: a dataplane never lets a lock go."""
        names = map(_lock_name, linux_devices(document))
        return [self._locks[name].fileno() for name in (slot.lock_name, *names)]

    def check_devices(self, document: Document, own: Collection[str]) -> None:
        """Changes nothing. `own` are the devices of this gateway's running dataplane."""
        for port, link, _ in self._plan_devices(document):
            if link.name not in own and _lock_name(link.name) not in self._locks:
                self._lock_device(port)
                self._locks.pop(_lock_name(link.name)).close()

    def reserve(
        self, document: Document, macs: Mapping[str, str]
    ) -> tuple[Slot, dict[str, DeviceLink]]:
        """While no dataplane runs. `macs` are those of the devices that Linux cannot see.

        `take` is to follow. Returns each device's own MTU and MAC too, by names like `linux:eth1`.
        """
        slot = self._slot = self._take_slot()
        for other in {s for family in sysctl.families() for s in rules.read_rules(family)} - {slot}:
            if lock := try_lock(other.lock_name):
                with lock:
                    layout.clear(other)
        links = {
            name: DeviceLink(
                DEFAULT_PORT_MTU,
                macs.get(name) or tuntap.stable_mac(f"{socket.gethostname()} {name}"),
            )
            for name in {str(port.device) for port in document.ports}
        }
        for port, link, claim in self._plan_devices(document):
            self._lock_device(port)
            self.claims[link.name] = claim
            links[str(port.device)] = DeviceLink(claim.mtu, link.mac)
        return slot, links

    def take(self, document: Document) -> None:
        """Takes the devices from Linux, before a dataplane opens them."""
        for name, port in linux_devices(document).items():
            claim = self.claims[name]
            devices.take(name, claim, port.mtu or claim.mtu)
            self._filter(name)

    def resume(self, slot: Slot, claims: Mapping[str, devices.Claim], filtered: set[str]) -> None:
        """For an adopted dataplane, which holds the locks until it ends."""
        self._slot, self.filtered = slot, set(filtered)
        noted = devices.read_claims().items()
        self.claims = {name: claim for name, claim in noted if claim.owner == self._owner}
        self.claims |= claims

    def give_back_devices(self, keep: Collection[str] = ()) -> None:
        """Also those that a crashed run of this gateway took."""
        for name, claim in self._read_claims().items():
            if claim.owner == self._owner and name not in keep and self._hold(_lock_name(name)):
                devices.give_back(name, claim)
                self.claims.pop(name, None)
                self._locks.pop(_lock_name(name)).close()

    def release(self, *, after_failure: bool) -> None:
        """Undoes all that it can. After a failure, a device that was found taken stays taken."""
        keep = self._found_taken if after_failure else ()
        steps: list[Callable[[], None]] = [partial(self.give_back_devices, keep)]
        if self._slot and self._hold(self._slot.lock_name):
            steps.insert(0, partial(layout.clear, self._slot))
        failures = []
        for step in steps:
            try:
                step()
            except (PenstockError, OSError) as error:
                failures.append(f"Could not restore the network: {error}")
        while self._locks:
            self._locks.popitem()[1].close()
        if failures and not after_failure:
            raise PenstockError("\n".join(failures))
        for failure in failures:
            log.error("%s", failure)

    def _read_claims(self) -> dict[str, devices.Claim]:
        return devices.read_claims() | self.claims

    def _filter(self, device: str) -> None:
        """The nftables table does the same, so a kernel without cls_bpf is no reason to stop."""
        try:
            ingress_filter.install(device)
            self.filtered.add(device)
        except PenstockError as error:
            self.filtered.discard(device)
            log.warning("%s After `nft flush ruleset`, %s is open until repaired.", error, device)

    def _plan_devices(self, document: Document) -> list[tuple[Port, Link, devices.Claim]]:
        links, claims, plans = read_links(), self._read_claims(), []
        for name, port in linux_devices(document).items():
            link = preflight.check_device(port, links)
            plans.append((port, link, devices.plan_claim(link, self._owner, claims.get(name))))
        mtus = {str(port.device): claim.mtu for port, _, claim in plans}
        preflight.check_inherited_mtus(document, mtus)
        return plans

    def _hold(self, name: str) -> bool:
        if name not in self._locks and (lock := try_lock(name)):
            self._locks[name] = lock
        return name in self._locks

    def _lock_device(self, port: Port) -> None:
        if not self._hold(_lock_name(port.device.name)):
            raise NameTakenError(
                f"Device '{port.device.name}' of port '{port.name}' is in use by another running"
                " Penstock: stop that one, or choose another device."
            )

    def _take_slot(self) -> Slot:
        for slot in (self._slot, *map(Slot, range(SLOTS))):
            if slot and self._hold(slot.lock_name):
                return slot
        raise PenstockError(f"{SLOTS} gateways run in this network namespace: use another one.")
