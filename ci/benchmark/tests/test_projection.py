"""The projection, on constants that make its arithmetic plain."""

import pytest

from benchmark import projection
from benchmark.figures import Figure
from penstock.hardware.costs.calibration import Calibration, Point, reference


def calibration(crypto_ns, rx_ns=0.0, crossing_ns=0.0, line_ns=50):
    """The drivers take 10 ns at each end."""
    free = dict.fromkeys(("rx", "classify", "crypto", "tx"), 0.0)
    ends = tuple(
        Point(
            size=size,
            stages=free | {"rx": rx_ns, "classify": 1, "crypto": crypto_ns},
            memif=free,
            crossing=free | {"crypto": crossing_ns},
            driver_crossing=free,
            line_ns=line_ns,
        )
        for size in (46, 1420)
    )
    fields = {"ghz": 6.5, "scaling": 1, "sealing": ends, "opening": ends}
    return Calibration(**dict(reference("avx2")) | fields)


def encrypting(*calibrations):
    found = (each for each in projection.figures(calibrations) if isinstance(each, Figure))
    return {figure.name: figure for figure in found if figure.group.endswith("encrypting")}


def test_the_cores_that_fill_the_line_come_from_the_nearest_round():
    found = encrypting(calibration(179, crossing_ns=300, line_ns=190), calibration(179))
    assert round(projection.LINE_MPPS, 1) == 28.6
    assert found["On 8 cores"].value == pytest.approx(100 * 40 / projection.LINE_MPPS)
    assert "the limit is its packet cores" in found["On 8 cores"].note
    assert found["Cores that fill it"].value == 6
    assert all("projection" in figure.note for figure in found.values())


def test_a_serial_stage_that_stops_short_of_the_line_is_named():
    found = encrypting(calibration(100, rx_ns=40))
    assert "Cores that fill it" not in found
    assert found["On 8 cores"].missed_bound == 100
    assert "the limit is the core of the rx stage" in found["On 64 cores"].note
