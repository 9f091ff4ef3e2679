"""How peers fare, in words that an operator can act on."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from penstock.config.model import Peer, Tunnel
from penstock.config.values import with_port
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.dataplane.configure import Json, read_peers
from penstock.dataplane.endpoints import Endpoints
from penstock.dataplane.roaming import AWAY_ADVICE, is_away
from penstock.views.status import PeerState

_ADVICE = {
    "disabled": "It is disabled, or its tunnel is.",
    "dataplane_down": "The dataplane is not running this peer just now; see the gateway's status.",
    "name_not_resolved": "The name of its endpoint has no address: {}.",
    "no_route": "No outside port has a route to its endpoint: add a route.",
    "no_neighbour": "The next hop to its endpoint does not respond to ARP or ND: check the cable"
    " and the route.",
    "no_reply": "It does not respond. Check the endpoint, the firewalls on the way, and that each"
    " end has the other's public key.",
    "unknown_key": "Its address initiates with the public key {}, which no enabled peer has:"
    " correct this peer's key.",
    "handshake_refused": "It is reached, but handshakes do not complete. Check that both ends have"
    " the same preshared key, and that our replies can reach it.",
    "stale_clock": "Its handshakes are dated before an earlier one. Correct its clock, or disable"
    " and enable it here.",
    "waiting": "It has no endpoint, and has not initiated a handshake.",
    "idle": "There has been no traffic for it. A persistent keepalive would hold it up.",
    "source_not_allowed": "It sends from {}, which is outside its allowed IPs, or belongs to the"
    " LAN, the gateway, or another peer or tunnel. Those packets are dropped.",
}


def read_states(
    client: DataplaneClient, endpoints: Endpoints, tunnel: Tunnel, peers: Sequence[Peer]
) -> list[PeerState]:
    states: Json = {}
    strangers: list[Json] = []
    with suppress(DataplaneError):
        states, strangers = read_peers(client, tunnel.name, [peer.public_key for peer in peers])
    keys_at = unknown_keys_by_address(strangers)
    return [
        _describe(peer, states.get(peer.public_key), endpoints.failure_of(peer), keys_at)
        if tunnel.enabled and peer.enabled
        else _because("disabled", up=False)
        for peer in peers
    ]


def _describe(
    peer: Peer, state: Json | None, name_failure: str | None, keys_at: dict[str, str]
) -> PeerState:
    if state is None:
        return _because("dataplane_down", up=False)
    facts = {name: state[name] for name in ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")}
    facts["last_handshake"] = state["last_handshake_ms"] / 1000 or None
    if endpoint := state["endpoint"]:
        facts["endpoint"] = with_port(endpoint["address"], endpoint["port"])
    if "down" not in state:
        reason = "source_not_allowed" if "source_refused" in state else None
        return _because(reason, state.get("source_refused") or "an address", up=True, **facts)
    cause, detail = why_down(state, name_failure, keys_at)
    shown = _because(cause, detail, up=False, **facts)
    if is_away(peer, cause, has_outage="outage" in state):
        shown.away, shown.advice = True, AWAY_ADVICE
    return shown


def unknown_keys_by_address(strangers: Sequence[Json]) -> dict[str, str]:
    return {s["endpoint"]["address"]: s["public_key"] for s in strangers if s["endpoint"]}


def why_down(state: Json, name_failure: str | None, keys_at: dict[str, str]) -> tuple[str, str]:
    """The dataplane's cause, unless the agent knows a better one, and the detail for its advice."""
    if name_failure:
        return "name_not_resolved", name_failure
    endpoint = state["endpoint"]
    if state["down"] in ("no_reply", "idle") and endpoint and endpoint["address"] in keys_at:
        return "unknown_key", keys_at[endpoint["address"]]
    return state["down"], ""


def advice_for(reason: str, detail: str) -> str:
    return _ADVICE[reason].format(detail)


def _because(reason: Any, detail: str = "", **facts: Any) -> PeerState:
    return PeerState(reason=reason, advice=reason and advice_for(reason, detail), **facts)
