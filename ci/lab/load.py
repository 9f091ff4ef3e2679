"""A steady stream of UDP that nobody answers, faster than a gateway on `linux:` ports can take."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lab.addresses import HOST
from lab.namespace import Namespace

_UDP_SEGMENT = 103
_AT_ONCE = 40  # datagrams for one system call
_HEADERS = 28
_DISCARD_PORT = 9


@contextmanager
def flooding(
    host: Namespace, target: str, size: int, per_second: float, core: int | None = None
) -> Iterator[None]:
    """From the inside host, IPv4 packets of that size."""
    over, payload = threading.Event(), bytes(_AT_ONCE * (size - _HEADERS))

    def send(sender: socket.socket) -> None:
        if core is not None:
            os.sched_setaffinity(0, {core})
        due = time.monotonic()
        while not over.wait(max(due - time.monotonic(), 0)):
            sender.sendto(payload, (target, _DISCARD_PORT))
            due += _AT_ONCE / per_second

    with host.udp(HOST[4]) as sender, ThreadPoolExecutor(1) as pool:
        sender.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, size - _HEADERS)
        sending = pool.submit(send, sender)
        try:
            yield
        finally:
            over.set()
        sending.result()
