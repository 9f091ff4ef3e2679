"""The one-time secret, whose holder may make the first account."""

import hmac
import os
import secrets
from pathlib import Path

from penstock.access.caller import digest_of
from penstock.state import write_private


def _digest_of_words(text: str) -> str:
    """A secret from a seed file may have been pasted, with no-break spaces."""
    return digest_of(" ".join(text.split()))


class SetupSecret:
    def __init__(self, path: Path, *, is_needed: bool) -> None:
        """While the file can still be reached. One that is there already is kept."""
        self._digest: str | None = None
        if not is_needed:
            path.unlink(missing_ok=True)
            return
        if not path.exists() or not path.read_bytes().strip():
            write_private(path, secrets.token_urlsafe(18) + "\n")
        self._digest = _digest_of_words(path.read_text(errors="replace"))
        self._file = os.open(path, os.O_WRONLY)

    @property
    def is_needed(self) -> bool:
        return self._digest is not None

    def matches(self, guess: str) -> bool:
        return self._digest is not None and hmac.compare_digest(
            self._digest, _digest_of_words(guess)
        )

    def spend(self) -> None:
        if self._digest:
            self._digest = None
            os.ftruncate(self._file, 0)
