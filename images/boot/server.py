"""One boot of the emulated server, seen from its serial line."""

import re
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from boot.machine import NICS, qemu_command, tap_for
from guest.emulator import SLOW_PATIENCE, Nic
from lab.namespace import Namespace
from lab.wait import wait_for

_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;=?]*[A-Za-z]|\r")


class Server:
    """Each NIC's cable is the TAP device of the same name in `cables`."""

    def __init__(
        self,
        cables: Namespace,
        disk: Path,
        stick: Path | None = None,
        gibibytes: int = 2,
        nics: Sequence[Nic] = NICS,
        options: Sequence[str] = (),
    ) -> None:
        line = disk.with_suffix(".sock")
        line.unlink(missing_ok=True)
        taps = {nic: tap_for(nic) for nic in nics}
        command = [*qemu_command(disk, taps, stick, gibibytes), *options]
        self._process = cables.spawn(*command, "-serial", f"unix:{line},server=on,wait=on")
        self._line = socket.socket(socket.AF_UNIX)
        self._received = bytearray()
        self._seen = 0

        def connect() -> bool:
            self._process.require_running()
            return self._line.connect_ex(str(line)) == 0

        wait_for(connect, "QEMU to start")
        self._started = time.monotonic()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with self._line, suppress(ConnectionError):
            while more := self._line.recv(65536):
                self._received += more

    @property
    def seconds_on(self) -> float:
        return time.monotonic() - self._started

    @property
    def console(self) -> str:
        return _CONTROL_SEQUENCE.sub("", self._received.decode(errors="replace"))

    def expect(self, pattern: str) -> re.Match[str]:
        """Waits for it on the console, after whatever was last expected."""

        def look() -> re.Match[str] | None:
            if not (found := re.compile(pattern).search(self.console, self._seen)):
                self._process.require_running()
                time.sleep(0.5)
            return found

        found = wait_for(look, f"`{pattern}` on the console", SLOW_PATIENCE)
        self._seen = found.end()
        return found

    def answer(self, question: str, text: str) -> None:
        self.expect(question)
        self._line.sendall(text.encode() + b"\r")

    def wait_until_off(self) -> None:
        assert self._process.wait(SLOW_PATIENCE) == 0, self._process.output()

    def cut_power(self) -> None:
        self._process.stop(signal.SIGKILL)
