"""A gateway that is out of speed, or nearly."""

from collections.abc import Iterator

from penstock.health.facts import Facts
from penstock.health.findings import Finding, Kind
from penstock.wording import capitalised

_SATURATION = Kind("saturation", "stages are saturated", "/pipeline")
_REACHED_SECONDS, _CLOSE_SECONDS = 5, 30


def saturation(facts: Facts) -> Iterator[Finding]:
    if limit := facts.limit:
        yield Finding(
            _SATURATION,
            limit.stage,
            "critical" if limit.is_shedding else "warning",
            f"{limit}.",
            f"{capitalised(limit.remedy)}.",
            key="dataplane",  # the costliest stage may change while it lasts
            listed_after=_REACHED_SECONDS if limit.is_reached else _CLOSE_SECONDS,
        )
