"""The agent's end of the socket. On each connection, a line of JSON goes each way.

A request is `["service.operation", {arguments}]`. A reply is `[result]`, or an object if refused.
"""

import errno
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from penstock.host.sockets import listen_at

_LONGEST_REQUEST = 256 << 20  # a body of the largest size, with every character escaped
_MOST_CALLERS = 64
_CALLER_SECONDS = 60  # for sending a request, or taking a reply


@contextmanager
def answering(path: Path, answer: Callable[[bytes], bytes]) -> Iterator[None]:
    """The directories above it decide who can reach the socket."""
    with listen_at(path, 0o666) as listener:
        acceptor = threading.Thread(target=_accept, args=(listener, answer))
        acceptor.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
            path.unlink(missing_ok=True)


def _accept(listener: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    places = threading.Semaphore(_MOST_CALLERS)

    def serve(connection: socket.socket) -> None:
        try:
            with suppress(OSError), connection, connection.makefile("rb") as requests:
                connection.settimeout(_CALLER_SECONDS)
                connection.sendall(answer(requests.readline(_LONGEST_REQUEST)))
        finally:
            places.release()

    while places.acquire():
        try:
            # Not daemons: one that Python cut off inside Pydantic would abort the process.
            threading.Thread(target=serve, args=(listener.accept()[0],)).start()
        except (OSError, RuntimeError) as error:
            if getattr(error, "errno", None) == errno.EINVAL:  # the listener has been shut
                return
            places.release()
            time.sleep(0.1)  # descriptors or threads have run out
