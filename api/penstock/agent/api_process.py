"""Keeps the api running, as a child that ends with the agent."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from penstock.errors import PenstockError, describe
from penstock.state import StateDirectory
from penstock.supervision.lifeline import TetheredChild, describe_exit
from penstock.supervision.process import read_stat
from penstock.supervision.stop import Stop, StopRequested

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_LOOK_SECONDS, _STOPPED_LOOKS = 1, 3  # counted, in case the whole machine was paused

log = logging.getLogger(__name__)


@contextmanager
def running_api(
    state: StateDirectory, listener: socket.socket, listen_again: Callable[[], socket.socket]
) -> Iterator[None]:
    """Closes the listener, so that only the unprivileged process faces the network."""
    stop = Stop()
    child = _start(state, listener)
    keeper = threading.Thread(target=_keep, args=(child, state, listen_again, stop), name="api")
    keeper.start()
    try:
        yield
    finally:
        stop.request()
        keeper.join()
        state.local_socket.unlink(missing_ok=True)


def _start(state: StateDirectory, listener: socket.socket) -> TetheredChild:
    with listener:
        program = [sys.executable, "-P", "-m", "penstock.app.process"]
        command = [*program, str(state.path), str(listener.fileno())]
        return TetheredChild(command, state.agent_socket.parent, [listener.fileno()])


def _keep(
    child: TetheredChild | None,
    state: StateDirectory,
    listen_again: Callable[[], socket.socket],
    stop: Stop,
) -> None:
    pause = _SHORTEST_PAUSE
    with suppress(StopRequested):
        while True:
            if child and _see_out(child, stop):
                pause = _SHORTEST_PAUSE
            stop.wait(pause)
            child, pause = None, min(2 * pause, _LONGEST_PAUSE)
            try:
                child = _start(state, listen_again())
            except (PenstockError, OSError) as error:
                log.error("Cannot start the api again yet: %s", describe(error))


def _see_out(child: TetheredChild, stop: Stop) -> bool:
    """Returns whether it lasted a while."""
    pid, began, stopped_looks = child.process.pid, time.monotonic(), 0
    exited = os.pidfd_open(pid)
    try:
        while not stop.wait(_LOOK_SECONDS, [exited]):
            stopped_looks = stopped_looks + 1 if read_stat(f"/proc/{pid}/stat")[0] == "T" else 0
            if stopped_looks == _STOPPED_LOOKS:
                child.process.kill()
        log.error("The api %s; starting it again", describe_exit(child.process.wait()))
        return time.monotonic() - began > 2 * _LONGEST_PAUSE
    finally:
        child.process.kill()  # all that it has answered is on the disk
        child.process.wait()
        child.let_go()
        os.close(exited)
