"""ESP on one core, loaded over memif by `wgload --same-core`."""

import logging
from collections.abc import Iterator, Sequence

from benchmark.figures import Figure
from benchmark.wgload import Case, EspRig, is_rig_the_limit, remarks
from lab.bench import Bench
from penstock.host.cpu import read_cpu

SIZES = (46, 1420)
MOST_COST = 1.3  # at SIZES: ESP's time, over that of plain forwarding and the bare call together
MOST_LOST = 0.01
ACTIONS = {"esp-encrypt": "encrypting", "esp-decrypt": "decrypting"}

log = logging.getLogger(__name__)


def _cost_figures(case: Case) -> Iterator[Figure]:
    size, route = case["size"], case["route"]
    group = f"ESP beside its parts, aes128gcm, {ACTIONS[case['direction']]} {size} bytes"
    for name, mpps, note in (
        ("Plain forwarding", route["mpps_median"], f"Mpps: {remarks(route)}"),
        (f"Bare intel-ipsec-mb {case['ipsec_mb_version']}", case["ipsec_mb_mpps"], None),
        ("ESP", case["mpps_median"], None),
    ):
        yield Figure(group=group, name=name, value=1000 / mpps, unit="ns", note=note)
    # Forwarding that seems slower than it is would flatter ESP.
    is_fair = not is_rig_the_limit(route) and route["lost"] < MOST_LOST * route["offered"]
    spread = f"windows from {case['cost_best']:.2f} to {case['cost_worst']:.2f}"
    yield Figure(
        group=group,
        name="ESP over the sum of the two",
        value=case["cost_median"],
        unit="x",
        at_most=MOST_COST if size in SIZES and is_fair else None,
        note=spread if is_fair else "NOT VALID: forwarding was disturbed; use an idle machine",
    )


def measure(ciphers: Sequence[str], sizes: Sequence[int], windows: int) -> Iterator[Figure]:
    with Bench() as bench:
        rig = EspRig(bench, max(read_cpu().allowed))
        rig.start()
        rig.pin()
        for cipher in ciphers:
            log.info("ipsec: %s", cipher)
            cases = rig.load(cipher, sizes, windows)
            rig.require_pinned()
            for case in cases:
                yield Figure(
                    group=f"ESP on one core, {cipher}",
                    name=f"{ACTIONS[case['direction']].capitalize()} {case['size']} bytes",
                    value=case["mpps_median"],
                    unit="Mpps",
                    note=remarks(case),
                )
            for case in cases:
                if "route" in case:
                    yield from _cost_figures(case)
        rig.gateway.stop()
