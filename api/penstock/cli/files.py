"""Files that a command reads or writes, and secrets, which are never arguments. `-` is standard
input or output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from penstock.config.problems import ConfigError
from penstock.errors import PenstockError

STANDARD_STREAM = Path("-")


def source_of(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else click.format_filename(path)


def read_bytes(path: Path, limit_mib: int = 1) -> bytes:
    try:
        with click.open_file(str(path), "rb") as stream:
            data: bytes = stream.read((limit_mib << 20) + 1)
    except OSError as error:
        raise PenstockError(f"Cannot read {source_of(path)}: {error.strerror}.") from None
    if len(data) > limit_mib << 20:
        raise PenstockError(f"{source_of(path)}: is larger than the limit of {limit_mib} MiB")
    return data


def read_text(path: Path, limit_mib: int = 1) -> str:
    return decoded(read_bytes(path, limit_mib), path)


def decoded(data: bytes, path: Path) -> str:
    from penstock.config.reading.syntax import decode

    try:
        return decode(data)
    except ConfigError as error:
        raise ConfigError(error.problems, source_of(path)) from None


def read_secret(path: Path) -> str:
    """An empty one is refused: a failed `wg genpsk |` must not pass for "no key"."""
    if not (secret := read_text(path).rstrip("\n")):
        raise PenstockError(f"{source_of(path)}: is empty")
    return secret


def ask_secret(what: str, file: Path | None, *, is_new: bool) -> str:
    if file or not sys.stdin.isatty():
        try:
            return read_secret(file or STANDARD_STREAM)
        except PenstockError as error:
            raise PenstockError(f"The {what} is missing. {error}") from None
    return str(
        click.prompt(what.capitalize(), hide_input=True, confirmation_prompt=is_new, err=True)
    )


@contextmanager
def new_private_file(path: Path) -> Iterator[BinaryIO]:
    """Made first, so that a secret which is given once has a place. Removed if it stays empty."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise PenstockError(f"{path} exists already: remove it, or choose another name.") from None
    except OSError as error:
        raise PenstockError(f"Cannot write {path}: {error.strerror}.") from None
    is_complete = False
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
            is_complete = file.tell() > 0
    except OSError as error:
        raise PenstockError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not is_complete:
            path.unlink(missing_ok=True)
