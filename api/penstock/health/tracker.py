"""Turns what the checks find, moment by moment, into a steady list and its events.

    found ---- lasts ----> listed, and its beginning published
                              | gone              ^ found again: no event
                              v                   |
                           off the list ----------+---- stays away ----> its end published

One that keeps coming back is flapping: it stays on the list, and must stay away for longer.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from penstock.health.findings import MOST_LISTED, WORST_FIRST, Finding, as_one
from penstock.health.renames import renamed_finding, renamed_id_and_link
from penstock.health.timeline import Event, Timeline
from penstock.revisions.renames import Renames
from penstock.views.status import HealthItem

CLEAR_SECONDS = 5
FLAPS, FLAP_WINDOW_SECONDS, FLAPPING_CLEAR_SECONDS = 3, 600, 120
UNKNOWN_SECONDS = 60  # for a check to find a problem again, after a restart
# Among many of a kind, those that come singly are still named in the log, within these bounds.
MOST_NAMED, MOST_NAMED_AN_HOUR = 50, 20


@dataclass
class _Problem:
    finding: Finding
    found_at: float
    since: datetime
    is_listed: bool = False
    is_unnamed: bool = False  # it began among many, and has no events of its own
    gone_at: float | None = None
    is_unknown: bool = False  # its check cannot be made just now

    def item(self, *, is_flapping: bool = False) -> HealthItem:
        finding = self.finding
        is_flapping = is_flapping and finding.kind.is_listed_between_flaps
        return HealthItem(
            id=finding.id,
            kind=finding.kind.name,
            severity=finding.severity,
            subject=finding.subject,
            sentence=finding.sentence + (" This comes and goes." if is_flapping else ""),
            remedy=finding.remedy,
            link=finding.link or finding.kind.page,
            since=self.since,
            affects_traffic=finding.kind.affects_traffic,
            tunnels=list(finding.tunnels) if finding.kind.affects_traffic else [],
        )


class Health:
    """For any thread. `items` is replaced whole."""

    def __init__(self, timeline: Timeline, clock: Callable[[], float] = time.monotonic) -> None:
        self.items: list[HealthItem] = []
        self._timeline, self._clock = timeline, clock
        self._lock = threading.RLock()
        self._sources: dict[str, dict[str, _Problem]] = defaultdict(dict)
        self._crowds: dict[str, _Problem] = {}
        self._onsets: dict[str, deque[float]] = {}
        self._named_at: dict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=MOST_NAMED_AN_HOUR)
        )
        self._inherited = set(timeline.unended)  # from before a restart, and not yet found again
        self._known_at = clock() + UNKNOWN_SECONDS
        self.naming = 0  # rises as a rename begins and as it ends, so it is odd meanwhile

    def report(self, source: str, findings: Iterable[Finding] | None) -> list[HealthItem]:
        """All that a source now finds, or None if it cannot tell. Returns the whole list."""
        found = None if findings is None else {finding.id: finding for finding in findings}
        with self._lock:
            now, problems = self._clock(), self._sources[source]
            if found is None:
                self._known_at = now + UNKNOWN_SECONDS
                for problem in problems.values():
                    problem.is_unknown, problem.gone_at = True, now
            elif not (found or problems):
                return self.items
            else:
                self._take(problems, found, now)
            self._settle(now)
            return self.items

    def report_as_of(self, naming: int, source: str, findings: Iterable[Finding]) -> None:
        """Unless a rename has begun since its facts were gathered."""
        with self._lock:
            if naming == self.naming:
                self.report(source, findings)

    @property
    def is_renaming(self) -> bool:
        """The document and the dataplane may differ on a tunnel's name."""
        return bool(self.naming % 2)

    def set_renaming(self, is_renaming: bool) -> None:
        with self._lock:
            self.naming += is_renaming != self.is_renaming

    def rename(self, renames: Renames) -> None:
        with self._lock:
            moves = {}
            for name, began in list(self._timeline.unended.items()):
                if not (move := renamed_id_and_link(name, began.item.link, renames)):
                    self._publish_end(began.item, 0)
                    self._inherited.discard(name)
                elif move[0] != name:
                    moves[name] = move
            self._timeline.rename(moves)
            ids = {name: move[0] for name, move in moves.items()}
            self._inherited = {ids.get(name, name) for name in self._inherited}
            self._onsets = {ids.get(name, name): times for name, times in self._onsets.items()}
            for source, problems in self._sources.items():
                self._sources[source] = {
                    finding.id: replace(problem, finding=finding)
                    for problem in problems.values()
                    if (finding := renamed_finding(problem.finding, renames))
                }
            self._settle(self._clock())

    def tend(self) -> None:
        """About once a second."""
        with self._lock:
            self._settle(self._clock())
            self._timeline.tend()

    def unended(self) -> set[str]:
        """The ids of the items whose beginning is published, and whose end is not."""
        with self._lock:
            return set(self._timeline.unended)

    def events(self, before: int | None, limit: int) -> list[Event]:
        with self._lock:
            return self._timeline.newest(before, limit)

    def _take(self, problems: dict[str, _Problem], found: dict[str, Finding], now: float) -> None:
        for name, problem in problems.items():
            if name not in found and problem.gone_at is None:
                problem.gone_at = now
        for name, finding in found.items():
            if not (known := problems.get(name)):
                problems[name] = self._new_problem(finding, now)
                continue
            if known.gone_at is not None and known.is_listed and not known.is_unknown:
                self._note_onset(known, now)
            known.finding, known.gone_at, known.is_unknown = finding, None, False

    def _new_problem(self, finding: Finding, now: float) -> _Problem:
        self._inherited.discard(finding.id)
        if began := self._timeline.unended.get(finding.id):
            return _Problem(finding, now, began.item.since, is_listed=True)
        return _Problem(finding, now, datetime.now(UTC).replace(microsecond=0))

    def _note_onset(self, problem: _Problem, now: float) -> None:
        if problem.finding.kind.is_measured:
            self._onsets.setdefault(problem.finding.id, deque(maxlen=FLAPS)).append(now)

    def _is_flapping(self, problem: _Problem) -> bool:
        onsets = self._onsets.get(problem.finding.id, deque())
        return len(onsets) == FLAPS and onsets[-1] - onsets[0] <= FLAP_WINDOW_SECONDS

    def _settle(self, now: float) -> None:
        by_kind: dict[str, list[_Problem]] = defaultdict(list)
        for problems in self._sources.values():
            for name, problem in list(problems.items()):
                if self._is_over(problem, now):
                    del problems[name]
                    self._end(problem, now)
                elif self._is_shown(problem, now):
                    by_kind[problem.finding.kind.name].append(problem)
        shown = [
            problem
            for kind in sorted(by_kind.keys() | self._crowds.keys())
            for problem in self._fold(kind, by_kind[kind], now)
        ]
        items = [problem.item(is_flapping=self._is_flapping(problem)) for problem in shown]
        self.items = sorted(items, key=lambda item: (WORST_FIRST.index(item.severity), item.since))
        if self._inherited and now >= self._known_at:
            for name in sorted(self._inherited):
                self._publish_end(self._timeline.unended[name].item, UNKNOWN_SECONDS)
            self._inherited.clear()
        self._onsets = {
            name: onsets
            for name, onsets in self._onsets.items()
            if now - onsets[-1] <= FLAP_WINDOW_SECONDS
        }

    def _is_over(self, problem: _Problem, now: float) -> bool:
        if problem.gone_at is None:
            return False
        if not (problem.is_listed and problem.finding.kind.is_measured):
            return True
        if problem.finding.logged_after and problem.finding.id not in self._timeline.unended:
            return True
        if problem.is_unknown:
            return now >= self._known_at
        is_flapping = self._is_flapping(problem)
        return now - problem.gone_at >= (FLAPPING_CLEAR_SECONDS if is_flapping else CLEAR_SECONDS)

    def _is_shown(self, problem: _Problem, now: float) -> bool:
        if not problem.is_listed and now - problem.found_at >= problem.finding.listed_after:
            problem.is_listed = True
            self._note_onset(problem, now)
        if problem.gone_at is None:
            return problem.is_listed
        return (
            problem.finding.kind.is_listed_between_flaps
            and not (problem.is_unknown or problem.is_unnamed)
            and self._is_flapping(problem)
        )

    def _fold(self, kind: str, problems: list[_Problem], now: float) -> list[_Problem]:
        """Publishes the beginnings of a kind, and returns what the list shows of it."""
        crowd = self._crowds.get(kind)
        if sum(problem.finding.stands_for for problem in problems) > MOST_LISTED:
            finding = as_one([problem.finding for problem in problems])
            if not crowd:
                crowd = self._crowds[kind] = self._new_problem(finding, now)
            if not crowd.is_listed or (crowd.gone_at is not None and not crowd.is_unknown):
                self._note_onset(crowd, now)
            crowd.finding, crowd.gone_at = finding, None
            crowd.is_listed, crowd.is_unknown = True, False
            self._name_newcomers(kind, problems, now)
            self._begin(crowd, now)
            return [crowd]
        if crowd:
            if crowd.gone_at is None:
                crowd.gone_at, crowd.is_unknown = now, now < self._known_at and not problems
            if self._is_over(crowd, now):
                self._end(self._crowds.pop(kind), now)
        named = [problem for problem in problems if problem.finding.subject]
        for problem in named:
            problem.is_unnamed = False
            self._begin(problem, now)
        return named

    def _name_newcomers(self, kind: str, problems: list[_Problem], now: float) -> None:
        unended, named_at = self._timeline.unended, self._named_at[kind]
        new = [p for p in problems if not p.is_unnamed and p.finding.id not in unended]
        room = min(
            MOST_NAMED - sum(event.item.kind == kind for event in unended.values()),
            MOST_NAMED_AN_HOUR - sum(now - at < 3600 for at in named_at),
            MOST_LISTED,
        )
        come_singly = sum(bool(problem.finding.subject) for problem in new) <= room
        for problem in new:
            if come_singly and problem.finding.subject:
                named_at.append(now)
                self._begin(problem, now)
            else:
                problem.is_unnamed = True

    def _begin(self, problem: _Problem, now: float) -> None:
        is_due = problem.gone_at is None and now - problem.found_at >= problem.finding.logged_after
        if is_due and problem.finding.id not in self._timeline.unended:
            self._timeline.publish(problem.item(is_flapping=self._is_flapping(problem)))

    def _end(self, problem: _Problem, now: float) -> None:
        if problem.finding.id in self._timeline.unended and problem.gone_at is not None:
            self._publish_end(problem.item(), now - problem.gone_at)

    def _publish_end(self, item: HealthItem, seconds_ago: float) -> None:
        lasted = datetime.now(UTC) - timedelta(seconds=seconds_ago) - item.since
        self._timeline.publish(item, max(round(lasted.total_seconds()), 0))
