"""Keeps the peers whose endpoints are host names at those names' addresses.

A peer that is up stays where it is. While one is down, its name is looked up again and again.
"""

import logging
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from penstock.agent.support import outside_families
from penstock.config.model import Document, Peer
from penstock.config.values import IPAddress
from penstock.dataplane import configure
from penstock.dataplane.client import DataplaneClient
from penstock.host.resolver import Resolver
from penstock.revisions.renames import Renames

_SHORTEST_PAUSE, _LONGEST_PAUSE = 2.0, 30.0  # seconds between look-ups of one name
_ROUND_SECONDS = 2
_PEERS_PER_ROUND = 1_000  # keeps a quiet gateway quiet

log = logging.getLogger(__name__)

Member = tuple[str, Peer]  # with its tunnel's name


@dataclass
class _Name:
    members: list[Member] = field(default_factory=list)
    address: IPAddress | None = None
    failure: str | None = None  # of the latest look-up
    due_at: float = 0
    pause: float = _SHORTEST_PAUSE
    # Peers that were just given this name, and go to its address even if they are up.
    newcomers: set[tuple[str, str]] = field(default_factory=set)


class Endpoints:
    """Belongs to the agent's thread; any other may call `failure_of`."""

    def __init__(self, client: DataplaneClient, resolver: Resolver) -> None:
        self._client = client
        self._resolver = resolver
        self._names: dict[str, _Name] = {}
        self._families: set[int] = set()
        self._to_check: deque[str] = deque()
        self._next_round_at = 0.0

    def failure_of(self, peer: Peer) -> str | None:
        """Why its name has no address, or no current one."""
        if not (name := self._names.get(peer.host_name or "")):
            return None
        return name.failure or (None if name.address else "it is being looked up")

    def follow(self, document: Document, installed: Mapping[str, configure.Installed]) -> None:
        """After the dataplane has gone from the `installed` peers to those of the document."""
        names: dict[str, _Name] = {}
        families, to_ask = outside_families(document), set()
        for tunnel in document.wireguard:
            before = installed.get(tunnel.name, {})
            for key, peer in tunnel.active_peers.items():
                if not (host := peer.host_name):
                    continue
                if host not in names:
                    names[host] = self._names.get(host) or _Name()
                    names[host].members = []
                names[host].members.append((tunnel.name, peer))
                old = before.get(key)
                is_moved = old is not None and old is not peer and old.endpoint != peer.endpoint
                if is_moved:
                    names[host].newcomers.add((tunnel.name, key))
                if is_moved or old is None or families != self._families:
                    to_ask.add(host)
        self._names, self._families = names, families
        # The name server may lie beyond one of these peers, so what is known is used at once.
        self._deliver([host for host in to_ask if names[host].address], is_news=True)
        for host in to_ask:
            self._resolver.ask(host, families)

    def rename(self, renames: Renames) -> None:
        for name in self._names.values():
            name.members = [(renames.get(tunnel, tunnel), peer) for tunnel, peer in name.members]
            name.newcomers = {(renames.get(tunnel, tunnel), key) for tunnel, key in name.newcomers}

    def tend(self) -> None:
        moved: list[str] = []
        confirmed: list[str] = []
        for host, answer in self._resolver.take_answers().items():
            if not (name := self._names.get(host)):
                continue
            name.due_at = time.monotonic() + name.pause
            name.pause = min(2 * name.pause, _LONGEST_PAUSE)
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
            if name.newcomers or any((t, peer.public_key) in down for t, peer in name.members):
                self._resolver.ask(host, self._families)
            else:
                name.pause = _SHORTEST_PAUSE

    def _down_among(self, hosts: Iterable[str]) -> set[tuple[str, str]]:
        keys: dict[str, list[str]] = {}
        for tunnel, peer in (member for host in hosts for member in self._names[host].members):
            keys.setdefault(tunnel, []).append(peer.public_key)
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
            for tunnel, peer in name.members:
                identity = tunnel, peer.public_key
                if (
                    name.address
                    and peer.endpoint
                    and (identity in down or identity in name.newcomers)
                ):
                    entries.setdefault(tunnel, []).append(
                        configure.peer_entry(peer)
                        | configure.endpoint_at(name.address, peer.endpoint.port)
                        | {"reset_endpoint": True, "call": is_news}
                    )
            name.newcomers.clear()
        for tunnel, some in entries.items():
            configure.send_peers(self._client, tunnel, some)
