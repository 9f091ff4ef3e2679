"""Every revision, in SQLite. Only the agent opens it."""

import json
import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from penstock.config.model import Document
from penstock.config.shape import DOCUMENT
from penstock.database import Database, Migration
from penstock.errors import NotFoundError
from penstock.revisions.configuration import Configuration
from penstock.revisions.delta import make_delta
from penstock.revisions.formats import FIRST_FORMAT, FORMAT, apply_revision, with_defaults
from penstock.revisions.vault import Json, Vault
from penstock.views.changes import RevisionEntry

MIGRATIONS: list[Migration] = [
    """
    CREATE TABLE revisions (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, author TEXT NOT NULL, summary TEXT NOT NULL,
        chain_bytes INTEGER NOT NULL, base INTEGER NOT NULL, delta TEXT NOT NULL);
    CREATE TABLE secrets (reference TEXT PRIMARY KEY, secret TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID
    """,
    # The tables stay. A release that would misread revisions of format 3 now refuses the file.
    lambda _database: None,
]
# SQLite's own check does not look into a long text.
_FAULTS = """
    SELECT 1 FROM revisions WHERE NOT json_valid(delta)
    UNION ALL SELECT 1 FROM facts WHERE NOT json_valid(value)"""
# A revision is stored whole once the deltas since the last whole one have twice that one's size.
# So reading costs a few times the document, and whole copies add a fixed share to each change.
DELTAS_PER_WHOLE = 2
SMALLEST_CHAIN_BYTES = 1 << 20
_ROW_BYTES = 100  # what a revision takes beside its delta

EMPTY: Json = Document(version=1).model_dump(mode="json", exclude_none=True)  # revision 0
FILE_AUTHOR = "--config"


@dataclass(frozen=True)
class Authorship:
    author: str
    summary: str


class Store:
    """Reads as empty, and makes no file, until `create`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_on_disk = path.exists()
        self._stored: Json | None = None  # the latest revision, as its row leaves it
        self._database = Database(path if self._is_on_disk else None, MIGRATIONS, _FAULTS)
        self._key: str = self._fact("vault_key") or os.urandom(32).hex()
        self.vault = Vault(bytes.fromhex(self._key), self._secret)

    def create(self) -> None:
        if not self._is_on_disk:
            self._database.close()
            self._database = Database(self._path, MIGRATIONS, _FAULTS)
        self._set_fact("vault_key", self._key)

    def close(self) -> None:
        self._database.close()

    @property
    def latest(self) -> int:
        return self._database.rows("SELECT max(number) FROM revisions")[0][0] or 0

    @property
    def fallback(self) -> int | None:
        """The revision to go back to, while the latest is unconfirmed."""
        number: int | None = self._fact("fallback")
        return number

    @property
    def trusted_devices(self) -> list[str]:
        """The `memif:` devices that a `--config` file has named."""
        return self._fact("trusted_devices") or []

    @property
    def file_base(self) -> int:
        """The last revision that the `--config` file made, or was seen to agree with."""
        query = "SELECT max(number) FROM revisions WHERE author = ?"
        made: int = self._database.rows(query, FILE_AUTHOR)[0][0] or 0
        agreed: int = self._fact("file_base") or 0
        return max(made, agreed)

    def note_file_base(self, number: int) -> None:
        if number != self.file_base:
            self._set_fact("file_base", number)

    @property
    def seed(self) -> Json:
        """The settings that the appliance's seed file had when it was last read."""
        return self._fact("seed") or {}

    def note_seed(self, settings: Json) -> None:
        self._set_fact("seed", settings)

    def trust_devices(self, devices: Collection[str]) -> None:
        if devices:
            self._set_fact("trusted_devices", sorted({*self.trusted_devices, *devices}))

    def confirm(self) -> None:
        self._set_fact("fallback", None)

    def append(
        self, previous: Json, new: Configuration, by: Authorship, fallback: int | None = None
    ) -> None:
        """`previous` is the latest revision's document."""
        with self._database.transaction():
            number = self.latest + 1
            base, size = self._chain_to_extend(number - 1) or (number, 0)
            if base == number:
                previous = {}
            elif previous is not self._stored:
                # It may have gained defaults since it was stored, and a delta must fit exactly.
                previous = self._as_stored(number - 1)
            delta = json.dumps(
                make_delta(previous, new.public) | {"format": FORMAT}, separators=(",", ":")
            )
            size += len(delta) + _ROW_BYTES
            self._database.run(
                "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(number, time.time(), by.author, by.summary, size, base, delta),
            )
            for pair in new.new_secrets.items():
                self._database.run("INSERT OR IGNORE INTO secrets VALUES (?, ?)", *pair)
            self._set_fact("fallback", fallback)
        self._stored = new.public

    def recognise(self, public: Json) -> None:
        """At a start, so that the first change need not read the latest revision again."""
        if public is not self._stored and public == self._as_stored(self.latest):
            self._stored = public

    def _chain_to_extend(self, number: int) -> tuple[int, int] | None:
        """The first revision and the size of the chain that ends there, unless it is full."""
        for base, size, whole in self._database.rows(
            "SELECT last.base, last.chain_bytes, first.chain_bytes FROM revisions AS last"
            " JOIN revisions AS first ON first.number = last.base WHERE last.number = ?",
            number,
        ):
            if size - whole < max(DELTAS_PER_WHOLE * whole, SMALLEST_CHAIN_BYTES):
                return base, size
        return None

    def document(self, number: int) -> Json:
        if number == 0:
            return EMPTY
        self.entry(number)
        document: Json = with_defaults(DOCUMENT, self._as_stored(number))
        return document

    def _as_stored(self, number: int) -> Json:
        document: Json = {}
        for (stored,) in self._database.rows(
            "SELECT delta FROM revisions WHERE number BETWEEN"
            " (SELECT base FROM revisions WHERE number = ?) AND ? ORDER BY number",
            *(number, number),
        ):
            apply_revision(document, json.loads(stored))
        return document

    def format_of(self, number: int) -> int:
        rows = self._database.rows("SELECT delta FROM revisions WHERE number = ?", number)
        return int(json.loads(rows[0][0]).get("format", FIRST_FORMAT)) if rows else FORMAT

    def entry(self, number: int) -> RevisionEntry:
        entries = self.entries(number + 1, 1)
        if not entries or entries[0].number != number:
            raise NotFoundError(f"There is no revision {number}; the latest is {self.latest}.")
        return entries[0]

    def entries(self, before: int, limit: int) -> list[RevisionEntry]:
        """The newest first."""
        rows = self._database.rows(
            "SELECT number, time, author, summary FROM revisions WHERE number < ?"
            " ORDER BY number DESC LIMIT ?",
            *(before, limit),
        )
        return [RevisionEntry(**row) for row in rows]

    def _secret(self, reference: str) -> str | None:
        rows = self._database.rows("SELECT secret FROM secrets WHERE reference = ?", reference)
        return rows[0][0] if rows else None

    def _fact(self, name: str) -> Any:
        rows = self._database.rows("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def _set_fact(self, name: str, value: object) -> None:
        if value != self._fact(name):  # a start that changes nothing must work on a full disk
            text = json.dumps(value)
            self._database.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, text)
