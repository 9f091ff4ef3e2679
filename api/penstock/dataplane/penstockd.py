"""The dataplane as a process, with the record by which the next agent finds it."""

import logging
import os
import socket
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from penstock.config.values import MAX_SOCKET_PATH_BYTES
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.dataplane.pulse import PulseLine
from penstock.dataplane.record import Record, read_record, this_namespace
from penstock.dataplane.renames import tunnels_in
from penstock.dataplane.watchdog import LOOK_SECONDS, Watchdog
from penstock.errors import PenstockError, describe
from penstock.host import sockets, tuntap
from penstock.host.links import read_indexes
from penstock.host.removal import remove_together
from penstock.state import StateDirectory
from penstock.supervision.process import birth_of
from penstock.supervision.stop import Stop
from penstock.supervision.supervisor import Supervisor

_PROBE_SECONDS, _LISTEN_SECONDS = 1.5, 30

log = logging.getLogger(__name__)


class Penstockd:
    """Making one finds an earlier agent's, if it still runs, but changes nothing."""

    def __init__(self, state: StateDirectory, program: str, stop: Stop) -> None:
        self._state = state
        self._program = program
        self._stop = stop
        self.client = DataplaneClient(
            state.path, stop=stop, meanwhile=partial(self.kill_if_hung, is_at_work=True)
        )
        self.tender = DataplaneClient(state.path, stop=stop, meanwhile=self.kill_if_hung)
        self.patient = DataplaneClient(state.path, timeout=120, stop=stop)
        self.probe = DataplaneClient(state.path, timeout=_PROBE_SECONDS)
        self.supervisor = Supervisor("dataplane", hasten_exit=self._remove_interfaces)
        self.record: Record | None = None  # while there is a process
        self.status: dict[str, Any] | None = None  # the latest
        self.is_usable = False  # it has been through a whole start, in this namespace
        self._watchdog: Watchdog | None = None
        self._next_look_at = 0.0
        self.found = read_record(state.dataplane_record)
        if self.found and self.supervisor.adopt(self.found.pid, self.found.birth):
            self._watch(self.found)

    @property
    def patience(self) -> float:
        """The seconds until `find_fate` is due."""
        return self._next_look_at - time.monotonic() if self.record else LOOK_SECONDS

    @property
    def pulse(self) -> dict[str, Any] | None:
        """The latest."""
        return self._watchdog.pulse if self._watchdog else None

    def start(self, locks: Sequence[int], record_of: Callable[..., Record]) -> Record:
        control = self._state.control_socket
        control.unlink(missing_ok=True)
        # The whole path shows in `ps` whose dataplane this is, but may not fit a socket's address.
        fits = len(os.fsencode(control)) <= MAX_SOCKET_PATH_BYTES
        command = [self._program, "--control", str(control) if fits else control.name]
        pid = self.supervisor.start(command, control.parent, locks).pid
        record = record_of(pid=pid, birth=birth_of(pid), namespace=this_namespace())
        self._watch(record)
        self.supervisor.put_on_record(partial(record.store, self._state.dataplane_record))
        if fate := self.supervisor.wait_until(
            self.client.is_listening, self._stop, _LISTEN_SECONDS
        ):
            raise PenstockError(f"penstockd {fate} before it was configured.")
        return record

    def note(self, **fields: Any) -> None:
        """Puts them on record in one step, or raises and leaves it as it was."""
        assert self.record
        if any(getattr(self.record, name) != value for name, value in fields.items()):
            record = self.record.model_copy(update=fields)
            record.store(self._state.dataplane_record)
            self.record = record

    def note_if_possible(self, **fields: Any) -> None:
        """On a full disk, this agent still knows them."""
        assert self.record
        try:
            self.note(**fields)
        except (PenstockError, OSError):
            self.record = self.record.model_copy(update=fields)

    def ask_status(self) -> dict[str, Any] | None:
        """None unless it answers promptly."""
        process = self.supervisor.process
        if process and not process.is_exiting():
            with suppress(DataplaneError):
                self.status = self.probe.request("status")
                return self.status
        return None

    def find_fate(self) -> str | None:
        """What became of it, if it has died or hung."""
        if fate := self.supervisor.fate():
            return fate
        if self._is_time_to_look() and self._is_hung():
            self.supervisor.kill()
            return "hung"
        return None

    def kill_if_hung(self, *, is_at_work: bool = False) -> None:
        """While a request keeps this thread from `find_fate`. One that is starting may sleep long.

        The sockets of one that has died may close only after its interfaces.
        """
        if self.supervisor.fate() or not (self.is_usable and self._is_time_to_look()):
            return
        if self._is_hung(is_at_work=is_at_work):
            log.error("penstockd hung; killing it")
            self.supervisor.kill()

    @contextmanager
    def removing(self, names: Collection[str]) -> Iterator[None]:
        """Goes around its letting go of these interfaces, so that they go together.

        Copies of its descriptors keep them until then. If Linux refuses those, they go one by one.
        """
        process = self.supervisor.process
        with ExitStack() as copies:
            held = []
            if process and len(names) > 1:
                with suppress(OSError):
                    for name, number in tuntap.held_by(process.pid).items():
                        if name in names:
                            copies.callback(os.close, process.copy_descriptor(number))
                            held.append(name)
            indexes = [index for name, index in read_indexes().items() if name in held]
            yield
            remove_together(indexes)

    def end(self) -> None:
        self.supervisor.end()
        record = self.record or read_record(self._state.dataplane_record)
        if self._watchdog:
            self._watchdog.line.close()
        self.record = self.status = self._watchdog = None
        self.is_usable = False
        for path in record.sockets if record else ():
            sockets.remove_if_stale(path)
        self._state.control_socket.unlink(missing_ok=True)
        self._state.dataplane_record.unlink(missing_ok=True)

    def _watch(self, record: Record) -> None:
        self.record, self._watchdog = (
            record,
            Watchdog(record.pid, PulseLine(self._state.control_socket)),
        )

    def _is_time_to_look(self) -> bool:
        if is_time := time.monotonic() >= self._next_look_at:
            self._next_look_at = time.monotonic() + LOOK_SECONDS
        return is_time

    def _is_hung(self, *, is_at_work: bool = False) -> bool:
        return bool(self._watchdog and self._watchdog.is_hung(is_at_work=is_at_work))

    def _remove_interfaces(self) -> None:
        """An interface is taken for its own only if both the index and the name are."""
        record = self.record
        if not record or record.namespace != this_namespace():
            return
        # The status has those of a start or a change that was cut short.
        own = {*record.indexes.values(), *(tunnels_in(self.status) if self.status else ())}
        try:
            remove_together(
                [i for i, name in socket.if_nameindex() if i in own and name in record.tuntaps]
            )
        except (PenstockError, OSError) as error:
            log.warning("The dataplane's interfaces go one by one: %s", describe(error))
