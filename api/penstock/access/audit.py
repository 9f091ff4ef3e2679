"""The audit log. Nobody's requests push out another's entries."""

import time
from collections.abc import Iterable
from datetime import datetime
from http import HTTPStatus
from typing import Any

from pydantic import Field

from penstock.database import Database
from penstock.views import View
from penstock.views.changes import RevisionEntry

KEPT_ENTRIES = 200_000  # of each actor's refusals, and as many of their other requests
FOLD_SECONDS = 3600
DISTINCT_REFUSALS = 100  # by one actor in that time; further ones share an entry for each status
DISTINCT_THROTTLED = 10  # likewise, and counted apart, so that they fold no wrong password
VARIOUS = "(various)"
OWN_REVISION = "revision"  # the action of one that no request made
_LONGEST_TEXT = 500
_SAME_KIND = "actor = ? AND (status / 100 = 4) = ?"  # as the index has it


class StoredEntry(View):
    id: int
    time: datetime
    actor: str
    address: str | None = Field(description="The client's; null at the console, and for no client.")
    action: str = Field(description="The method and the path.")
    status: int
    detail: str | None
    count: int = Field(description="How many refused requests are folded into it; else 1.")
    last_time: datetime | None = Field(description="Of the last of those; null if there is one.")
    reason: str | None = Field(description="Why it was refused or failed.")
    dry_run: bool


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(
        self,
        actor: str,
        address: str | None,
        action: str,
        status: int,
        detail: str | None,
        reason: str | None = None,
        dry_run: bool = False,
        count: int = 1,
    ) -> None:
        """`count` is for refusals that were gathered in memory."""
        now, is_refusal = time.time(), status // 100 == 4
        action, detail = action[:_LONGEST_TEXT], detail and detail[:_LONGEST_TEXT]
        reason = reason and reason[:_LONGEST_TEXT]
        is_throttled = status == HTTPStatus.TOO_MANY_REQUESTS
        with self._database.transaction():
            recent = self._recent_refusals(actor, now, is_throttled) if is_refusal else {}
            is_crowded = len(recent) >= (DISTINCT_THROTTLED if is_throttled else DISTINCT_REFUSALS)
            if is_crowded and (address, action, status, detail, reason, dry_run) not in recent:
                detail, dry_run = None, False
                if not is_throttled:
                    action, reason = VARIOUS, None
                if any(entry["address"] != address for entry in recent.values()):
                    address = VARIOUS
            facts = (address, action, status, detail, reason, dry_run)
            if same := recent.get(facts):
                self._database.run(
                    "UPDATE audit SET count = count + ?, last_time = ? WHERE id = ?",
                    *(count, now, same["id"]),
                )
            else:
                self._append(now, actor, facts, is_refusal=is_refusal, count=count)

    @property
    def noted_revision(self) -> int | None:
        """Up to this one, the revisions that no request made have their entries."""
        number: int | None = self._database.rows("SELECT revision FROM audit_progress")[0][0]
        return number

    def note_revisions(self, revisions: Iterable[RevisionEntry], latest: int) -> None:
        """Enters those that no request made, each at its own time."""
        with self._database.transaction():
            noted = self.noted_revision or 0
            for made in (made for made in revisions if made.number > noted):
                detail = f"Revision {made.number}: {made.summary}"[:_LONGEST_TEXT]
                facts = (None, OWN_REVISION, 200, detail, None, False)
                self._append(made.time.timestamp(), made.author, facts)
            self._database.run("UPDATE audit_progress SET revision = ?", latest)

    def entries(self, before: int | None, limit: int, dry_runs: bool = True) -> list[StoredEntry]:
        """The newest first. A dry run that was refused is always among them."""
        rows = self._database.rows(
            "SELECT * FROM audit WHERE id < ? AND (? OR NOT dry_run OR status >= 400)"
            " ORDER BY id DESC LIMIT ?",
            *(before or 2**62, dry_runs, limit),
        )
        return [StoredEntry(**row) for row in rows]

    def token_name(self, number: int) -> str | None:
        """A revoked token keeps its row, and no number is used twice."""
        rows = self._database.rows("SELECT name FROM tokens WHERE id = ?", number)
        return rows[0][0] if rows else None

    def _append(
        self,
        at: float,
        actor: str,
        facts: tuple[object, ...],
        *,
        is_refusal: bool = False,
        count: int = 1,
    ) -> None:
        self._database.run(
            "INSERT INTO audit (time, actor, count, last_time,"
            " address, action, status, detail, reason, dry_run)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(at, actor, count, at if count > 1 else None, *facts),
        )
        self._database.run(
            f"DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE {_SAME_KIND}"
            " ORDER BY id DESC LIMIT -1 OFFSET ?)",
            *(actor, is_refusal, KEPT_ENTRIES),
        )

    def _recent_refusals(
        self, actor: str, now: float, throttled: bool
    ) -> dict[tuple[object, ...], Any]:
        """By what a repeat has in common with them."""
        query = f"SELECT * FROM audit WHERE {_SAME_KIND} ORDER BY id DESC LIMIT ?"
        most = 2 * (DISTINCT_REFUSALS + DISTINCT_THROTTLED)
        alike = ("address", "action", "status", "detail", "reason", "dry_run")
        return {
            tuple(row[column] for column in alike): row
            for row in self._database.rows(query, actor, True, most)
            if abs(now - row["time"]) < FOLD_SECONDS  # the clock may have been set back
            and (row["status"] == HTTPStatus.TOO_MANY_REQUESTS) == throttled
        }
