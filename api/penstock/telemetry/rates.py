"""Rates, from the counters in penstockd's `telemetry` replies; see docs/control-socket.md."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import accumulate
from typing import Any

from penstock.config.model import MAX_PORTS
from penstock.errors import PenstockError
from penstock.hardware.placement import STAGES

Reading = Mapping[str, Any]

_COUNTERS = ("rx_packets", "rx_bytes", "tx_packets", "tx_bytes")


class UnrelatedReadingsError(PenstockError):
    """They are out of order, or the dataplane was restarted between them."""

    def __init__(self) -> None:
        super().__init__("The telemetry readings are not successive ones of one dataplane.")


@dataclass(frozen=True)
class Shares:
    """Of the time; they add up to 1."""

    busy: float
    stalled: float
    idle: float


@dataclass(frozen=True)
class Cost:
    """Of one packet. The time in a port's driver is apart from the rest."""

    cycles: float
    ns: float
    driver_cycles: float
    driver_ns: float


@dataclass(frozen=True)
class StageRates:
    threads: int
    time: Shares  # the mean of its threads
    packets_per_second: float
    batches_per_second: float
    cost: Cost | None  # None without packets


@dataclass(frozen=True)
class CoreRates:
    threads: int
    time: Shares
    stages: dict[str, StageRates]  # this core's part of each


@dataclass(frozen=True)
class ThreadRates:
    core: int
    stages: dict[str, Shares]


@dataclass(frozen=True)
class QueueRates:
    unit: str
    room: int
    fill: int
    peak: int
    stalls_per_second: float
    delay_us: float | None  # a batch's mean wait; only before a stage, and only with traffic


@dataclass(frozen=True)
class Latency:
    """Time in the gateway. A percentile is the end of its bucket; in the last, the beginning."""

    mean_us: float
    p50_us: int
    p90_us: int
    p99_us: int
    max_us: int


@dataclass(frozen=True)
class TrafficRates:
    rx_packets_per_second: float
    rx_bits_per_second: float
    tx_packets_per_second: float
    tx_bits_per_second: float


@dataclass(frozen=True)
class Balance:
    """Packets since the dataplane started: `entered = left + dropped + under_way`."""

    entered: int  # received, or made by the gateway
    left: int  # transmitted, or meant for the gateway
    dropped: int

    @property
    def under_way(self) -> int:
        """Under load it can be a few batches off, either way: the counters are read in turn."""
        return self.entered - self.left - self.dropped


@dataclass(frozen=True)
class Rates:
    seconds: float
    stages: dict[str, StageRates]
    cores: dict[int, CoreRates]
    threads: list[ThreadRates]
    queues: dict[str, QueueRates]
    latency: Latency | None  # None without packets
    devices: dict[str, TrafficRates]  # with the frames that none of their ports took
    ports: dict[str, TrafficRates]
    tunnels: dict[str, TrafficRates]
    drops_per_second: dict[str, float]  # every reason
    balance: Balance

    @property
    def received_per_second(self) -> float:
        return sum(device.rx_packets_per_second for device in self.devices.values())

    @property
    def sent_per_second(self) -> float:
        return sum(device.tx_packets_per_second for device in self.devices.values())


def rates_between(
    earlier: Reading, later: Reading, skipped: Iterable[Reading] = (), most_ports: int = MAX_PORTS
) -> Rates:
    """Each reading resets the queues' peaks, so pass any taken in between as `skipped`. Of more
    than `most_ports`, it has so many of the busiest, and each device's first."""
    span = _Span(earlier, later)
    cores = sorted({thread["core"] for thread in later["threads"]})
    return Rates(
        seconds=span.seconds,
        stages=span.stages(span.threads),
        cores={core: span.core(core) for core in cores},
        threads=[span.thread(thread) for thread in span.threads],
        queues=span.queues([*skipped, later]),
        latency=_latency(earlier["latency"], later["latency"]),
        devices=span.traffic("devices"),
        ports=span.traffic("ports", span.busiest_ports(most_ports)),
        tunnels=span.traffic("tunnels") | span.traffic("ipsec"),
        drops_per_second={
            reason: count / span.seconds
            for reason, count in _growth(earlier["drops"], later["drops"]).items()
        },
        balance=balance_of(later),
    )


def all_tunnels_between(earlier: Reading, later: Reading) -> TrafficRates:
    """Unlike `Rates.tunnels`, this is known of brief readings too."""
    seconds = (later["cycles"] - earlier["cycles"]) / later["cycles_per_second"]
    return _traffic_rates(earlier["all_tunnels"], later["all_tunnels"], seconds)


def first_ports(reading: Reading) -> dict[str, str]:
    """By device, the port under which the API and the metrics tell what all of its ports share."""
    return {port["device"]: port["name"] for port in reversed(reading["ports"])}


def queue_names(reading: Reading) -> dict[str, str]:
    """As users know them, by the dataplane's."""
    own = {queue["name"]: queue["name"] for queue in reading["queues"]}
    return own | {f"device:{device}": f"port:{p}" for device, p in first_ports(reading).items()}


def balance_of(reading: Reading) -> Balance:
    packets = reading["packets"]
    return Balance(
        entered=packets["received"] + packets["created"],
        left=packets["transmitted"] + packets["consumed"],
        dropped=packets["dropped"],
    )


@dataclass(frozen=True)
class _ThreadGrowth:
    core: int
    time: dict[str, int]
    stages: dict[str, dict[str, int]]


class _Span:
    """The time between two readings."""

    def __init__(self, earlier: Reading, later: Reading) -> None:
        self._earlier, self._later = earlier, later
        self._cycles: int = later["cycles"] - earlier["cycles"]
        if self._cycles <= 0 or _layout(earlier) != _layout(later):
            raise UnrelatedReadingsError
        self.seconds: float = self._cycles / later["cycles_per_second"]
        self._ns_per_cycle: float = 1e9 / later["cycles_per_second"]
        self.threads = [
            _ThreadGrowth(
                new["core"],
                _growth(old, new, ("busy", "stalled", "idle")),
                {name: _growth(old["stages"][name], s) for name, s in new["stages"].items()},
            )
            for old, new in zip(earlier["threads"], later["threads"], strict=True)
        ]

    def stages(self, threads: Sequence[_ThreadGrowth]) -> dict[str, StageRates]:
        return {name: self._stage(parts) for name in STAGES if (parts := _parts(threads, name))}

    def core(self, core: int) -> CoreRates:
        threads = [thread for thread in self.threads if thread.core == core]
        time = _shares(_sum([thread.time for thread in threads]), self._cycles)
        return CoreRates(len(threads), time, self.stages(threads))

    def thread(self, thread: _ThreadGrowth) -> ThreadRates:
        stages = {name: _shares(time, self._cycles) for name, time in thread.stages.items()}
        return ThreadRates(thread.core, stages)

    def queues(self, readings: Sequence[Reading]) -> dict[str, QueueRates]:
        before = _by_name(self._earlier["queues"])
        seen = [_by_name(reading["queues"]) for reading in readings]
        shown_as = queue_names(self._later)
        return {
            shown_as[name]: QueueRates(
                unit=queue["unit"],
                room=queue["room"],
                fill=queue["fill"],
                peak=max(queues[name]["peak"] for queues in seen if name in queues),
                stalls_per_second=(queue["stalls"] - before[name]["stalls"]) / self.seconds,
                delay_us=self._delay_us(name),
            )
            for name, queue in seen[-1].items()
        }

    def busiest_ports(self, most: int) -> Sequence[Reading]:
        ports: Sequence[Reading] = self._later["ports"]
        if len(ports) <= most:
            return ports
        before = {old["name"]: _packets(old) for old in self._earlier["ports"]} if most else {}
        busiest = nlargest(most, ports, key=lambda new: _packets(new) - before.get(new["name"], 0))
        chosen = {port["name"] for port in busiest}.union(first_ports(self._later).values())
        return [port for port in ports if port["name"] in chosen]

    def traffic(self, kind: str, only: Sequence[Reading] | None = None) -> dict[str, TrafficRates]:
        # A tunnel has a number, which outlasts a rename.
        before = {old.get("number", old["name"]): old for old in self._earlier.get(kind, ())}
        rates = {}
        for name, new in _by_name(only or self._later.get(kind, ())).items():
            old = before.get(new.get("number", name))
            # A tunnel that was added, or added again, has counted from zero.
            if not old or any(new[counter] < old[counter] for counter in _COUNTERS):
                old = dict.fromkeys(_COUNTERS, 0)
            rates[name] = _traffic_rates(old, new, self.seconds)
        return rates

    def _stage(self, parts: Sequence[Mapping[str, int]]) -> StageRates:
        total = _sum(parts)
        return StageRates(
            threads=len(parts),
            time=_shares(total, self._cycles * len(parts)),
            packets_per_second=total["packets"] / self.seconds,
            batches_per_second=total["batches"] / self.seconds,
            cost=self._cost(total) if total["packets"] else None,
        )

    def _cost(self, total: Mapping[str, int]) -> Cost:
        own = max(total["busy"] - total["driver"], 0) / total["packets"]
        driver = total["driver"] / total["packets"]
        return Cost(own, own * self._ns_per_cycle, driver, driver * self._ns_per_cycle)

    def _delay_us(self, stage: str) -> float | None:
        parts = _parts(self.threads, stage)
        if not (batches := sum(part["batches"] for part in parts)):
            return None
        return sum(part["waited"] for part in parts) / batches * self._ns_per_cycle / 1000


def _traffic_rates(old: Reading, new: Reading, seconds: float) -> TrafficRates:
    rx, rx_bytes, tx, tx_bytes = ((new[c] - old[c]) / seconds for c in _COUNTERS)
    return TrafficRates(rx, 8 * rx_bytes, tx, 8 * tx_bytes)


def _packets(traffic: Mapping[str, int]) -> int:
    return traffic["rx_packets"] + traffic["tx_packets"]


def _shares(time: Mapping[str, int], cycles: int) -> Shares:
    """Work is charged when it ends, and threads on one core overlap: either can exceed the span."""
    busy = min(time["busy"], cycles)
    stalled = min(time["stalled"], cycles - busy)
    return Shares(busy / cycles, stalled / cycles, (cycles - busy - stalled) / cycles)


def _latency(earlier: Reading, later: Reading) -> Latency | None:
    counts = (new - old for old, new in zip(earlier["packets"], later["packets"], strict=True))
    up_to = list(accumulate(counts))
    if (packets := up_to[-1]) <= 0:
        return None
    ends: list[int] = [*later["below_us"], later["below_us"][-1]]
    p50, p90, p99, most = (ends[bisect_left(up_to, packets * p / 100)] for p in (50, 90, 99, 100))
    return Latency((later["total_us"] - earlier["total_us"]) / packets, p50, p90, p99, most)


def _growth(old: Reading, new: Reading, counters: Iterable[str] = ()) -> dict[str, int]:
    growth = {name: new[name] - old[name] for name in counters or new}
    if any(count < 0 for count in growth.values()):
        raise UnrelatedReadingsError
    return growth


def _layout(reading: Reading) -> object:
    """What only a restart changes."""
    seats = [(thread["core"], set(thread["stages"])) for thread in reading["threads"]]
    return seats, [queue["name"] for queue in reading["queues"]]


def _parts(threads: Sequence[_ThreadGrowth], stage: str) -> list[dict[str, int]]:
    return [thread.stages[stage] for thread in threads if stage in thread.stages]


def _sum(parts: Sequence[Mapping[str, int]]) -> dict[str, int]:
    return {name: sum(part[name] for part in parts) for name in parts[0]}


def _by_name(entries: Iterable[Reading]) -> dict[str, Reading]:
    return {entry["name"]: entry for entry in entries}
