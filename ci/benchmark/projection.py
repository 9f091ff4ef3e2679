"""What the model makes of one tunnel on a 100 Gbit/s line of IMIX. None of it is measured."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

from benchmark.figures import Condition, Figure, Finding
from penstock.hardware.costs import cores
from penstock.hardware.costs.calibration import Calibration, Direction
from penstock.hardware.costs.choice import choose_for
from penstock.sizing import wires
from penstock.sizing.forecast import LIMITS_IN_WORDS
from penstock.sizing.views import MOST_CORES

LINE_GBPS, TARGET_CORES = 100, 8
LINE_MPPS = wires.line_mpps(LINE_GBPS, fmean(map(wires.outside_frame, cores.IMIX)))
_NICS = ("pci", "pci")
_WAYS: dict[Direction, str] = {"sealing": "encrypting", "opening": "decrypting"}


def _nearest(calibrations: Sequence[Calibration]) -> Calibration:
    """Each size and direction from the round in which the two cores were closest."""
    ends: dict[str, object] = {
        direction: tuple(
            min(points, key=lambda point: point.line_ns or 0)
            for points in zip(*(each.ends(direction) for each in calibrations), strict=True)
        )
        for direction in _WAYS
    }
    return calibrations[0].model_copy(update=ends)


def _limits(calibration: Calibration, direction: Direction, count: int) -> cores.Limits:
    """In one L3 domain, seated as `auto` would."""
    serial = choose_for(calibration.crypto, _NICS, count, 0).serial_cores
    costs = cores.imix_costs(calibration, direction, _NICS)
    return cores.pipeline_limits(costs, cores.seats_for(count, serial))


def _rate_figure(group: str, name: str, limits: cores.Limits, target: float | None) -> Figure:
    limit = min(limits, key=limits.__getitem__)
    each = ", ".join(f"{name} {mpps:.3g}" for name, mpps in limits.items())
    return Figure(
        group=group,
        name=name,
        value=LINE_GBPS * limits[limit] / LINE_MPPS,
        unit="Gbit/s",
        at_least=target,
        note=f"a projection; the limit is {LIMITS_IN_WORDS[limit]} (Mpps: {each})",
    )


def figures(calibrations: Sequence[Calibration]) -> Iterator[Finding]:
    calibration = _nearest([each for each in calibrations if each.scaling] or calibrations)
    basis = f"{LINE_MPPS:.3g} Mpps fill the line; the NICs' drivers are assumed"
    if calibration.line_ns:
        basis += f"; a cache line took {calibration.line_ns:.0f} ns"
        basis += ", so this is for far cores" if calibration.was_far else ""
    yield Condition("Projection", basis)
    for direction, way in _WAYS.items():
        group = f"Projection: one tunnel of IMIX on a {LINE_GBPS} Gbit/s line, {way}"
        limits = partial(_limits, calibration, direction)
        yield _rate_figure(group, f"On {TARGET_CORES} cores", limits(TARGET_CORES), LINE_GBPS)
        yield _rate_figure(group, f"On {MOST_CORES} cores", limits(MOST_CORES), None)
        enough = (n for n in range(1, MOST_CORES + 1) if min(limits(n).values()) >= LINE_MPPS)
        if count := next(enough, None):
            yield Figure(
                group=group,
                name="Cores that fill it",
                value=count,
                unit="cores",
                at_most=TARGET_CORES,
                note="a projection",
            )
