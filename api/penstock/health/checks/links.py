"""Devices without a link, and bonds that lack a member."""

from collections import defaultdict
from collections.abc import Iterator

from penstock.config.model import Port
from penstock.health.facts import Facts, Json
from penstock.health.findings import Finding, Kind
from penstock.views.status import BondMember

_DOWN = Kind("link_down", "links are down", "/network")
_DEGRADED = Kind("bond_degraded", "bonds lack a member", "/network", affects_traffic=False)
_NEGOTIATION_SECONDS = 10
_NAMED_PORTS = 3


def down_links(facts: Facts) -> Iterator[Finding]:
    """One for each device, however many ports it has."""
    document = facts.document
    down = {device["name"]: device for device in facts.reading["devices"] if _is_down(device)}
    if not down:
        return
    ports_on: dict[str, list[Port]] = defaultdict(list)
    for port in document.ports:
        ports_on[str(port.device)].append(port)
    working = {
        zone for name in ports_on.keys() - down for port in ports_on[name] for zone in port.zones
    }
    tunnels = (*(t.name for t in document.wireguard), *(t.name for t in document.ipsec))
    for name, ports in ports_on.items():
        if name in down:
            yield Finding(
                _DOWN,
                ports[0].name if len(ports) == 1 else name,
                "critical",
                _what_is_down(name, ports),
                _remedy(down[name]),
                tunnels=() if all(working.issuperset(port.zones) for port in ports) else tunnels,
                listed_after=_NEGOTIATION_SECONDS if facts.is_starting else 0,
            )


def degraded_bonds(facts: Facts) -> Iterator[Finding]:
    for device in facts.reading["devices"]:
        if (idle := _idle_members(device)) and not _is_down(device):
            name, count = device["name"].removeprefix("bond:"), len(device["members"])
            may_settle = facts.is_starting or all(member.link_up for member in idle)
            yield Finding(
                _DEGRADED,
                name,
                "warning",
                f"Bond '{name}' can use only {count - len(idle)} of its {count} members.",
                _why_idle(idle),
                listed_after=_NEGOTIATION_SECONDS if may_settle else 0,
            )


def _is_down(device: Json) -> bool:
    """A bond whose members all still negotiate has links, and yet carries nothing."""
    states = [member["state"] for member in device.get("members", ())]
    return not device["link_up"] or (bool(states) and "active" not in states)


def _idle_members(device: Json) -> list[BondMember]:
    members = map(BondMember.model_validate, device.get("members", ()))
    return [member for member in members if member.why_idle]


def _why_idle(members: list[BondMember]) -> str:
    by_cause: dict[str | None, list[str]] = defaultdict(list)
    for member in members:
        by_cause[member.why_idle].append(member.device)
    return " ".join(f"For {' and '.join(nics)}, {cause}." for cause, nics in by_cause.items())


def _what_is_down(device: str, ports: list[Port]) -> str:
    if len(ports) == 1:
        return f"Port '{ports[0].name}' has no link."
    names = ", ".join(port.name for port in ports[:_NAMED_PORTS])
    more = f" and {len(ports) - _NAMED_PORTS:,} more" if len(ports) > _NAMED_PORTS else ""
    return f"{device} has no link, so its ports are down: {names}{more}."


def _remedy(device: Json) -> str:
    if idle := _idle_members(device):
        return _why_idle(idle)
    if device["name"].startswith("memif:"):
        return "Start the program at the other end of its memif socket."
    return "Check its cable or optic, and the switch port."
