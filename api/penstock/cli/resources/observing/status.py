"""`penstock status`."""

from collections import defaultdict
from collections.abc import Iterator

import click

from penstock.cli.changing import pending_lines
from penstock.cli.output import condition_of, facts, first_few, link_text, ranges, size, table
from penstock.cli.session import Json, Session, uses_gateway

UNHEALTHY = 3  # 1 is an error, and 2 a wrong command line
_MOST_PORTS_OF_A_DEVICE = 8  # more are one row


@click.command()
@uses_gateway
def status(session: Session) -> None:
    """Show health, ports, tunnels and drops.

    Exits 3 if the gateway answers but its dataplane does not run the current revision. Other
    problems leave the exit status 0.
    """
    state = session.api.get("status")
    session.show(state, lambda state: _lines(session, state))
    if not state["healthy"]:
        raise click.exceptions.Exit(UNHEALTHY)


def health_in_a_word(state: Json) -> str:
    if not state["healthy"]:
        return f"unhealthy: {state['fault']}"
    items = state["health"]
    if any(item["severity"] == "critical" and item["affects_traffic"] for item in items):
        return "traffic is failing"
    return "needs attention" if any(item["severity"] != "notice" for item in items) else "healthy"


def health_lines(state: Json) -> list[str]:
    """The worst first."""
    return [
        f"{item['severity'].capitalize()}: {item['sentence']} {item['remedy']}"
        for item in state["health"]
    ]


def traffic_of(counters: Json) -> Json:
    return {"received": size(counters["rx_bytes"]), "sent": size(counters["tx_bytes"])}


def member_lines(ports: list[Json]) -> list[str]:
    """A table of the bonds' members, if there are any."""
    bonds = {port["device"]: port["members"] for port in ports if port["members"]}
    rows = [
        {"bond": bond.removeprefix("bond:"), "member": member["device"], "state": member["state"]}
        | {"link": link_text(member["link_up"], member["speed_mbps"])}
        | traffic_of(member["counters"])
        for bond, members in bonds.items()
        for member in members
    ]
    return table(rows, "") if rows else []


def _port_row(ports: list[Json]) -> Json:
    """For one port, or for all of a device's."""
    first = ports[0]
    return {
        "port": first["name"] if len(ports) == 1 else f"{len(ports):,} ports",
        "link": link_text(first["link_up"]),
        "queues": first["queues"],
        **traffic_of({way: sum(port[way] for port in ports) for way in ("rx_bytes", "tx_bytes")}),
        "zone": sorted({port["zone"] for port in ports}),
        "device": first["device"],
        "VLAN": first_few(ranges(port["vlan"] for port in ports if port["vlan"])) or None,
    }


def _port_lines(ports: list[Json]) -> Iterator[str]:
    by_device = defaultdict(list)
    for port in ports:
        by_device[port["device"]].append(port)
    rows: list[Json] = []
    for own in by_device.values():
        groups = [own] if len(own) > _MOST_PORTS_OF_A_DEVICE else [[port] for port in own]
        rows += map(_port_row, groups)
    yield from table(rows, "No port is running.")
    if len(rows) < len(ports):
        yield "`penstock port list` shows each port."


def _lines(session: Session, state: Json) -> Iterator[str]:
    yield from facts(
        {
            "Health": health_in_a_word(state),
            "Version": state["version"],
            "Revision": state["revision"],
            "Placement": state["placement"],
            "Crypto": state["crypto"],
            "Dataplane restarts": state["dataplane_restarts"] or None,
            "Network repairs": sum(state["repairs"].values()) or None,
        }
    )
    yield from health_lines(state)
    yield from pending_lines(session, state["pending"])
    if lapsed := state["lapsed"]:
        yield f"Revision {lapsed} was rolled back, as nobody confirmed it in time."
    tunnels = ({"tunnel": t["name"], "peers": t["peers"]} | traffic_of(t) for t in state["tunnels"])
    ipsec = [
        {"IPsec tunnel": t["name"], "state": condition_of(t)} | traffic_of(t)
        for t in state["ipsec"]
    ]
    worst_first = sorted(state["drops"].items(), key=lambda drop: -drop[1])
    drops = ({"dropped for": reason, "packets": f"{n:,}"} for reason, n in worst_first if n)
    yield from ["", *_port_lines(state["ports"])]
    if members := member_lines(state["ports"]):
        yield from ["", *members]
    if state["tunnels"] or not ipsec:
        yield from ["", *table(tunnels, "There are no tunnels.")]
    if ipsec:
        yield from ["", *table(ipsec, "")]
    yield from ["", *table(drops, "Nothing was dropped.")]
