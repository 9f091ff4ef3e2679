"""The model's constants, as `penstock-calibrate` measures them. Times are nanoseconds a packet."""

import subprocess
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from penstock.errors import PenstockError

BackEnd = Literal["avx512", "avx2", "libsodium"]
Direction = Literal["sealing", "opening"]
ByStage = dict[str, float]

PADDING = 16
_SODIUM_STRIDE = 512  # the bytes that libsodium's widest loop takes at once
_LONGEST_SECONDS = 120
_FAR_LINE_NS = 90
# Read now, since the api may be unable to once it has given up root.
_REFERENCES = files("penstock.hardware.costs").joinpath("reference.json").read_bytes()


class Point(BaseModel):
    size: int
    stages: ByStage
    memif: ByStage  # the port's part, in `rx` and `tx`
    crossing: ByStage | None = None  # added when a batch goes to another core and back
    # Likewise to a simulated NIC, which copies a frame to decrypt, but only headers to encrypt.
    driver_crossing: ByStage | None = None
    line_ns: float | None = None  # a cache line's time between the two cores meanwhile


class Calibration(BaseModel):
    crypto: BackEnd
    ghz: float  # of the time-stamp counter, which is the nominal clock
    was_busy: bool
    scaling: float | None  # a core's speed beside a busy one; None if only one was measured
    sodium: list[float]  # for 16 bytes, 32 bytes, and so on
    sealing: tuple[Point, Point]
    opening: tuple[Point, Point]

    @property
    def measured_cores(self) -> int:
        return 2 if self.scaling else 1

    @property
    def line_ns(self) -> float | None:
        """The longest while it measured. A virtual machine's cores move on their host."""
        return max(filter(None, (p.line_ns for p in (*self.sealing, *self.opening))), default=None)

    @property
    def was_far(self) -> bool:
        """Whether its cores were as far apart as two L3 domains, whatever Linux says."""
        return (self.line_ns or 0) >= _FAR_LINE_NS

    def ends(self, direction: Direction) -> tuple[Point, Point]:
        return self.sealing if direction == "sealing" else self.opening

    def sodium_ns(self, size: int) -> float:
        """Bare libsodium's time to encrypt a packet, padded as WireGuard does."""
        step, stride = -(-size // PADDING) - 1, _SODIUM_STRIDE // PADDING
        further = max((step - len(self.sodium)) // stride + 1, 0)
        stride_ns = self.sodium[-1] - self.sodium[-1 - stride]
        return self.sodium[step - further * stride] + further * stride_ns


@cache
def reference(crypto: BackEnd) -> Calibration:
    """One machine's, for servers that are not at hand and choices that must not vary by the run."""
    return TypeAdapter(dict[BackEnd, Calibration]).validate_json(_REFERENCES)[crypto]


def back_end_for(setting: Literal["auto"] | BackEnd, features: frozenset[str]) -> BackEnd:
    if setting != "auto":
        return setting
    return "avx512" if "avx512f" in features else "avx2" if "avx2" in features else "libsodium"


def calibrate(penstockd: str, crypto: str, cores: Sequence[int]) -> Calibration:
    """Keeps the first two of these cores busy for a few seconds."""
    program = Path(penstockd).with_name("penstock-calibrate")
    try:
        output = subprocess.run(
            [program, crypto, *map(str, cores[:2])],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_LONGEST_SECONDS,
            check=True,
        ).stdout
    except FileNotFoundError:
        raise PenstockError(f"There is no {program}: run `make build`.") from None
    except subprocess.CalledProcessError as error:
        raise PenstockError(f"The calibration failed: {error.stderr.strip()}") from None
    except subprocess.TimeoutExpired:
        raise PenstockError("The calibration did not end: the machine is too busy.") from None
    return Calibration.model_validate_json(output)
