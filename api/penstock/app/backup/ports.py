"""A backup's ports, and the devices that this machine has for them."""

from pydantic import Field

from penstock.channel.operations import Operations
from penstock.config.model import MAX_PORTS
from penstock.config.unchecked import list_in, text_in
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.views.status import SpareDevice


class LocalDevice(SpareDevice):
    port: str | None = Field(default=None, description="The port that has it now.")


class BackupPort(View):
    name: str
    zone: str
    addresses: list[str]
    device: str = Field(description="On the machine that made the backup.")
    is_here: bool = Field(description="This machine has a device of that name.")


def devices_here(agent: Operations) -> list[LocalDevice]:
    """A restore replaces the ports, so their devices are free too."""
    taken = [
        LocalDevice(device=str(port.device), description=f"In use, {port.zone}", port=port.name)
        for port in agent.document.ports()
    ]
    spare = [LocalDevice(**dict(device)) for device in agent.hardware.spare_devices()]
    return sorted(taken + spare, key=lambda each: each.device)


def ports_of(config: Json, devices: list[LocalDevice]) -> list[BackupPort]:
    """`config` is not validated until it is restored."""
    here = {each.device for each in devices}
    return [
        BackupPort(
            name=text_in(port, "name"),
            zone=text_in(port, "zone"),
            addresses=[each for each in list_in(port, "addresses") if isinstance(each, str)],
            device=text_in(port, "device"),
            is_here=text_in(port, "device") in here,
        )
        for port in list_in(config, "ports", MAX_PORTS)
    ]
