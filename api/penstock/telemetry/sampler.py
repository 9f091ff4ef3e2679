"""The dataplane's telemetry, from one reader, and its last minutes.

It is read five times a second while there is traffic or somebody watches, and otherwise once. Only
for a watcher does a reading list each tunnel and port.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from penstock.dataplane.client import DataplaneClient, DataplaneError, DataplaneTimeoutError
from penstock.errors import UnavailableError, log_without_values
from penstock.telemetry.rates import (
    QueueRates,
    Rates,
    Reading,
    TrafficRates,
    UnrelatedReadingsError,
    all_tunnels_between,
    rates_between,
)
from penstock.telemetry.span import HISTORY_SECONDS, INTERVAL_SECONDS, UNBROKEN_SINCE
from penstock.telemetry.verdict import Verdict
from penstock.views import View

_QUIET_SECONDS, _FRESH_SECONDS = 1, 0.05
_QUIET_PACKETS_PER_SECOND = 1000  # no core or queue would show so few
_BUSIEST_PORTS = 16  # 1,024 would make the stream 700 kB a second
_READINGS_JUDGED, _JUDGED_SECONDS = 8, 1.5  # a verdict on each interval would flicker
_PATIENCE_SECONDS = 2  # a restart may be over by then
_SLOW_SECONDS = 5  # more, for a dataplane that is there
_GAP_SECONDS = 5  # a line drawn across a longer interval would be a guess

log = logging.getLogger(__name__)


class Point(View):
    """What the graphs need of a sample. Rates are for one second."""

    time: float = Field(description="Unix time.")
    busy: dict[str, float] = Field(description="By stage: its share of its cores' time.")
    queues: dict[str, float] = Field(description="The peak fill of each that was not empty, to 1.")
    sealed_bits: float
    opened_bits: float
    received_packets: float
    sent_packets: float
    mean_us: float | None = Field(description="Time in the gateway; null without packets.")
    p99_us: float | None
    drops: dict[str, float] = Field(description="For each reason that had any.")
    unbroken_since: float = Field(default=0, description=UNBROKEN_SINCE)


class Sample(View):
    point: Point
    rates: Rates = Field(
        description=f"Its `ports` are the {_BUSIEST_PORTS} busiest, and each device's first."
    )
    verdict: Verdict


@dataclass(frozen=True)
class Tick:
    """What is known of every interval, watched or not."""

    point: Point
    rates: Rates  # without tunnels, unless somebody watches
    tunnels: TrafficRates  # all together
    is_quiet: bool = False  # then the next may be a whole second away


def _fill(queue: QueueRates) -> float:
    """One batch is merely on its way through, and would fill a quarter of the shortest queue."""
    passing = int(queue.unit == "batches")
    return round(min(max(queue.peak - passing, 0) / max(queue.room - passing, 1), 1), 3)


def _now() -> float:
    return round(time.time(), 3)


def _point(rates: Rates, tunnels: TrafficRates, unbroken_since: float | None) -> Point:
    now = _now()
    latency = rates.latency
    return Point(
        time=now,
        busy={name: round(stage.time.busy, 3) for name, stage in rates.stages.items()},
        queues={name: fill for name, queue in rates.queues.items() if (fill := _fill(queue))},
        sealed_bits=round(tunnels.tx_bits_per_second),
        opened_bits=round(tunnels.rx_bits_per_second),
        received_packets=round(rates.received_per_second),
        sent_packets=round(rates.sent_per_second),
        mean_us=round(latency.mean_us, 1) if latency else None,
        p99_us=latency.p99_us if latency else None,
        drops={reason: round(rate) for reason, rate in rates.drops_per_second.items() if rate},
        unbroken_since=unbroken_since or now,
    )


def _is_quiet(point: Point) -> bool:
    return max(point.received_packets, point.sent_packets) < _QUIET_PACKETS_PER_SECOND


def _is_still(earlier: Reading, later: Reading) -> bool:
    """Whether one dataplane has had no packet between them, and there is no gap."""
    return bool(
        earlier["packets"] == later["packets"]
        and earlier["pulses"][0]["thread"] == later["pulses"][0]["thread"]
        and later["cycles"] - earlier["cycles"] <= _GAP_SECONDS * later["cycles_per_second"]
    )


def _first_judged(readings: Sequence[Reading]) -> Reading:
    last = readings[-1]
    since = last["cycles"] - _JUDGED_SECONDS * last["cycles_per_second"]
    return next(
        (each for each in readings if each["cycles"] >= since and each is not last), readings[-2]
    )


class Sampler:
    """`run` is for a thread of its own, and the rest for any."""

    def __init__(
        self,
        client: DataplaneClient,
        judge: Callable[[Rates], Verdict],
        past: Iterable[Point] = (),
        record: Callable[[Tick], None] = lambda _: None,
    ) -> None:
        """`past` is an earlier run's history. `record` is given each tick, on `run`'s thread."""
        self._record = record
        self._client = client
        self._judge = judge
        self._changed = threading.Condition()
        self._points: deque[Point] = deque(past, maxlen=int(HISTORY_SECONDS / INTERVAL_SECONDS))
        self._latest: Sample | None = None
        self._latest_readings: Sequence[Reading] = ()  # the two that it lies between
        self._has_ended = False
        self._unbroken_since: float | None = None
        self._still: Tick | None = None  # the last, if it had no packet
        self._watched_until = 0.0
        self._last_read: tuple[float, Reading] = 0, {}
        self._nudge = threading.Event()

    def run(self, until: threading.Event) -> None:
        readings: deque[Reading] = deque(maxlen=_READINGS_JUDGED)
        due, was_watched = time.monotonic(), False
        while not until.wait(due - time.monotonic()):
            due = max(due + INTERVAL_SECONDS, time.monotonic() + INTERVAL_SECONDS / 2)
            self._nudge.clear()
            is_watched, is_quiet = time.monotonic() < self._watched_until, False
            try:
                readings.append(self._client.request("telemetry", brief=not is_watched))
                self._last_read = time.monotonic(), readings[-1]
                if len(readings) > 1:
                    tick = self._take(readings, is_sample=is_watched and was_watched)
                    is_quiet = not is_watched and tick.is_quiet
                was_watched = is_watched
            except (DataplaneTimeoutError, UnrelatedReadingsError):
                readings.clear()
            except DataplaneError:
                readings.clear()
                self._wake_callers()
            except Exception as error:
                log_without_values(log, error)
                readings.clear()
                self._wake_callers()
                until.wait(_PATIENCE_SECONDS)
            if is_quiet:  # until just before the health checks, which then share the reading
                self._nudge.wait(_QUIET_SECONDS - time.monotonic() % _QUIET_SECONDS)
                due = time.monotonic()
        self._has_ended = True
        self._wake_callers()

    def hurry(self) -> None:
        """Ends a pause between readings, so that `run` sees at once that it is to end."""
        self._nudge.set()

    def fresh_reading(self) -> Reading | None:
        """The last, if it was taken just now."""
        at, reading = self._last_read
        return reading if time.monotonic() < at + _FRESH_SECONDS else None

    def history(self) -> list[Point]:
        with self._changed:
            return list(self._points)

    def next_sample(self, *, outwait_slowness: bool = True) -> Sample:
        """Waits for it, so it is never an old one."""
        self._watched_until = time.monotonic() + _PATIENCE_SECONDS + _SLOW_SECONDS
        self._nudge.set()
        with self._changed:
            old = self._latest
            self._changed.wait_for(
                lambda: self._latest is not old or self._has_ended, _PATIENCE_SECONDS
            )
            # Only a reading that fails tells a dataplane that is gone from one that is slow.
            is_undecided = self._latest is old and not self._has_ended
            if is_undecided and not (outwait_slowness and self._changed.wait(_SLOW_SECONDS)):
                raise UnavailableError("The dataplane has not answered in time. Try again.")
            if self._latest is old or not self._latest:
                raise UnavailableError("The dataplane is not running; the status says why.")
            return self._latest

    def next_rates(self) -> Rates:
        """With every port."""
        self.next_sample()
        earlier, later = self._latest_readings
        return rates_between(earlier, later)

    def _wake_callers(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _tick(self, earlier: Reading, later: Reading, *, is_first: bool, is_sample: bool) -> Tick:
        is_still = not (is_first or is_sample) and _is_still(earlier, later)
        if is_still and (tick := self._still):  # it would only come to the same zeros
            return replace(tick, point=tick.point.model_copy(update={"time": _now()}))
        rates = rates_between(earlier, later, most_ports=_BUSIEST_PORTS)
        tunnels = all_tunnels_between(earlier, later)
        follows_gap = is_first or rates.seconds > _GAP_SECONDS
        point = _point(rates, tunnels, None if follows_gap else self._unbroken_since)
        tick = Tick(point, rates, tunnels, not is_sample and _is_quiet(point))
        self._unbroken_since, self._still = point.unbroken_since, tick if is_still else None
        return tick

    def _take(self, readings: Sequence[Reading], *, is_sample: bool) -> Tick:
        earlier, later = readings[-2], readings[-1]
        tick = self._tick(earlier, later, is_first=len(readings) == 2, is_sample=is_sample)
        point, rates, sample = tick.point, tick.rates, self._latest
        if is_sample:
            verdict = self._judge(rates_between(_first_judged(readings), later, most_ports=0))
            sample = Sample.model_construct(point=point, rates=rates, verdict=verdict)
            self._latest_readings = earlier, later
        with self._changed:
            while self._points and self._points[-1].time >= point.time:
                self._points.pop()  # the clock has been set back
            self._points.append(point)
            while self._points[0].time < point.time - HISTORY_SECONDS:
                self._points.popleft()
            if is_sample:
                self._latest = sample
                self._changed.notify_all()
        self._record(tick)
        return tick
