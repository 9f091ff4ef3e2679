"""Keeps the api running, as a child that ends with the agent."""

import logging
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from penstock.errors import PenstockError, describe
from penstock.state import StateDirectory
from penstock.supervision.process import read_stat
from penstock.supervision.stop import Stop, StopRequested
from penstock.supervision.supervisor import Supervisor

_LOOK_SECONDS, _STOPPED_LOOKS = 1, 3  # counted, in case the whole machine was paused

log = logging.getLogger(__name__)


@contextmanager
def running_api(
    state: StateDirectory, listener: socket.socket, listen_again: Callable[[], socket.socket]
) -> Iterator[None]:
    """Closes the listener, so that only the unprivileged process faces the network."""
    stop, api = Stop(), Supervisor("api")
    _start(api, state, listener)
    keeper = threading.Thread(target=_keep, args=(api, state, listen_again, stop), name="api")
    keeper.start()
    try:
        yield
    finally:
        stop.request()
        keeper.join()
        state.local_socket.unlink(missing_ok=True)


def _start(api: Supervisor, state: StateDirectory, listener: socket.socket) -> None:
    with listener:
        program = [sys.executable, "-P", "-m", "penstock.app.process"]
        command = [*program, str(state.path), str(listener.fileno())]
        api.start(command, state.agent_socket.parent, [listener.fileno()])


def _keep(
    api: Supervisor, state: StateDirectory, listen_again: Callable[[], socket.socket], stop: Stop
) -> None:
    try:
        with suppress(StopRequested):
            while True:
                if api.process:
                    fate = _see_out(api, api.process.pid, stop)
                    log.error("The api %s; starting it again", fate)
                api.fail()
                stop.wait(api.retry.due_at - time.monotonic())
                try:
                    _start(api, state, listen_again())
                except (PenstockError, OSError) as error:
                    log.error("Cannot start the api again yet: %s", describe(error))
    finally:
        api.kill()  # all that it has answered is on the disk
        api.end()


def _see_out(api: Supervisor, pid: int, stop: Stop) -> str | None:
    stopped_looks = 0
    while stopped_looks < _STOPPED_LOOKS and not stop.wait(_LOOK_SECONDS, api.events):
        stopped_looks = stopped_looks + 1 if read_stat(f"/proc/{pid}/stat")[0] == "T" else 0
    return api.kill()
