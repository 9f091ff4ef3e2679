"""WireGuard peers that should be up and are not.

The dataplane decides which they are, counts them, and names only the latest few.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlencode

from penstock.config.model import Peer, Tunnel
from penstock.config.prefixes.maps import differing_keys
from penstock.config.prefixes.peers import NO_PEERS, peer_index
from penstock.dataplane.client import DataplaneError, DataplaneUnreachableError
from penstock.dataplane.peer_state import advice_for, unknown_keys_by_address, why_down
from penstock.dataplane.roaming import is_roaming_client
from penstock.health.facts import Facts, Json
from penstock.health.findings import MOST_LISTED, Finding, Kind
from penstock.views.status import Severity

_DOWN = Kind("peer_down", "peers are down", "/tunnels")
_SILENT = Kind("peer_silent", "branches have gone silent", "/tunnels")
_UNSEEN = Kind("peer_unseen", "branches have not connected yet", "/tunnels", affects_traffic=False)
_UNRESOLVED = Kind("peer_unresolved", "peers have endpoints that do not resolve", "/tunnels")
_BY_OUTAGE = {"down": _DOWN, "silent": _SILENT, "unseen": _UNSEEN}
_SEVERITY: dict[Kind, Severity] = {
    _DOWN: "critical",
    _SILENT: "warning",
    _UNSEEN: "notice",
    _UNRESOLVED: "critical",
}
_PEERS_A_SECOND = 10_000  # the more there are, the less often the dataplane walks through them
_LOOK_UP_SECONDS = 10


class DownPeers:
    def __init__(self) -> None:
        self._tunnels: list[Tunnel] = []
        self._with_host_names: dict[tuple[str, str], Peer] = {}  # by tunnel and public key
        self._findings: list[Finding] = []
        self._due = 0.0

    def __call__(self, facts: Facts) -> list[Finding]:
        tunnels = facts.document.wireguard
        if tunnels is not self._tunnels:
            self._follow(tunnels)
        if facts.clock >= self._due:
            count = sum(len(tunnel.peers) for tunnel in tunnels if tunnel.enabled)
            self._findings = list(self._find(facts)) if count else []
            self._due = facts.clock + count / _PEERS_A_SECOND
        return self._findings

    def _follow(self, tunnels: list[Tunnel]) -> None:
        """Looks only at the peers that differ. The next survey comes early only if a change has
        outdated what is listed."""
        before = {tunnel.name: peer_index(tunnel) for tunnel in self._tunnels if tunnel.enabled}
        after = {tunnel.name: peer_index(tunnel) for tunnel in tunnels if tunnel.enabled}
        self._tunnels, listed = tunnels, {finding.key for finding in self._findings}
        if before.keys() != after.keys():
            self._due = 0
        for name in before | after:
            old, new = (side.get(name, NO_PEERS).by_key for side in (before, after))
            for key in differing_keys(old, new):
                self._with_host_names.pop((name, key), None)
                if f"{name}:{key}" in listed:
                    self._due = 0
                for peer in new.of(key):
                    if peer.enabled and peer.host_name:
                        self._with_host_names[name, key] = peer

    def _find(self, facts: Facts) -> Iterator[Finding]:
        tunnels = {tunnel.name: tunnel for tunnel in facts.document.wireguard}
        counts: dict[Kind, Counter[str]] = {}
        # Those that have an event are followed, however many have gone down since.
        keys = _keys_in(facts)
        for outage, survey in facts.request("peers.outages")["outages"].items():
            counts[_BY_OUTAGE[outage]] = Counter(survey["tunnels"])
            for latest in survey["latest"]:
                keys[latest["tunnel"]][latest["public_key"]] = None
        unresolved = [
            pair
            for pair, peer in self._with_host_names.items()
            if facts.why_name_is_unresolved(peer)
        ]
        for name, key in unresolved[: MOST_LISTED + 1]:
            keys[name][key] = None
        counts[_UNRESOLVED] = Counter(
            name for name, key in unresolved if key not in keys.get(name, ())
        )
        for name in keys.keys() & tunnels.keys():
            for peer, state, keys_at in _read(facts, tunnels[name], list(keys[name])):
                if kind := _BY_OUTAGE.get(state.get("outage", "")):
                    counts[kind][name] -= 1
                if finding := _finding(tunnels[name], peer, state, keys_at, facts):
                    yield finding
        for kind, by_tunnel in counts.items():
            if others := +by_tunnel:
                yield _counted(kind, others)


def _keys_in(facts: Facts) -> dict[str, dict[str, None]]:
    keys: dict[str, dict[str, None]] = defaultdict(dict)
    for item in sorted(facts.unended):
        kind, _, rest = item.partition(":")
        tunnel, _, key = rest.rpartition(":")
        if tunnel and kind in (known.name for known in _SEVERITY):
            keys[tunnel][key] = None
    return keys


def _read(
    facts: Facts, tunnel: Tunnel, keys: list[str]
) -> Iterator[tuple[Peer, Json, dict[str, str]]]:
    try:
        reply = facts.request("peers.get", tunnel=tunnel.name, public_keys=keys)
    except DataplaneUnreachableError:
        raise
    except DataplaneError:
        return  # a change under way has taken the tunnel
    keys_at = unknown_keys_by_address(reply["strangers"])
    for state in reply["peers"]:
        if peer := tunnel.active_peers.get(state["public_key"]):
            yield peer, state, keys_at


def _finding(
    tunnel: Tunnel, peer: Peer, state: Json, keys_at: dict[str, str], facts: Facts
) -> Finding | None:
    if "down" not in state:
        return None
    cause, detail = why_down(dict(state), facts.why_name_is_unresolved(peer), keys_at)
    kind = _UNRESOLVED if cause == "name_not_resolved" else _BY_OUTAGE.get(state.get("outage", ""))
    key = f"{tunnel.name}:{peer.public_key}"
    # A new dataplane times the outage afresh, but one that is known needs no second grace.
    is_known = f"{_DOWN.name}:{key}" in facts.unended and not is_roaming_client(peer)
    if not kind and is_known and cause not in ("idle", "waiting"):
        kind = _DOWN
    if not kind:
        return None
    condition, remedy = "is down", advice_for(cause, detail)
    severity = _SEVERITY[kind]
    if kind is _UNSEEN:
        condition = "has not connected yet"
        remedy = "Set the far side up with its file, or give the peer an endpoint."
        if stranger := _stranger_to(tunnel, keys_at):
            kind, severity = replace(kind, affects_traffic=True), "warning"
            remedy = f"{stranger}. If that is this peer, correct its key."
    elif kind is _SILENT:
        condition = "has gone silent, so the networks behind it may be out of reach"
        remedy = "Check the far side. If it is only quiet, give either end a persistent keepalive."
    return Finding(
        kind,
        peer.name,
        severity,
        f"Peer '{peer.name}' of tunnel '{tunnel.name}' {condition}.",
        remedy,
        link=f"/tunnels/{tunnel.name}/peer?{urlencode({'name': peer.name})}",
        key=key,
        tunnels=(tunnel.name,),
        listed_after=_LOOK_UP_SECONDS if kind is _UNRESOLVED else 0,
    )


def _stranger_to(tunnel: Tunnel, keys_at: dict[str, str]) -> str | None:
    """A disabled peer is none, though the dataplane does not know its key."""
    for address, key in keys_at.items():
        if all(peer.public_key != key for peer in tunnel.peers):
            return f"{address} initiates with the public key {key}, which no peer has"
    return None


def _counted(kind: Kind, by_tunnel: Counter[str]) -> Finding:
    return Finding(
        kind,
        "",
        _SEVERITY[kind],
        "",
        "",
        link=f"/tunnels/{next(iter(by_tunnel))}" if len(by_tunnel) == 1 else "",
        key="others",
        tunnels=tuple(by_tunnel),
        listed_after=_LOOK_UP_SECONDS if kind is _UNRESOLVED else 0,
        stands_for=by_tunnel.total(),
    )
