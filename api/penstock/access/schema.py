"""The database of accounts, which only the api and `penstock token create` open."""

from pathlib import Path

from penstock.access.upgrade import give_tokens_owners
from penstock.database import Database, Migration


def _to_format_2(database: Database) -> None:
    database.run_script(
        """
        ALTER TABLE tokens ADD owner TEXT;
        ALTER TABLE tokens ADD expires REAL;
        CREATE TABLE deleted_users (name TEXT PRIMARY KEY);
        ALTER TABLE audit ADD count INTEGER NOT NULL DEFAULT 1;
        ALTER TABLE audit ADD last_time REAL;
        CREATE INDEX audit_by_actor ON audit (actor, (status / 100 = 4))
        """
    )
    give_tokens_owners(database)


MIGRATIONS: list[Migration] = [
    """
    CREATE TABLE users (
        name TEXT PRIMARY KEY, role TEXT NOT NULL, password_hash TEXT NOT NULL,
        created REAL NOT NULL);
    CREATE TABLE tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        role TEXT NOT NULL, created REAL NOT NULL, created_by TEXT NOT NULL,
        revoked INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE sessions (digest TEXT PRIMARY KEY, user TEXT NOT NULL, expires REAL NOT NULL);
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, actor TEXT NOT NULL,
        address TEXT, action TEXT NOT NULL, status INTEGER NOT NULL, detail TEXT)
    """,
    _to_format_2,
    """
    ALTER TABLE audit ADD reason TEXT;
    ALTER TABLE audit ADD dry_run INTEGER NOT NULL DEFAULT 0;
    UPDATE audit SET dry_run = 1 WHERE detail GLOB 'Dry run: *';
    CREATE TABLE audit_progress (revision INTEGER);
    INSERT INTO audit_progress VALUES (NULL)
    """,
]
_FAULTS = "SELECT 1 FROM users WHERE password_hash NOT LIKE '$argon2%'"


def open_accounts(path: Path | None, *, as_owner: bool = False) -> Database:
    return Database(path, MIGRATIONS, _FAULTS if as_owner else None)
