"""How the gateway is doing, as a whole."""

from contextlib import suppress

from penstock.agent.agent import Agent
from penstock.agent.services.wireguard import WireguardService
from penstock.channel.operations import (
    StatusOperations,
)
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.health.checks.gateway import of_fault
from penstock.ipsec.state import summaries
from penstock.release import VERSION
from penstock.state import StateDirectory
from penstock.views.status import Status

_PROBE_SECONDS = 1.5


class StatusService(StatusOperations):
    def __init__(self, agent: Agent, state: StateDirectory, wireguard: WireguardService) -> None:
        self._agent = agent
        self._wireguard = wireguard
        self._probe = DataplaneClient(state.path, timeout=_PROBE_SECONDS, places=READERS)

    def is_healthy(self) -> bool:
        with suppress(DataplaneError):
            return not self._agent.fault and self._probe.request("status")["revision"] > 0
        return False

    def read(self) -> Status:
        current, placement = self._agent.current, self._agent.subsystems.dataplane.placement
        fault, live = current.fault or self._agent.fault, {}
        leased, appliance = self._agent.subsystems.leases.addresses, self._agent.appliance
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
            ports=[port | {"lease": leased.get(port["name"])} for port in live.get("ports", [])],
            tunnels=self._wireguard.tunnel_states(current, live),
            ipsec=summaries(current.configuration.document.ipsec, live, self._agent.subsystems.ike),
            drops=live.get("drops", {}),
            appliance=appliance.summary() if appliance else None,
        )
