"""SQLite, as both of Penstock's databases use it."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from penstock import sqlite
from penstock.errors import PenstockError, UnavailableError
from penstock.spare import SERIAL, Spare, Statement, mend, refuse_if_behind, spare_of

Migration = str | Callable[["Database"], None]  # SQL, or a function where that cannot say it

log = logging.getLogger(__name__)


def _format_of(
    connection: sqlite3.Connection, path: Path | None, migrations: Sequence[Migration]
) -> int:
    if (version := sqlite.number(connection, "user_version")) > len(migrations):
        raise PenstockError(f"{path} is from a later release: use that one.")
    return version


def _is_older(
    connection: sqlite3.Connection, path: Path | None, migrations: Sequence[Migration]
) -> bool:
    return 0 < _format_of(connection, path, migrations) < len(migrations)


def needs_upgrade(path: Path, migrations: Sequence[Migration]) -> bool:
    if not path.exists():  # looking would create it
        return False
    with suppress(sqlite3.Error), closing(sqlite.connect(path, only_to_look=True)) as looking:
        return _is_older(looking, path, migrations)
    return False


def refuse_later_format(path: Path, migrations: Sequence[Migration]) -> None:
    for file in filter(Path.exists, (path, spare_of(path))) if path.exists() else ():
        with suppress(sqlite3.Error), closing(sqlite.connect(file, only_to_look=True)) as looking:
            _format_of(looking, file, migrations)


class Database:
    """For any thread. Its files are all open once it is made, so it then needs no right to them."""

    def __init__(
        self, path: Path | None, migrations: Sequence[Migration], faults: str | None = None
    ) -> None:
        """The format's version is the number of migrations. With no path it is in memory.

        Its owner, who opens it first, gives `faults` as `mend` takes it.
        """
        self._path = path
        self._lock = threading.RLock()
        self._written: list[Statement] = []
        is_sound = False
        if path and path.exists():
            refuse_later_format(path, migrations)
            if faults:
                is_sound = mend(path, faults)
            else:
                refuse_if_behind(path)
        elif path:
            sqlite.remove(spare_of(path))
        with self._guarded():
            self._connection = sqlite.connect(path)
            self._connection.row_factory = sqlite3.Row
        self._spare: Spare | None = None
        self._migrations = migrations
        self._unmigrated: sqlite3.Connection | None = None  # the file's, while a copy is read
        try:
            self._migrate()
        except UnavailableError as error:
            with self._guarded():
                is_older = _is_older(self._connection, path, migrations)
            if not (faults and is_older):
                raise
            log.warning("%s It cannot be changed until there is room to upgrade it.", error)
            self._read_from_copy()
        if path:
            self._spare = Spare(path, self._unmigrated or self._connection)
        if self._spare and is_sound and not self._unmigrated:
            self._spare.renew()  # a release without a spare may have been here

    def _migrate(self) -> None:
        with self.transaction():
            version = _format_of(self._connection, self._path, self._migrations)
            for number, migration in enumerate(self._migrations[version:], version + 1):
                if isinstance(migration, str):
                    self.run_script(migration)
                else:
                    migration(self)
                self.run(f"PRAGMA user_version={number}")

    def _read_from_copy(self) -> None:
        """Migrated in memory, since a full disk must not keep an updated gateway from starting."""
        with self._guarded():
            on_disk, self._connection = self._connection, sqlite.connect(None)
            self._connection.row_factory = sqlite3.Row
            on_disk.backup(self._connection)
            self._migrate()
            self._unmigrated = on_disk

    def _return_to_disk(self) -> None:
        """Before any change, which the copy would lose. Raises while there is still no room."""
        if not (on_disk := self._unmigrated):
            return
        copy, self._connection, self._unmigrated = self._connection, on_disk, None
        try:
            self._migrate()
        except BaseException:
            self._connection, self._unmigrated = copy, on_disk
            raise
        copy.close()
        if self._spare:
            self._spare.renew()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                raise UnavailableError(
                    f"Cannot use {self._path} ({error}): check the disk and its free space."
                ) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On the disk when it ends. Inside another, it is part of that one."""
        with self._guarded():
            if self._connection.in_transaction:
                yield
                return
            self._return_to_disk()
            self._connection.execute("BEGIN IMMEDIATE")
            self._written = []
            with self._connection:
                yield
                if not self._written:
                    return
                serial = sqlite.number(self._connection, SERIAL) + 1
                self.run(f"PRAGMA {SERIAL}={serial}")
            written, self._written = self._written, []
            if self._spare:
                self._spare.follow(serial, written)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._connection.execute(query, values).fetchall()

    def run(self, statement: str, *values: object) -> int:
        """Returns the number of rows changed. It must do the same when the spare runs it."""
        with self.transaction():
            changed = self._connection.execute(statement, values).rowcount
            if changed:
                self._written.append((statement, values))
            return changed

    def run_script(self, script: str) -> None:
        for statement in script.split(";"):
            self.run(statement)

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            if self._unmigrated:
                self._unmigrated.close()
            if self._spare:
                self._spare.close()
