"""Socket files that the dataplane serves: one per tunnel for `wg`, and one per memif port."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every command needs `short_address`, and the model would double its time
    from penstock.config.model import Document

WG_DIRECTORY = Path("/var/run/wireguard")


def wg_path(tunnel: str) -> Path:
    return WG_DIRECTORY / f"{tunnel}.sock"


def paths_of(document: "Document") -> list[Path]:
    memifs = [Path(port.device.name) for port in document.ports if port.device.kind == "memif"]
    return memifs + [wg_path(tunnel.name) for tunnel in document.wireguard]


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds 107 bytes; this way its directory's path may be longer."""
    directory = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)


def listen_at(path: Path, mode: int) -> socket.socket:
    """Replaces whatever is there, so only for the state directory."""
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    with short_address(path) as address:
        listener.bind(address)
    path.chmod(mode)
    listener.listen()
    return listener


def is_live(path: Path) -> bool:
    # A listener turns a datagram socket away for its type, and never learns that it was asked.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(str(path)) not in (errno.ECONNREFUSED, errno.ENOENT)


def remove_if_stale(path: Path) -> None:
    if path.is_socket() and not is_live(path):
        path.unlink(missing_ok=True)


def listen_for_wg(tunnel: str) -> socket.socket:
    """For root only, since it gives out the private key."""
    path = wg_path(tunnel)
    path.parent.mkdir(mode=0o755, exist_ok=True)
    remove_if_stale(path)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        os.fchmod(listener.fileno(), 0o600)  # the file is made with the socket's own mode
        listener.bind(str(path))
        listener.listen()
    except OSError as error:
        listener.close()
        raise OSError(error.errno, error.strerror, str(path)) from None
    return listener
