"""The most that a gateway takes, by protocol, size, direction, flows and tunnels; beside VPP."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmark.contest import OWN, Contest, without_setting
from benchmark.figures import Finding, Point
from benchmark.generator import (
    DIRECTIONS,
    IMIX,
    JUMBO_MTU,
    USUAL_MTU,
    Cores,
    Plan,
    Shape,
    Target,
    generator,
)
from benchmark.rounds import Effort, figure_of, ratios
from benchmark.targets import Remote, targets_for
from benchmark.wgload import RIG_LIMIT, Case, is_rig_the_limit

SIZES: tuple[int | str, ...] = (46, 128, 256, 576, 1024, USUAL_MTU, IMIX)
MAIN_SIZES: tuple[int | str, ...] = (46, 576, USUAL_MTU, IMIX)
MANY_FLOWS = 1024
_ONE_WAY = DIRECTIONS[:2]


class Series(NamedTuple):
    """Cases that one start of a gateway serves."""

    words: str  # in the names of its groups
    is_esp: bool = False
    is_cold: bool = False
    mtu: int = USUAL_MTU
    zen_5_targets: Sequence[float] = ()  # times VPP, at MAIN_SIZES

    def plan(self, shapes: Sequence[Shape]) -> Plan:
        peers = 0 if self.is_esp else max(shape.tunnels for shape in shapes)
        return replace(Plan.of(peers, self.mtu), is_esp=self.is_esp, is_cold=self.is_cold)

    def target(self, shape: Shape) -> float | None:
        targets = dict(zip(MAIN_SIZES, self.zen_5_targets, strict=False))
        applies = is_zen_5() and shape.direction in _ONE_WAY and shape.tunnels == 1
        return targets.get(shape.size) if applies else None


SERIES = {
    "wireguard": Series("", zen_5_targets=(4, 2.1, 1.7, 2.4)),
    "peers": Series(""),  # apart, as VPP's timers for a thousand would take from its rate with one
    "jumbo": Series("", mtu=JUMBO_MTU),
    "cold": Series(" from cold buffers", is_cold=True),
    "esp": Series(" with ESP", is_esp=True, zen_5_targets=(1.7, 1.3, 1.2, 1.4)),
    "esp-cold": Series(" with ESP from cold buffers", is_esp=True, is_cold=True),
}


@cache
def is_zen_5() -> bool:
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    facts = dict(re.findall(r"^(.*?)\s*: (.*)", first, re.MULTILINE))
    is_family = (facts.get("vendor_id"), facts.get("cpu family")) == ("AuthenticAMD", "26")
    return is_family and int(facts["model"]) >> 4 in (0, 1, 2, 4, 6, 7)  # the others are Zen 6


def _every(*choices: Sequence[Any]) -> list[Shape]:
    return [Shape(*each) for each in product(*choices)]


def _shapes(effort: Effort, sizes: Sequence[int]) -> dict[str, list[Shape]]:
    if effort.is_tiny:
        return {
            "peers": [
                Shape("encrypt", 46),
                Shape("decrypt", USUAL_MTU),
                Shape("both", IMIX, 64, 5),
            ],
            "jumbo": [Shape("both", JUMBO_MTU)],
            "esp-cold": _every(_ONE_WAY, [IMIX]),
        }
    ways, every = DIRECTIONS if effort.is_full else _ONE_WAY, sizes or SIZES
    main, few = (every, every) if sizes or effort.is_full else (MAIN_SIZES, (46, USUAL_MTU))
    one_flow = _every(_ONE_WAY, every)
    return {
        "wireguard": one_flow + _every(["both"], main) + _every(ways, main, [MANY_FLOWS]),
        "peers": _every(ways, few, [MANY_FLOWS], (100, 1000)),
        "jumbo": _every(DIRECTIONS, [JUMBO_MTU]),
        "cold": _every(_ONE_WAY, main),
        "esp": one_flow + _every(_ONE_WAY, main, [MANY_FLOWS]),
        "esp-cold": _every(_ONE_WAY, main),
    }


@contextmanager
def _loading(
    target: Target, plan: Plan, cores: Cores, effort: Effort
) -> Iterator[Callable[[Shape], Case]]:
    with generator(target, plan, cores, 3, 20 * effort.scale) as rig:
        # VPP drops until it knows its next hop, and initiates to every peer with no session.
        rig.load(Shape("encrypt", SIZES[0], tunnels=max(len(plan.peers), 1)))
        yield rig.load


def _remarks(cases: Sequence[Case]) -> list[str]:
    offered = sum(case["offered"] for case in cases)
    found = [
        f"{count / offered:.4%} {fault}"
        for fault in ("lost", "reordered")
        if (count := sum(case[fault] for case in cases))
    ]
    if any(map(is_rig_the_limit, cases)):
        found.append(RIG_LIMIT)
    return found


def _point(series: Series, name: str, shape: Shape) -> Point | None:
    line = f"{name}, {shape.way}"
    if shape.flows == 1 and shape.size != IMIX:
        title = f"Rate by packet size{series.words}"
        return Point(plot=title, series=line, x=shape.size, x_label="Inner bytes")
    if shape.flows > 1 and shape.size == SIZES[0] and not series.is_esp:
        title = f"Rate by tunnels, {shape.packets}"
        return Point(plot=title, series=line, x=shape.tunnels, x_label="Tunnels")
    return None


def _rates(cases: Sequence[Case]) -> list[float]:
    return [case["mpps_median"] for case in cases]


def _figures(series: Series, shape: Shape, found: dict[str, list[Case]]) -> Iterator[Finding]:
    group = f"The most that it takes{series.words}, {shape.way}"
    slowest_first = sorted(found, key=lambda full: (full != OWN, median(_rates(found[full]))))
    fastest = {without_setting(full): full for full in slowest_first}
    cases = {name: found[full] for name, full in fastest.items()}
    rates = {name: _rates(rounds) for name, rounds in cases.items()}
    for name, rounds in cases.items():
        remarks = (fastest[name].removeprefix(name).strip(", "), *_remarks(rounds))
        yield figure_of(
            rates[name],
            group=group,
            name=f"{shape}: {name}",
            unit="Mpps",
            note="; ".join(filter(None, remarks)) or None,
            point=_point(series, name, shape),
        )
    own, *rivals = cases
    is_rigs = any(is_rig_the_limit(case) for rounds in cases.values() for case in rounds)
    over = {rival: ratios(rates[own], rates[rival]) for rival in rivals if all(rates[rival])}
    if cases[own][0]["same_core"] and not series.is_esp:
        over["libsodium"] = [case["ratio"] for case in cases[own]]
    for other, values in over.items():
        yield figure_of(
            values,
            group=group,
            name=f"{shape}: {own} over {other}",
            unit="x",
            better="higher",
            at_least=series.target(shape) if other == "VPP" else None,
            note=RIG_LIMIT if is_rigs else None,
        )


def measure(
    effort: Effort, remote: Remote | None, chosen: Sequence[str], sizes: Sequence[int]
) -> Iterator[Finding]:
    """`chosen` narrows it to those series, and `sizes` takes the place of theirs."""
    targets, remarks = targets_for(remote)
    yield from remarks
    cores = Cores.apart() if remote else Cores.shared()
    for name, shapes in _shapes(effort, sizes).items():
        series = SERIES[name]
        plan = series.plan(shapes)
        if name not in (chosen or SERIES) or not targets[0].serves(plan):
            continue
        contest = Contest[Shape, Case](f"sweep, {name}", effort.rounds, shapes)
        yield from contest.run(
            {t.name: partial(_loading, t, plan, cores, effort) for t in targets if t.serves(plan)}
        )
        for shape in shapes:
            yield from _figures(series, shape, contest.readings(shape))
