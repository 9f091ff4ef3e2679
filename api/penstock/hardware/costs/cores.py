"""What the cores can do, in Mpps, from what a packet costs them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from penstock.hardware.costs.calibration import ByStage, Calibration, Direction, reference

Limits = dict[str, float]  # Mpps, by what sets it

IMIX = (46,) * 7 + (576,) * 4 + (1420,)
IMIX_MEAN_SIZE = round(fmean(IMIX))
# A more involved placement is chosen only for this much more, since the model is no finer.
WORTHWHILE = 1.15
# A cache line takes about 190 ns between two L3 domains, and 50 inside one, as it is calibrated.
FAR_CROSSING = 190 / 50

_CHACHA_BLOCK = 64
# As Pudelko measured them. Most of Linux's receiving is done where the NIC interrupts.
_DRIVER_CYCLES = {"pci": {"rx": 65, "tx": 65}, "linux": {"rx": 400, "tx": 1600}}
_DRIVING_STAGES = {"sealing": ("rx", "tx"), "opening": ("tx", "rx")}  # inside, then outside
_SERIAL_SEATS = (
    [("rx", "classify", "tx")],
    [("rx", "classify"), ("tx",)],
    [("rx",), ("classify",), ("tx",)],
)


class Seat(NamedTuple):
    """A core of a pipeline. Every one does crypto."""

    stages: Collection[str]  # the serial ones that it runs
    domain: int = 0


@dataclass(frozen=True)
class Costs:
    """Nanoseconds, for one size and direction."""

    stages: ByStage  # with the drivers'
    crossing: ByStage
    scaling: float
    # Crossing of what no worker touches, a NIC's descriptors and the buffers' own headers.
    serial_crossing: ByStage = field(default_factory=dict)


def _between(small: ByStage, large: ByStage, share: float) -> ByStage:
    """Past the ends too, where a cost never falls with the size."""
    return {
        stage: max(cost + (large[stage] - cost) * share, min(cost, large[stage]))
        for stage, cost in small.items()
    }


def crossing_of(
    calibration: Calibration, size: int, direction: Direction, *, in_driver: bool = False
) -> ByStage:
    measured = calibration if calibration.scaling else reference(calibration.crypto)
    small, large = ends = measured.ends(direction)
    least, most = (end.driver_crossing if in_driver else end.crossing for end in ends)
    assert least and most
    return _between(least, most, (size - small.size) / (large.size - small.size))


def port_of_stage(direction: Direction, kinds: tuple[str, str]) -> dict[str, str]:
    """The kind of port that `rx` and `tx` each drive."""
    return dict(zip(_DRIVING_STAGES[direction], kinds, strict=True))


def copying_ns(calibration: Calibration, size: int, direction: Direction) -> ByStage:
    """A memif port's driver, which does little else."""
    small, large = calibration.ends(direction)
    return _between(small.memif, large.memif, (size - small.size) / (large.size - small.size))


def nominal_drivers(
    calibration: Calibration, size: int, direction: Direction, kinds: tuple[str, str]
) -> ByStage:
    """The calibration's figure for memif, and the published ones for other ports."""
    memif = copying_ns(calibration, size, direction)
    return {
        stage: memif[stage] if kind == "memif" else _DRIVER_CYCLES[kind][stage] / calibration.ghz
        for stage, kind in port_of_stage(direction, kinds).items()
    }


def costs_of(
    calibration: Calibration,
    size: int,
    direction: Direction,
    kinds: tuple[str, str] | None,
    drivers: ByStage | None = None,
) -> Costs:
    """`kinds` are those of the inside port and the outside one; None leaves the drivers out.

    `drivers` takes the place of their nominal costs.
    """

    def work(length: int) -> float:
        if calibration.crypto == "libsodium":
            return calibration.sodium_ns(length)
        return -(-length // _CHACHA_BLOCK)

    small, large = calibration.ends(direction)
    by_bytes = (size - small.size) / (large.size - small.size)
    by_work = (work(size) - work(small.size)) / (work(large.size) - work(small.size))
    stages = _between(small.stages, large.stages, min(by_bytes, 1))
    stages["crypto"] = _between(small.stages, large.stages, by_work)["crypto"]
    crossing = crossing_of(calibration, size, direction)
    for_headers = crossing_of(calibration, size, "sealing", in_driver=True)
    for_a_copy = crossing_of(calibration, size, "opening", in_driver=True)["rx"]
    serial_crossing = {}
    if kinds:
        drivers = drivers or nominal_drivers(calibration, size, direction, kinds)
        for stage, kind in port_of_stage(direction, kinds).items():
            stages[stage] += drivers[stage]
            if kind == "pci":
                serial_crossing[stage] = for_headers[stage]
            else:
                crossing[stage] += for_a_copy if kind == "memif" else for_headers[stage]

    scaling = calibration.scaling or reference(calibration.crypto).scaling
    assert scaling
    return Costs(stages, crossing, scaling, serial_crossing)


def imix_costs(calibration: Calibration, direction: Direction, kinds: tuple[str, str]) -> Costs:
    """Of its mean packet."""
    each = [costs_of(calibration, size, direction, kinds) for size in IMIX]

    def mean(rows: Sequence[ByStage]) -> ByStage:
        return {stage: fmean(row[stage] for row in rows) for stage in rows[0]}

    return Costs(
        mean([c.stages for c in each]),
        mean([c.crossing for c in each]),
        each[0].scaling,
        mean([c.serial_crossing for c in each]),
    )


def instance_limits(costs: Costs, instances: int) -> Limits:
    """Of `single`, or of `rss` with so many cores that have traffic."""
    scaling = costs.scaling if instances > 1 else 1
    return {"cores": 1000 * instances * scaling / sum(costs.stages.values())}


def _far_share(costs: Costs, seats: Sequence[Seat]) -> float:
    """Of the packets, when all cores are busy."""
    (home,) = {seat.domain for seat in seats if seat.stages}
    far = sum(seat.domain != home for seat in seats)
    near_ns, far_ns = (sum(_with_crossing(costs, dearer).values()) for dearer in (1, FAR_CROSSING))
    far_rate = min(far / _with_crossing(costs, FAR_CROSSING)["crypto"], len(seats) / far_ns)
    near_rate = (len(seats) - far_rate * far_ns) / near_ns
    return far_rate / (far_rate + near_rate)


def _with_crossing(costs: Costs, dearer: float, serial_dearer: float = 1) -> ByStage:
    # A batch that is encrypted where it was received pays as much: its buffers were last elsewhere.
    return {
        stage: ns
        + costs.crossing[stage] * dearer
        + costs.serial_crossing.get(stage, 0) * serial_dearer
        for stage, ns in costs.stages.items()
    }


def pipeline_limits(costs: Costs, seats: Sequence[Seat]) -> Limits:
    """A packet that visits another L3 domain pays more for crossing, in every stage."""
    if len(seats) == 1:
        return instance_limits(costs, 1)
    if len({seat.domain for seat in seats if seat.stages}) > 1:
        ns = _with_crossing(costs, FAR_CROSSING, FAR_CROSSING)
    else:
        ns = _with_crossing(costs, 1 + _far_share(costs, seats) * (FAR_CROSSING - 1))
    limits = {"cores": 1000 * len(seats) * costs.scaling / sum(ns.values())}
    for stages in (seat.stages for seat in seats if seat.stages):
        limits[max(stages, key=ns.__getitem__)] = (
            1000 * costs.scaling / sum(map(ns.__getitem__, stages))
        )
    return limits


def seats_for(cores: int, serial_cores: int, far_cores: int = 0) -> list[Seat]:
    return [
        *map(Seat, _SERIAL_SEATS[serial_cores - 1]),
        *[Seat(())] * (cores - serial_cores - far_cores),
        *[Seat((), domain=1)] * far_cores,
    ]


def pipeline_rate(costs: Costs, cores: int, serial_cores: int, far_cores: int = 0) -> float:
    return min(pipeline_limits(costs, seats_for(cores, serial_cores, far_cores)).values())


def serial_choices(cores: int, far_cores: int = 0) -> range:
    """How many of them may be for the serial stages. One is left for a worker."""
    return range(1, min(max(cores - max(far_cores, 1), 1), len(_SERIAL_SEATS)) + 1)
