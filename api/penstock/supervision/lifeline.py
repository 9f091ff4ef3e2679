"""A child process that cannot outlive this one, until it is let go."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


def _tether_self() -> None:
    """Has Linux kill the child when the parent's end of its stdin closes, however the parent dies.

    A parent-death signal would not do: it is cleared when privileges are dropped. This runs
    between fork and exec, where the child still holds that end too, so there is no moment at
    which it could be orphaned. It must take no lock there.
    """
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


class TetheredChild:
    def __init__(
        self,
        command: Sequence[str],
        directory: Path,
        descriptors: Sequence[int],
        *,
        stdout: int | None = None,
        stderr: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._line = list(os.pipe())
        try:
            # In our session, it could type into root's terminal after giving up root.
            self.process = subprocess.Popen(
                command,
                cwd=directory,
                stdin=self._line[0],
                stdout=stdout,
                stderr=stderr,
                env=env,
                pass_fds=descriptors,
                start_new_session=True,
                preexec_fn=_tether_self,  # noqa: PLW1509
            )
        except BaseException:
            self.let_go()
            raise

    def let_go(self) -> None:
        if self._line:
            fcntl.fcntl(self._line[0], fcntl.F_SETFL, 0)
        while self._line:
            os.close(self._line.pop())


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
