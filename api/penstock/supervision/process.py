"""A process such as penstockd, whether this agent started it or an earlier one did."""

import os
import select
import shutil
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from penstock.config.values import MAX_SOCKET_PATH_BYTES
from penstock.dataplane.client import DataplaneClient
from penstock.errors import PenstockError
from penstock.supervision.lifeline import TetheredChild, describe_exit
from penstock.supervision.stop import Stop

_LISTEN_SECONDS = 30
_EXIT_SECONDS = 3


def find_penstockd() -> str:
    named = os.environ.get("PENSTOCKD")
    if path := shutil.which(named or "penstockd"):
        return os.path.abspath(path)
    if named:
        raise PenstockError(f"PENSTOCKD names {named}, which is not a program: run `make build`.")
    raise PenstockError("penstockd is not on PATH: run `make build`, or set PENSTOCKD to its path.")


def read_stat(path: str) -> list[str]:
    """The fields of a /proc `stat` file, from the third: the state."""
    return Path(path).read_text(errors="replace").rpartition(")")[2].split()


def birth_of(pid: int) -> str | None:
    """Tells a living process from any other that has had its id."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {read_stat(f'/proc/{pid}/stat')[19]}"
    return None


class Process:
    def __init__(self, pid: int, child: TetheredChild | None = None) -> None:
        self.pid = pid
        self._child = child
        self.exited = os.pidfd_open(pid)  # readable once it has

    @classmethod
    def find(cls, pid: int, birth: str | None) -> Self | None:
        with suppress(OSError):
            process = cls(pid)
            if birth and birth_of(pid) == birth and not process.has_exited():
                return process
            os.close(process.exited)
        return None

    def let_go(self) -> None:
        if self._child:
            self._child.let_go()

    def has_exited(self, patience: float | None = 0) -> bool:
        poller = select.poll()
        poller.register(self.exited, select.POLLIN)
        return bool(poller.poll(patience and patience * 1000))

    def describe_exit(self) -> str:
        return describe_exit(self._child.process.wait()) if self._child else "has ended"

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self.has_exited(patience=None)

    def end(self) -> None:
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)
        if not self.has_exited(_EXIT_SECONDS):
            self.kill()
        if self._child:
            self._child.process.wait()
            self._child.let_go()
        os.close(self.exited)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.exited, number)


class DataplaneProcess(Process):
    @classmethod
    def start(cls, program: str, control: Path, locks: Sequence[int] = ()) -> "DataplaneProcess":
        """It dies with the agent until `let_go`, so that none is ever left without a record."""
        control.unlink(missing_ok=True)
        # The whole path shows in `ps` whose dataplane this is, but may not fit a socket's address.
        fits = len(os.fsencode(control)) <= MAX_SOCKET_PATH_BYTES
        command = [program, "--control", str(control) if fits else control.name]
        child = TetheredChild(command, control.parent, locks)
        return cls(child.process.pid, child)

    def wait_until_listening(self, client: DataplaneClient, stop: Stop) -> None:
        deadline = time.monotonic() + _LISTEN_SECONDS
        while not client.is_listening():
            if stop.wait(0.005, [self.exited]):
                raise PenstockError(f"penstockd {self.describe_exit()} before it was configured.")
            if time.monotonic() > deadline:
                raise PenstockError(f"penstockd opened no control socket in {_LISTEN_SECONDS} s.")
