"""The state directory: what outlasts a run. One `serve` at a time holds its lock."""

import fcntl
import hashlib
import logging
import os
import stat
from pathlib import Path

from penstock.errors import PenstockError
from penstock.spare import spare_of
from penstock.sqlite import ENDINGS

log = logging.getLogger(__name__)


def write_private(path: Path, text: str) -> None:
    """For the owner alone; after a power cut the file is the old one or the new one."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.unlink(missing_ok=True)
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise PenstockError(f"Cannot write {path}: {error.strerror}.") from None
    directory = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def _is_trusted(owner: int) -> bool:
    return owner in (0, os.geteuid()) or str(owner) == os.environ.get("SUDO_UID")


def _is_shared(status: os.stat_result) -> bool:
    is_our_group = status.st_gid in (0, os.getegid()) or str(status.st_gid) == os.environ.get(
        "SUDO_GID"
    )
    return bool(status.st_mode & (stat.S_IWOTH if is_our_group else stat.S_IWOTH | stat.S_IWGRP))


def _require_guarded(path: Path) -> None:
    """Whoever can write here can plant a key, or a control socket that is then sent the keys."""
    try:
        owners, is_shared = [path.lstat().st_uid], False
        if path.exists():  # not a link to nothing
            status = path.stat()
            owners, is_shared = [*owners, status.st_uid], _is_shared(status)
    except FileNotFoundError:
        return
    if is_shared or not all(map(_is_trusted, owners)):
        raise PenstockError(
            f"Another user can change {path}: check what it holds, then `chown root` and"
            " `chmod go-w` it, or choose another --state-dir."
        )


class StateDirectory:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self.revisions = self.path / "config.db"
        self.accounts = self.path / "accounts.db"
        self.setup_secret = self.path / "setup-secret"
        self.tls_directory = self.path / "tls"
        self.hardware_records = self.path / "hardware"
        self.learned_endpoints = self.path / "learned-endpoints"
        self.events = self.path / "events"
        self._floor_path = self.path / "timestamp-floor"
        self._run = self.path / "run"
        self.control_socket = self._run / "penstockd.sock"
        self.dataplane_record = self._run / "dataplane.json"
        self.ike = self._run / "ike"  # charon is shut into it
        self.ike_record = self._run / "ike.json"
        self.ike_reports = self._run / "ike.reports"
        self.graphs = self.path / "graphs"
        self.ike_initiators = self.path / "ike-initiators.json"
        self.leases = self._run / "leases"
        self.local_socket = self._run / "api.sock"
        # The api reaches this from its working directory, and could not by its whole path.
        self.agent_socket = self._run / "api" / "agent.sock"
        self._lock: int | None = None

    @property
    def identity(self) -> str:
        """Tells this gateway from the others on the machine."""
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]

    def lock_if_present(self) -> None:
        if self._lock is not None or not self.path.exists():
            return
        if not self.path.is_dir():
            raise PenstockError(f"{self.path} is not a directory: choose another --state-dir.")
        lock = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise PenstockError(
                f"Another `penstock serve` is using {self.path}: stop it, or choose another"
                " --state-dir."
            ) from None
        self._lock = lock

    def require_guarded(self) -> None:
        """Before anything in it is believed. An empty directory holds nothing to believe."""
        if self.path.is_dir() and any(self.path.iterdir()):
            directories = self.path, self._run, self.hardware_records, self.tls_directory
            # A file may have been planted before the directory was closed.
            databases = [
                Path(f"{database}{ending}")
                for original in (self.revisions, self.accounts)
                for database in (original, spare_of(original))
                for ending in ENDINGS
            ]
            files = self.setup_secret, self._floor_path, self.learned_endpoints, self.graphs
            for path in (*directories, *databases, *files, self.events):
                _require_guarded(path)

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(self.path.iterdir()):  # one that holds other things is not ours to close
                if not _is_trusted(self.path.stat().st_uid):
                    os.chown(self.path, os.geteuid(), -1)
                self.path.chmod(0o700)
            self.require_guarded()
            for directory, mode in ((self._run, 0o700), (self.agent_socket.parent, 0o711)):
                directory.mkdir(mode=0o700, exist_ok=True)
                directory.chmod(mode)
        except OSError as error:
            raise PenstockError(
                f"Cannot use {self.path} ({error.strerror}): choose another --state-dir."
            ) from None

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def read_timestamp_floor(self) -> int:
        try:
            return max(0, int(self._floor_path.read_text()))
        except FileNotFoundError:
            return 0
        except ValueError:
            log.warning("%s is damaged: handshakes follow the clock alone", self._floor_path)
            return 0

    def store_timestamp_floor(self, milliseconds: int) -> None:
        write_private(self._floor_path, f"{milliseconds}\n")
