"""The last minutes' traffic of every tunnel and peer, from penstockd's `traffic.collect` replies.

A reply has a packed row for each whose counters moved. The rows are kept as they came, and searched
only when somebody asks, so no Python runs for each peer.
"""

import struct
import threading
from base64 import b64decode
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field

from penstock.telemetry.span import HISTORY_SECONDS, UNBROKEN_SINCE
from penstock.views import View

Serials = dict[str, int]  # the dataplane's number for each tunnel, by name

_ROW_KEY, _ROW_BYTES = struct.Struct("<QI"), struct.Struct("<ff")
ROW_SIZE = _ROW_KEY.size + _ROW_BYTES.size
_FINGERPRINT_PRIME = 2**64 - 59
# The steps lengthen to keep within this. It allows for 65,000 peers' keepalives, 25 s apart.
_ROWS_PER_SECOND = 3000
_SHORTEST_STEP_SECONDS = 0.9  # so, at every fifth sample
MOST_BYTES = 20 << 20


class TrafficPoint(View):
    """The mean since the point before, with WireGuard's or ESP's headers, for one second."""

    time: float = Field(description="Unix time.")
    unbroken_since: float = Field(description=UNBROKEN_SINCE)
    rx_bits: int
    tx_bits: int


class Traffic(View):
    points: list[TrafficPoint] = Field(
        description="The oldest first. A second apart, or more while thousands of peers are active."
    )


@dataclass(frozen=True)
class Step:
    time: float  # of its end
    seconds: float
    unbroken_since: float
    serials: Serials  # the same object as the step before has, if they are equal
    rows: bytes


def seconds_to_next_step(rows: bytes) -> float:
    return max(len(rows) / ROW_SIZE / _ROWS_PER_SECOND, _SHORTEST_STEP_SECONDS)


def fingerprint(public_key: str) -> int:
    return int.from_bytes(b64decode(public_key)) % _FINGERPRINT_PRIME + 1


def _point(step: Step, peer: int, serial: int) -> TrafficPoint:
    key = _ROW_KEY.pack(peer, serial)
    place = step.rows.find(key)
    while place > 0 and place % ROW_SIZE:
        place = step.rows.find(key, place + 1)
    rx, tx = (0, 0) if place < 0 else _ROW_BYTES.unpack_from(step.rows, place + len(key))
    return TrafficPoint(
        time=step.time,
        unbroken_since=step.unbroken_since,
        rx_bits=round(8 * rx / step.seconds),
        tx_bits=round(8 * tx / step.seconds),
    )


def _earlier_name(name: str, later: Serials, earlier: Serials) -> str | None:
    """A rename keeps a tunnel's serial number, and a restart of the dataplane keeps its name."""
    if renamed := next((old for old, serial in earlier.items() if serial == later[name]), None):
        return renamed
    return name if name in earlier and earlier[name] not in later.values() else None


def _follow_back(steps: list[Step], tunnel: str) -> Iterator[tuple[Step, int]]:
    """Each step since the tunnel was added, the latest first, with its serial number then."""
    name: str | None = tunnel
    serials = steps[-1].serials if steps else {}
    for step in reversed(steps):
        if name in serials and step.serials is not serials:
            name, serials = _earlier_name(name, serials, step.serials), step.serials
        if name not in serials:
            return
        yield step, serials[name]


class TrafficHistory:
    """For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._steps: deque[Step] = deque()
        self._bytes = 0

    def add(self, step: Step) -> None:
        with self._lock:
            while self._steps and self._steps[-1].time >= step.time:
                self._bytes -= len(self._steps.pop().rows)  # the clock has been set back
            self._steps.append(step)
            self._bytes += len(step.rows)
            while self._steps[0].time < step.time - HISTORY_SECONDS or self._bytes > MOST_BYTES:
                self._bytes -= len(self._steps.popleft().rows)

    def steps(self) -> list[Step]:
        with self._lock:
            return list(self._steps)

    def of(self, tunnel: str, public_key: str | None = None) -> Traffic:
        """The whole tunnel's, or one peer's."""
        peer = fingerprint(public_key) if public_key else 0
        points = [_point(step, peer, serial) for step, serial in _follow_back(self.steps(), tunnel)]
        return Traffic(points=points[::-1])
