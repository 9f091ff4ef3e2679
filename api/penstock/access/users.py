"""Users, their passwords and their browser sessions."""

import secrets
import threading
import time
import unicodedata
from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import datetime

import argon2
from pydantic import Field

from penstock.access.caller import Caller, Role, digest_of
from penstock.access.tokens import Token, Tokens
from penstock.config.problems import quote
from penstock.config.values import Name
from penstock.database import Database
from penstock.errors import NotFoundError, PenstockError
from penstock.views import View

MAX_USERS = 1_000
SESSION_SECONDS = 12 * 3600

_hasher = argon2.PasswordHasher.from_parameters(argon2.profiles.RFC_9106_LOW_MEMORY)
hashing = threading.Semaphore(2)  # each hash takes 64 MiB
# A hash states its own costs, and one from a damaged backup could ask for all the memory.
_AFFORDABLE_HASH = (
    r"^\$argon2id\$v=19\$m=[12]?[0-9]{1,5},t=[1-9],p=[1-9](\$[A-Za-z0-9+/]{8,99}){2}$"
)


class User(View):
    name: str
    role: Role
    created: datetime


class StoredUser(View):
    name: Name
    role: Role
    password_hash: str = Field(pattern=_AFFORDABLE_HASH)
    created: float = Field(ge=0, le=2**33)


def password_bytes(password: str) -> bytes:
    """The same, however a keyboard composes its accents."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def _hash(password: str) -> str:
    with hashing:
        return _hasher.hash(password_bytes(password))


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._tokens = Tokens(database)

    def transaction(self) -> AbstractContextManager[None]:
        """It covers the tokens too."""
        return self._database.transaction()

    def all(self) -> list[User]:
        return [User(**row) for row in self._database.rows("SELECT * FROM users ORDER BY name")]

    def find(self, name: str) -> User | None:
        rows = self._database.rows("SELECT * FROM users WHERE name = ?", name)
        return User(**rows[0]) if rows else None

    def get(self, name: str) -> User:
        if user := self.find(name):
            return user
        raise NotFoundError(f"There is no user {quote(name)}.")

    def create(self, name: str, role: Role, password: str, *, only_if_first: bool = False) -> User:
        user = StoredUser(name=name, role=role, password_hash=_hash(password), created=time.time())
        with self._database.transaction():
            count = len(self.all())
            if only_if_first and count:
                raise PenstockError("The first account exists already: log in.")
            if not count and role != "admin":
                raise PenstockError("The first user must be an admin.")
            if count >= MAX_USERS:
                raise PenstockError(f"There are {MAX_USERS:,} users already: delete some.")
            if not self.restore(user):
                raise PenstockError(f"There is a user {quote(name)} already: choose another name.")
            return self.get(name)

    def tokens_at_stake(self, name: str, role: Role | None) -> list[Token]:
        """Those that this role would lower; with none, those that deleting the user would revoke.

        It refuses what the change itself would.
        """
        self.get(name)
        if role != "admin":
            self._keep_an_admin(name)
        return self._tokens.exceeding(name, role)

    def change(self, name: str, role: Role | None = None, password: str | None = None) -> User:
        """A lesser role lowers the user's tokens, and a new password ends their sessions."""
        password_hash = password and _hash(password)
        with self._database.transaction():
            if role not in (None, "admin"):
                self._keep_an_admin(name)
            self._database.run(
                "UPDATE users SET role = coalesce(?, role),"
                " password_hash = coalesce(?, password_hash) WHERE name = ?",
                *(role, password_hash, name),
            )
            if role:
                self._tokens.limit(name, role)
            if password:
                self._database.run("DELETE FROM sessions WHERE user = ?", name)
            return self.get(name)

    def delete(self, name: str) -> None:
        with self._database.transaction():
            self.get(name)
            self._keep_an_admin(name)
            self._database.run("DELETE FROM users WHERE name = ?", name)
            self._database.run("DELETE FROM sessions WHERE user = ?", name)
            self._tokens.limit(name, None)
            self.note_deleted([name])

    def note_deleted(self, names: Iterable[str]) -> None:
        """So that restoring a backup does not bring them back."""
        for name in names:
            self._database.run("INSERT OR IGNORE INTO deleted_users VALUES (?)", name)

    def deleted_names(self) -> list[str]:
        """The oldest first. Some may be in use again."""
        return [row[0] for row in self._database.rows("SELECT * FROM deleted_users ORDER BY rowid")]

    def log_in(self, name: str, password: str) -> str | None:
        """Returns a new session's cookie. It takes as long whether or not the user exists."""
        rows = self._database.rows("SELECT password_hash FROM users WHERE name = ?", name)
        if not rows:
            _hash(password)
            return None
        try:
            with hashing:
                _hasher.verify(rows[0][0], password_bytes(password))
        except (argon2.exceptions.VerificationError, argon2.exceptions.InvalidHashError):
            return None
        cookie = secrets.token_urlsafe(32)
        with self._database.transaction():
            self._database.run("DELETE FROM sessions WHERE expires < ?", time.time())
            # The password may have been changed while it was being checked.
            is_open = self._database.run(
                "INSERT INTO sessions SELECT ?, name, ? FROM users"
                " WHERE name = ? AND password_hash = ?",
                *(digest_of(cookie), time.time() + SESSION_SECONDS, name, rows[0][0]),
            )
        return cookie if is_open else None

    def log_out(self, cookie: str) -> None:
        self._database.run("DELETE FROM sessions WHERE digest = ?", digest_of(cookie))

    def caller_with(self, cookie: str) -> Caller | None:
        rows = self._database.rows(
            "SELECT name, role FROM sessions JOIN users ON name = user"
            " WHERE digest = ? AND expires > ?",
            *(digest_of(cookie), time.time()),
        )
        return Caller("user", rows[0]["name"], rows[0]["role"], rows[0]["name"]) if rows else None

    def stored(self) -> list[StoredUser]:
        return [StoredUser(**row) for row in self._database.rows("SELECT * FROM users")]

    def restore(self, user: StoredUser) -> bool:
        """Returns whether the name was free."""
        values = user.name, user.role, user.password_hash, user.created
        return bool(self._database.run("INSERT OR IGNORE INTO users VALUES (?, ?, ?, ?)", *values))

    def _keep_an_admin(self, losing: str) -> None:
        if [user.name for user in self.all() if user.role == "admin"] == [losing]:
            raise PenstockError(f"{quote(losing)} is the only admin: make another one first.")


def csrf_token_of(cookie: str) -> str:
    """Another site cannot work it out, since it cannot read the cookie."""
    return digest_of(f"csrf {cookie}")
