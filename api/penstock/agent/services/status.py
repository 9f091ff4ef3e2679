"""How the gateway is doing, as a whole."""

from contextlib import suppress

from penstock.agent.agent import Agent
from penstock.agent.services.wireguard import WireguardService
from penstock.channel.operations import StatusOperations
from penstock.config.model import Document
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.health.checks.gateway import of_fault
from penstock.ipsec.state import summaries
from penstock.release import VERSION
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.views.status import BondMember, CardState, PortState, Status

_PROBE_SECONDS = 1.5


class StatusService(StatusOperations):
    def __init__(self, agent: Agent, state: StateDirectory, wireguard: WireguardService) -> None:
        self._agent = agent
        self._wireguard = wireguard
        self._probe = DataplaneClient(state.path, timeout=_PROBE_SECONDS, places=READERS)

    def is_healthy(self) -> bool:
        with suppress(DataplaneError):
            return (
                not self._agent.fault and self._probe.request("status", brief=True)["revision"] > 0
            )
        return False

    def read(self) -> Status:
        current, placement = self._agent.current, self._agent.subsystems.dataplane.placement
        fault, live = current.fault or self._agent.fault, {}
        appliance = self._agent.appliance
        try:
            live = self._probe.request("status")
        except DataplaneError as error:
            fault = fault or str(error)
        health = self._agent.health.report("fault", of_fault(fault))
        return Status(
            version=VERSION,
            healthy=not fault,
            fault=fault,
            revision=current.revision,
            pending=current.pending,
            lapsed=self._agent.lapsed,
            warnings=[item.text for item in health],
            health=health,
            mode=placement.mode if placement else None,
            placement=str(placement) if placement else None,
            threads=placement.threads if placement else [],
            crypto=live.get("crypto"),
            dataplane_restarts=self._agent.restarts,
            repairs=self._agent.subsystems.host.mender.repairs,
            ports=self._ports(current.configuration.document, live),
            tunnels=self._wireguard.tunnel_states(current, live),
            ipsec=summaries(current.configuration.document.ipsec, live, self._agent.subsystems.ike),
            drops=live.get("drops", {}),
            appliance=appliance.summary() if appliance else None,
        )

    def _ports(self, document: Document, live: Json) -> list[PortState]:
        """In the document's order. One that a change is just adding or removing is left out."""
        leased = self._agent.subsystems.leases.addresses
        running = {port["name"]: port for port in live.get("ports", ())}
        devices = {device["name"]: _of_device(device) for device in live.get("devices", ())}
        briefly = {name: _without_long_lists(device) for name, device in devices.items()}
        found = []
        for port in document.ports:
            if state := running.get(port.name):
                shared = devices.pop(state["device"], None) or briefly[state["device"]]
                own = {"zone": port.zone, "lease": leased.get(port.name)}
                found.append(PortState.model_validate(state | shared | own))
        return found


def _of_device(device: Json) -> Json:
    """Validated once, however many ports the device has."""
    nic, members = device.get("card"), device.get("members")
    return {
        "queues": device["queues"],
        "card": nic and CardState.model_validate(nic),
        "members": members and [BondMember.model_validate(member) for member in members],
    }


def _without_long_lists(shared: Json) -> Json:
    """For a device's further ports: with 1,024 of them, these would come to megabytes."""
    nic, members = shared["card"], shared["members"]
    return shared | {
        "card": nic and nic.model_copy(update={"multicast": [], "driver_counters": {}}),
        "members": members and [m.model_copy(update={"driver_counters": {}}) for m in members],
    }
