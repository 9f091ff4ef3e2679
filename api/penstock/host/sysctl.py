"""The settings of one interface under /proc/sys/net.

A start may read and write 30,000 of them, which is too many for pathlib and text files.
"""

import os

from penstock.errors import PenstockError

_ROOT = "/proc/sys/net"


def families() -> tuple[int, ...]:
    """The IP versions that this kernel has."""
    return (4, 6) if os.path.exists(f"{_ROOT}/ipv6") else (4,)


def _path(family: int, interface: str, name: str) -> str:
    return f"{_ROOT}/ipv{family}/conf/{interface}/{name}"


def read(family: int, interface: str, name: str) -> int | None:
    """None if the interface lacks that family."""
    try:
        with open(_path(family, interface, name), "rb", buffering=0) as file:
            return int(file.read(32))
    except FileNotFoundError:
        return None


def write(family: int, interface: str, name: str, value: int) -> None:
    if read(family, interface, name) in (None, value):
        return
    path = _path(family, interface, name)
    try:
        with open(path, "wb", buffering=0) as file:
            file.write(b"%d" % value)
    except OSError as error:
        raise PenstockError(
            f"Cannot set {path} ({error.strerror}): run as root, with /proc/sys writable."
        ) from None
