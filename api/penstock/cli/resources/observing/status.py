"""`penstock status`."""

from collections.abc import Iterator

import click

from penstock.cli.changing import pending_lines
from penstock.cli.output import condition_of, facts, size, table
from penstock.cli.session import Json, Session, uses_gateway

UNHEALTHY = 3  # 1 is an error, and 2 a wrong command line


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
    ports = (
        {"port": p["name"], "link": "up" if p["link_up"] else "down", "queues": p["queues"]}
        | traffic_of(p)
        for p in state["ports"]
    )
    tunnels = ({"tunnel": t["name"], "peers": t["peers"]} | traffic_of(t) for t in state["tunnels"])
    ipsec = [
        {"IPsec tunnel": t["name"], "state": condition_of(t)} | traffic_of(t)
        for t in state["ipsec"]
    ]
    worst_first = sorted(state["drops"].items(), key=lambda drop: -drop[1])
    drops = ({"dropped for": reason, "packets": f"{n:,}"} for reason, n in worst_first if n)
    yield from ["", *table(ports, "No port is running.")]
    if state["tunnels"] or not ipsec:
        yield from ["", *table(tunnels, "There are no tunnels.")]
    if ipsec:
        yield from ["", *table(ipsec, "")]
    yield from ["", *table(drops, "Nothing was dropped.")]
