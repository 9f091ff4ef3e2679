"""Looks host names up in the background."""

import ipaddress
import os
import socket
import threading
import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Literal

from penstock.config.model import MAX_PEERS
from penstock.config.values import IPAddress

# A name whose server is silent holds a thread for many seconds, so each look-up gets its own. To
# bound them, threads come from three pools, by the pace of the name's latest look-up: however many
# names are slow or new, they hold up none that was answered promptly, even with a refusal.
THREADS_PER_POOL = 512
SLOW_SECONDS = 1.0  # the shortest time-out that resolv.conf can set

Answer = IPAddress | OSError
_Pace = Literal["unknown", "prompt", "slow"]


def look_up(name: str, families: Collection[int]) -> IPAddress:
    """The system's first answer in a family that an outside port has."""
    for *_, address in socket.getaddrinfo(name, None, type=socket.SOCK_DGRAM):
        found = ipaddress.ip_address(address[0])
        if found.version in families and not found.is_unspecified:
            return found
    raise OSError("it has no address in a family that an outside port has")


class _Pool:
    def __init__(self) -> None:
        self.waiting: deque[tuple[str, Collection[int]]] = deque()
        self.spare_threads = THREADS_PER_POOL


class Resolver:
    """Its threads and the agent share everything under `_lock`."""

    def __init__(self, resolve: Callable[[str, Collection[int]], IPAddress] = look_up) -> None:
        self._resolve = resolve
        self._lock = threading.Lock()
        self._pools: defaultdict[_Pace, _Pool] = defaultdict(_Pool)
        self._paces: OrderedDict[str, _Pace] = OrderedDict()  # the latest look-up last
        self._asked: set[str] = set()
        self._answers: dict[str, Answer] = {}
        self.has_news = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)  # until `take_answers`

    def another(self) -> "Resolver":
        """It looks names up the same way, and keeps its answers and its threads apart."""
        return Resolver(self._resolve)

    def ask(self, name: str, families: Collection[int]) -> None:
        with self._lock:
            pool = self._pools[self._paces.get(name, "unknown")]
            if name not in self._asked:
                self._asked.add(name)
                pool.waiting.append((name, families))
            if not (pool.waiting and pool.spare_threads):
                return
            pool.spare_threads -= 1
        try:
            # A look-up cannot be interrupted, so the process must be free to exit around it.
            threading.Thread(target=self._work, args=(pool,), name="resolver", daemon=True).start()
        except RuntimeError:  # the system allows no more; the name waits for another thread
            with self._lock:
                pool.spare_threads += 1

    def take_answers(self) -> dict[str, Answer]:
        with self._lock:
            with suppress(BlockingIOError):
                os.eventfd_read(self.has_news)
            answers, self._answers = self._answers, {}
            return answers

    def _work(self, pool: _Pool) -> None:
        while True:
            with self._lock:
                if not pool.waiting:
                    pool.spare_threads += 1
                    return
                name, families = pool.waiting.popleft()
            answer: Answer
            began = time.monotonic()
            try:
                answer = self._resolve(name, families)
            except OSError as error:
                answer = error
            pace: _Pace = "slow" if time.monotonic() - began >= SLOW_SECONDS else "prompt"
            with self._lock:
                self._remember(name, pace)
                self._asked.remove(name)
                self._answers[name] = answer
                os.eventfd_write(self.has_news, 1)

    def _remember(self, name: str, pace: _Pace) -> None:
        self._paces[name] = pace
        self._paces.move_to_end(name)
        if len(self._paces) > MAX_PEERS:
            self._paces.popitem(last=False)
