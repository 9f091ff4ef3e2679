"""The file that `serve --config` names, beside the changes that are made while it runs.

Three documents are compared: the file's, the running one, and the base, which is the revision at
which the two last agreed. The file is put in force only where that loses no change.
"""

import shlex
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from penstock.config.advice import Advice
from penstock.config.load import Check, read_file
from penstock.config.problems import ConfigError
from penstock.errors import PenstockError
from penstock.revisions.certificates import require_in_date
from penstock.revisions.configuration import Configuration, build, require_fit_keys
from penstock.revisions.difference import Step, compare
from penstock.revisions.formats import upgraded
from penstock.revisions.keeping import as_given, keep_secrets
from penstock.revisions.store import Store
from penstock.revisions.vault import Json

_NAMED_DIFFERENCES = 8


class ConfigFile:
    """Belongs to the agent's thread."""

    def __init__(self, path: Path, store: Store, state_dir: Path) -> None:
        self._path, self._store, self._state_dir = path, store, state_dir
        self.warning: Advice | None = None
        self._stamp: tuple[int, ...] | None = None
        self._changed: Json | None = None  # what it holds, unless that is the base
        self._compared_with: tuple[int, bool] | None = None
        self._memif_devices: list[str] = []

    def read_at_start(self, check: Check) -> Configuration | None:
        """None if the stored revision is to stay in force. Writes nothing."""
        self._stamp = self._stamp_now()
        return read_file(self._path, partial(self._choose, check=check))

    def trust_devices(self) -> None:
        """Even if the file is not in force, so that `config apply` can put it there."""
        self._store.trust_devices(self._memif_devices)

    def follow(self, revision: int, running: Json, *, is_confirmed: bool) -> None:
        """Brings `warning` and the base up to date. It costs little while neither side changes."""
        if (stamp := self._stamp_now()) not in (None, self._stamp):
            self._stamp = stamp
            with suppress(PenstockError):  # it may be half written; a start says what is wrong
                read_file(self._path, partial(self._take, running=running))
        if self._compared_with == (revision, is_confirmed):
            return
        self._compared_with = revision, is_confirmed
        steps = _steps_to(self._changed, running) if self._changed else []
        self.warning = self._describe(steps, running) if steps else None
        if self._changed and not steps and is_confirmed:
            with suppress(PenstockError):  # on a full disk, the next change tries again
                self._store.note_file_base(revision)
                self._changed = None

    def _stamp_now(self) -> tuple[int, ...] | None:
        """None for what cannot be read again, such as a pipe."""
        with suppress(OSError):
            if stat.S_ISREG((status := self._path.stat()).st_mode):
                return status.st_ino, status.st_size, status.st_ctime_ns
        return None

    def _base(self) -> Json:
        return self._store.document(self._store.file_base)

    def _choose(self, data: object, check: Check) -> Configuration | None:
        store = self._store
        is_confirmed = store.fallback is None  # or else a restart undoes the latest revision
        running = store.document(store.fallback or store.latest)
        new = self._take(data, running)
        ports = new.document.ports
        self._memif_devices = [str(port.device) for port in ports if port.device.kind == "memif"]
        is_running = is_confirmed and not compare(running, new.public)
        if not is_running and (not self._changed or compare(self._base(), running)):
            return None
        if store.latest:  # on a new state directory, the file may be as old as its certificates
            require_in_date(new.public, [running, self._base()])
        if problems := list(check(new.document)):
            raise ConfigError(problems)
        return new

    def _take(self, data: object, running: Json) -> Configuration:
        base = self._base()
        # A secret that the file leaves out may have gone with its tunnel, or be unconfirmed.
        new = self._build(data, running, [base, self._store.document(self._store.latest)])
        require_fit_keys(data, self._store.vault)
        given = as_given(new.public, data)
        as_once_read = given
        if compare(base, running):  # an upgrade alone must not look like a change to both
            as_once_read = upgraded(given, self._store.format_of(self._store.file_base))
        self._changed = given if _steps_to(as_once_read, base) else None
        self._compared_with = None
        return new

    def _build(self, data: object, running: Json, others: Iterable[Json]) -> Configuration:
        try:
            return build(data, self._store.vault, running)
        except ConfigError:
            for previous in (other for other in others if other != running):
                with suppress(ConfigError):
                    return build(data, self._store.vault, previous)
            raise

    def _describe(self, steps: list[Step], running: Json) -> Advice:
        path = self._path.absolute()
        named = [step.as_task() for step in steps[:_NAMED_DIFFERENCES]]
        if more := len(steps) - len(named):
            named.append(f"and make {more:,} more changes, which penstock config diff lists")
        kind, why = "file_changed", "and takes effect at the next start"
        if compare(self._base(), running):
            kind = "file_conflict"
            why = "but so has the running configuration, which stays in force"
        command = "penstock", "config", "apply", path, "--state-dir", self._state_dir
        return Advice(
            kind,
            "configuration file",
            f"{path} has changed, {why}. The file would {'; '.join(named)}.",
            f"To apply it, run: {shlex.join(map(str, command))}",
        )


def _steps_to(given: Json, document: Json) -> list[Step]:
    return compare(document, keep_secrets(given, document))
