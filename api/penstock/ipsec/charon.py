"""strongSwan's IKE daemon as a process. Like the dataplane, it outlasts the agent."""

import os
import secrets
import shutil
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

from pydantic import BaseModel, ValidationError

from penstock.dataplane.client import DataplaneClient
from penstock.errors import PenstockError
from penstock.ipsec import sockets
from penstock.ipsec.ike.reports import Reports
from penstock.ipsec.ike.session import CharonUnreachableError, session_at
from penstock.ipsec.ike.settings import IKE_USER, VICI_SOCKET, Descriptors, strongswan_conf
from penstock.state import StateDirectory, write_private
from penstock.supervision.process import birth_of
from penstock.supervision.stop import Stop
from penstock.supervision.supervisor import Supervisor

PATIENCE_SECONDS = 20  # for an answer; after it, charon is taken for hung
_ON_THE_APPLIANCE = "/usr/libexec/ipsec/charon"
_PID_FILE = "var/run/charon.pid"  # compiled in; charon does not start without writing it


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
        cls,
        state: StateDirectory,
        supervisor: Supervisor,
        dataplane: DataplaneClient,
        ports: Sequence[str],
        stop: Stop,
    ) -> "Charon":
        """It listens on these ports' TAP interfaces. Any SA that the dataplane has is removed.

        Until `admit_initiators`, it ignores them, and ends if the agent does.
        """
        gate, bolt = os.pipe()
        with ExitStack() as always, ExitStack() as undo:
            always.callback(os.close, gate)
            undo.callback(os.close, bolt)
            _spawn(state, supervisor, dataplane, ports, gate)
            undo.callback(supervisor.end)
            if fate := supervisor.wait_until(
                partial(_is_answering, state, stop), stop, PATIENCE_SECONDS
            ):
                raise PenstockError(
                    f"charon {fate} as it started; with PENSTOCK_IKE_LOG=1 it says why."
                )
            charon = cls(state, supervisor, secrets.token_hex(), bolt)
            undo.pop_all()
        return charon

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
        (self._state.ike / VICI_SOCKET).unlink(missing_ok=True)


def _spawn(
    state: StateDirectory,
    supervisor: Supervisor,
    dataplane: DataplaneClient,
    ports: Sequence[str],
    gate: int,
) -> None:
    _make_jail(state)
    with ExitStack() as copies:
        ours, theirs = map(copies.enter_context, socket.socketpair())
        reports = Reports(state.ike_reports)
        copies.callback(reports.close)
        ends = sockets.ends()
        descriptors = Descriptors(
            key_socket=ours.fileno(),
            reports=reports.descriptor,
            receivers=[
                copies.enter_context(sockets.receiver(port, *end)) for port in ports for end in ends
            ],
            senders=[copies.enter_context(sockets.sender(*end)) for end in ends],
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
    for earlier in (pid_file, state.ike / VICI_SOCKET):
        earlier.unlink(missing_ok=True)
    pid_file.touch(0o600)
    os.chown(pid_file, IKE_USER, IKE_USER)


def _is_answering(state: StateDirectory, stop: Stop) -> bool:
    try:
        with session_at(state.ike / VICI_SOCKET, PATIENCE_SECONDS, stop.check) as session:
            session.probe()
    except CharonUnreachableError:
        return False
    return True
