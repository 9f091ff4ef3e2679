"""What the ports' drivers cost a packet: as the gateway's traffic has shown, or else assumed."""

import threading
from bisect import bisect
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean

from pydantic import BaseModel

from penstock.config.model import Document
from penstock.hardware.costs import cores
from penstock.hardware.costs.calibration import ByStage, Calibration, Direction
from penstock.sizing.views import DriverCost

# Below this each packet meets cold caches and has a system call to itself, unlike under load.
LEAST_PACKETS_PER_SECOND = 5000
_LEAST_INTERVALS, _KEPT_INTERVALS = 5, 25
_SIZE_BOUNDS = (256, 768)
_LOAD_BOUNDS = (0.25, 0.5, 0.75)
_OUTDATED_SECONDS = 86_400  # after which a heavier load gives way to a later one
# Far above the published figure: the packet thread's system call runs the rest of the kernel's
# path, and wakes whoever receives. It is the costly end of what saturated gateways have shown.
_ASSUMED_LINUX_NS = {"rx": 200.0, "tx": 7000.0}


class Interval(BaseModel):
    """One sample's worth of traffic."""

    time: float
    devices: str
    direction: Direction  # of most of the tunnels' bytes
    size: float  # the mean, of what was received
    load: float  # of the busiest core
    packets_per_second: float  # sent
    ns: ByStage


@dataclass(frozen=True)
class Measurement:
    time: float
    direction: Direction
    size: int
    packets_per_second: float
    ns: ByStage


def devices_of(document: Document) -> str:
    """A measurement holds for as long as these stay the same."""
    return " ".join(sorted({f"{port.zone}={port.device}" for port in document.ports}))


def _mean_of(intervals: Sequence[Interval]) -> Measurement:
    weights = [each.packets_per_second for each in intervals]
    return Measurement(
        time=intervals[-1].time,
        direction=intervals[-1].direction,
        size=round(fmean([each.size for each in intervals], weights)),
        packets_per_second=fmean(weights),
        ns={
            stage: fmean([each.ns[stage] for each in intervals], weights) for stage in ("rx", "tx")
        },
    )


class DriverMeter:
    """Keeps the latest intervals of each direction, size and load. For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._devices = ""
        self._kept: dict[tuple[Direction, int], dict[int, deque[Interval]]] = {}

    def add(self, interval: Interval) -> None:
        traffic = interval.direction, bisect(_SIZE_BOUNDS, interval.size)
        load = bisect(_LOAD_BOUNDS, interval.load)
        with self._lock:
            if interval.devices != self._devices:
                self._devices, self._kept = interval.devices, {}
            by_load = self._kept.setdefault(traffic, {})
            by_load.setdefault(load, deque(maxlen=_KEPT_INTERVALS)).append(interval)

    def intervals(self) -> list[Interval]:
        with self._lock:
            return [i for by_load in self._kept.values() for kept in by_load.values() for i in kept]

    def measurements(self, devices: str) -> list[Measurement]:
        """For each direction and size, that of the heaviest load, which is most like a full one."""
        found = []
        with self._lock:
            for by_load in self._kept.values() if devices == self._devices else ():
                means = [
                    _mean_of(kept)
                    for _, kept in sorted(by_load.items(), reverse=True)
                    if len(kept) >= _LEAST_INTERVALS
                ]
                latest = max((mean.time for mean in means), default=0)
                found += [mean for mean in means if mean.time > latest - _OUTDATED_SECONDS][:1]
        return found


def _at_size(
    measured: Measurement, calibration: Calibration, size: int, ports: dict[str, str]
) -> ByStage:
    """Every driver but a NIC's copies the packet, which takes longer for a larger one."""
    now, then = (
        cores.copying_ns(calibration, n, measured.direction) for n in (size, measured.size)
    )
    return {
        stage: ns
        if ports[stage] == "pci"
        else max(ns + now[stage] - then[stage], min(ns, now[stage]))
        for stage, ns in measured.ns.items()
    }


def driver_cost(
    calibration: Calibration,
    size: int,
    direction: Direction,
    kinds: tuple[str, str],
    measurements: Sequence[Measurement],
) -> tuple[ByStage, DriverCost]:
    """By the measurement that is most like the question, if there is one."""
    ports = cores.port_of_stage(direction, kinds)
    # The other direction drives the same kinds of port only if inside and outside are alike.
    usable = [each for each in measurements if each.direction == direction or kinds[0] == kinds[1]]
    if usable:
        best = min(usable, key=lambda each: (each.direction != direction, abs(each.size - size)))
        ns = _at_size(best, calibration, size, ports)
        return ns, DriverCost(
            source="measured",
            ns=sum(ns.values()),
            measured_at=datetime.fromtimestamp(round(best.time), UTC),
            measured_mpps=round(best.packets_per_second / 1e6, 4),
            measured_size=best.size,
        )
    ns = cores.nominal_drivers(calibration, size, direction, kinds)
    ns |= {stage: _ASSUMED_LINUX_NS[stage] for stage, kind in ports.items() if kind == "linux"}
    return ns, DriverCost(
        source="calibrated" if set(kinds) == {"memif"} else "assumed",
        ns=sum(ns.values()),
        measured_at=None,
        measured_mpps=None,
        measured_size=None,
    )
