"""Which ports may share a device, and which NICs make a bond."""

from collections.abc import Iterator

from penstock.config.checks.repeats import find_repeats
from penstock.config.model import MAX_DEVICES, Document, Port
from penstock.config.problems import Location, Problem, clash


def find_device_conflicts(document: Document) -> Iterator[Problem]:
    yield from _bonds(document)
    ports = [(port, ("ports", n), f"port '{port.name}'") for n, port in enumerate(document.ports)]
    untagged = ((p.device, (*at, "device"), owner) for p, at, owner in ports if not p.vlan)
    yield from find_repeats("the device", untagged)
    tagged = ((f"{p.vlan} on {p.device}", (*at, "vlan"), owner) for p, at, owner in ports if p.vlan)
    yield from find_repeats("VLAN", tagged)
    bonds = {bond.name for bond in document.bonds}
    for port, location, owner in ports:
        if port.device.kind == "bond" and port.device.name not in bonds:
            cause = f"{owner} needs a bond named '{port.device.name}', and `bonds` has none"
            yield Problem((*location, "device"), cause)
        yield from _offload(port, location)
    if len(devices := list(dict.fromkeys(p.device for p in document.ports))) > MAX_DEVICES:
        cause = (
            f"there would be {len(devices):,} devices; the limit is {MAX_DEVICES}, but ports share"
            " a device if their VLANs differ"
        )
        places = [(*at, "device") for port, at, _ in ports if port.device == devices[MAX_DEVICES]]
        others = ((*at, "device") for _, at, _ in reversed(ports))
        yield clash(*(Problem(place, cause) for place in (places[0], *others)))


def _bonds(document: Document) -> Iterator[Problem]:
    bonds = [(bond, ("bonds", n), f"bond '{bond.name}'") for n, bond in enumerate(document.bonds)]
    names = ((f"'{bond.name}'", (*at, "name"), "a bond") for bond, at, _ in bonds)
    yield from find_repeats("the name", names)
    uses: list[tuple[object, Location, str]] = []
    for bond, location, owner in bonds:
        if not bond.members:
            yield Problem((*location, "members"), "needs at least one NIC, as in pci:0000:3b:00.0")
        for position, member in enumerate(bond.members):
            here = (*location, "members", position)
            if member.kind == "pci":
                uses.append((member, here, owner))
            else:
                cause = f"{member} is not a `pci:` NIC; a bond made in Linux is a `linux:` device"
                yield Problem(here, cause)
    members = {member for member, _, _ in uses}
    users = {port.device: n for n, port in enumerate(document.ports) if port.device in members}
    for device, n in users.items():
        uses.append((device, ("ports", n, "device"), f"port '{document.ports[n].name}'"))
    yield from find_repeats("the NIC", uses)


def _offload(port: Port, location: Location) -> Iterator[Problem]:
    if not port.ipsec_offload:
        return
    if "outside" not in port.zones:
        field, cause = "zone", "is for outside ports: ESP passes no other"
    elif port.device.kind == "bond":
        field, cause = "device", "is not for a bond: an SA would be in only one of its NICs"
    elif port.vlan:
        field, cause = "vlan", "is for untagged ports only"
    else:
        return
    yield clash(
        Problem((*location, "ipsec_offload"), cause),
        Problem((*location, field), f"IPsec offload {cause}"),
    )
