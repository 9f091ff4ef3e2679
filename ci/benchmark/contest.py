"""Penstock and its rivals take turns at the same cases. Only Penstock's failure ends a part."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from benchmark.figures import FAILURES, RivalFault
from benchmark.rounds import in_turns

OWN = "Penstock"
_MOST_FAILED_CASES = 3  # each may take a time-out and a new start

Case = TypeVar("Case", bound=Hashable)
Reading = TypeVar("Reading")

# Starts a contender, gives the function that measures one case on it, and stops it.
Start = Callable[[], AbstractContextManager[Callable[[Case], Reading]]]


def without_setting(name: str) -> str:
    """A rival may enter several times, as `NAME, SETTING`."""
    return name.partition(",")[0]


@dataclass
class Contender(Generic[Case, Reading]):
    start: Start[Case, Reading]
    cases: list[Case]  # less those that it has failed
    is_rival: bool
    readings: dict[Case, list[Reading]] = field(default_factory=lambda: defaultdict(list))
    faults: dict[str, str] = field(default_factory=dict)  # the reason, by where it failed
    failed_cases: int = 0

    def run_round(self) -> None:
        waiting = list(self.cases)
        while waiting:
            has_started = False
            try:
                with self.start() as measure:
                    has_started = True
                    while waiting:
                        self.readings[waiting[0]].append(measure(waiting[0]))
                        del waiting[0]
            except FAILURES as error:
                if not self.is_rival:
                    raise
                if not waiting:
                    self.faults["to stop"] = str(error)
                elif has_started:
                    self._drop(waiting.pop(0), str(error))
                else:
                    self.faults["to start"] = str(error)
                    self.cases = []
            waiting = [case for case in waiting if case in self.cases]

    def _drop(self, case: Case, reason: str) -> None:
        self.cases.remove(case)
        self.failed_cases += 1
        if self.failed_cases < _MOST_FAILED_CASES:
            self.faults[f"at {case!r}"] = reason
        else:
            self.faults[f"at {case!r}, and was not started again"] = reason
            self.cases = []


class Contest(Generic[Case, Reading]):
    """A rival is started afresh after a case that it fails, and is spared that case from then."""

    def __init__(
        self, what: str, rounds: int, cases: Sequence[Case], *, has_rivals: bool = True
    ) -> None:
        self._has_rivals = has_rivals
        self._what, self._rounds, self._cases = what, rounds, cases
        self._contenders: dict[str, Contender[Case, Reading]] = {}

    def run(self, starts: Mapping[str, Start[Case, Reading]]) -> Iterator[RivalFault]:
        """Any whose name does not begin with Penstock's is a rival."""
        self._contenders = {
            name: Contender(start, list(self._cases), self._has_rivals and not name.startswith(OWN))
            for name, start in starts.items()
        }
        turns = {name: each.run_round for name, each in self._contenders.items()}
        in_turns(self._what, self._rounds, turns)
        for name, each in self._contenders.items():
            for where, reason in each.faults.items():
                yield RivalFault(name, f"{where} ({self._what}): {reason}")

    def readings(self, case: Case) -> dict[str, list[Reading]]:
        """Of those that came through it in every round."""
        return {
            name: each.readings[case]
            for name, each in self._contenders.items()
            if len(each.readings[case]) == self._rounds
        }
