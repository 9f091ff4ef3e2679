"""Load at set rates: RFC 2544's search, the curve past overload, delay, and each stage's cycles."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmark.contest import Contest, without_setting
from benchmark.figures import Finding, Point
from benchmark.generator import (
    DIRECTIONS,
    IMIX,
    USUAL_MTU,
    Cores,
    Generator,
    Plan,
    Shape,
    Target,
    generator,
)
from benchmark.rounds import Effort, figure_of, ratios
from benchmark.targets import Remote, targets_for
from benchmark.wgload import RIG_LIMIT, Case, is_rig_the_limit

FULL_SIZES: tuple[int | str, ...] = (46, 576, USUAL_MTU, IMIX)
TOLERANCES = {"no loss": 0.0, "0.5% loss": 0.005}
LOADS = (0.1, 0.5, 0.75, 0.9, 1.1, 1.5, 2)  # of the most that it takes
TIMED_LOADS = LOADS[:4]
PERCENTILES = {"p50": "median", "p99": "99%", "p999": "99.9%"}


@dataclass(frozen=True)
class Findings:
    peak: Case
    cycles: dict[str, float]  # a packet, by stage
    best: dict[str, Case | None]  # by tolerance
    curve: dict[float, Case]  # by load


def fell_behind(case: Case) -> bool:
    """Whether the rig could not offer the rate, or take what came back."""
    return bool(case["mpps_offered"] < 0.95 * case["mpps_asked"] or case["missed"])


def search(
    trial: Callable[[float], Case], most: float, tolerance: float, steps: int
) -> Case | None:
    """The fastest trial that lost no more than that share. Each step halves what is in doubt."""
    low, high, best = 0.0, most, None
    for _ in range(steps):
        case = trial((low + high) / 2)
        if case["lost"] <= tolerance * case["offered"]:
            low, best = case["mpps_asked"], case
        else:
            high = case["mpps_asked"]
    return best


def _meters(rig: Generator) -> Counter[str]:
    meters: Counter[str] = Counter()
    for thread in rig.gateway.telemetry()["threads"] if rig.gateway.telemetry else []:
        for stage, meter in thread["stages"].items():
            meters.update({stage: meter["busy"] - meter["driver"], "memif": meter["driver"]})
    return meters


def _examine(rig: Generator, shape: Shape, effort: Effort) -> Findings:
    before = _meters(rig)
    peak = rig.load(shape)
    cycles = {name: spent / peak["offered"] for name, spent in (_meters(rig) - before).items()}
    most, steps = peak["mpps_median"], 2 if effort.is_tiny else 8 if effort.is_full else 6
    trial = partial(rig.load, shape)
    return Findings(
        peak,
        cycles,
        {name: search(trial, 1.2 * most, share, steps) for name, share in TOLERANCES.items()},
        {load: trial(load * most) for load in LOADS},
    )


@contextmanager
def _examining(target: Target, plan: Plan, effort: Effort) -> Iterator[Callable[[Shape], Findings]]:
    with generator(target, plan, Cores.apart(), 3, 150 * effort.scale) as rig:
        yield partial(_examine, rig, effort=effort)


def _throughputs(group: str, found: dict[str, list[Findings]]) -> Iterator[Finding]:
    own, *rivals = found
    for tolerance in TOLERANCES:
        rates, notes = {}, {}
        for name, rounds in found.items():
            cases = [each.best[tolerance] for each in rounds]
            rates[name] = [case["mpps_offered"] if case else 0 for case in cases]
            notes[name] = RIG_LIMIT if any(map(fell_behind, filter(None, cases))) else None
            yield figure_of(
                rates[name],
                group=group,
                name=f"{name}: the most with {tolerance}",
                unit="Mpps",
                note=notes[name],
            )
        for rival in (rival for rival in rivals if all(rates[rival])):
            name = f"{own} over {rival}, with {tolerance}"
            yield figure_of(
                ratios(rates[own], rates[rival]),
                group=group,
                name=name,
                unit="x",
                better="higher",
                note=notes[own] or notes[rival],
            )


def _curve(group: str, name: str, shape: Shape, rounds: list[Findings]) -> Iterator[Finding]:
    for load in LOADS:
        cases = [each.curve[load] for each in rounds]
        offered = median(case["mpps_offered"] for case in cases)
        at = partial(Point, x=offered, x_label="Offered Mpps")
        yield figure_of(
            [case["mpps_delivered"] for case in cases],
            group=group,
            name=f"{name} at {load:.0%} of its most: delivered",
            unit="Mpps",
            note=f"{offered:.3g} offered"
            + (f"; {RIG_LIMIT}" if any(map(fell_behind, cases)) else ""),
            point=at(plot=f"Past overload, {shape}", series=f"{name}, {shape.way}"),
        )
        for key, words in PERCENTILES.items() if load in TIMED_LOADS else ():
            point = at(plot=f"Delay, {shape.way} {shape}", series=f"{name}, {words}")
            yield figure_of(
                [case["delay_us"][key] for case in cases],
                group=group,
                name=f"{name} at {load:.0%} of its most: delay, {words}",
                unit="us",
                point=point if key != "p999" else None,
            )


def _shapes(effort: Effort) -> list[Shape]:
    if effort.is_tiny:
        return [Shape("both", IMIX)]
    if effort.is_full:
        return [Shape(way, size) for way in DIRECTIONS for size in FULL_SIZES]
    return [Shape(way, size) for way in DIRECTIONS[:2] for size in (46, USUAL_MTU)]


def measure(effort: Effort, remote: Remote | None) -> Iterator[Finding]:
    targets, remarks = targets_for(remote)
    yield from remarks
    shapes = _shapes(effort)
    plan = Plan.of(1)
    contest = Contest[Shape, Findings]("loss", effort.rounds, shapes)
    yield from contest.run(
        {t.name: partial(_examining, t, plan, effort) for t in targets if t.serves(plan)}
    )
    for shape in shapes:
        group = f"At set rates, {shape.way} {shape}"
        by_name = {without_setting(name): found for name, found in contest.readings(shape).items()}
        yield from _throughputs(group, by_name)
        for name, rounds in by_name.items():
            yield figure_of(
                [each.peak["mpps_median"] for each in rounds],
                group=group,
                name=f"{name}: the most that it takes",
                unit="Mpps",
                note=RIG_LIMIT if any(is_rig_the_limit(each.peak) for each in rounds) else None,
            )
            for stage in rounds[0].cycles:
                yield figure_of(
                    [each.cycles[stage] for each in rounds],
                    group=group,
                    name=f"{name}: a packet in {stage}",
                    unit="cycles",
                    point=Point(plot=f"Cycles a packet, {shape}", series=shape.way, x=stage),
                )
            yield from _curve(group, name, shape, rounds)
