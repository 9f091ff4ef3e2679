"""strongSwan's IKE daemon as a process. Like the dataplane, it outlasts the agent."""

import logging
import os
import secrets
import shutil
import socket
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial

from pydantic import BaseModel, ValidationError

from penstock.dataplane.client import DataplaneClient
from penstock.errors import PenstockError
from penstock.host.sockets import listen_at
from penstock.ipsec import sockets
from penstock.ipsec.ike.reports import Reports
from penstock.ipsec.ike.session import CharonUnreachableError, line_to, session_at
from penstock.ipsec.ike.settings import IKE_USER, VICI_SOCKET, Descriptors, strongswan_conf
from penstock.state import StateDirectory, write_private
from penstock.supervision.process import birth_of
from penstock.supervision.stop import Stop
from penstock.supervision.supervisor import Supervisor

PATIENCE_SECONDS = 20  # for a reply; after it, charon is taken for hung
_ON_THE_APPLIANCE = "/usr/libexec/ipsec/charon"
_PID_FILE = "var/run/charon.pid"  # compiled in; charon does not start without writing it
_SOCKETS = VICI_SOCKET, sockets.HANDOVER_SOCKET

log = logging.getLogger(__name__)


class _Record(BaseModel):
    pid: int
    birth: str | None
    salt: str


def _program() -> str:
    return os.path.abspath(os.environ.get("PENSTOCK_CHARON", _ON_THE_APPLIANCE))


def why_unavailable() -> str | None:
    if shutil.which(_program()):
        return None
    return f"needs strongSwan's {_program()}: run `make build`, or set PENSTOCK_CHARON to its path"


class Charon:
    """One run of it."""

    def __init__(
        self, state: StateDirectory, supervisor: Supervisor, salt: str, bolt: int | None = None
    ) -> None:
        self._state = state
        self._supervisor = supervisor
        self._bolt = bolt  # our end of the pipe that the plugin calls its gate
        self._handed: set[int] | None = None  # the interfaces that it was last told to hear
        self.salt = salt  # of its connections' names
        self.reports = Reports(state.ike_reports)

    @classmethod
    def find(cls, state: StateDirectory, supervisor: Supervisor) -> "Charon | None":
        """An earlier agent's, if it still runs."""
        with suppress(OSError, ValidationError):
            record = _Record.model_validate_json(state.ike_record.read_bytes())
            if supervisor.adopt(record.pid, record.birth):
                return cls(state, supervisor, record.salt)
        return None

    @classmethod
    def start(
        cls, state: StateDirectory, supervisor: Supervisor, dataplane: DataplaneClient, stop: Stop
    ) -> "Charon":
        """Any SA that the dataplane has is removed.

        Until `admit_initiators`, it ignores them, and ends if the agent does.
        """
        gate, bolt = os.pipe()
        with ExitStack() as always, ExitStack() as undo:
            always.callback(os.close, gate)
            undo.callback(os.close, bolt)
            _spawn(state, supervisor, dataplane, gate)
            undo.callback(supervisor.end)
            if fate := supervisor.wait_until(
                partial(_is_responding, state, stop), stop, PATIENCE_SECONDS
            ):
                raise PenstockError(
                    f"charon {fate} as it started; with PENSTOCK_IKE_LOG=1 it says why."
                )
            charon = cls(state, supervisor, secrets.token_hex(), bolt)
            undo.pop_all()
        return charon

    def listen_on(self, ports: Iterable[str], meanwhile: Callable[[], None]) -> None:
        """On the TAP interfaces of these, and of no others. Its SAs stay."""
        names = sockets.indexes_of(ports)
        if (wanted := set(names)) == self._handed:
            return
        path = self._state.ike / sockets.HANDOVER_SOCKET
        with line_to(path, PATIENCE_SECONDS, meanwhile) as line:
            unheard = wanted - sockets.hand_over(line, wanted)
        self._handed = wanted
        if unheard:
            log.error(
                "IKE is not heard on %s: raise the hard limit on open files, and restart.",
                ", ".join(sorted(names[index] for index in unheard)),
            )

    def admit_initiators(self) -> None:
        """Once its connections are loaded. A second call does nothing."""
        if self._bolt is None or not (process := self._supervisor.process):
            return
        record = _Record(pid=process.pid, birth=birth_of(process.pid), salt=self.salt)
        self._supervisor.put_on_record(
            partial(write_private, self._state.ike_record, record.model_dump_json())
        )
        self._open_gate()

    def _open_gate(self) -> None:
        bolt, self._bolt = self._bolt, None
        if bolt is not None:
            os.close(bolt)

    def end(self) -> None:
        """It tells the far ends, if it still can."""
        self._supervisor.end()
        self._open_gate()
        self.reports.close()
        self._state.ike_record.unlink(missing_ok=True)
        self._state.ike_reports.unlink(missing_ok=True)
        for name in _SOCKETS:
            (self._state.ike / name).unlink(missing_ok=True)


def _spawn(
    state: StateDirectory, supervisor: Supervisor, dataplane: DataplaneClient, gate: int
) -> None:
    _make_jail(state)
    with ExitStack() as copies:
        ours, theirs = map(copies.enter_context, socket.socketpair())
        reports = Reports(state.ike_reports)
        copies.callback(reports.close)
        handover = copies.enter_context(listen_at(state.ike / sockets.HANDOVER_SOCKET, 0o600))
        descriptors = Descriptors(
            key_socket=ours.fileno(),
            reports=reports.descriptor,
            handover=handover.fileno(),
            senders=[copies.enter_context(sockets.sender(*end)) for end in sockets.ends()],
            gate=gate,
        )
        is_verbose = bool(os.environ.get("PENSTOCK_IKE_LOG"))
        settings = os.memfd_create("strongswan.conf")  # the disk may be full
        copies.callback(os.close, settings)
        os.write(settings, strongswan_conf(descriptors, is_verbose=is_verbose).encode())
        dataplane.request("ike.attach", descriptors=[theirs.fileno()])
        env = {"PATH": os.defpath, "STRONGSWAN_CONF": f"/proc/self/fd/{settings}"}
        supervisor.start([_program()], state.ike, [*descriptors.all(), settings], env=env)


def _make_jail(state: StateDirectory) -> None:
    """charon may write one file in it, and replace none. Its folders stay, for a full disk."""
    pid_file = state.ike / _PID_FILE
    for directory in (state.ike, pid_file.parent.parent, pid_file.parent):
        directory.mkdir(exist_ok=True)
        directory.chmod(0o711)
    for earlier in (pid_file, *(state.ike / name for name in _SOCKETS)):
        earlier.unlink(missing_ok=True)
    pid_file.touch(0o600)
    os.chown(pid_file, IKE_USER, IKE_USER)


def _is_responding(state: StateDirectory, stop: Stop) -> bool:
    try:
        with session_at(state.ike / VICI_SOCKET, PATIENCE_SECONDS, stop.check) as session:
            session.probe()
    except CharonUnreachableError:
        return False
    return True
