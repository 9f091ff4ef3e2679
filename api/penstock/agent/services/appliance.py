"""What the api may ask about the appliance, and do to it."""

from typing import Annotated, Literal

from pydantic import Base64Bytes, Field

from penstock.agent.agent import Agent
from penstock.appliance.appliance import Appliance
from penstock.appliance.views import MAX_BUNDLE_BYTES, ApplianceState
from penstock.errors import NotFoundError

Upload = Annotated[str, Field(min_length=1, max_length=64)]


class ApplianceService:
    """For any thread. Each public method is an operation."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    @property
    def _appliance(self) -> Appliance:
        if not self._agent.appliance:
            raise NotFoundError("This gateway is not the appliance: manage its host as usual.")
        return self._agent.appliance

    def _is_healthy(self) -> bool:
        return not self._agent.fault

    def appliance(self) -> ApplianceState:
        return self._appliance.state(self._agent.current.configuration.document)

    def shut_down(self, how: Literal["reboot", "poweroff"]) -> None:
        self._appliance.shut_down(how)

    def begin_upload(self, size: Annotated[int, Field(ge=0, le=MAX_BUNDLE_BYTES)]) -> str:
        return self._appliance.updates.begin(size)

    def add_to_upload(self, upload: Upload, piece: Base64Bytes) -> None:
        self._appliance.updates.add(upload, piece)

    def abandon_upload(self, upload: Upload) -> None:
        self._appliance.updates.abandon(upload)

    def install_upload(self, upload: Upload) -> None:
        self._appliance.updates.install(upload, self._is_healthy)

    def try_other_slot(self) -> None:
        self._appliance.updates.try_other_slot(self._is_healthy())

    def stay_in_slot(self) -> None:
        self._appliance.updates.stay()
