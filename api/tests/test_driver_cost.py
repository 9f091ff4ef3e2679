"""The drivers' part in the estimate of capacity, and the planner's answer for each mode."""

import pytest
from test_sizing import CONSTANTS, MEMIF, plan
from test_telemetry import reading
from xl710_server import NEAR, document, new_machine, server_fixture  # noqa: F401

from penstock.sizing.drivers import DriverMeter, Interval, devices_of
from penstock.sizing.forecast import forecast, this_machine
from penstock.sizing.modes import plan_modes
from penstock.telemetry.driver_cost import interval_of
from penstock.telemetry.rates import rates_between

LINUX = ("linux:eth0", "linux:eth1")
DAY = 86_400


def gateway_on(devices):
    wanted = document(*devices, mode="single")
    outside = wanted.ports[1].model_copy(update={"zone": "outside"})
    return wanted.model_copy(update={"ports": [wanted.ports[0], outside]})


def intervals(tx_ns, count=5, devices=LINUX, **fields):
    usual = {"time": DAY, "direction": "sealing", "size": 1420, "load": 1}
    usual |= {"devices": devices_of(gateway_on(devices)), "packets_per_second": 1e5}
    return [Interval(**usual | fields, ns={"rx": 100, "tx": tx_ns})] * count


@pytest.fixture
def estimate(server):
    def run(seen=(), size=1420, devices=LINUX):
        machine, wanted, meter = new_machine(server), gateway_on(devices), DriverMeter()
        for interval in seen:
            meter.add(interval)
        about = wanted, machine.inventory(wanted), machine.place(wanted), CONSTANTS
        return forecast(this_machine(*about, meter.measurements(devices_of(wanted))), size)

    return run


def test_until_a_measurement_the_cost_is_said_to_be_assumed(estimate):
    answer = estimate(intervals(1000, count=4))
    assert (answer.driver.source, answer.is_projection) == ("assumed", True)
    assert answer.mpps == pytest.approx(1000 / (520 + 7200), rel=1e-3)
    assert "assumed" in answer.summary and "5,000 packets a second" in answer.notes[-1]
    assert estimate(devices=MEMIF).driver.source == "calibrated"


def test_a_measurement_takes_its_place_in_every_figure(estimate):
    answer = estimate(intervals(3380))
    assert (answer.driver.source, answer.driver.ns, answer.is_projection) == (
        "measured",
        3480,
        False,
    )
    assert (answer.mpps, answer.opening.mpps, answer.driver.measured_mpps) == (0.25, 0.25, 0.1)
    assert answer.needs[0].many_tunnels == 4  # for 0.82 Mpps, at 0.9 of 0.25 each


def test_the_heaviest_load_counts_until_it_is_a_day_old(estimate):
    def after_light_traffic(seconds):
        light = intervals(9000, 100, load=0.1, time=DAY + seconds)
        return estimate(intervals(2000) + light).driver.ns

    assert (after_light_traffic(3600), after_light_traffic(2 * DAY)) == (2100, 9100)


def test_the_most_alike_traffic_counts_with_the_copying_of_further_bytes(estimate):
    seen = intervals(3000) + intervals(1000, size=46) + intervals(5000, direction="opening")
    assert (estimate(seen).driver.ns, estimate(seen).opening.driver.ns) == (3100, 5100)
    assert estimate(seen, size=46).driver.ns == 1100
    assert estimate(intervals(1000, size=46)).driver.ns == 1100 + 2 * 60


def test_a_measurement_says_nothing_of_other_ports(estimate):
    assert (
        estimate(intervals(1000), devices=("linux:eth0", "linux:eth7")).driver.source == "assumed"
    )
    mixed = NEAR, "linux:eth1"
    answer = estimate(intervals(1000, devices=mixed), devices=mixed)
    assert (answer.driver.source, answer.opening.driver.source) == ("measured", "assumed")


@pytest.mark.parametrize(
    ("received", "sent", "rx_ns"), [(2_000_000, 2500, 15), (2_000_000, 2499, None), (5, 3, None)]
)
def test_only_enough_traffic_both_in_and_out_is_measured(received, sent, rx_ns):
    """In half a second, of which the driver has 30 ms. The stage saw only what was not shed."""
    later = reading(1)
    later["devices"][0] |= {"rx_packets": received, "rx_bytes": 114 * received, "tx_packets": sent}
    rates = rates_between(reading(0), later)
    found = interval_of(rates, rates.tunnels["wg0"], 0, gateway_on(LINUX))
    assert (found and (found.ns["rx"], found.size)) == (rx_ns and (rx_ns, 100))


def test_a_running_gateway_is_not_also_described():
    assert "takes no --config" in plan("--running", "--cores", "2").output


def test_each_mode_is_planned_as_if_nothing_were_pinned(server):
    machine = new_machine(server)
    stages = {"rx": 30, "classify": 30, "tx": 30, "crypto": [31]}
    for pinned in {"stage_cores": stages}, {"cores": [30, 31], "workers": 9}:
        plans = plan_modes(document(NEAR, mode="pipeline", **pinned), machine.place)
        assert [each.mode for each in plans] == ["auto", "single", "rss", "pipeline"]
        for each in plans:
            assert each.threads == machine.place(document(NEAR, mode=each.mode)).threads
