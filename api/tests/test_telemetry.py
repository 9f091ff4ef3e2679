"""Rates from counters. The clock runs at 2 GHz, and the readings are half a second apart."""

from dataclasses import astuple

import pytest

from penstock.telemetry.rates import UnrelatedReadingsError, rates_between

SPAN = 10**9


def reading(spans):
    """After so many spans of a steady load. Core 3 has two threads."""

    def time(busy, stalled):
        shares = {"busy": busy, "stalled": stalled, "idle": 100 - busy - stalled}
        return {name: spans * SPAN * share // 100 for name, share in shares.items()}

    def stage(busy, stalled, packets, driver=0, waited=0):
        counts = {"packets": packets, "batches": packets // 50, "driver": driver, "waited": waited}
        return time(busy, stalled) | {name: spans * n for name, n in counts.items()}

    def thread(core, busy, stalled, **stages):
        return {"core": core, "lane": 0, **time(busy, stalled), "stages": stages}

    def queue(name, unit, stalls):
        return {"name": name, "unit": unit, "room": 8, "fill": 1, "peak": 2, "stalls": stalls}

    million = 10**6
    traffic = {"rx_packets": 5, "rx_bytes": 500, "tx_packets": 3, "tx_bytes": 100}
    traffic = {name: spans * n for name, n in traffic.items()}
    packets = {"received": 90, "created": 10, "transmitted": 80, "consumed": 5, "dropped": 14}
    serial = {
        "rx": stage(10, 30, million, driver=60 * million),
        "classify": stage(5, 0, million),
        "tx": stage(5, 0, million),
    }
    return {
        "cycles": 12345 + spans * SPAN,
        "cycles_per_second": 2 * SPAN,
        "threads": [
            thread(2, 20, 25, **serial),
            thread(3, 70, 10, crypto=stage(70, 10, 700_000, waited=80 * million)),
            thread(3, 50, 0, crypto=stage(50, 0, 300_000, waited=40 * million)),
        ],
        "queues": [queue("crypto", "batches", 7 * spans), queue("twin", "packets", 0)],
        "latency": {
            "below_us": [10, 20, 40, 80],
            "packets": [spans * n for n in (50, 0, 48, 2, 0)],
            "total_us": 1900 * spans,
        },
        "devices": [{"name": "linux:eth1", **traffic}],
        "ports": [{"name": "lan", "device": "linux:eth1", **traffic}],
        "tunnels": [{"name": "wg0", **traffic}],
        "all_tunnels": traffic,
        "drops": {"overload": 14 * spans, "no_route": 0},
        "packets": {name: spans * n for name, n in packets.items()},
    }


@pytest.fixture
def rates():
    return rates_between(reading(2), reading(3))


def test_a_stage_with_its_driver_apart(rates):
    assert rates.seconds == 0.5
    assert list(rates.stages) == ["rx", "classify", "crypto", "tx"]
    rx = rates.stages["rx"]
    assert astuple(rx.time) == (0.1, 0.3, 0.6)
    assert (rx.packets_per_second, rx.batches_per_second) == (2e6, 4e4)
    assert astuple(rx.cost) == (40, 20, 60, 30)


def test_a_stage_on_several_threads(rates):
    crypto = rates.stages["crypto"]
    assert (crypto.threads, crypto.packets_per_second, crypto.cost.ns) == (2, 2e6, 600)
    assert astuple(crypto.time) == (0.6, 0.05, 0.35)


def test_a_core_is_never_more_than_busy(rates):
    assert astuple(rates.cores[2].time) == (0.2, 0.25, 0.55)
    assert list(rates.cores[2].stages) == ["rx", "classify", "tx"]
    assert (rates.cores[3].threads, astuple(rates.cores[3].time)) == (2, (1, 0, 0))


def test_queues_keep_the_peaks_of_skipped_readings():
    skipped = reading(2)
    skipped["queues"][0]["peak"] = 6
    first = reading(1)
    first["queues"][0]["peak"] = 8  # from before the span
    queues = rates_between(first, reading(3), [skipped]).queues
    assert astuple(queues["crypto"]) == ("batches", 8, 1, 6, 14, 3)
    assert astuple(queues["twin"]) == ("packets", 8, 1, 2, 0, None)


def test_latency_is_of_the_span_alone(rates):
    assert astuple(rates.latency) == (19, 10, 40, 80, 80)
    later = reading(3)
    later["latency"]["packets"] = [100, 0, 96, 4, 1]
    assert rates_between(reading(2), later).latency.p50_us == 80


def test_traffic_drops_and_the_balance(rates):
    assert astuple(rates.ports["lan"]) == (10, 8000, 6, 1600)
    assert rates.drops_per_second == {"overload": 28, "no_route": 0}
    assert (*astuple(rates.balance), rates.balance.under_way) == (300, 255, 42, 3)


@pytest.mark.parametrize("before", [[], reading(9)["tunnels"]], ids=["added", "added-again"])
def test_a_new_tunnel_counts_from_zero(before):
    rates = rates_between(reading(0) | {"tunnels": before}, reading(1))
    assert rates.tunnels["wg0"].rx_packets_per_second == 10


def test_a_rename_makes_no_spike():
    earlier, later = reading(8), reading(9)
    earlier["tunnels"][0] |= {"number": 7, "name": "old"}
    later["tunnels"][0] |= {"number": 7}
    assert rates_between(earlier, later).tunnels["wg0"].rx_packets_per_second == 10


def test_a_quiet_gateway_has_no_costs():
    rates = rates_between(reading(1), reading(1) | {"cycles": 2 * SPAN})
    assert rates.latency is rates.stages["rx"].cost is rates.queues["crypto"].delay_us is None
    assert astuple(rates.cores[3].time) == (0, 0, 1)


@pytest.mark.parametrize(
    "later",
    [reading(2), reading(1) | {"cycles": 9 * SPAN}, reading(3) | {"threads": []}],
    ids=["the-same", "restarted", "placed-otherwise"],
)
def test_readings_that_do_not_belong_together(later):
    with pytest.raises(UnrelatedReadingsError):
        rates_between(reading(2), later)
