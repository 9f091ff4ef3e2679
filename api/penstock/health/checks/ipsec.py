"""IPsec tunnels that should be up and are not."""

from collections.abc import Iterator

from penstock.dataplane.roaming import is_ipsec_client
from penstock.health.facts import Facts
from penstock.health.findings import Finding, Kind
from penstock.wording import for_page

_DOWN = Kind("ipsec_down", "IPsec tunnels are down", "/tunnels")
_FAULT_SECONDS, _NEGOTIATION_SECONDS = 5, 15


def down_ipsec_tunnels(facts: Facts) -> Iterator[Finding]:
    """IPsec keeps a tunnel up even with nothing to send, so none is merely idle."""
    down = set(facts.reading["ipsec_down"])
    for tunnel in facts.document.ipsec if down else ():
        if not tunnel.enabled or tunnel.name not in down:
            continue
        failure = facts.why_ipsec_is_down(tunnel.name)
        if failure.reason in ("waiting", "no_reply") and is_ipsec_client(tunnel):
            continue
        remedy, seconds = for_page(failure.advice), _FAULT_SECONDS
        if failure.reason in ("waiting", "connecting"):
            remedy += " Check that the far end is on, and that UDP ports 500 and 4500 are open."
            seconds = _NEGOTIATION_SECONDS
        yield Finding(
            _DOWN,
            tunnel.name,
            "critical",
            f"IPsec tunnel '{tunnel.name}' is down.",
            remedy,
            link=f"/ipsec/{tunnel.name}",
            tunnels=(tunnel.name,),
            listed_after=seconds,
        )
