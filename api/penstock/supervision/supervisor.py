"""Keeps one daemon: starts or adopts it, notices its death, paces its restarts and ends it."""

import logging
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from penstock.errors import PenstockError, describe
from penstock.supervision.backoff import Retry
from penstock.supervision.lifeline import TetheredChild
from penstock.supervision.process import Process
from penstock.supervision.stop import Stop

_EXIT_SECONDS = 3
_LOOK_SECONDS = 0.005

log = logging.getLogger(__name__)


class Supervisor:
    """Its owner says what to run, and starts it whenever `is_due`."""

    def __init__(
        self, name: str, retry: Retry | None = None, hasten_exit: Callable[[], None] = lambda: None
    ) -> None:
        """`hasten_exit` is called once the process runs no more, while Linux clears up after it."""
        self._name = name
        self._hasten_exit = hasten_exit
        self.retry = retry or Retry()
        self.process: Process | None = None

    @property
    def events(self) -> list[int]:
        return [self.process.exited] if self.process else []

    @property
    def is_due(self) -> bool:
        return not self.process and self.retry.is_due

    def adopt(self, pid: int, birth: str | None) -> Process | None:
        """An earlier agent's, if it still runs."""
        self.process = Process.find(pid, birth)
        return self.process

    def start(
        self,
        command: Sequence[str],
        directory: Path,
        descriptors: Sequence[int] = (),
        *,
        stdout: int | None = None,
        stderr: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """It dies with the agent until `put_on_record`, so that none is ever left unknown."""
        assert not self.process
        self.retry.began()
        child = TetheredChild(
            command, directory, descriptors, stdout=stdout, stderr=stderr, env=env
        )
        self.process = Process(child.process.pid, child)
        return self.process

    def put_on_record(self, store: Callable[[], None]) -> None:
        """Once `store` has noted it for the next agent, it outlasts this one."""
        assert self.process
        try:
            store()
            self.process.let_go()
        except (PenstockError, OSError) as error:  # a full disk must not keep the gateway down
            log.warning("%s This %s will end if the agent does.", describe(error), self._name)

    def wait_until(self, is_ready: Callable[[], bool], stop: Stop, seconds: float) -> str | None:
        """Returns what became of it, if it did not get ready."""
        deadline = time.monotonic() + seconds
        while not is_ready():
            stop.wait(_LOOK_SECONDS, self.events)
            if fate := self.fate():
                return fate
            if time.monotonic() > deadline:
                return f"did not answer for {seconds:g} s"
        return None

    def fate(self, patience: float = 0) -> str | None:
        """How it ended, if it has or does so within that time."""
        if not (self.process and self.process.is_exiting(patience)):
            return None
        if not self.process.has_exited():
            self._hasten_exit()
            self.process.has_exited(patience=None)
        return self.process.describe_exit()

    def kill(self) -> str | None:
        """Returns its fate, which may have come sooner."""
        if not self.process:
            return None
        self.process.send(signal.SIGKILL)
        return self.fate(float("inf"))

    def end(self) -> None:
        """It is asked first. The next may start at once."""
        if process := self.process:
            process.send(signal.SIGTERM)
            process.send(signal.SIGCONT)
            if not self.fate(_EXIT_SECONDS):
                self.kill()
            self.process = None
            process.close()

    def fail(self) -> None:
        """Ends it, if it has started at all. The next waits for the back-off."""
        if not self.process:
            self.retry.began()
        self.end()
        self.retry.failed()
