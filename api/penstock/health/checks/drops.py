"""Drops that go on."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from penstock.dataplane.roaming import is_ipsec_client, is_roaming_client
from penstock.health.facts import Facts
from penstock.health.findings import Finding, Kind
from penstock.telemetry.drop_rules import GRAVE_SHARE, rule_for, users_packets
from penstock.telemetry.drops import DropReason, DropSample, read_drops

DROPS = Kind("drops", "reasons are dropping packets", "/drops")
_FLOOD = Kind("flood", "kinds of unwanted packet are flooding in", "/drops", affects_traffic=False)

# Sustained is in so many readings within the window. A ping every 15 s is, and one burst is not.
_LEAST_READINGS, _WINDOW_SECONDS = 5, 80
_READINGS_KEPT = 10
_LEAST_PAUSE_SECONDS = 5
_FOR_AN_ABSENT_PEER = ("no_endpoint", "handshake_timeout", "peer_queue_full")


class _Loss(NamedTuple):
    """Between two readings."""

    start: float
    end: float
    dropped: int
    received: float


class SustainedDrops:
    def __init__(self) -> None:
        self._last: Facts | None = None
        self._losses: dict[str, deque[_Loss]] = {}

    def __call__(self, facts: Facts) -> Iterator[Finding]:
        self._take(facts)
        lasting = {r: losses for r, losses in self._losses.items() if _goes_on(losses, facts.clock)}
        reasons = read_drops(facts.request, facts.document) if lasting else {}
        for name, losses in lasting.items():
            began = facts.time.timestamp() - (facts.clock - losses[0].start)
            recent = [sample for sample in reasons[name].samples if sample.time >= began]
            if not _is_for_absent_clients(name, recent, facts):
                yield _finding(reasons[name], losses, recent)

    def _take(self, facts: Facts) -> None:
        last, self._last = self._last, facts
        if not last:
            return
        old, new = last.reading, facts.reading
        before = old["drops"]
        drops = {r: n - before[r] for r, n in new["drops"].items() if n != before.get(r, n)}
        received = new["packets"]["received"] - old["packets"]["received"]
        if min([received, *drops.values()]) < 0:  # another dataplane
            return
        users = users_packets(received, drops)
        for reason, dropped in drops.items():
            rule = rule_for(reason)
            loss = _Loss(last.clock, facts.clock, dropped, users if rule.is_ours else received)
            if rule.is_met(dropped, loss.received, loss.end - loss.start):
                losses = self._losses.setdefault(reason, deque(maxlen=_READINGS_KEPT))
                if len(losses) >= _LEAST_READINGS and not _goes_on(losses, last.clock):
                    losses.clear()  # that spell is over, and one packet does not begin another
                losses.append(loss)
        for losses in self._losses.values():
            while losses and losses[0].end < facts.clock - _WINDOW_SECONDS:
                losses.popleft()


def _goes_on(losses: Sequence[_Loss], now: float) -> bool:
    """It is over after a pause that is long for its own pace."""
    if len(losses) < _LEAST_READINGS:
        return False
    pace = (losses[-1].end - losses[0].end) / (len(losses) - 1)
    return now - losses[-1].end <= max(_LEAST_PAUSE_SECONDS, 2 * pace)


def _is_for_absent_clients(reason: str, samples: list[DropSample], facts: Facts) -> bool:
    """Servers go on sending to a laptop that has left."""
    if reason == "ipsec_down" and samples:
        clients = {tunnel.name for tunnel in facts.document.ipsec if is_ipsec_client(tunnel)}
        return all(sample.tunnel in clients for sample in samples)
    if reason not in _FOR_AN_ABSENT_PEER or not samples:
        return False
    peers = (facts.peer_named(sample.tunnel or "", sample.peer or "") for sample in samples)
    return all(peer and is_roaming_client(peer) for peer in peers)


def _finding(reason: DropReason, losses: Sequence[_Loss], recent: list[DropSample]) -> Finding:
    rule, dropped = rule_for(reason.name), sum(loss.dropped for loss in losses)
    is_grave = rule.is_ours and dropped >= GRAVE_SHARE * sum(loss.received for loss in losses)
    sentence = f"Packets keep being dropped as {reason.name}. {reason.explanation}"
    if recent:
        sentence += f" The latest: {recent[0].description}."
    return Finding(
        DROPS if rule.is_ours else _FLOOD,
        reason.name,
        "critical" if is_grave else "warning",
        sentence,
        rule.remedy,
        link=f"/drops?reason={reason.name}",
        tunnels=tuple({sample.tunnel for sample in recent if sample.tunnel and rule.is_ours}),
    )
