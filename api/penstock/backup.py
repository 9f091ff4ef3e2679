"""The backup file: JSON, whose content may be encrypted with a passphrase."""

import base64
import os
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from argon2.low_level import Type, hash_secret_raw
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from pydantic import BaseModel, Field, ValidationError, field_validator

from penstock.access.tokens import MAX_TOKENS, Digest, StoredToken, Tokens
from penstock.access.users import MAX_USERS, StoredUser, Users, hashing, password_bytes
from penstock.config.problems import ConfigError, Problem
from penstock.revisions.formats import FIRST_FORMAT, FORMAT

MAX_REMOVED = 100_000
_SALT_BYTES = 16
_NONCE = bytes(12)  # each key, having its own salt, encrypts one message
_LABEL = b"penstock-backup 1"


class Removed(BaseModel):
    """So that an older backup cannot revive them on the machine that takes over."""

    users: list[Annotated[str, Field(max_length=500)]] = Field(
        max_length=MAX_REMOVED, fail_fast=True, description="The names of deleted users."
    )
    tokens: list[Digest] = Field(
        max_length=MAX_REMOVED, fail_fast=True, description="The digests of revoked tokens."
    )


class Content(BaseModel):
    config: dict[str, Any] = Field(description="The document, with its secrets.")
    config_format: int = Field(
        default=FIRST_FORMAT, description="In 1, a WireGuard `mtu` of 1420 reads as left out."
    )
    users: Annotated[list[StoredUser], Field(max_length=MAX_USERS, fail_fast=True)]
    tokens: Annotated[list[StoredToken], Field(max_length=MAX_TOKENS, fail_fast=True)]
    removed: Removed | None = Field(
        default=None, description="Where it is left out, so are the tokens' owners."
    )


class Backup(BaseModel):
    format: Literal["penstock-backup"]
    version: Literal[1]
    created: datetime
    content: Content | None = None
    sealed: str | None = Field(
        default=None, description="In place of `content`: Base64 of a salt and the ciphertext."
    )

    @field_validator("version", mode="before")
    @classmethod
    def _is_not_newer(cls, version: object) -> object:
        if isinstance(version, int) and version > 1:
            raise ValueError("is that of a later release: update this gateway first")
        return version


def content_of(config: dict[str, Any], users: Users, tokens: Tokens) -> Content:
    removed = Removed(
        users=users.deleted_names()[-MAX_REMOVED:], tokens=tokens.revoked_digests(MAX_REMOVED)
    )
    return Content(
        config=config,
        config_format=FORMAT,
        users=users.stored(),
        tokens=tokens.stored(),
        removed=removed,
    )


def _cipher(passphrase: str, salt: bytes) -> ChaCha20Poly1305:
    """The costs belong to the format's version, so that a file cannot ask for more."""
    with hashing:
        key = hash_secret_raw(password_bytes(passphrase), salt, 4, 64 << 10, 4, 32, Type.ID)
    return ChaCha20Poly1305(key)


def pack(content: Content, passphrase: str | None) -> Backup:
    backup = Backup(format="penstock-backup", version=1, created=datetime.now(UTC))
    if passphrase is None:
        backup.content = content
    else:
        salt = os.urandom(_SALT_BYTES)
        sealed = _cipher(passphrase, salt).encrypt(
            _NONCE, content.model_dump_json().encode(), _LABEL
        )
        backup.sealed = base64.b64encode(salt + sealed).decode()
    return backup


def _refusal(field: str, cause: str) -> ConfigError:
    return ConfigError([Problem((field,), cause)])


def unpack(backup: Backup, passphrase: str | None) -> Content:
    if backup.content and backup.sealed:  # it would ask for a passphrase, which proved nothing
        raise _refusal("backup", "is damaged: it has both plain and encrypted content")
    if backup.content:
        return backup.content
    try:
        raw = base64.b64decode(backup.sealed or "")
    except ValueError:
        raw = b""
    if len(raw) <= _SALT_BYTES:
        raise _refusal("backup", "is damaged: it has no content")
    if not passphrase:
        raise _refusal("passphrase", "is required, since this backup is encrypted")
    try:
        text = _cipher(passphrase, raw[:_SALT_BYTES]).decrypt(_NONCE, raw[_SALT_BYTES:], _LABEL)
        return Content.model_validate_json(text)
    except InvalidTag:
        raise _refusal("passphrase", "is wrong, or the backup is damaged") from None
    except ValidationError:
        raise _refusal("backup", "is damaged: its content is not a backup's") from None
