"""Which stage limits the gateway, or soon will, and what to do about it."""

from dataclasses import dataclass

from penstock.telemetry.rates import CoreRates, Rates

_NEARLY_FULL = 0.8  # of a core's time
_FULL = 0.97
_SPARE = 0.25
_STALLED = 0.1
_NOTICEABLE_LOSS = 0.001  # of the packets received
_SERIAL = ("rx", "classify", "tx")


@dataclass(frozen=True)
class Limit:
    stage: str
    is_reached: bool  # or else it is close
    is_shedding: bool
    remedy: str  # as a clause

    def __str__(self) -> str:
        state = "is the limit" if self.is_reached else "is close to the limit"
        loss = ", and packets are being dropped" if self.is_shedding else ""
        return f"The {self.stage} stage {state}{loss}"


def is_noticeable(rates: Rates, *reasons: str) -> bool:
    dropped = sum(rates.drops_per_second[reason] for reason in reasons)
    return dropped > _NOTICEABLE_LOSS * rates.received_per_second


def find_limit(rates: Rates, mode: str, *, has_linux_port: bool) -> Limit | None:
    number, busiest = max(rates.cores.items(), key=lambda core: core[1].time.busy)
    is_shedding = is_noticeable(rates, "overload", "device_overflow")
    is_stalled = any(stage.time.stalled >= _STALLED for stage in rates.stages.values())
    is_reached = is_shedding or is_stalled or busiest.time.busy >= _FULL
    if not is_reached and busiest.time.busy < _NEARLY_FULL:
        return None
    if mode == "pipeline":
        stage, remedy = _in_pipeline(rates)
    else:
        stage, remedy = _costliest(busiest), _for_whole_instances(rates, number)
    cost = rates.stages[stage].cost
    if has_linux_port and cost and cost.driver_ns > cost.ns:
        remedy = "its time goes to Linux's network driver, so bind the NIC as a pci: port"
    return Limit(stage, is_reached, is_shedding, remedy)


def _costliest(core: CoreRates, among: tuple[str, ...] = (*_SERIAL, "crypto")) -> str:
    return max(core.stages.keys() & among, key=lambda name: core.stages[name].time.busy)


def _serial_load(core: CoreRates) -> float:
    return sum(stage.time.busy for name, stage in core.stages.items() if name in _SERIAL)


def _in_pipeline(rates: Rates) -> tuple[str, str]:
    """A serial thread fills its spare time with crypto, so only the rest of its load counts."""
    serial = [core for core in rates.cores.values() if core.stages.keys() & _SERIAL]
    workers = [core for core in rates.cores.values() if not core.stages.keys() & _SERIAL]
    core = max(serial, key=_serial_load)
    crypto = core.stages.get("crypto")
    is_mostly_serial = not crypto or _serial_load(core) > crypto.time.busy * crypto.threads
    workers_can_do_more = all(worker.time.idle >= _SPARE for worker in workers)
    if _serial_load(core) < _NEARLY_FULL and not (workers_can_do_more and is_mostly_serial):
        return "crypto", "give it more cores"
    if len(core.stages.keys() & _SERIAL) > 1:
        return _costliest(core, _SERIAL), "give it a core of its own"
    return _costliest(
        core, _SERIAL
    ), "it has its own core already, so use rss mode and more tunnels"


def _for_whole_instances(rates: Rates, busiest: int) -> str:
    if len(rates.cores) == 1:
        return "one core runs every stage, so switch to pipeline mode with more cores"
    if any(core.time.idle >= 2 * _SPARE for core in rates.cores.values()):
        return f"the traffic falls mostly on core {busiest}, so switch to pipeline mode"
    return "every core is loaded, so add cores"
