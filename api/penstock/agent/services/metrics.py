"""The counters that the metrics need beside the status."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from penstock.agent.agent import Agent
from penstock.channel.messages import (
    Counters,
    HugepageCount,
    PeerCondition,
    PeerRow,
    TunnelCounters,
)
from penstock.channel.operations import MetricsOperations
from penstock.config.model import Peer, Tunnel
from penstock.dataplane.client import (
    READERS,
    DataplaneClient,
    DataplaneError,
    DataplaneUnreachableError,
)
from penstock.dataplane.configure import read_peers
from penstock.dataplane.peer_state import unknown_keys_by_address, why_down
from penstock.dataplane.roaming import is_away
from penstock.hardware import hugepages
from penstock.hardware.kernel import Kernel
from penstock.revisions.vault import Json
from penstock.state import StateDirectory

_READ_SECONDS = 5
# Any other cause is a fault.
_STATE_BY_CAUSE: dict[str | None, PeerCondition] = {None: "up", "idle": "idle", "waiting": "idle"}


class MetricsService(MetricsOperations):
    def __init__(self, agent: Agent, state: StateDirectory) -> None:
        self._agent = agent
        self._client = DataplaneClient(state.path, timeout=_READ_SECONDS, places=READERS)

    def counters(self) -> Counters:
        document = self._agent.current.configuration.document
        most = document.metrics.max_peers
        enabled = sum(len(tunnel.active_peers) for tunnel in document.wireguard)
        telemetry, tunnels = None, {}
        with suppress(DataplaneError):
            telemetry = self._client.request("telemetry", keep_peaks=True)
            tunnels = self._tunnels(document.wireguard, most)
        return Counters(
            telemetry=telemetry,
            tunnels=tunnels,
            hugepages=_hugepage_pools(Kernel(Path("/"))),
            warnings=self._agent.warning_count,
            max_peers=most,
            omitted_peers=max(enabled - most, 0),
        )

    def _tunnels(self, tunnels: list[Tunnel], room: int) -> dict[str, TunnelCounters]:
        """Every peer is counted. The document alone decides which have rows, so those stay put."""
        found = {}
        for tunnel in tunnels:
            rows = self._rows(tunnel)
            counts = Counter(up=0, idle=0, down=0, disabled=len(tunnel.peers) - len(rows))
            counts.update(row.state for row in rows if row)
            found[tunnel.name] = TunnelCounters(counts, [row for row in rows[:room] if row])
            room = max(room - len(rows), 0)
        return found

    def _rows(self, tunnel: Tunnel) -> list[PeerRow | None]:
        """For each enabled peer; None if a change under way has taken it from the dataplane."""
        try:
            # It asks for some hundreds at a time, so handshakes get their turn in between.
            states, strangers = read_peers(self._client, tunnel.name, [*tunnel.active_peers])
        except DataplaneUnreachableError:
            raise
        except DataplaneError:
            states, strangers = {}, []
        keys_at = unknown_keys_by_address(strangers)
        return [
            self._row(peer, states[key], keys_at) if key in states else None
            for key, peer in tunnel.active_peers.items()
        ]

    def _row(self, peer: Peer, state: Json, keys_at: dict[str, str]) -> PeerRow:
        cause = None
        if "down" in state:
            failure = (
                self._agent.subsystems.dataplane.endpoints.failure_of(peer)
                if peer.host_name
                else None
            )
            cause, _ = why_down(state, failure, keys_at)
        away = is_away(peer, cause, state.get("outage"))
        return PeerRow(
            peer.name,
            "idle" if away else _STATE_BY_CAUSE.get(cause, "down"),
            cause,
            state["last_handshake_ms"],
            state["rx_packets"],
            state["rx_bytes"],
            state["tx_packets"],
            state["tx_bytes"],
        )


def _hugepage_pools(kernel: Kernel) -> list[HugepageCount]:
    numbers = [name.removeprefix("node") for name in kernel.names(hugepages.NODES)]
    nodes = sorted(int(number) for number in numbers if number.isdigit()) or [0]
    pools = [hugepages.Pool(kernel, n, size) for size in hugepages.sizes(kernel) for n in nodes]
    return [HugepageCount(p.node, p.size, p.total, p.free) for p in pools]
