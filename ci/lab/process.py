"""A program that runs in the background, with its output in a file."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab.wait import PATIENCE, wait_for
from penstock.supervision.process import read_stat


def _stands_still(pid: int) -> bool:
    try:
        threads = Path(f"/proc/{pid}/task").iterdir()
        return all(read_stat(f"{thread}/stat")[0] == "T" for thread in threads)
    except OSError:  # a thread has just ended
        return False


@contextmanager
def held_still(pid: int) -> Iterator[None]:
    """It may be nested. Threads go on after SIGSTOP until one has taken it, so this waits."""
    with ExitStack() as undo:
        if not _stands_still(pid):
            os.kill(pid, signal.SIGSTOP)
            undo.callback(os.kill, pid, signal.SIGCONT)
            wait_for(lambda: _stands_still(pid), f"process {pid} to stop")
        yield


@contextmanager
def favoured(pid: int) -> Iterator[None]:
    """Gives it as much of a core as it asks for, however many other tests are running."""

    def set_niceness(niceness: int) -> None:
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)
        # Where Linux has these, it shares time between sessions first.
        if (session := Path(f"/proc/{pid}/autogroup")).exists():
            session.write_text(str(niceness))

    set_niceness(-20)
    try:
        yield
    finally:
        set_niceness(0)


class Process:
    def __init__(self, command: Sequence[str], log: Path, env: Mapping[str, str]) -> None:
        self.log = log
        with log.open("wb") as output:
            # Its own session keeps a terminal's Ctrl-C away: the lab stops things in order.
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **env},
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def require_running(self) -> None:
        if not self.running:
            raise ChildProcessError(
                f"{self.log.stem} ended with status {self._child.returncode}:\n{self.output()}"
            )

    def wait(self, seconds: float = PATIENCE) -> int:
        return self._child.wait(seconds)

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        """Returns the exit status."""
        self._child.send_signal(signal_number)
        return self.wait()
