"""The appliance's state, power and updates."""

from typing import Literal

from penstock.agent.agent import Agent
from penstock.appliance.appliance import Appliance
from penstock.appliance.views import ApplianceState
from penstock.channel.operations import ApplianceOperations
from penstock.errors import NotFoundError


class ApplianceService(ApplianceOperations):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    @property
    def _appliance(self) -> Appliance:
        if not self._agent.appliance:
            raise NotFoundError("This gateway is not the appliance: manage its host as usual.")
        return self._agent.appliance

    def _is_healthy(self) -> bool:
        return not self._agent.fault

    def state(self) -> ApplianceState:
        return self._appliance.state(self._agent.current.configuration.document)

    def shut_down(self, how: Literal["reboot", "poweroff"]) -> None:
        self._appliance.shut_down(how)

    def begin_upload(self, size: int) -> str:
        return self._appliance.updates.begin(size)

    def add_to_upload(self, upload: str, piece: bytes) -> None:
        self._appliance.updates.add(upload, piece)

    def abandon_upload(self, upload: str) -> None:
        self._appliance.updates.abandon(upload)

    def install_upload(self, upload: str) -> None:
        self._appliance.updates.install(upload, self._is_healthy)

    def try_other_slot(self) -> None:
        self._appliance.updates.try_other_slot(self._is_healthy())

    def stay_in_slot(self) -> None:
        self._appliance.updates.stay()
