"""The gateway's telemetry as lines of at most 80 columns."""

from collections.abc import Iterator, Mapping

from penstock.hardware.placement import STAGES
from penstock.telemetry.rates import Balance, Latency, Rates, Shares, TrafficRates

BAR_WIDTH = 10
TIME_COLUMNS = "{:<9} {:<10} {:>5} {:>7} {:>5}"
WORK_COLUMNS = " {:>11} {:>6} {:>10} {:>9}"
QUEUE_COLUMNS = "{:<18} {:>7} {:>7} {:>5} {:>11} {:>10}"
TRAFFIC_COLUMNS = "{:<25} {:>14} {:>11} {:>14} {:>11}"
MOST_PORTS, MOST_TUNNELS = 16, 10


def bit_rate(bits_per_second: float) -> str:
    megabits = bits_per_second / 1e6
    return f"{megabits / 1000:.2f} Gbit/s" if megabits >= 1000 else f"{megabits:.1f} Mbit/s"


def duration(microseconds: float | None) -> str:
    if microseconds is None:
        return "-"
    return f"{microseconds / 1000:.1f} ms" if microseconds >= 1000 else f"{microseconds:.0f} us"


def sections(rates: Rates) -> list[list[str]]:
    """Each begins with its heading. A short terminal loses the last ones first."""
    return [
        [_balance(rates.balance), _drops(rates), _latency(rates.latency)],
        list(_stages(rates)),
        list(_queues(rates)),
        list(_cores(rates)),
    ]


def traffic(rates: Rates, vlans: Mapping[str, int] | None = None) -> list[str]:
    """One more section: the busiest ports and tunnels. `vlans` is by port."""
    vlans = vlans or {}
    ports = {
        f"VLAN {vlans[name]} {name}" if name in vlans else f"port {name}": flow
        for name, flow in rates.ports.items()
    }
    tunnels = {f"tunnel {name}": flow for name, flow in rates.tunnels.items()}
    return [
        TRAFFIC_COLUMNS.format("traffic", "received", "packets/s", "sent", "packets/s"),
        *_flows(ports if len(ports) <= MOST_PORTS else _busiest_first(ports), MOST_PORTS),
        *_flows(_busiest_first(tunnels), MOST_TUNNELS),
    ]


def _busiest_first(flows: Mapping[str, TrafficRates]) -> dict[str, TrafficRates]:
    return dict(
        sorted(flows.items(), key=lambda f: -f[1].rx_bits_per_second - f[1].tx_bits_per_second)
    )


def _flows(flows: Mapping[str, TrafficRates], most: int) -> Iterator[str]:
    for name, flow in list(flows.items())[:most]:
        yield TRAFFIC_COLUMNS.format(
            name,
            *(bit_rate(flow.rx_bits_per_second), f"{flow.rx_packets_per_second:,.0f}"),
            *(bit_rate(flow.tx_bits_per_second), f"{flow.tx_packets_per_second:,.0f}"),
        )
    if len(flows) > most:
        yield f"and {len(flows) - most:,} more, with less traffic"


def _balance(balance: Balance) -> str:
    return (
        f"Packets   {balance.entered:,} in = {balance.left:,} out + {balance.dropped:,} drops"
        f" {'-' if balance.under_way < 0 else '+'} {abs(balance.under_way):,} under way"
    )


def _drops(rates: Rates) -> str:
    worst = sorted(rates.drops_per_second.items(), key=lambda drop: -drop[1])
    named = [f"{reason} {rate:,.0f}/s" for reason, rate in worst if rate]
    more = f" and {len(named) - 2} more" if len(named) > 2 else ""
    return f"Dropping  {', '.join(named[:2]) or 'nothing'}{more}"


def _latency(latency: Latency | None) -> str:
    if not latency:
        return "Time in the gateway: no packets"
    return (
        f"Time in the gateway: median {duration(latency.p50_us)},"
        f" 99% under {duration(latency.p99_us)}, all under {duration(latency.max_us)}"
    )


def _time(name: str, time: Shares) -> str:
    busy = "#" * round(time.busy * BAR_WIDTH)
    bar = busy.ljust(round((time.busy + time.stalled) * BAR_WIDTH), "!").ljust(BAR_WIDTH, ".")
    return TIME_COLUMNS.format(
        name, bar, *(f"{s:.0%}" for s in (time.busy, time.stalled, time.idle))
    )


def _stages(rates: Rates) -> Iterator[str]:
    headings = TIME_COLUMNS.format("stage", "", "busy", "stalled", "idle")
    yield headings + WORK_COLUMNS.format("packets/s", "batch", "ns/packet", "+ driver")
    for name, stage in rates.stages.items():
        batches, cost = stage.batches_per_second, stage.cost
        yield _time(name, stage.time) + WORK_COLUMNS.format(
            f"{stage.packets_per_second:,.0f}",
            f"{stage.packets_per_second / batches:.1f}" if batches else "-",
            f"{cost.ns:,.0f}" if cost else "-",
            f"{cost.driver_ns:,.0f}" if cost and cost.driver_ns else "-",
        )


def _queues(rates: Rates) -> Iterator[str]:
    """Those before the stages, and of the rest the one that was fullest."""
    yield QUEUE_COLUMNS.format("queue", "fill", "peak", "room", "stalls/s", "delay")
    others = {name: q.peak / q.room for name, q in rates.queues.items() if name not in STAGES}
    fullest = max(others, key=others.__getitem__, default=None)
    for name, queue in rates.queues.items():
        if name in STAGES or name == fullest:
            yield QUEUE_COLUMNS.format(
                f"before {name}" if name in STAGES else name,
                *(queue.fill, queue.peak, queue.room),
                f"{queue.stalls_per_second:,.0f}",
                duration(queue.delay_us),
            )


def _cores(rates: Rates) -> Iterator[str]:
    yield TIME_COLUMNS.format("core", "", "busy", "stalled", "idle") + "   stages"
    for number, core in rates.cores.items():
        yield f"{_time(str(number), core.time)}   {', '.join(core.stages)}"
