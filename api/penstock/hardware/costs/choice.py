"""The model's part in `auto` and in the core plan.

It uses the reference's constants: a calibration's noise could move the threads at each start.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import harmonic_mean

from penstock.config.model import Document
from penstock.hardware.costs.calibration import BackEnd, back_end_for, reference
from penstock.hardware.costs.cores import (
    IMIX_MEAN_SIZE,
    WORTHWHILE,
    costs_of,
    instance_limits,
    pipeline_rate,
    serial_choices,
)
from penstock.host.cpu import Cpu


def port_kinds(document: Document) -> tuple[str, str]:
    """Of the first inside port and the first outside one. One that is missing is taken as `pci`."""
    kinds = {
        zone: "pci" if port.device.kind == "bond" else port.device.kind
        for port in reversed(document.ports)
        for zone in port.zones
    }
    return kinds.get("inside", "pci"), kinds.get("outside", "pci")


@dataclass(frozen=True)
class Choice:
    serial_cores: int  # in a pipeline
    pipeline_mpps: float
    rss_mpps: float


def fewest_worthwhile(rates: Mapping[int, float]) -> int:
    """The least count that no other beats by much."""
    return min(count for count, rate in rates.items() if rate * WORTHWHILE > max(rates.values()))


def choose(document: Document, cpu: Cpu, cores: Sequence[int]) -> Choice:
    """The serial stages would be in the L3 domain of the first."""
    crypto = back_end_for(document.dataplane.crypto, cpu.features)
    far = sum(cpu.domain(core) != cpu.domain(cores[0]) for core in cores)
    return choose_for(crypto, port_kinds(document), len(cores), far)


@cache
def choose_for(crypto: BackEnd, kinds: tuple[str, str], cores: int, far_cores: int) -> Choice:
    """For one tunnel, with many flows of mixed sizes and as many packets each way."""
    constants = reference(crypto)
    encrypting = costs_of(constants, IMIX_MEAN_SIZE, "sealing", kinds)
    decrypting = costs_of(constants, IMIX_MEAN_SIZE, "opening", kinds)
    pipelines = {
        serial: harmonic_mean(
            pipeline_rate(way, cores, serial, far_cores) for way in (encrypting, decrypting)
        )
        for serial in serial_choices(cores, far_cores)
    }
    # All that one peer sends is one flow, so one pipeline instance decrypts it.
    rss = harmonic_mean(
        [instance_limits(encrypting, cores)["cores"], instance_limits(decrypting, 1)["cores"]]
    )
    return Choice(fewest_worthwhile(pipelines), max(pipelines.values()), rss)
