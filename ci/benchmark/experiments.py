"""One thing changed at a time, between simulated NICs, to show why the design is as it is."""

import json
import os
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from benchmark.figures import Absent, Finding, Point
from benchmark.programs import EXPERIMENT, output_of
from benchmark.rounds import Effort, figure_of, in_turns, ratios
from penstock.config.model import Dataplane, Document
from penstock.hardware.checks import cpu_problems
from penstock.hardware.costs.choice import choose
from penstock.host.cpu import read_cpu

MOST_CORES = 16


class Experiment(NamedTuple):
    title: str
    variants: dict[
        str | int, str
    ]  # the options of each; the first is what the others are set against
    x_label: str = ""


def trial(size: int, options: str) -> dict[str, Any]:
    return dict(json.loads(output_of(EXPERIMENT, "--size", str(size), *options.split())))


def core_counts() -> list[int]:
    """Above one."""
    most = min(len(os.sched_getaffinity(0)), MOST_CORES)
    return sorted({count for count in (2, 4, 8, most) if 1 < count <= most})


def serial_cores(cores: int) -> int:
    return choose(Document(version=1), read_cpu(), range(cores)).serial_cores


def _runs_here(back_end: str) -> bool:
    return not any(cpu_problems(Dataplane.model_validate({"crypto": back_end}), read_cpu()))


def _experiments(effort: Effort) -> Iterator[Experiment]:
    ciphers = [*filter(_runs_here, ("libsodium", "avx2", "avx512")), "null"]
    yield Experiment("Cipher", {name: f"--crypto {name}" for name in ciphers})
    batches = (64, 1) if effort.is_tiny else (64, 32, 16, 8, 4, 2, 1)
    yield Experiment(
        "Batch size", {size: f"--batch {size}" for size in batches}, "Packets in a batch"
    )
    if not (counts := core_counts()):
        return
    modes: dict[str | int, str] = {"single": ""}
    for cores in counts:
        modes[f"rss, {cores} cores"] = f"--cores {cores}"
        modes[f"pipeline, {cores} cores"] = f"--cores {cores} --serial {serial_cores(cores)}"
    yield Experiment("Mode", modes)
    ways = ("batch", "atomic", "spinlock", "mutex")
    yield Experiment(
        f"Nonces of one key, the cipher alone on {counts[-1]} cores",
        {way: f"--cores {counts[-1]} --nonces {way}" for way in ways},
    )


def measure(effort: Effort) -> Iterator[Finding]:
    if not core_counts():
        yield Absent("modes and nonces", "there is only one core.")
    sizes = (46,) if effort.is_tiny else (46, 576, 1420) if effort.is_full else (46, 1420)
    for title, variants, x_label in _experiments(effort):
        contenders = {
            (size, name): partial(trial, size, options)
            for size in sizes
            for name, options in variants.items()
        }
        found = in_turns(title, effort.rounds, contenders)
        rates = {key: [each["mpps"] for each in rounds] for key, rounds in found.items()}
        base = next(iter(variants))
        for (size, name), values in rates.items():
            group, label = f"{title}, encrypting", f"{size} bytes: {name}"
            point = Point(plot=title, series=f"{size} bytes", x=name, x_label=x_label)
            yield figure_of(values, group=group, name=label, unit="Mpps", point=point)
            if name != base:
                yield figure_of(
                    ratios(values, rates[size, base]),
                    group=group,
                    name=f"{label} over {base}",
                    unit="x",
                )
