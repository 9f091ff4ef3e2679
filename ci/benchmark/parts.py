"""The one list of the benchmark's parts. The command offers each, and `make test` runs each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark import (
    capacity,
    changes,
    costs,
    crypto,
    experiments,
    floods,
    gateway,
    ipsec,
    loss,
    model,
    pipeline,
    rivals,
    scale,
    scraping,
    sweep,
    tunnels,
)
from benchmark.figures import Finding
from benchmark.rounds import Effort
from benchmark.targets import Remote


@dataclass(frozen=True)
class Choices:
    """What the command line asks of the parts."""

    effort: Effort
    remote: Remote | None
    sizes: Sequence[int]  # empty for each part's own
    series: Sequence[str]  # empty for all
    windows: int
    ciphers: Sequence[str]
    tunnel_count: int
    modes: Sequence[str]
    kinds: Sequence[str]
    quiet_seconds: float
    other_build: Path
    many_peers: int = scale.MANY_PEERS
    growth_from: int = scale.GROWTH_FROM
    restarted_peers: int = scale.RESTARTED_PEERS

    def tiny(self) -> "Choices":
        return replace(
            self,
            sizes=self.sizes or [1420],
            windows=min(self.windows, 3),
            tunnel_count=2,
            modes=self.modes[:1],
            kinds=self.kinds[-1:],  # `growth` has `linux:` ports
            quiet_seconds=0.2,
            many_peers=100,
            growth_from=10,
            restarted_peers=50,
        )


PARTS: dict[str, Callable[[Choices], Iterator[Finding]]] = {
    "sweep": lambda c: sweep.measure(c.effort, c.remote, c.series, c.sizes),
    "loss": lambda c: loss.measure(c.effort, c.remote),
    "rivals": lambda c: rivals.measure(c.effort),
    "settings": lambda c: rivals.measure_settings(c.effort),
    "experiments": lambda c: experiments.measure(c.effort),
    "model": lambda c: model.measure(c.effort),
    "capacity": lambda c: capacity.measure(c.effort),
    "crypto": lambda _: crypto.measure(),
    "gateway": lambda c: gateway.measure(c.sizes or gateway.SIZES, c.windows),
    "ipsec": lambda c: ipsec.measure(c.ciphers, c.sizes or ipsec.SIZES, c.windows),
    "vlans": lambda c: costs.measure_vlans(c.effort, c.windows),
    "against": lambda c: costs.measure_against(c.effort, c.sizes, c.windows, c.other_build),
    "scale": lambda c: scale.measure(c.modes, c.kinds, c.quiet_seconds, c.many_peers),
    "tunnels": lambda c: tunnels.measure(c.tunnel_count, c.quiet_seconds),
    "pipeline": lambda c: pipeline.measure(c.effort),
    "changes": lambda c: changes.measure(c.effort),
    "scraping": lambda c: scraping.measure(c.effort, c.many_peers),
    "floods": lambda c: floods.measure(c.effort),
    "growth": lambda c: scale.measure_growth(c.growth_from),
    "restart": lambda c: scale.measure_restart(c.restarted_peers),
}
CARD_PARTS = ("sweep", "loss")
USUAL_PARTS = (*CARD_PARTS, "rivals", "settings", "experiments", "model")
