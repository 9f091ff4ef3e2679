"""A process such as penstockd, whether this agent started it or an earlier one did."""

import ctypes
import os
import select
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from penstock.errors import PenstockError
from penstock.supervision.lifeline import TetheredChild, describe_exit

_PF_EXITING = 4
_PIDFD_GETFD = 438  # on every architecture
_LOOK_SECONDS = 0.01
_LONGEST_STAT = 4096


def find_penstockd() -> str:
    named = os.environ.get("PENSTOCKD")
    if path := shutil.which(named or "penstockd"):
        return os.path.abspath(path)
    if named:
        raise PenstockError(f"PENSTOCKD names {named}, which is not a program: run `make build`.")
    raise PenstockError("penstockd is not on PATH: run `make build`, or set PENSTOCKD to its path.")


def read_stat(path: str) -> list[str]:
    """The fields of a /proc `stat` file, from the third: the state."""
    descriptor = os.open(path, os.O_RDONLY)  # a file object would cost more than the reading
    try:
        return os.read(descriptor, _LONGEST_STAT).rpartition(b")")[2].decode().split()
    finally:
        os.close(descriptor)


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

    def is_exiting(self, patience: float = 0) -> bool:
        """Whether it runs no more. Linux may take long from then until it `has_exited`."""
        deadline = time.monotonic() + patience
        while not self.has_exited():
            with suppress(OSError):
                if int(read_stat(f"/proc/{self.pid}/stat")[6]) & _PF_EXITING:
                    return True
            if time.monotonic() >= deadline:
                return False
            self.has_exited(_LOOK_SECONDS)
        return True

    def copy_descriptor(self, number: int) -> int:
        """One of its own. That takes the right to trace it."""
        copy: int = ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_GETFD, self.exited, number, 0)
        if copy < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return copy

    def close(self) -> None:
        """Once it has exited."""
        if self._child:
            self._child.process.wait()
            self._child.let_go()
        os.close(self.exited)

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.exited, number)
