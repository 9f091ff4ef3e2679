"""Keeps the peers whose endpoints are host names at those names' addresses.

A peer that is up stays where it is. While one is down, its name is looked up again and again.
"""

import logging
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from penstock.config.model import Document, Peer
from penstock.config.per_frame import per_frame
from penstock.config.values import IPAddress
from penstock.dataplane import configure
from penstock.dataplane.client import DataplaneClient
from penstock.dataplane.endpoint_journal import PeerId
from penstock.dataplane.peer_changes import PeerChange, continued
from penstock.host.resolver import Resolver
from penstock.revisions.renames import Renames
from penstock.supervision.backoff import Backoff

_SHORTEST_PAUSE, _LONGEST_PAUSE = 2.0, 30.0  # seconds between look-ups of one name
_ROUND_SECONDS = 2
_PEERS_PER_ROUND = 1_000  # keeps a quiet gateway quiet

log = logging.getLogger(__name__)


@per_frame
def outside_families(document: Document) -> set[int]:
    """The IP versions over which a peer can be reached."""
    ports = [port for port in document.ports if "outside" in port.zones]
    return {a.version for p in ports for a in p.addresses} | {4 for p in ports if p.dhcp}


@dataclass
class _Name:
    members: dict[PeerId, Peer] = field(default_factory=dict)
    address: IPAddress | None = None
    failure: str | None = None  # of the latest look-up
    due_at: float = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(_SHORTEST_PAUSE, _LONGEST_PAUSE))
    # Peers that were just given this name, and go to its address even if they are up.
    newcomers: set[PeerId] = field(default_factory=set)


class Endpoints:
    """Belongs to the agent's thread; any other may call `failure_of`."""

    def __init__(self, client: DataplaneClient, resolver: Resolver) -> None:
        self._client = client
        self._resolver = resolver
        self._names: dict[str, _Name] = {}
        self._tunnels: set[str] = set()
        self._families: set[int] = set()
        self._to_check: deque[str] = deque()
        self._next_round_at = 0.0

    def failure_of(self, peer: Peer) -> str | None:
        """Why its name has no address, or no current one."""
        if not (name := self._names.get(peer.host_name or "")):
            return None
        return name.failure or (None if name.address else "it is being looked up")

    def follow(self, document: Document, changes: Sequence[PeerChange]) -> None:
        """After the dataplane has."""
        left, to_ask = self._take_out({t.name for t in document.wireguard}, changes), set()
        for change in changes:
            for key, peer in change.active.items():
                if not (host := peer.host_name):
                    continue
                name = self._names[host] = self._names.get(host) or _Name()
                name.members[change.tunnel.name, key] = peer
                old = change.installed.get(key)
                if old and old.endpoint != peer.endpoint:
                    name.newcomers.add((change.tunnel.name, key))
                if not old or old.endpoint != peer.endpoint:
                    to_ask.add(host)
        for host in left:
            if not self._names[host].members:
                del self._names[host]
        if (families := outside_families(document)) != self._families:
            self._families, to_ask = families, set(self._names)
        # The name server may lie beyond one of these peers, so what is known is used at once.
        self._deliver([host for host in to_ask if self._names[host].address], is_news=True)
        for host in to_ask:
            self._resolver.ask(host, families)

    def _take_out(self, tunnels: set[str], changes: Sequence[PeerChange]) -> set[str]:
        """The peers that change or go. Returns the names that may have lost some."""
        kept, left = continued(tunnels, changes), set()
        if kept != self._tunnels:
            left = set(self._names)
            for name in self._names.values():
                name.members = {at: peer for at, peer in name.members.items() if at[0] in kept}
        self._tunnels = tunnels
        for change in changes:
            for key, peer in change.installed.items():
                if peer and (host := peer.host_name) and host in self._names:
                    self._names[host].members.pop((change.tunnel.name, key), None)
                    left.add(host)
        return left

    def rename(self, renames: Renames) -> None:
        self._tunnels = {renames.get(tunnel, tunnel) for tunnel in self._tunnels}
        for name in self._names.values():
            name.members = {(renames.get(t, t), key): p for (t, key), p in name.members.items()}
            name.newcomers = {(renames.get(tunnel, tunnel), key) for tunnel, key in name.newcomers}

    def tend(self) -> None:
        moved: list[str] = []
        confirmed: list[str] = []
        for host, answer in self._resolver.take_answers().items():
            if not (name := self._names.get(host)):
                continue
            name.due_at = time.monotonic() + name.backoff.next_pause()
            if isinstance(answer, OSError):
                if not name.failure:
                    log.warning("Cannot resolve %s yet: %s", host, answer.strerror or answer)
                name.failure = str(answer.strerror or answer)
            else:
                (confirmed if answer == name.address else moved).append(host)
                name.address, name.failure = answer, None
        self._deliver(moved, is_news=True)
        self._deliver(confirmed, is_news=False)
        if self._names and time.monotonic() >= self._next_round_at:
            self._next_round_at = time.monotonic() + _ROUND_SECONDS
            self._check_some()

    def _check_some(self) -> None:
        self._to_check = self._to_check or deque(self._names)
        hosts: list[str] = []
        count = 0
        while self._to_check and count < _PEERS_PER_ROUND:
            name = self._names.get(host := self._to_check.popleft())
            if name and name.due_at <= time.monotonic():
                hosts.append(host)
                count += len(name.members)
        down = self._down_among(hosts)
        for host in hosts:
            name = self._names[host]
            if name.newcomers or not down.isdisjoint(name.members):
                self._resolver.ask(host, self._families)
            else:
                name.backoff.reset()

    def _down_among(self, hosts: Iterable[str]) -> set[PeerId]:
        keys: dict[str, list[str]] = {}
        for tunnel, key in (member for host in hosts for member in self._names[host].members):
            keys.setdefault(tunnel, []).append(key)
        return {
            (tunnel, key)
            for tunnel in keys
            for key, state in configure.read_peers(self._client, tunnel, keys[tunnel])[0].items()
            if "down" in state
        }

    def _deliver(self, hosts: list[str], *, is_news: bool) -> None:
        down = self._down_among(hosts)
        entries: dict[str, list[configure.Json]] = {}
        for name in (self._names[host] for host in hosts):
            for identity, peer in name.members.items():
                if (
                    name.address
                    and peer.endpoint
                    and (identity in down or identity in name.newcomers)
                ):
                    entries.setdefault(identity[0], []).append(
                        configure.peer_entry(peer)
                        | configure.endpoint_at(name.address, peer.endpoint.port)
                        | {"reset_endpoint": True, "call": is_news}
                    )
            name.newcomers.clear()
        for tunnel, some in entries.items():
            configure.send_peers(self._client, tunnel, some)
