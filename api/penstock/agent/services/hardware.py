"""The machine's cores, memory and NICs."""

from penstock.agent.agent import Agent
from penstock.channel.operations import (
    HardwareOperations,
    StatusOperations,
)
from penstock.hardware.inventory import Inventory
from penstock.host.links import read_links
from penstock.views.status import SpareDevice


class HardwareService(HardwareOperations):
    def __init__(self, agent: Agent, status: StatusOperations) -> None:
        self._agent = agent
        self._status = status

    def inventory(self) -> Inventory:
        inventory = self._agent.machine.inventory(self._agent.current.configuration.document)
        ports = self._status.read().ports
        inventory.note_links({p.name: (p.link_up, p.card.speed_mbps) for p in ports if p.card})
        return inventory

    def spare_devices(self) -> list[SpareDevice]:
        document = self._agent.current.configuration.document
        taken = {port.name for port in document.ports} | {p.device.name for p in document.ports}
        nics = [
            SpareDevice(device=f"pci:{nic.address}", description=nic.summary)
            for nic in self._agent.machine.inventory(document).nics
            if not nic.refusal and not nic.port
        ]
        return nics + [
            SpareDevice(device=f"linux:{link.name}", description=f"Through Linux, {link.mac}")
            for link in read_links().values()
            if link.is_ethernet and not (link.name in taken or link.master or link.global_addresses)
        ]
