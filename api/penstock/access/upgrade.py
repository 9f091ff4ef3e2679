"""Fills in format 2 of the accounts, from the makers' names and the audit log of format 1.

It writes its own SQL, since `Users`, `Tokens` and `Audit` will follow later formats.
"""

import logging
import math
import time
from urllib.parse import unquote

from penstock.access.caller import lesser_role
from penstock.access.makers import trace_origins
from penstock.access.tokens import StoredToken
from penstock.config.problems import quote
from penstock.database import Database

log = logging.getLogger(__name__)


def _last_successes(database: Database, prefix: str) -> dict[str, float]:
    """When each action with this prefix last succeeded, by the rest of its path."""
    query = "SELECT action, max(time) FROM audit WHERE action GLOB ? AND status < 300 GROUP BY 1"
    return {
        unquote(action.removeprefix(prefix)): at
        for action, at in database.rows(query, f"{prefix}*")
    }


def give_tokens_owners(database: Database) -> None:
    """Then does to them what deleting or demoting their owners would have done."""
    users = {row["name"]: row for row in database.rows("SELECT * FROM users")}
    rows = database.rows("SELECT * FROM tokens ORDER BY id")
    deleted_at = _last_successes(database, "DELETE /api/v1/users/")
    revocations = _last_successes(database, "DELETE /api/v1/tokens/")
    restored_at = _last_successes(database, "POST /api/v1/backup/restore").get("", -math.inf)

    def is_deleted(name: str, since: float) -> bool:
        if name not in users or deleted_at.get(name, -math.inf) > since:
            return True
        # A token older than its maker is a namesake's, unless a backup brought it to a new machine.
        return bool(users[name]["created"] > max(since, restored_at))

    origins = trace_origins(
        (StoredToken.model_construct(**row) for row in rows),
        is_deleted,
        {row["digest"]: revocations.get(str(row["id"]), math.inf) for row in rows},
    )
    for row in rows:
        origin, role = origins[row["digest"]], row["role"]
        if origin.owner and not origin.is_owner_deleted:
            role = lesser_role(role, users[origin.owner]["role"])
        database.run(
            "UPDATE tokens SET owner = ?, role = ?, revoked = revoked OR ? WHERE id = ?",
            *(origin.owner, role, origin.is_owner_deleted, row["id"]),
        )
        token, owner = f"token {row['id']}, {quote(row['name'])}", quote(origin.owner)
        if not row["revoked"] and origin.is_owner_deleted:
            _report(database, f"Revoked {token}, since {owner} was deleted")
        elif not row["revoked"] and role != row["role"]:
            _report(database, f"Lowered {token}, to {role}, the role of {owner}")

    actors = database.rows("SELECT DISTINCT substr(actor, 6) FROM audit WHERE actor GLOB 'user *'")
    makers = {origin.owner for origin in origins.values() if origin.owner}
    for name in sorted(deleted_at.keys() | ({row[0] for row in actors} | makers) - users.keys()):
        database.run("INSERT INTO deleted_users VALUES (?)", name)


def _report(database: Database, sentence: str) -> None:
    log.warning("%s.", sentence)
    database.run(
        "INSERT INTO audit (time, actor, action, status, detail)"
        " VALUES (?, 'console root', 'upgrade', 200, ?)",
        *(time.time(), sentence),
    )
