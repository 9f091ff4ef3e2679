"""A database's second copy, which takes its place if it is damaged.

Each file's header counts its transactions. The spare is written second, so it is ahead only if the
database has lost something.

SQLite's backup API makes it, and catches it up. A single change runs its statements again instead:
a backup writes the whole file, which with 65,000 peers or a long audit log is tens of megabytes,
and one that was put off would lose the last changes along with the database.
"""

import logging
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from penstock import sqlite
from penstock.errors import UnavailableError

SERIAL = "application_id"
_DAMAGE = (
    *(sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR),
    *(sqlite3.SQLITE_IOERR_READ, sqlite3.SQLITE_IOERR_CORRUPTFS),
)

Statement = tuple[str, tuple[object, ...]]

log = logging.getLogger(__name__)


def spare_of(path: Path) -> Path:
    return path.with_suffix(".spare.db")


class Spare:
    """It never fails a change. One that it misses, it catches up with at the next."""

    def __init__(self, path: Path, original: sqlite3.Connection) -> None:
        self._path, self._original = spare_of(path), original
        self._connection: sqlite3.Connection | None = None
        self._is_behind = False
        try:
            self._connection = sqlite.connect(self._path)
            sqlite.number(self._connection, SERIAL)  # opens its log, while that is allowed
        except (sqlite3.Error, OSError) as error:
            self._complain(error)

    def follow(self, serial: int, statements: Sequence[Statement]) -> None:
        if not self._connection:
            return
        with suppress(sqlite3.Error), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            own = sqlite.number(self._connection, SERIAL)
            if own == serial - 1:
                for statement in statements:
                    self._connection.execute(*statement)
            if own >= serial - 1:  # or another process has copied it
                return
        self.renew()

    def renew(self) -> None:
        try:
            if self._connection:
                self._original.backup(self._connection)
            self._is_behind = False
        except sqlite3.Error as error:
            self._complain(error)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _complain(self, error: Exception) -> None:
        if not self._is_behind:
            log.warning("Cannot keep %s up to date (%s): check the disk.", self._path, error)
        self._is_behind = True


def _serial_if_sound(path: Path, faults: str) -> int | None:
    """None if it is damaged, or has nothing in it."""
    if not path.exists():
        return None
    try:
        with closing(sqlite.connect(path, only_to_look=True)) as connection:
            is_whole = connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
            if is_whole and not connection.execute(faults).fetchone():
                return sqlite.number(connection, SERIAL)
    except UnicodeDecodeError:
        pass
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        if code not in _DAMAGE and code & 0xFF not in _DAMAGE:
            raise
    return None


def refuse_if_behind(path: Path) -> None:
    """For one who may not mend it: what it wrote would be lost, or hide what only the spare has."""

    def serial(file: Path) -> int:
        with closing(sqlite.connect(file, only_to_look=True)) as connection:
            return sqlite.number(connection, SERIAL)

    with suppress(sqlite3.Error):
        if spare_of(path).exists() and serial(spare_of(path)) > serial(path):
            raise UnavailableError(f"{path} is damaged or old: start the gateway, which mends it.")


def _put_in_place(spare: Path, draft: Path, path: Path, aside: Path) -> None:
    """At no moment is there no database, which would read as a new gateway."""
    sqlite.remove(draft)
    with closing(sqlite.connect(spare)) as source, closing(sqlite.connect(draft)) as target:
        source.backup(target)
        target.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # closing would, but hides a failure
    sqlite.remove(aside)
    os.link(path, aside)
    for ending in sqlite.ENDINGS[1:]:
        with suppress(FileNotFoundError):
            os.rename(f"{path}{ending}", f"{aside}{ending}")
    draft.replace(path)


def mend(path: Path, faults: str) -> bool:
    """Before anybody has it open. Returns whether it is then known to be sound.

    `faults` finds a row that only damage can explain, in a file of any format.
    """
    spare, draft, aside = spare_of(path), Path(f"{path}.new"), path.with_suffix(".damaged.db")
    try:
        own, other = _serial_if_sound(path, faults), _serial_if_sound(spare, faults)
    except sqlite3.Error:
        return False  # it may be the disk, and opening it will say so
    if own is not None and other is None:
        sqlite.remove(spare)
    elif other is not None and (own is None or other > own):
        try:
            _put_in_place(spare, draft, path, aside)
        except sqlite3.Error as error:
            sqlite.remove(draft)
            raise UnavailableError(f"Cannot mend {path} ({error}): free some space.") from None
        log.warning(
            "%s was damaged or behind; its spare is in its place, and it is %s", path, aside
        )
    return own is not None or other is not None
