"""ChaCha20-Poly1305 alone: each loop, beside libsodium, intel-ipsec-mb and the CPU's bounds."""

from collections.abc import Iterator

from pydantic import BaseModel

from benchmark.figures import Condition, Figure, Finding
from benchmark.programs import AEAD_BENCH, output_of

MOST_TIMES_THE_BOUND = 1.35
BOUND_GROUP = "Crypto at 1424 bytes, against this CPU's bounds"


class Cost(BaseModel):
    workload: str
    backend: str
    seal_ns: float
    seal_ratio: float
    open_ns: float
    open_ratio: float


class Bound(BaseModel):
    backend: str
    bound: str
    operations: float
    operations_per_ns: float
    seal_times: float
    open_times: float

    @property
    def ns(self) -> float:
        return self.operations / self.operations_per_ns


class Report(BaseModel):
    chosen: str
    results: list[Cost]
    bounds: list[Bound]


def measure() -> Iterator[Finding]:
    report = Report.model_validate_json(output_of(AEAD_BENCH, "--json"))
    yield Condition("Crypto loop", report.chosen)
    for cost in report.results:
        yield from _cost_figures(cost)
    bounds = [bound for bound in report.bounds if bound.backend == report.chosen]
    for bound in bounds:
        yield from _bound_figures(bound, tightest=bound is max(bounds, key=lambda each: each.ns))


def _cost_figures(cost: Cost) -> Iterator[Figure]:
    for word, ns, ratio in (
        ("encrypting", cost.seal_ns, cost.seal_ratio),
        ("decrypting", cost.open_ns, cost.open_ratio),
    ):
        yield Figure(
            group=f"Crypto, {word} a packet, by bytes and back end",
            name=f"{cost.workload}: {cost.backend}",
            value=ns,
            unit="ns",
            note=None if cost.backend == "libsodium" else f"{ratio:.2f} times libsodium's rate",
        )


def _bound_figures(bound: Bound, tightest: bool) -> Iterator[Figure]:
    yield Figure(
        group=BOUND_GROUP,
        name=f"Bound by {bound.bound}",
        value=bound.ns,
        unit="ns",
        note=f"{bound.operations:,.0f} operations, at {bound.operations_per_ns:.1f} a ns",
    )
    for word, times in (("Encrypting", bound.seal_times), ("Decrypting", bound.open_times)):
        yield Figure(
            group=BOUND_GROUP,
            name=f"{word}, over the bound by {bound.bound}",
            value=times,
            unit="x",
            better="lower",
            at_most=MOST_TIMES_THE_BOUND if tightest else None,
        )
