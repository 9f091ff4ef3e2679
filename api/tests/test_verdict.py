"""Which stage is named as the limit, and with which remedy."""

import pytest

from penstock.telemetry.rates import (
    Balance,
    CoreRates,
    Cost,
    Rates,
    Shares,
    StageRates,
    TrafficRates,
)
from penstock.telemetry.verdict import judge

SERIAL = {"rx": 0.05, "classify": 0.1, "tx": 0.1}


def rates_of(cores, *, driver_ns=1, **drops):
    """Takes each core as its stages' busy shares."""

    def shares(busy):
        return Shares(busy, 0, 1 - busy)

    def stage(busy):
        return StageRates(1, shares(busy), 1000, 100, Cost(100, 50, 2 * driver_ns, driver_ns))

    return Rates(
        seconds=0.2,
        stages={name: stage(busy) for core in cores for name, busy in core.items()},
        cores={
            number: CoreRates(1, shares(sum(core.values())), {n: stage(b) for n, b in core.items()})
            for number, core in enumerate(cores)
        },
        threads=[],
        queues={},
        latency=None,
        devices={"linux:eth1": TrafficRates(1e6, 0, 0, 0)},
        ports={},
        tunnels={},
        drops_per_second={"overload": 0, "device_overflow": 0, "port_blocked": 0, **drops},
        balance=Balance(0, 0, 0),
    )


@pytest.mark.parametrize(
    ("mode", "cores", "stage", "remedy"),
    [
        ("single", [SERIAL | {"crypto": 0.75}], "crypto", "switch to pipeline mode"),
        ("rss", [SERIAL | {"crypto": 0.75}] * 2, "crypto", "add cores"),
        ("rss", [SERIAL | {"crypto": 0.05}, SERIAL | {"crypto": 0.75}], "crypto", "on core 1"),
        ("pipeline", [SERIAL | {"crypto": 0.75}, {"crypto": 1}], "crypto", "more cores"),
        ("pipeline", [SERIAL | {"tx": 0.45, "crypto": 0.4}, {"crypto": 1}], "crypto", "more cores"),
        ("pipeline", [SERIAL | {"tx": 0.85, "crypto": 0}, {"crypto": 0.3}], "tx", "of its own"),
        ("pipeline", [{"rx": 0.1, "tx": 0.2}, {"classify": 1}, {"crypto": 0.5}], "classify", "rss"),
    ],
)
def test_the_limit_under_overload(mode, cores, stage, remedy):
    verdict = judge(rates_of(cores, overload=1e5), mode, has_linux_port=False)
    assert (verdict.level, verdict.stage) == ("limited", stage)
    assert f"The {stage} stage is the limit" in verdict.sentence and remedy in verdict.sentence


@pytest.mark.parametrize(("crypto", "level"), [(0.3, "calm"), (0.6, "busy"), (0.74, "limited")])
def test_the_level_follows_the_busiest_core(crypto, level):
    assert (
        judge(rates_of([SERIAL | {"crypto": crypto}]), "single", has_linux_port=False).level
        == level
    )


def test_a_port_or_its_driver_may_be_the_cause():
    blocked = judge(rates_of([SERIAL], port_blocked=1e5), "single", has_linux_port=False)
    assert blocked.stage == "tx" and "link" in blocked.sentence
    slow = judge(rates_of([SERIAL | {"tx": 0.85}], driver_ns=2000), "single", has_linux_port=True)
    assert slow.stage == "tx" and "pci:" in slow.sentence
