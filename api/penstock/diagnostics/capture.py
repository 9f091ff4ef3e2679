"""Has the dataplane capture on ports and tunnels; see `capture` in docs/control-socket.md."""

import json
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from penstock.diagnostics.filters import Kind
from penstock.diagnostics.pcapng import CapturedInterface, Packet, as_pcapng
from penstock.errors import UnavailableError
from penstock.views import View

DEFAULT_SECONDS, DEFAULT_PACKETS, DEFAULT_SNAP_LENGTH = 5, 1_000, 256
MOST_INTERFACES = 64
Seconds = Annotated[int, Field(ge=1, le=60)]
Packets = Annotated[int, Field(ge=1, le=100_000)]
SnapLength = Annotated[int, Field(ge=14, le=65_535)]

_DELIVERY_SECONDS, _LOOK_SECONDS = 20, 0.1
_RECORD = struct.Struct("<QIHBB")  # struct capture_record
_RECORD_ALIGNMENT = 8
_MOST_BYTES = 16 << 20


class CaptureProgress(View):
    interfaces: list[str]
    seconds: float = Field(description="Since it began.")
    most_seconds: int
    packets: int = Field(description="Kept so far.")
    most_packets: int
    lost: int = Field(description="Frames that overflowed a device's queue, and met no filter.")


@dataclass(frozen=True)
class CaptureSettings:
    interfaces: Mapping[str, Kind]
    devices: Mapping[str, str]  # by port
    filter_text: str
    programs: Mapping[Kind, bytes]
    seconds: int
    packets: int
    snap_length: int


@dataclass(frozen=True)
class Captured:
    file: bytes
    packets: int
    lost: int
    ended_by: Literal["seconds", "packets", "memory", "stop"]


class Capture:
    """One thread runs it. Any other may ask for its progress, or stop it."""

    def __init__(self, settings: CaptureSettings) -> None:
        self._settings = settings
        self._began = time.monotonic()
        self._report: dict[str, Any] = {}  # the dataplane's latest
        self._stop_wanted = threading.Event()

    def stop(self) -> None:
        self._stop_wanted.set()

    def progress(self) -> CaptureProgress | None:
        """None until the dataplane is recording."""
        if not (report := self._report):
            return None
        return CaptureProgress(
            interfaces=list(self._settings.interfaces),
            seconds=min(round(time.monotonic() - self._began, 1), self._settings.seconds),
            most_seconds=self._settings.seconds,
            packets=report["packets"],
            most_packets=self._settings.packets,
            lost=sum(self._lost(report)),
        )

    def run(self, request: Callable[..., object], abandoned: threading.Event) -> Captured:
        """`request` asks the dataplane, which discards the capture as soon as our socket closes."""
        settings = self._settings
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                request(
                    "capture",
                    descriptors=[theirs.fileno()],
                    interfaces=list(settings.interfaces),
                    seconds=settings.seconds,
                    packets=settings.packets,
                    snap_length=settings.snap_length,
                    **{f"{kind}_filter": code.hex() for kind, code in settings.programs.items()},
                )
            self._began = time.monotonic()
            records = self._receive(ours, abandoned)
        packets = sorted(_packets_in(records), key=lambda packet: packet.unix_ns)
        lost = self._lost(self._report)
        interfaces = [
            CapturedInterface(name, kind == "tunnel", count)
            for (name, kind), count in zip(settings.interfaces.items(), lost, strict=True)
        ]
        file = as_pcapng(
            interfaces, packets, settings.snap_length, settings.filter_text, time.time_ns()
        )
        return Captured(file, len(packets), sum(lost), self._report["ended_by"])

    def _lost(self, report: Mapping[str, Any]) -> list[int]:
        """By interface. The dataplane gives a device's for each of its ports; they count once."""
        devices = [self._settings.devices.get(name, name) for name in self._settings.interfaces]
        counts = enumerate(report["lost"])
        return [count if devices.index(devices[n]) == n else 0 for n, count in counts]

    def _receive(self, reader: socket.socket, abandoned: threading.Event) -> bytes:
        """Takes the reports as they come, and returns the records that follow the last."""
        deadline = self._began + self._settings.seconds + _DELIVERY_SECONDS
        data, has_asked_to_stop = bytearray(), False
        reader.settimeout(_LOOK_SECONDS)
        while not abandoned.is_set() and time.monotonic() < deadline and len(data) <= _MOST_BYTES:
            if self._stop_wanted.is_set() and not has_asked_to_stop:
                has_asked_to_stop = True
                with suppress(OSError):  # it has ended by itself
                    reader.send(b"\n")
            try:
                chunk = reader.recv(1 << 20)
            except TimeoutError:
                continue
            except ConnectionError:
                break
            data += chunk
            while not self._report.get("ended_by") and (end := data.find(b"\n") + 1):
                self._report = json.loads(data[:end])
                del data[:end]
            if self._report.get("ended_by") and len(data) == self._report["bytes"]:
                return bytes(data)
            if not chunk:
                break
        raise UnavailableError("The dataplane stopped during the capture. Try again.")


def _packets_in(records: bytes) -> Iterator[Packet]:
    at = 0
    while at + _RECORD.size <= len(records):
        unix_ns, length, kept, direction, number = _RECORD.unpack_from(records, at)
        at += _RECORD.size
        if direction:
            yield Packet(unix_ns, number - 1, length, direction, records[at : at + kept])
        at += kept + -kept % _RECORD_ALIGNMENT
