"""Every revision, in SQLite. Only the agent opens it."""

import json
import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from penstock.config.model import Document
from penstock.database import Database
from penstock.errors import NotFoundError
from penstock.revisions.configuration import Configuration
from penstock.revisions.delta import NOTHING, apply_delta, make_delta
from penstock.revisions.formats import FIRST_FORMAT, FORMAT, upgraded
from penstock.revisions.vault import Json, Vault
from penstock.views import RevisionEntry

MIGRATIONS = [
    """
    CREATE TABLE revisions (
        number INTEGER PRIMARY KEY, time REAL NOT NULL, author TEXT NOT NULL, summary TEXT NOT NULL,
        chain_bytes INTEGER NOT NULL, base INTEGER NOT NULL, delta TEXT NOT NULL);
    CREATE TABLE secrets (reference TEXT PRIMARY KEY, secret TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID
    """
]
# SQLite's own check does not look into a long text.
_FAULTS = """
    SELECT 1 FROM revisions WHERE NOT json_valid(delta)
    UNION ALL SELECT 1 FROM facts WHERE NOT json_valid(value)"""
# A revision is stored whole once reading it would take this many deltas, or this much of them.
LONGEST_CHAIN = 5_000
LARGEST_CHAIN_BYTES = 64 << 20

EMPTY: Json = Document(version=1).model_dump(mode="json", exclude_none=True)  # revision 0
# Switches that a stored revision may be older than.
_YOUNGER = {
    "ports": {"dhcp": False, "ipsec_offload": False},
    "wireguard": {"asymmetric_transit": False},
    "ipsec": {"asymmetric_transit": False},
}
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
            chain = self._database.rows(
                "SELECT base, chain_bytes FROM revisions WHERE number = ?", number - 1
            )
            base, size = chain[0] if chain else (number, 0)
            if not chain or number - base >= LONGEST_CHAIN or size >= LARGEST_CHAIN_BYTES:
                base, size, previous = number, 0, NOTHING
            delta = json.dumps(
                make_delta(previous, new.public) | {"format": FORMAT}, separators=(",", ":")
            )
            self._database.run(
                "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(number, time.time(), by.author, by.summary, size + len(delta), base, delta),
            )
            for pair in new.new_secrets.items():
                self._database.run("INSERT OR IGNORE INTO secrets VALUES (?, ?)", *pair)
            self._set_fact("fallback", fallback)

    def document(self, number: int) -> Json:
        if number == 0:
            return EMPTY
        self.entry(number)
        document = NOTHING
        for (delta,) in self._database.rows(
            "SELECT delta FROM revisions WHERE number BETWEEN"
            " (SELECT base FROM revisions WHERE number = ?) AND ? ORDER BY number",
            *(number, number),
        ):
            stored = json.loads(delta)
            document = apply_delta(document, upgraded(stored, stored.get("format", FIRST_FORMAT)))
        # A section or a field that is younger than the revision has its default.
        document = {name: document.get(name, default) for name, default in EMPTY.items()}
        for section, defaults in _YOUNGER.items():
            document[section] = [entry | defaults | entry for entry in document[section]]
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
