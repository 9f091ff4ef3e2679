"""The one shape of every result."""

import subprocess
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from penstock.errors import PenstockError

# What a program under measurement can cause, unlike a mistake in the benchmark.
FAILURES = (OSError, ValueError, ArithmeticError, subprocess.SubprocessError, PenstockError)


class UnavailableError(Exception):
    """This machine cannot run a part. That is reported, and is no failure."""


class Point(BaseModel):
    """Where a figure is drawn. The plot has lines, or bars if `x` is a name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    plot: str
    series: str
    x: float | str
    x_label: str = ""


class Figure(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    group: str
    name: str
    value: float
    unit: str
    low: float | None = None  # of the rounds, whose median is the value
    high: float | None = None
    better: Literal["higher", "lower"] | None = None  # where neither its unit nor a target tells
    point: Point | None = None
    at_least: float | None = None
    at_most: float | None = None
    note: str | None = None

    @property
    def has_target(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def missed_bound(self) -> float | None:
        if self.at_least is not None and self.value < self.at_least:
            return self.at_least
        if self.at_most is not None and self.value > self.at_most:
            return self.at_most
        return None


class Absent(NamedTuple):
    """A rival or a measurement that this machine cannot have."""

    name: str
    reason: str


class Condition(NamedTuple):
    """A version or a setting."""

    name: str
    value: str


class RivalFault(NamedTuple):
    """A rival did not start, failed a case or did not stop. The part goes on."""

    rival: str
    sentence: str


Finding = Figure | Absent | Condition | RivalFault


@dataclass
class Results:
    conditions: dict[str, str]
    figures: list[Figure] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by part or rival
    failed: dict[str, str] = field(default_factory=dict)
    rival_faults: dict[str, list[str]] = field(default_factory=dict)  # by rival
