"""What an interval's rates show of the drivers' cost."""

from penstock.config.model import Document
from penstock.sizing.drivers import LEAST_PACKETS_PER_SECOND, Interval, devices_of
from penstock.telemetry.rates import Rates, TrafficRates

_ETHERNET_HEADER = 14


def interval_of(
    rates: Rates, tunnels: TrafficRates, time: float, document: Document
) -> Interval | None:
    """None if there was too little traffic to tell."""
    # The devices' counts: the stages' have packets that no driver saw, and lack those shed.
    packets = {"rx": rates.received_per_second, "tx": rates.sent_per_second}
    if min(packets.values()) < LEAST_PACKETS_PER_SECOND:
        return None
    ns = {}
    for name, count in packets.items():
        stage = rates.stages[name]
        if not stage.cost:
            return None
        ns[name] = stage.cost.driver_ns * stage.packets_per_second / count
    received_bytes = sum(device.rx_bits_per_second for device in rates.devices.values()) / 8
    return Interval(
        time=time,
        devices=devices_of(document),
        direction="sealing"
        if tunnels.tx_bits_per_second >= tunnels.rx_bits_per_second
        else "opening",
        size=received_bytes / packets["rx"] - _ETHERNET_HEADER,
        load=max(core.time.busy for core in rates.cores.values()),
        packets_per_second=packets["tx"],
        ns=ns,
    )
