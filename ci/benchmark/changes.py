"""How long management takes: a scrape, a change to one peer, and a dataplane's replacement."""

import logging
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmark import one_change
from benchmark.figures import Figure
from benchmark.rounds import Effort
from benchmark.topology import idle_peers, two_port_gateway
from lab.api import peers_path
from lab.bench import Bench
from lab.gateway import Gateway
from lab.wait import wait_for
from penstock.dataplane.client import DataplaneError

TARGET_MS_BY_PEERS = {100: 100, 20_000: 500}
ROUNDS = 21
SCRAPES = 7
SCRAPE_TARGET_MS, PAGE_TARGET_MS = 200, 100
RESTART_TARGET_SECONDS = 3
SETTLING_SECONDS = 1

log = logging.getLogger(__name__)


def _timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def _peer_changes(gateway: Gateway, group: str, target: float) -> Iterator[Figure]:
    (tunnel,) = gateway.tunnels
    api = gateway.api
    times: dict[str, list[float]] = {"Adding": [], "Editing": [], "Deleting": []}
    for number, peer in enumerate(idle_peers(tunnel, len(tunnel.peers) + ROUNDS)[-ROUNDS:]):
        body = peer.document()
        older = peers_path(tunnel.name, tunnel.peers[4 * number].document()["name"])
        moved = {"allowed_ips": [f"10.64.{number}.0/24"]}
        times["Adding"].append(_timed(partial(api.call, "POST", peers_path(tunnel.name), body)))
        times["Editing"].append(_timed(partial(api.call, "PATCH", older, moved)))
        times["Deleting"].append(_timed(partial(api.call, "DELETE", older)))
    for action, seconds in times.items():
        median, slowest = 1000 * statistics.median(seconds), 1000 * max(seconds)
        note = f"the slowest of {ROUNDS}: {slowest:.0f} ms"
        yield Figure(
            group=group, name=f"{action} a peer", value=median, unit="ms", at_most=target, note=note
        )


def _scrape(gateway: Gateway, group: str, peers: int) -> Figure:
    read = partial(gateway.api.request, "GET", "/metrics")
    body = read().content
    if (shown := body.count(b"\npenstock_peer_up{")) != peers:
        raise AssertionError(f"/metrics has {shown:,} of the {peers:,} peers.")
    times = [1000 * _timed(read) for _ in range(SCRAPES)]
    return Figure(
        group=group,
        name="Reading /metrics",
        value=statistics.median(times),
        unit="ms",
        at_most=SCRAPE_TARGET_MS,
        note=f"{len(body) / 2**20:.1f} MiB; the slowest of {SCRAPES}: {max(times):.0f} ms",
    )


def _listing(gateway: Gateway, group: str) -> Iterator[Figure]:
    path = peers_path(gateway.tunnels[0].name)
    for name, query in (("Searching", {"search": "peer 11"}), ("Sorting", {"sort": "-rx_bytes"})):
        times = [_timed(partial(gateway.api.get, path, limit=50, **query)) for _ in range(5)]
        yield Figure(
            group=group,
            name=f"{name} the peers",
            value=1000 * statistics.median(times),
            unit="ms",
            at_most=PAGE_TARGET_MS,
        )


def _seconds_to_replace(gateway: Gateway, fate: signal.Signals) -> float:
    """Until a new dataplane has its peers and takes packets, handshakes among them."""
    lost = gateway.expected_pid
    assert lost is not None

    def is_replaced() -> bool:
        try:
            return gateway.dataplane_pid() not in (None, lost) and gateway.status()["revision"] > 0
        except DataplaneError:
            return False

    os.kill(lost, fate)
    seconds = _timed(partial(wait_for, is_replaced, "another dataplane"))
    gateway.wait_until_healthy()
    return seconds


def measure(effort: Effort) -> Iterator[Figure]:
    for peers, target in list(TARGET_MS_BY_PEERS.items())[: 1 if effort.is_tiny else None]:
        log.info("changes: %s peers", f"{peers:,}")
        group = f"Management with {peers:,} peers"
        with Bench() as bench:
            gateway = two_port_gateway(bench, "linux", "auto")
            gateway.tunnels[0].peers += idle_peers(gateway.tunnels[0], peers)
            gateway.start()
            yield _scrape(gateway, group, peers)
            yield from _peer_changes(gateway, group, target)
            yield from _listing(gateway, group)
            for fate, word in ((signal.SIGKILL, "dead"), (signal.SIGSTOP, "hung")):
                time.sleep(SETTLING_SECONDS)
                yield Figure(
                    group=group,
                    name=f"Replacing a {word} dataplane",
                    value=_seconds_to_replace(gateway, fate),
                    unit="s",
                    at_most=RESTART_TARGET_SECONDS,
                )
            gateway.stop()
    yield from one_change.measure(effort)
