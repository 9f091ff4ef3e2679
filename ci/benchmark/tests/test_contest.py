"""Stand-ins that misbehave, in place of the gateways."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from benchmark.contest import Contest

CASES = (1, 2, 3, 4, 5)


@dataclass
class StandIn:
    bad_starts: tuple[int, ...] = ()
    bad_cases: tuple[int, ...] = ()
    stops: bool = True
    starts: int = 0
    tried: list[int] = field(default_factory=list)

    @contextmanager
    def __call__(self):
        self.starts += 1
        if self.starts in self.bad_starts:
            raise TimeoutError("No answer.")
        yield self.measure
        if not self.stops:
            raise subprocess.TimeoutExpired("rival", 5)

    def measure(self, case):
        self.tried.append(case)
        if case in self.bad_cases:
            raise ChildProcessError("A wrong packet.")
        return 10 * case


def against(rival):
    """Its faults, and the cases that it has readings for. The others must have all of theirs."""
    contest = Contest("trial", 2, CASES)
    faults = list(contest.run({"Penstock": StandIn(), "Rival": rival, "Other": StandIn()}))
    for case in CASES:
        assert {"Penstock", "Other"} <= contest.readings(case).keys()
        assert all(found == [10 * case] * 2 for found in contest.readings(case).values())
    assert {fault.rival for fault in faults} == {"Rival"}
    return [f.sentence for f in faults], [c for c in CASES if "Rival" in contest.readings(c)]


@pytest.mark.parametrize("start", [1, 2])
def test_a_rival_that_does_not_start_is_left_out(start):
    rival = StandIn(bad_starts=(start,))
    assert against(rival) == (["to start (trial): No answer."], [])
    assert rival.starts == start


def test_a_rival_that_fails_a_case_loses_only_that_one():
    rival = StandIn(bad_cases=(2,))
    assert against(rival) == (["at 2 (trial): A wrong packet."], [1, 3, 4, 5])
    assert (rival.starts, rival.tried.count(2)) == (3, 1)


def test_a_rival_that_fails_every_case_is_given_up():
    rival = StandIn(bad_cases=CASES)
    faults, kept = against(rival)
    assert (faults[-1], kept) == ("at 3, and was not started again (trial): A wrong packet.", [])
    assert rival.starts == 3


def test_a_rival_that_does_not_stop_keeps_its_readings():
    (fault,), kept = against(StandIn(stops=False))
    assert (fault.partition(" (")[0], kept) == ("to stop", list(CASES))


@pytest.mark.parametrize("fault", [{"bad_starts": (1,)}, {"bad_cases": (2,)}, {"stops": False}])
@pytest.mark.parametrize(("name", "has_rivals"), [("Penstock, IPsec", True), ("MTU 1280", False)])
def test_penstocks_own_failure_ends_the_part(fault, name, has_rivals):
    contest = Contest("trial", 2, CASES, has_rivals=has_rivals)
    with pytest.raises((OSError, subprocess.TimeoutExpired)):
        list(contest.run({name: StandIn(**fault), "Rival": StandIn()}))
