"""Work that other threads hand to the agent's, which does it one piece at a time."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from penstock.errors import UnavailableError

_STOPPING = "The gateway is stopping."

Result = TypeVar("Result")


class Jobs:
    def __init__(self) -> None:
        self._queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()
        self.closed = threading.Event()
        self.at_close: list[Callable[[], None]] = []  # for whoever cannot wait on `closed`
        # Counts the jobs, and is readable while there are any.
        self.waiting = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK | os.EFD_SEMAPHORE)

    def run(self, job: Callable[[], Result]) -> Result:
        """For any other thread; waits for the result."""
        future: Future[Result] = Future()
        with self._lock:
            if self.closed.is_set():
                raise UnavailableError(_STOPPING)
            self._queue.append((job, future))
        os.eventfd_write(self.waiting, 1)
        return future.result()

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            while self._queue:
                self._queue.popleft()[1].set_exception(UnavailableError(_STOPPING))
        for tell in self.at_close:
            tell()

    def run_next(self) -> None:
        try:
            os.eventfd_read(self.waiting)
        except BlockingIOError:
            return
        job, future = self._queue.popleft()
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        finally:
            if not future.done():
                future.set_exception(UnavailableError(_STOPPING))
