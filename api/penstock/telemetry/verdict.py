"""One sentence on what holds traffic up, and what to do about it."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from penstock.telemetry.drop_rules import worst_loss
from penstock.telemetry.limit import find_limit, is_noticeable
from penstock.telemetry.rates import Rates
from penstock.views import View
from penstock.views.status import HealthItem


class Verdict(View):
    level: Literal["calm", "busy", "limited"] = Field(
        description="`calm` only while no traffic fails, for whatever reason."
    )
    stage: str | None = Field(description="The one that is the limit, or soon will be.")
    sentence: str


def judge(
    rates: Rates, mode: str, *, has_linux_port: bool, health: Sequence[HealthItem] = ()
) -> Verdict:
    """`health` has the worst first."""
    if is_noticeable(rates, "port_blocked"):
        sentence = "A port cannot send all that it is given: check its link, or use a faster one."
        return Verdict(level="limited", stage="tx", sentence=sentence)
    if limit := find_limit(rates, mode, has_linux_port=has_linux_port):
        sentence = f"{limit}: {limit.remedy}."
        return Verdict(
            level="limited" if limit.is_reached else "busy", stage=limit.stage, sentence=sentence
        )
    load = f"the busiest core is {max(core.time.busy for core in rates.cores.values()):.0%} busy"
    worst = next((i for i in health if i.affects_traffic and i.kind != "saturation"), None)
    if worst and worst.severity == "critical":
        sentence = f"Traffic is failing, though not for lack of speed: {load}."
        return Verdict(level="limited", stage=None, sentence=sentence)
    if reason := worst_loss(rates):  # before it has lasted long enough for the health list
        sentence = f"Packets are being dropped as {reason}, though {load}."
        return Verdict(level="busy", stage=None, sentence=sentence)
    if worst:
        sentence = f"Some traffic may be failing, though not for lack of speed: {load}."
        return Verdict(level="busy", stage=None, sentence=sentence)
    return Verdict(level="calm", stage=None, sentence=f"Nothing is holding traffic up: {load}.")
