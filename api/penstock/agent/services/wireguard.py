"""WireGuard tunnels and peers, with their live state."""

from contextlib import suppress

from penstock.agent.agent import Agent, Current
from penstock.channel.messages import PeerSelection
from penstock.channel.operations import (
    WireguardOperations,
)
from penstock.config.keys import public_key_of
from penstock.config.model import Peer, Tunnel
from penstock.dataplane.client import READERS, DataplaneClient, DataplaneError
from penstock.dataplane.peer_list import Order, free_addresses, select_peers
from penstock.dataplane.peer_state import read_states
from penstock.revisions.edits import locate, without_peers
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.views.status import PeerState, TunnelState

_PROBE_SECONDS = 1.5
_READ_SECONDS = 5


def _public_key(tunnel: Tunnel) -> str:
    assert tunnel.private_key
    return public_key_of(tunnel.private_key.get_secret_value())


def shown_tunnel(entry: Json, state: TunnelState) -> Json:
    return {**without_peers(entry), "mtu": state.mtu, "state": state}


class WireguardService(WireguardOperations):
    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        self._agent = agent
        self._probe = DataplaneClient(state.path, timeout=_PROBE_SECONDS, places=READERS)
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)

    def tunnels(self) -> list[Json]:
        current = self._agent.current
        entries, states = current.configuration.public["wireguard"], self.live_tunnels(current)
        return [shown_tunnel(e, s) for e, s in zip(entries, states, strict=True)]

    def state(self, tunnel: str) -> TunnelState:
        current = self._agent.current
        (_, index), _ = locate(current.configuration.public, ["wireguard", tunnel])
        return self.live_tunnels(current)[int(index)]

    def peers(
        self,
        tunnel: str,
        search: str,
        order: Order | None,
        start: int,
        after: str | None,
        limit: int,
    ) -> PeerSelection:
        model, entries = self._tunnel(tunnel)
        places = select_peers(self._client, model, entries, search, order)
        if after is not None:
            start = next(
                (n + 1 for n, i in enumerate(places) if entries[i]["name"] == after), start
            )
        page = places[start : start + limit]
        states = self.peer_states(model, [model.peers[i] for i in page])
        return PeerSelection(
            items=[entries[i] | {"state": s} for i, s in zip(page, states, strict=True)],
            last=start + limit - 1 if start + limit < len(places) else None,
            total=len(places),
        )

    def free_addresses(self, tunnel: str) -> list[str]:
        return free_addresses(self._tunnel(tunnel)[0])

    def peer_states(self, tunnel: Tunnel, peers: list[Peer]) -> list[PeerState]:
        return read_states(self._probe, self._agent.subsystems.dataplane.endpoints, tunnel, peers)

    def live_tunnels(self, current: Current) -> list[TunnelState]:
        live = {}
        with suppress(DataplaneError):
            live = self._probe.request("status")
        return self.tunnel_states(current, live)

    def tunnel_states(self, current: Current, live: Json) -> list[TunnelState]:
        counters = {tunnel["name"]: tunnel for tunnel in live.get("tunnels", [])}
        up: dict[str, int] = {}
        with suppress(DataplaneError):
            up = self._probe.request("peers.count")["up"] if counters else {}
        return [
            TunnelState.model_validate(
                counters.get(t.name, {})
                | {"name": t.name, "public_key": _public_key(t)}
                | {"peers": len(t.peers), "peers_up": up.get(t.name, 0)}
                | {"mtu": t.mtu or self._agent.subsystems.dataplane.mtus.get(t.name, t.largest_mtu)}
                | {"mtu_is_automatic": t.mtu is None}
            )
            for t in current.configuration.document.wireguard
        ]

    def _tunnel(self, name: str) -> tuple[Tunnel, list[Json]]:
        """With its peers as they are shown."""
        configuration = self._agent.current.configuration
        (_, index), entry = locate(configuration.public, ["wireguard", name])
        return configuration.document.wireguard[int(index)], entry["peers"]
