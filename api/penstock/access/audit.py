"""The audit log. Nobody's requests push out another's entries."""

import time
from datetime import datetime
from typing import Any

from pydantic import Field

from penstock.database import Database
from penstock.views import View

KEPT_ENTRIES = 200_000  # of each actor's refusals, and as many of their other requests
FOLD_SECONDS = 3600
DISTINCT_REFUSALS = 100  # by one actor in that time; further ones share an entry for each status
VARIOUS = "(various)"
_LONGEST_TEXT = 500
_SAME_KIND = "actor = ? AND (status / 100 = 4) = ?"  # as the index has it


class AuditEntry(View):
    id: int
    time: datetime
    actor: str
    address: str | None = Field(description="The client's; null at the console.")
    action: str = Field(description="The method and the path.")
    status: int
    detail: str | None
    count: int = Field(description="How many refused requests are folded into it; else 1.")
    last_time: datetime | None = Field(description="Of the last of those; null if there is one.")


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(
        self, actor: str, address: str | None, action: str, status: int, detail: str | None
    ) -> None:
        now, is_refusal = time.time(), status // 100 == 4
        action, detail = action[:_LONGEST_TEXT], detail and detail[:_LONGEST_TEXT]
        with self._database.transaction():
            recent = self._recent_refusals(actor, now) if is_refusal else {}
            if (address, action, status, detail) not in recent and len(recent) >= DISTINCT_REFUSALS:
                action, detail = VARIOUS, None
                if any(entry["address"] != address for entry in recent.values()):
                    address = VARIOUS
            if same := recent.get((address, action, status, detail)):
                self._database.run(
                    "UPDATE audit SET count = count + 1, last_time = ? WHERE id = ?",
                    *(now, same["id"]),
                )
                return
            self._database.run(
                "INSERT INTO audit (time, actor, address, action, status, detail)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                *(now, actor, address, action, status, detail),
            )
            self._database.run(
                f"DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE {_SAME_KIND}"
                " ORDER BY id DESC LIMIT -1 OFFSET ?)",
                *(actor, is_refusal, KEPT_ENTRIES),
            )

    def entries(self, before: int | None, limit: int) -> list[AuditEntry]:
        """The newest first."""
        query = "SELECT * FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?"
        return [AuditEntry(**row) for row in self._database.rows(query, before or 2**62, limit)]

    def _recent_refusals(self, actor: str, now: float) -> dict[tuple[object, ...], Any]:
        """By what a repeat has in common with them."""
        query = f"SELECT * FROM audit WHERE {_SAME_KIND} ORDER BY id DESC LIMIT ?"
        return {
            (row["address"], row["action"], row["status"], row["detail"]): row
            for row in self._database.rows(query, actor, True, 2 * DISTINCT_REFUSALS)
            if abs(now - row["time"]) < FOLD_SECONDS  # the clock may have been set back
        }
