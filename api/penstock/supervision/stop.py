"""The request to stop, which is acted on between steps and during any wait."""

import os
import select
import signal
from collections.abc import Sequence


class StopRequested(BaseException):
    """Unwinds a start or a wait. Like KeyboardInterrupt, it is not an error."""


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGINT] + ([] if under_nohup else [signal.SIGHUP])


class Stop:
    """A pipe that is readable for good once a stop is asked for."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)

    def listen_to_signals(self) -> None:
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        for number in stop_signals():
            signal.signal(number, lambda *_: None)

    def request(self) -> None:
        os.write(self._writer, b"\0")

    def check(self) -> None:
        self.wait(0)

    def wait(self, seconds: float, descriptors: Sequence[int] = ()) -> list[int]:
        """Returns the descriptors that became readable in that time, or raises StopRequested."""
        poller = select.poll()
        for descriptor in (self._reader, *descriptors):
            poller.register(descriptor, select.POLLIN)
        ready = [descriptor for descriptor, _ in poller.poll(max(seconds, 0) * 1000)]
        if self._reader in ready:
            raise StopRequested
        return ready
