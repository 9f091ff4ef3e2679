"""The whole gateway on one core, loaded over memif by `wgload --same-core`."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from benchmark.figures import Figure
from benchmark.wgload import WireguardRig, remarks
from lab.bench import Bench
from penstock.host.cpu import Cpu, read_cpu

SIZES = (46, 128, 256, 562, 1024, 1420)
FLOWS = (1, 1024)
DIRECTIONS = ("encrypt", "decrypt")

# Rates over bare libsodium's, by inner size.
TARGETS_BY_CPU_FEATURE = {
    "avx512f": {46: 3.2, 562: 2.1, 1420: 2.5},
    "avx2": {46: 2.5, 562: 1.6, 1420: 1.5},
}

log = logging.getLogger(__name__)


def _targets(cpu: Cpu) -> dict[int, float]:
    return next((row for name, row in TARGETS_BY_CPU_FEATURE.items() if name in cpu.features), {})


def _figures(case: dict[str, Any], backend: str, targets: dict[int, float]) -> Iterator[Figure]:
    size, flows = case["size"], case["flows"]
    group = f"Gateway on one core ({backend}), {case['direction']}, {flows:,} flow"
    group += "s" if flows > 1 else ""
    yield Figure(
        group=group,
        name=f"{size} bytes",
        value=case["mpps_median"],
        unit="Mpps",
        note=remarks(case),
    )
    yield Figure(
        group=group,
        name=f"{size} bytes, over libsodium {case['sodium_version']}",
        value=case["ratio"],
        unit="x",
        at_least=targets.get(size),
    )


def measure(sizes: Sequence[int], windows: int) -> Iterator[Figure]:
    cpu = read_cpu()
    with Bench() as bench:
        rig = WireguardRig(bench, max(cpu.allowed))
        gateway = rig.gateway
        rig.start()
        rig.pin()
        backend = gateway.status()["crypto"]

        for direction in DIRECTIONS:
            log.info("gateway: %s", direction)
            cases = rig.load(direction, sizes, FLOWS, windows)
            rig.require_pinned()
            for case in cases:
                yield from _figures(case, backend, _targets(cpu))
        gateway.stop()
