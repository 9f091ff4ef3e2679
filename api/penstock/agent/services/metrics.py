"""The counters that the metrics need beside the status."""

from collections import Counter
from contextlib import suppress
from itertools import compress
from pathlib import Path

from penstock.agent.agent import Agent
from penstock.channel.messages import (
    Counters,
    HugepageCount,
    PeerCondition,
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
from penstock.dataplane.peer_table import PeerTable, keys_last_seen_at, read_table
from penstock.dataplane.roaming import is_away
from penstock.hardware import hugepages
from penstock.hardware.kernel import Kernel
from penstock.state import StateDirectory

_READ_SECONDS = 5
_NUMBERS = ("last_handshake_ms", "rx_packets", "rx_bytes", "tx_packets", "tx_bytes")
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
            peers = [peer for peer in tunnel.peers if peer.enabled] if tunnel.enabled else []
            found[tunnel.name] = self._counters(tunnel, peers, room)
            room = max(room - len(peers), 0)
        return found

    def _counters(self, tunnel: Tunnel, peers: list[Peer], room: int) -> TunnelCounters:
        """It leaves out a peer that a change under way has taken from the dataplane."""
        counts = Counter(up=0, idle=0, down=0, disabled=len(tunnel.peers) - len(peers))
        try:
            table = read_table(self._client, tunnel.name, [peer.public_key for peer in peers])
            better = self._better_causes(tunnel, peers, table)
        except DataplaneUnreachableError:
            raise
        except DataplaneError:
            return TunnelCounters(counts, [], [], [], {name: [] for name in _NUMBERS})
        names, states, causes = [], [], []
        for peer, condition in zip(peers, table.conditions, strict=True):
            if condition:
                cause = better.get(peer.public_key, condition.down)
                state = _STATE_BY_CAUSE.get(cause, "down")
                if state == "down" and is_away(peer, cause, has_outage=condition.has_outage):
                    state = "idle"
                names.append(peer.name)
                states.append(state)
                causes.append(cause)
        counts.update(states)
        has_row = table.conditions[:room]
        rows = len(has_row) - has_row.count(None)
        numbers = {name: list(compress(table.column(name), has_row)) for name in _NUMBERS}
        return TunnelCounters(counts, names[:rows], states[:rows], causes[:rows], numbers)

    def _better_causes(self, tunnel: Tunnel, peers: list[Peer], table: PeerTable) -> dict[str, str]:
        """By key, for the few peers of which the agent may know more than the dataplane."""
        failure_of = self._agent.subsystems.dataplane.endpoints.failure_of
        failures = {p.public_key: why for p in peers if p.endpoint and (why := failure_of(p))}
        keys_at = unknown_keys_by_address(table.strangers)
        keys = set(failures).union(
            *(keys_last_seen_at(self._client, tunnel.name, address) for address in keys_at)
        )
        states, _ = read_peers(self._client, tunnel.name, list(keys))
        return {
            key: why_down(state, failures.get(key), keys_at)[0]
            for key, state in states.items()
            if "down" in state
        }


def _hugepage_pools(kernel: Kernel) -> list[HugepageCount]:
    numbers = [name.removeprefix("node") for name in kernel.names(hugepages.NODES)]
    nodes = sorted(int(number) for number in numbers if number.isdigit()) or [0]
    pools = [hugepages.Pool(kernel, n, size) for size in hugepages.sizes(kernel) for n in nodes]
    return [HugepageCount(p.node, p.size, p.total, p.free) for p in pools]
