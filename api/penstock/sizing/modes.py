"""What the planner would make of each mode, for whoever is choosing one."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from penstock.config.model import Document
from penstock.hardware.placement import Mode, Placement
from penstock.views import View
from penstock.views.status import Thread

Setting = Literal["auto", "single", "rss", "pipeline"]

_SETTINGS: tuple[Setting, ...] = ("auto", "single", "rss", "pipeline")


class ModePlan(View):
    mode: Setting = Field(description="The setting.")
    runs_as: Mode = Field(description="The same, or what `auto` comes to.")
    threads: list[Thread]
    summary: str = Field(description="Which stages run on which cores.")


def plan_modes(document: Document, place: Callable[[Document], Placement]) -> list[ModePlan]:
    def plan(mode: Setting) -> ModePlan:
        unpinned = document.dataplane.model_copy(
            update={"mode": mode, "cores": [], "workers": None, "stage_cores": None}
        )
        placed = place(document.model_copy(update={"dataplane": unpinned}))
        return ModePlan(mode=mode, runs_as=placed.mode, threads=placed.threads, summary=str(placed))

    return [plan(mode) for mode in _SETTINGS]
