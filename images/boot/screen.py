"""The guest's console on the user's terminal, with what they need to reach it from there."""

import os
import select
from collections.abc import Iterable, Iterator, Mapping

# What the console sends before it draws its screen.
CLEAR = b"\x1b[2J\x1b[1;1H"


def rewritten(pieces: Iterable[bytes], replacements: Mapping[bytes, bytes]) -> Iterator[bytes]:
    """A serial line gives single bytes, so the start of a possible match is held back."""
    held = b""
    for piece in pieces:
        ready = b""
        for byte in piece:
            held += bytes([byte])
            while not any(old.startswith(held) for old in replacements):
                ready, held = ready + held[:1], held[1:]
            if held in replacements:
                ready, held = ready + replacements[held], b""
        yield ready
    yield held


def write_all(descriptor: int, data: bytes) -> None:
    """QEMU makes the terminal non-blocking."""
    while data:
        select.select([], [descriptor], [])
        data = data[os.write(descriptor, data) :]
