"""The gateway's estimate of its capacity, against what it carries saturated on `linux:` ports."""

import time
from collections.abc import Iterator
from functools import partial

from benchmark.figures import Finding, UnavailableError
from benchmark.rounds import Effort, figure_of, in_turns
from lab import build
from lab.bench import Bench
from lab.load import flooding
from lab.site import Site
from penstock.host.cpu import read_cpu
from penstock.telemetry.rates import rates_between

SIZES = (64, 1420)
FIGURES = {
    "assumed": ("estimated before any traffic", "Mpps"),
    "measured": ("estimated after carrying that much", "Mpps"),
    "carried": ("carried when saturated", "Mpps"),
    "busy": ("the packet core's load then", "%"),
    "afterwards": ("estimated after that", "Mpps"),
}


def _round(size: int, effort: Effort) -> dict[str, float]:
    *_, spare, packet_core = sorted(read_cpu().allowed)
    with Bench() as bench:
        site = Site(bench, build.RELEASE_DATAPLANE, "single")
        site.gateway.document["dataplane"]["cores"] = [packet_core]
        entry = site.add_peer()
        site.start()
        gateway, peer = site.gateway, site.script(entry)
        peer.connect()

        def estimate() -> float:
            return float(gateway.api.get("capacity", size=size)["mpps"])

        def carry(per_second: float) -> tuple[float, float]:
            with flooding(site.host, peer.host[4], size, per_second, core=spare):
                before = gateway.telemetry()
                time.sleep(3 * effort.scale)
                rates = rates_between(before, gateway.telemetry())
            return rates.ports["wan"].tx_packets_per_second / 1e6, rates.cores[
                packet_core
            ].time.busy

        found = {"assumed": estimate()}
        carry(1e6 * found["assumed"])
        found["measured"] = estimate()
        found["carried"], busy = carry(float("inf"))
        found |= {"busy": 100 * busy, "afterwards": estimate()}
        gateway.stop()
    return found


def measure(effort: Effort) -> Iterator[Finding]:
    if len(read_cpu().allowed) < 2:
        raise UnavailableError("The sender needs a core of its own.")
    sizes = SIZES[:1] if effort.is_tiny else SIZES
    contenders = {size: partial(_round, size, effort) for size in sizes}
    for size, rounds in in_turns("capacity", effort.rounds, contenders).items():
        for key, (name, unit) in FIGURES.items():
            yield figure_of(
                [found[key] for found in rounds],
                group=f"Capacity on linux: ports, encrypting {size} bytes",
                name=name,
                unit=unit,
            )
