"""As users would see it, with iperf3 and ping: Penstock beside its rivals, and its own settings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal, NamedTuple

from benchmark.contest import Contest
from benchmark.figures import Absent, Condition, Finding, Point
from benchmark.rounds import Effort, figure_of, ratios
from benchmark.sites import Measures, Sites, power_meters
from benchmark.vpns import ESP_IN_UDP, PENSTOCK, RAW_ESP, Vpn, line_up, penstock_wireguard
from lab.bench import Bench


class Measure(NamedTuple):
    title: str
    unit: str
    better: Literal["higher", "lower"]


MEASURES = {
    "tcp": Measure("One TCP stream", "Gbit/s", "higher"),
    "udp": Measure("UDP, 1400-byte packets", "Gbit/s", "higher"),
    "small_udp": Measure("UDP, 92-byte packets", "Mpps", "higher"),
    "round_trip": Measure("Round trip", "us", "lower"),
    "cpu": Measure("CPU for TCP, of the whole machine", "cores per Gbit/s", "lower"),
    "idle": Measure("CPU of a quiet gateway", "% of a core", "lower"),
    "watts": Measure("Power of the processors when quiet", "W", "lower"),
    "first_packet": Measure("From launch to the first packet", "s", "lower"),
}
AT_MOST = {"first_packet": 0.5}  # for Penstock
# The others are too near to zero for some, and a ratio would be noise.
WITH_RATIOS = ("tcp", "udp", "small_udp", "round_trip")
# For the ratio of WireGuard to each of these: IPsec is to be no slower.
RATIO_AT_MOST = {("tcp", RAW_ESP): 1, ("tcp", ESP_IN_UDP): 1}

SETTINGS = (
    Vpn("The defaults", "", penstock_wireguard),
    Vpn("MTU 1280", "", partial(penstock_wireguard, mtu=1280)),
    Vpn("MTU 8920", "", partial(penstock_wireguard, mtu=8920), link_mtu=9000),
    Vpn("Unpinned", "", partial(penstock_wireguard, pinned=False)),
    Vpn("Polling", "", partial(penstock_wireguard, idle="poll")),
)


_CASE = "iperf3 and ping"


@contextmanager
def _measuring(vpn: Vpn, effort: Effort, *, is_race: bool) -> Iterator[Callable[[str], Measures]]:
    def measure_all(_: str) -> Measures:
        found = sites.when_quiet(effort) | sites.with_tcp(effort)
        if is_race:
            found |= sites.with_udp(effort) | {"first_packet": sites.seconds_to_first_packet}
        return found

    with Bench() as bench:
        sites = Sites(bench, vpn.start, vpn.link_mtu)
        yield measure_all


def compare(
    topic: str, vpns: Sequence[Vpn], base: str, effort: Effort, *, is_race: bool
) -> Iterator[Finding]:
    """Unless it is a race, all are Penstock."""
    contest = Contest[str, Measures](topic, effort.rounds, [_CASE], has_rivals=is_race)
    yield from contest.run({v.name: partial(_measuring, v, effort, is_race=is_race) for v in vpns})
    found = contest.readings(_CASE)
    for key in (key for key in MEASURES if key in found[base][0]):
        title, unit, better = MEASURES[key]
        group = f"{topic}: {title}"
        values = {name: [each[key] for each in rounds] for name, rounds in found.items()}
        for name in found:
            point = Point(plot=group, series="", x=name)
            most = AT_MOST.get(key) if name == PENSTOCK else None
            yield figure_of(
                values[name],
                group=group,
                name=name,
                unit=unit,
                better=better,
                point=point,
                at_most=most,
            )
        for name in (
            name for name in found if name != base and key in WITH_RATIOS and all(values[name])
        ):
            yield figure_of(
                ratios(values[base], values[name]),
                group=group,
                name=f"{base} over {name}",
                unit="x",
                better=None if (key, name) in RATIO_AT_MOST else better,
                at_most=RATIO_AT_MOST.get((key, name)),
            )


def measure(effort: Effort) -> Iterator[Finding]:
    entries = list(line_up())
    yield from (e if isinstance(e, Absent) else Condition(e.name, e.settings) for e in entries)
    vpns = [entry for entry in entries if isinstance(entry, Vpn)]
    yield from compare("Over veth", vpns, PENSTOCK, effort, is_race=True)


def measure_settings(effort: Effort) -> Iterator[Finding]:
    if not power_meters():
        yield Absent("watts", "this machine has no RAPL to read.")
    yield from compare("Settings", SETTINGS, SETTINGS[0].name, effort, is_race=False)
