"""Ports without a link."""

from collections.abc import Iterator

from penstock.health.facts import Facts
from penstock.health.findings import Finding, Kind

_DOWN = Kind("link_down", "ports have no link", "/network")
_NEGOTIATION_SECONDS = 10


def down_links(facts: Facts) -> Iterator[Finding]:
    document = facts.document
    down = {port["name"] for port in facts.reading["ports"] if not port["link_up"]}
    working_zones = {port.zone for port in document.ports if port.name not in down}
    for port in document.ports:
        if port.name not in down:
            continue
        tunnels = [t.name for t in document.wireguard] + [t.name for t in document.ipsec]
        yield Finding(
            _DOWN,
            port.name,
            "critical",
            f"Port '{port.name}' has no link.",
            "Start the program at the other end of its memif socket."
            if port.device.kind == "memif"
            else "Check its cable or optic, and the switch port.",
            tunnels=() if port.zone in working_zones else tuple(tunnels),
            listed_after=_NEGOTIATION_SECONDS if facts.is_starting else 0,
        )
