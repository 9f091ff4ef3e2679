"""What a difference costs one core: the same load on two gateways, which take turns."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmark.figures import Condition, Figure, Finding
from benchmark.gateway import DIRECTIONS, FLOWS
from benchmark.rounds import Effort, figure_of, in_turns, ratios
from benchmark.wgload import Case, EspRig, Rig, WireguardRig
from lab.bench import Bench
from penstock.host.cpu import read_cpu

SIZES = (46, 562, 1420)
VLAN = 20
LEAST_WITH_VLANS, LEAST_OF_OTHER_BUILD = 0.95, 0.97

Variant = Callable[[Rig], object]


def _wireguard(sizes: Sequence[int], windows: int, variant: Variant) -> list[Case]:
    with Bench() as bench:
        _start(rig := WireguardRig(bench, max(read_cpu().allowed)), variant)
        cases = rig.load(",".join(DIRECTIONS), sizes, FLOWS, windows)
        _stop(rig)
        return cases


def _esp(sizes: Sequence[int], windows: int, variant: Variant) -> list[Case]:
    with Bench() as bench:
        _start(rig := EspRig(bench, max(read_cpu().allowed)), variant)
        cases = rig.load("aes128gcm", sizes, windows, FLOWS, beside_parts=False)
        _stop(rig)
        return cases


def _start(rig: Rig, variant: Variant) -> None:
    variant(rig)
    rig.start()
    rig.pin()


def _stop(rig: Rig) -> None:
    rig.require_pinned()
    rig.gateway.stop()


def _as_it_is(_rig: Rig) -> None:
    pass


def _compare(
    effort: Effort, sizes: Sequence[int], windows: int, variants: dict[str, Variant], least: float
) -> Iterator[Figure]:
    """The second variant over the first."""
    protocols = [("WireGuard", _wireguard), ("AES-128-GCM", _esp)]
    for protocol, load in protocols[: 1 if effort.is_tiny else None]:
        contenders = {name: partial(load, sizes, windows, each) for name, each in variants.items()}
        readings = in_turns(protocol, effort.rounds, contenders)
        base, other = variants
        for index, case in enumerate(readings[base][0]):
            action = f"{case['direction'].removeprefix('esp-')}ing"
            group = f"{other}, {protocol}, {action} {case['size']} bytes, flows: {case['flows']:,}"
            rates = {
                name: [cases[index]["mpps_median"] for cases in readings[name]] for name in variants
            }
            for name in variants:
                yield figure_of(rates[name], group=group, name=name, unit="Mpps")
            shares = ratios(rates[other], rates[base])
            yield figure_of(shares, group=group, name="Their ratio", unit="x", at_least=least)


def measure_vlans(effort: Effort, windows: int) -> Iterator[Figure]:
    variants: dict[str, Variant] = {"Untagged": _as_it_is, "VLANs": lambda rig: rig.tag(VLAN)}
    return _compare(effort, SIZES[:1], windows, variants, LEAST_WITH_VLANS)


def measure_against(
    effort: Effort, sizes: Sequence[int], windows: int, build: Path
) -> Iterator[Finding]:
    def from_other_build(rig: Rig) -> None:
        rig.gateway.command = build / "bin/penstock"
        rig.gateway.dataplane = build / "bin/penstockd"

    yield Condition("The other build", str(build))
    variants: dict[str, Variant] = {"The other build": from_other_build, "This build": _as_it_is}
    yield from _compare(effort, sizes or SIZES, windows, variants, LEAST_OF_OTHER_BUILD)
