"""Keeps Linux as the configuration in force wants it, whatever others do to it.

notification or timer --> compare, on another thread --> repair, on the agent's
                              ^                              |
                              +------------------------------+
"""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from penstock.errors import PenstockError, describe
from penstock.host.repairs.drift import KINDS, Difference, Intent, Kind, find_differences
from penstock.host.repairs.notifications import Doubt, Notifications
from penstock.host.repairs.repair import NewDataplaneNeededError, plan_repairs
from penstock.supervision.backoff import Backoff

# The timers are for what Linux does not announce, such as most sysctls. They slow down as there
# is more to read, so that a quiet gateway of any size spends under 1% of a core on them.
_TIMER_SECONDS = 15
_INTERFACES_PER_SECOND, _ROUTES_PER_SECOND = 4, 100
# The same thing is repaired at once so many times in a row, and then after pauses that double.
_PROMPT_REPAIRS, _LONGEST_PAUSE_SECONDS, _FORGET_SECONDS = 3, 10, 30
_MOST_OVERTAKEN = 3
_MOST_NAMED = 6

log = logging.getLogger(__name__)


@dataclass
class _Streak:
    backoff: Backoff = field(
        default_factory=lambda: Backoff(1, _LONGEST_PAUSE_SECONDS, prompt=_PROMPT_REPAIRS - 1)
    )
    next_at: float = 0.0


@dataclass(frozen=True)
class _Comparison:
    intent: Intent
    doubt: Doubt
    began_at: float
    result: Future[list[Difference]]


class Mender:
    """Belongs to the agent's thread. Any other may read `fault` and `repairs`."""

    def __init__(self) -> None:
        self._reader = ThreadPoolExecutor(1, "mender")
        self._notifications: Notifications | None = None
        self._intent: Intent | None = None
        self._comparison: _Comparison | None = None
        self._doubt = Doubt.NONE
        self._found: list[Difference] = []
        self._due_at = {Doubt.ALL_BUT_ROUTES: 0.0, Doubt.ALL: float("inf")}
        self._rest_until = 0.0
        self._overtaken = 0  # comparisons in a row that a change has made worthless
        self._streaks: dict[tuple[Kind, str], _Streak] = {}
        self.fault: str | None = None  # a difference that stays
        self.repairs: dict[str, int] = dict.fromkeys(KINDS, 0)

    def pause(self) -> None:
        """Before the agent itself changes Linux. What others do meanwhile is not missed."""
        self._intent = None
        self._notifications = self._notifications or Notifications()

    def follow(self, intent: Intent) -> None:
        self._intent = intent
        if not self._found:
            self.fault = None
        self._schedule(Doubt.ALL, _timers(intent)[Doubt.ALL])

    def forget(self) -> None:
        """With the dataplane, its interfaces and all that was wrong with them go. Its fault stays
        until the next one is set up, so that the gateway never looks healthy between."""
        self._intent, self._found = None, []
        self._doubt = Doubt.ALL_BUT_ROUTES

    def close(self) -> None:
        self.forget()
        self._reader.shutdown()
        if self._notifications:
            self._notifications.close()

    def tend(self) -> None:
        """To be called a few times a second. It may raise NewDataplaneNeededError."""
        if not self._intent or not self._notifications:
            return
        self._doubt = max(self._doubt, self._notifications.read(self._intent))
        if self._comparison and self._comparison.result.done():
            self._conclude(self._comparison)
        if not self._comparison and time.monotonic() >= self._rest_until:
            self._compare(self._intent)

    def _schedule(self, doubt: Doubt, seconds: float) -> None:
        self._due_at[doubt] = min(self._due_at[doubt], time.monotonic() + seconds)

    def _compare(self, intent: Intent) -> None:
        now = time.monotonic()
        doubt = max([self._doubt, *(doubt for doubt, at in self._due_at.items() if now >= at)])
        if not doubt:
            return
        doubt, self._doubt = max(doubt, _doubt_of(self._found)), Doubt.NONE
        self._due_at |= {d: now + seconds for d, seconds in _timers(intent).items() if d <= doubt}
        result = self._reader.submit(find_differences, intent, with_routes=doubt == Doubt.ALL)
        self._comparison = _Comparison(intent, doubt, now, result)
        if self._overtaken >= _MOST_OVERTAKEN:  # the next change has to wait for this one
            self._conclude(self._comparison)

    def _conclude(self, comparison: _Comparison) -> None:
        self._comparison = None
        # After a change, a difference may be that change. None at all still means that all is well.
        result = comparison.result
        if comparison.intent is not self._intent and (result.exception() or result.result()):
            self._doubt = max(self._doubt, comparison.doubt)
            self._overtaken += 1
            return
        self._overtaken = 0
        try:
            self._found = result.result()
        except (PenstockError, OSError, ValueError) as error:
            self._set_fault(f"Cannot read the network's set-up: {describe(error)}")
            self._schedule(comparison.doubt, 1)
            return
        finally:  # however many notifications come, comparing takes at most half of the time
            self._rest_until = 2 * time.monotonic() - comparison.began_at
        if self._found:
            self._repair_when_due(comparison.intent)
        else:
            self._set_fault(None)

    def _repair_when_due(self, intent: Intent) -> None:
        now = time.monotonic()
        self._streaks = {
            k: s for k, s in self._streaks.items() if now < s.next_at + _FORGET_SECONDS
        }
        keys = {(difference.kind, difference.subject) for difference in self._found}
        streaks = [self._streaks.setdefault(key, _Streak()) for key in keys]
        if (wait := min(streak.next_at for streak in streaks) - now) > 0:
            again = f"Something keeps undoing the network's set-up ({_named(self._found)})."
            self._set_fault(self.fault or again)
            self._schedule(_doubt_of(self._found), wait)
            return
        self._doubt = max(self._doubt, _doubt_of(self._found))  # to see whether it has worked
        self._repair(intent)
        ended_at = time.monotonic()
        for streak in streaks:
            pause = streak.backoff.next_pause()
            # Changes wait for a repair, so one that is slow is repeated all the less often.
            streak.next_at = ended_at + (pause and max(pause, 4 * (ended_at - now)))

    def _repair(self, intent: Intent) -> None:
        failures = []
        for differences, repair in plan_repairs(intent, self._found):
            try:
                repair()
            except NewDataplaneNeededError as loss:
                self.fault = f"The dataplane has {loss}."
                raise
            except (PenstockError, OSError) as error:
                failures.append(f"Cannot repair {_named(differences)}. {describe(error)}")
            else:
                log.warning("Repaired %s", _named(differences))
                for kind in {difference.kind for difference in differences}:
                    self.repairs[kind] += 1
        if failures:
            self._set_fault(" ".join(failures))

    def _set_fault(self, fault: str | None) -> None:
        if fault and fault != self.fault:
            log.error("%s", fault)
        elif self.fault and not fault:
            log.info("The network is set up as it should be again")
        self.fault = fault


def _timers(intent: Intent) -> dict[Doubt, float]:
    seconds = max(_TIMER_SECONDS, len(intent.layout.tuntaps) / _INTERFACES_PER_SECOND)
    routes = sum(map(len, intent.layout.routes.values()))
    return {Doubt.ALL_BUT_ROUTES: seconds, Doubt.ALL: max(seconds, routes / _ROUTES_PER_SECOND)}


def _doubt_of(differences: list[Difference]) -> Doubt:
    """What has to be compared to tell whether they are still there."""
    has_route = any(difference.kind == "route" for difference in differences)
    return Doubt.ALL if has_route else Doubt.ALL_BUT_ROUTES


def _named(differences: list[Difference]) -> str:
    others = len(differences) - _MOST_NAMED
    return "; ".join([*map(str, differences[:_MOST_NAMED]), *[f"and {others} more"] * (others > 0)])
