"""Tells a hung dataplane from one that is busy, or starved of its cores."""

import os
from dataclasses import dataclass
from typing import Any

from penstock.dataplane.pulse import PulseLine
from penstock.supervision.process import read_stat

LOOK_SECONDS = 0.25
# A thread that makes no progress is hung after so many looks asleep or stopped, so many in all,
# or so much time on a core. Looks are counted, not timed, in case the whole machine was paused.
_IDLE_LOOKS, _ALL_LOOKS = 4, 240
_CONTROL_CPU_SECONDS, _PACKET_CPU_SECONDS = 5, 1.5


@dataclass
class _Suspicion:
    cpu_seconds: float | None = None  # when it began
    looks: int = 0
    idle_looks: int = 0


class Watchdog:
    def __init__(self, pid: int, line: PulseLine) -> None:
        self._pid = pid
        self.line = line
        self._rounds: dict[int, int] = {}
        self._suspects: dict[int, _Suspicion] = {}
        self.pulse: dict[str, Any] | None = None  # the latest

    def is_hung(self, *, is_at_work: bool = False) -> bool:
        """To be asked every LOOK_SECONDS. `is_at_work` excuses the control thread's time on a
        core, which a very large change may need."""
        still = [self._pid]  # the control thread
        if pulse := self.line.take():
            rounds = {each["thread"]: each["rounds"] for each in pulse["pulses"]}
            still = [t for t, count in rounds.items() if t and self._rounds.get(t) == count]
            self.pulse, self._rounds = pulse, rounds
        self._suspects = {t: s for t, s in self._suspects.items() if t in still}
        if is_at_work and (suspicion := self._suspects.get(self._pid)):
            suspicion.cpu_seconds = None
        return any(self._is_stuck(thread) for thread in still)

    def _is_stuck(self, thread: int) -> bool:
        try:
            fields = read_stat(f"/proc/{self._pid}/task/{thread}/stat")
        except OSError:
            fields = ["X"] + ["0"] * 12
        cpu_seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        suspicion = self._suspects.setdefault(thread, _Suspicion())
        if suspicion.cpu_seconds is None:
            suspicion.cpu_seconds = cpu_seconds
        suspicion.looks += 1
        suspicion.idle_looks = 0 if fields[0] in "RD" else suspicion.idle_looks + 1
        allowed = _CONTROL_CPU_SECONDS if thread == self._pid else _PACKET_CPU_SECONDS
        return (
            suspicion.idle_looks >= _IDLE_LOOKS
            or suspicion.looks >= _ALL_LOOKS
            or cpu_seconds - suspicion.cpu_seconds > allowed
        )
