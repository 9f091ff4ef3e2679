"""The machine's cores, memory and NICs."""

from collections import defaultdict

from penstock.agent.agent import Agent
from penstock.channel.operations import HardwareOperations, StatusOperations
from penstock.config.model import Document, Port
from penstock.hardware.inventory import Inventory
from penstock.host.links import read_links
from penstock.views.status import SpareDevice

_BOND_MODES = {"lacp": "LACP bond", "active-backup": "Active-backup bond"}


class HardwareService(HardwareOperations):
    def __init__(self, agent: Agent, status: StatusOperations) -> None:
        self._agent = agent
        self._status = status

    def inventory(self) -> Inventory:
        inventory = self._agent.machine.inventory(self._agent.current.configuration.document)
        ports = self._status.read().ports
        links = {p.name: (p.link_up, p.card.speed_mbps) for p in ports if p.card}
        bonds = {port.device: port.members for port in ports if port.members}
        inventory.note_links(links, [member for members in bonds.values() for member in members])
        return inventory

    def devices(self) -> list[SpareDevice]:
        document = self._agent.current.configuration.document
        ports_on: dict[str, list[Port]] = defaultdict(list)
        for port in document.ports:
            ports_on[str(port.device)].append(port)
        described = self._describe_devices(document, set(ports_on))
        described |= {name: _plain_description(name) for name in ports_on if name not in described}
        return [_offer(name, text, ports_on.get(name, [])) for name, text in described.items()]

    def _describe_devices(self, document: Document, used: set[str]) -> dict[str, str]:
        found = {
            f"bond:{bond.name}": f"{_BOND_MODES[bond.mode]} of {', '.join(map(str, bond.members))}"
            for bond in document.bonds
        }
        members = {str(member) for bond in document.bonds for member in bond.members}
        taken = {port.name for port in document.ports}  # by TAP interfaces
        for nic in self._agent.machine.inventory(document).nics:
            name = f"pci:{nic.address}"
            if name in used or not (nic.refusal or nic.port or name in members):
                found[name] = nic.summary
            if nic.interface and (name in used or name in members):
                taken.add(nic.interface)
        for link in read_links().values():
            name = f"linux:{link.name}"
            is_taken = link.name in taken or link.master or link.global_addresses
            if name in used or (link.is_ethernet and not is_taken):
                found[name] = f"Through Linux, {link.mac}"
        return found


def _plain_description(device: str) -> str:
    return "A memif socket" if device.startswith("memif:") else "Not on this machine"


def _offer(device: str, description: str, ports: list[Port]) -> SpareDevice:
    return SpareDevice(
        device=device,
        description=description,
        kind=device.partition(":")[0],
        in_use=bool(ports),
        vlans=sorted(port.vlan for port in ports if port.vlan),
        untagged_port=next((port.name for port in ports if not port.vlan), None),
    )
