"""A backup's ports and bonds, and the devices that this machine has for them.

The backup's document is not validated until it is restored, so any part may have any shape.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from pydantic import Field

from penstock.channel.operations import Operations
from penstock.config.model import MAX_BOND_MEMBERS, MAX_DEVICES, MAX_PORTS
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.unchecked import list_in, text_in
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.views.status import SpareDevice


class LocalDevice(SpareDevice):
    port: str | None = Field(default=None, description="The first port that has it now.")


class BackupDevice(View):
    device: str = Field(description="On the machine that made the backup.")
    is_here: bool = Field(
        description="This machine has a device of that name or, for a bond, all of its members."
    )


class BackupPort(BackupDevice):
    name: str
    zone: str
    vlan: int | None
    addresses: list[str]


class BackupBond(View):
    name: str
    mode: str
    members: list[BackupDevice]


def devices_here(agent: Operations) -> list[LocalDevice]:
    """A restore replaces the ports and the bonds, so their NICs are free too."""
    first_port = {str(port.device): port for port in reversed(agent.document.ports())}
    found = {}
    for bond in agent.document.entries("bonds"):
        port = first_port.get(f"bond:{bond['name']}")
        for member in bond["members"]:
            found[member] = LocalDevice(
                device=member,
                description=f"In bond '{bond['name']}'",
                kind="pci",
                in_use=bool(port),
                port=port.name if port else None,
            )
    for device in agent.hardware.devices():
        if device.kind != "bond":
            port = first_port.get(device.device)
            use = {"description": f"In use, {port.zone}", "port": port.name} if port else {}
            found[device.device] = LocalDevice.model_validate(dict(device) | use)
    return [found[name] for name in sorted(found)]


def bonds_of(config: Json, devices: list[LocalDevice]) -> list[BackupBond]:
    here = {each.device for each in devices}
    return [
        BackupBond(
            name=text_in(bond, "name"),
            mode=text_in(bond, "mode") or "lacp",
            members=[
                BackupDevice(device=member, is_here=member in here)
                for member in list_in(bond, "members", MAX_BOND_MEMBERS)
                if isinstance(member, str)
            ],
        )
        for bond in list_in(config, "bonds", MAX_DEVICES)
    ]


def ports_of(config: Json, devices: list[LocalDevice]) -> list[BackupPort]:
    whole = (b for b in bonds_of(config, devices) if all(member.is_here for member in b.members))
    here = {each.device for each in devices} | {f"bond:{bond.name}" for bond in whole}
    return [
        BackupPort(
            name=text_in(port, "name"),
            zone=text_in(port, "zone"),
            vlan=port["vlan"] if isinstance(port.get("vlan"), int) else None,
            addresses=[each for each in list_in(port, "addresses") if isinstance(each, str)],
            device=text_in(port, "device"),
            is_here=text_in(port, "device") in here,
        )
        for port in _entries(config, "ports", MAX_PORTS)
    ]


def move_to_devices(
    document: Json, devices: Mapping[str, str], members: Mapping[str, list[str]]
) -> None:
    """`devices` is by port, and `members` by bond. A port takes along those that share its device,
    unless they are named too. A bond that all its ports have left is left out."""
    ports, bonds = _entries(document, "ports"), _entries(document, "bonds")
    problems = [*_unknown("devices", "port", devices, ports)]
    problems += _unknown("members", "bond", members, bonds)
    targets: dict[str, set[str]] = defaultdict(set)  # by the device in the backup
    for port in ports:
        if device := devices.get(text_in(port, "name")):
            targets[text_in(port, "device")].add(device)
    for port in ports:
        name, former = text_in(port, "name"), text_in(port, "device")
        match [devices[name]] if name in devices else sorted(targets.get(former, ())):
            case [device]:
                port["device"] = device
            case [first, second, *_]:
                cause = f"ports on {former} go to {first} and {second}: give one for {quote(name)}"
                problems.append(Problem(("devices",), cause))
    if problems:
        raise ConfigError(problems)
    abandoned = targets.keys() - {text_in(port, "device") for port in ports}
    for bond in bonds:
        if (name := text_in(bond, "name")) in members:
            bond["members"] = members[name]
        elif f"bond:{name}" in abandoned:
            document["bonds"].remove(bond)


def _entries(document: Json, section: str, *most: int) -> list[Json]:
    return [entry for entry in list_in(document, section, *most) if isinstance(entry, dict)]


def _unknown(
    field: str, noun: str, given: Mapping[str, object], entries: list[Json]
) -> Iterator[Problem]:
    names = {text_in(entry, "name") for entry in entries}
    return (
        Problem((field,), f"the backup has no {noun} {quote(n)}") for n in given if n not in names
    )
