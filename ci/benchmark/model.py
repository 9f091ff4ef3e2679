"""The sizing model against measurements that it was not calibrated on, and against a study's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmark import projection
from benchmark.experiments import core_counts, serial_cores, trial
from benchmark.figures import Figure, Finding, Point
from benchmark.generator import Cores, Plan, Shape, generator
from benchmark.rounds import Effort, figure_of, in_turns
from benchmark.targets import Local
from lab import build
from penstock.hardware.costs import cores
from penstock.hardware.costs.calibration import Calibration, Direction, calibrate
from penstock.host.cpu import read_cpu
from penstock.sizing import wires

SIZES = (128, 300, 576, 1024)  # the calibration has 46 and 1420
TOLERANCE = 15

Errors = dict[tuple[str, int], float]  # per cent, by setting and size


def _error(calibration: Calibration, size: int, predicted: float, over_sodium: float) -> float:
    """Both are taken relative to libsodium's rate at their own time."""
    return 100 * (predicted * calibration.sodium_ns(size) / 1000 / over_sodium - 1)


def _over_memif(calibration: Calibration, sizes: tuple[int, ...], effort: Effort) -> Errors:
    ways: dict[str, Direction] = {"encrypt": "sealing", "decrypt": "opening"}
    errors = {}
    with generator(Local(), Plan.of(1), Cores.shared(), 5, 20 * effort.scale) as rig:
        for case, direction in ways.items():
            for size in sizes:
                costs = cores.costs_of(calibration, size, direction, ("memif", "memif"))
                predicted, measured = (
                    cores.instance_limits(costs, 1)["cores"],
                    rig.load(Shape(case, size)),
                )
                errors[f"single over memif, {direction}", size] = _error(
                    calibration, size, predicted, measured["ratio"]
                )
    return errors


def _between_cards(calibration: Calibration, size: int, count: int) -> Errors:
    """The simulated NIC's cost is that of a trial on one core, in place of a real driver's."""
    serial, errors = serial_cores(count), {}
    settings: tuple[tuple[str, Direction, str], ...] = (
        ("rss", "sealing", ""),
        ("pipeline", "sealing", f"--serial {serial}"),
        ("pipeline", "opening", f"--serial {serial} --open"),
    )
    for mode, direction, options in settings:
        alone = trial(size, "--open" if direction == "opening" else "")
        drift = calibration.sodium_ns(size) / alone["sodium_ns"]
        costs = cores.costs_of(calibration, size, direction, None)
        stages = {s: ns + alone["driver_ns"].get(s, 0) * drift for s, ns in costs.stages.items()}
        in_driver = cores.crossing_of(calibration, size, direction, in_driver=True)
        crossing = {stage: ns + in_driver[stage] for stage, ns in costs.crossing.items()}
        costs = replace(costs, stages=stages, crossing=crossing)
        predicted = (
            cores.instance_limits(costs, count)["cores"]
            if mode == "rss"
            else cores.pipeline_rate(costs, count, serial)
        )
        measured = trial(size, f"--cores {count} {options}")
        errors[f"{mode} on {count} cores, {direction}", size] = _error(
            calibration, size, predicted, measured["mpps"] * measured["sodium_ns"] / 1000
        )
    return errors


def _round(effort: Effort) -> tuple[Calibration, Errors]:
    sizes = SIZES[:1] if effort.is_tiny else SIZES
    calibration = calibrate(str(build.RELEASE_DATAPLANE), "auto", sorted(read_cpu().allowed)[-2:])
    errors = _over_memif(calibration, sizes, effort)
    for count in core_counts():
        for size in sizes:
            errors |= _between_cards(calibration, size, count)
    return calibration, errors


def moonwire() -> Iterator[Figure]:
    """With Pudelko's constants for a 2.2 GHz Xeon. No cost of synchronisation is put in."""

    def costs(crypto_cycles: float) -> cores.Costs:
        cycles = {"rx": 65, "classify": 0, "crypto": crypto_cycles, "tx": 65}
        return cores.Costs({s: c / 2.2 for s, c in cycles.items()}, dict.fromkeys(cycles, 0), 1)

    def pipeline(size: int, crypto_cycles: float) -> float:
        # Its serial stages had cores of their own, and did no crypto.
        workers = 1000 * 7 / costs(crypto_cycles).stages["crypto"]
        port = wires.Wire(line_gbps=40, nic_mpps=wires.XL710_MPPS, pcie_gbps=63)
        return min(workers, *wires.wire_limits(port, port, size).values())

    smallest = 967 + 7.2 * 64
    for name, predicted, measured in (
        ("one core, 64-byte frames", cores.instance_limits(costs(smallest), 1)["cores"], 1.3),
        ("7 workers, 64-byte frames", pipeline(46, smallest), 6.3),
        ("7 workers, 1514-byte frames", pipeline(1500, 6500), 3.13),
    ):
        yield Figure(
            group="The model with MoonWire's constants, against that study's rates",
            name=name,
            value=100 * (predicted / measured - 1),
            unit="%",
            note=f"{predicted:.3g} Mpps predicted, {measured} measured",
        )


def measure(effort: Effort) -> Iterator[Finding]:
    yield from moonwire()
    (rounds,) = in_turns("model", effort.rounds, {"": partial(_round, effort)}).values()
    yield from projection.figures([calibration for calibration, _ in rounds])
    for setting, size in rounds[0][1]:
        yield figure_of(
            [errors[setting, size] for _, errors in rounds],
            group="The model's error",
            name=f"{setting}, {size} bytes",
            unit="%",
            at_least=-TOLERANCE,
            at_most=TOLERANCE,
            point=Point(plot="The model's error", series=setting, x=size, x_label="Inner bytes"),
        )
