"""What the mender makes of a comparison that a change has overtaken."""

from concurrent.futures import Future

import pytest

from penstock.host.layout import Layout
from penstock.host.repairs import mender as mending
from penstock.host.repairs.drift import Difference, Intent
from penstock.host.repairs.notifications import Doubt
from penstock.host.rules import Slot

LOST_ROUTE = Difference("route", "table inside", "lacks 10.0.0.0/8")


class Bench:
    """Stands for Linux, its notifications, and the thread that reads it."""

    def __init__(self, monkeypatch):
        self.differences, self.comparisons, self.repaired = [], [], []
        self._doubts = [Doubt.ALL]
        monkeypatch.setattr(mending, "Notifications", lambda: self)
        monkeypatch.setattr(mending, "ThreadPoolExecutor", lambda *_: self)
        monkeypatch.setattr(mending, "plan_repairs", self._plan_repairs)
        monkeypatch.setattr(mending.time, "monotonic", lambda: 1000)
        self.mender = mending.Mender()

    def read(self, _intent):
        return self._doubts.pop() if self._doubts else Doubt.NONE

    def submit(self, _find, intent, *, with_routes):
        self.comparisons.append((intent, with_routes))
        result = Future()
        if isinstance(self.differences, Exception):
            result.set_exception(self.differences)
        else:
            result.set_result(self.differences)
        return result

    def _plan_repairs(self, intent, found):
        return [(found, lambda: self.repaired.append(intent))]

    def change(self):
        self.mender.pause()
        self.mender.follow(intent := Intent(Layout(Slot(0), {}, {}, {}), {}, {}))
        self.mender.tend()
        return intent


@pytest.mark.parametrize("outcome", [[LOST_ROUTE], OSError("an interface has gone")])
def test_what_an_overtaken_comparison_finds_is_only_looked_for_again(monkeypatch, outcome):
    bench = Bench(monkeypatch)
    bench.differences = outcome
    bench.change()
    latest = bench.change()
    assert not bench.repaired and not bench.mender.fault
    _, (intent, with_routes) = bench.comparisons
    assert intent is latest and with_routes


def test_an_overtaken_comparison_that_finds_nothing_is_not_repeated(monkeypatch):
    bench = Bench(monkeypatch)
    bench.change()
    bench.change()
    assert len(bench.comparisons) == 1 and not bench.mender.fault


def test_a_stream_of_changes_does_not_put_a_repair_off_for_ever(monkeypatch):
    bench = Bench(monkeypatch)
    bench.differences = [LOST_ROUTE]
    intents = [bench.change() for _ in range(4)]
    (repaired,) = bench.repaired
    assert repaired is intents[-1]
