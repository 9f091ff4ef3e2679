"""What the agent tells of the appliance."""

from typing import Literal

from pydantic import Field

from penstock.views import View
from penstock.views.status import ApplianceSummary

MAX_BUNDLE_BYTES = 1 << 30  # the size of a slot

UpdateStage = Literal["receiving", "checking", "installing"]


class Card(View):
    name: str
    mac: str
    has_link: bool | None = Field(description="Null while the NIC is off.")
    addresses: list[str]
    public_lease: str | None = Field(
        default=None,
        description="A public address from DHCP, unused until `management_port` names this NIC.",
    )


class ApplianceState(ApplianceSummary):
    version: str = Field(description="The image's.")
    slot: str
    is_on_trial: bool = Field(description="It is new, and has yet to prove itself healthy.")
    other_version: str | None = Field(description="What the other slot holds.")
    other_is_next: bool = Field(description="The next boot tries it.")
    other_has_failed: bool = Field(description="It was tried, and did not come up healthy.")
    update: UpdateStage | None = Field(description="What an update under way is doing.")
    management_port: Card | None = Field(description="Null until a NIC has been found.")
    spare_cards: list[Card] = Field(description="Those that could take its place.")
    clock_is_set: bool = Field(description="A time server has answered.")
    failed_units: list[str] = Field(description="Of systemd.")
    seed_fault: str | None = Field(description="Why the seed file was not used.")
