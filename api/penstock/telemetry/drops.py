"""Why packets are dropped: each reason's explanation, and its latest samples by users' names."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, Protocol

from pydantic import Field

from penstock.config.model import Document
from penstock.config.values import with_port
from penstock.telemetry.span import INTERVAL_SECONDS
from penstock.views import View

Json = Mapping[str, Any]

RATE_SECONDS = 5
_PROTOCOLS = {1: "ICMP", 2: "IGMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 51: "AH"}
_PROTOCOLS |= {58: "ICMPv6", 89: "OSPF", 112: "VRRP", 132: "SCTP"}
_ETHER_TYPES = {0x0800: "IPv4", 0x0806: "ARP", 0x8100: "802.1Q", 0x86DD: "IPv6"}
_ETHER_TYPES |= {0x8809: "LACP", 0x88A8: "802.1ad", 0x88CC: "LLDP"}
_FIRST_ETHER_TYPE = 0x0600  # anything less is a length


class DropSample(View):
    """One dropped packet, without its payload. What could not be read of it is null."""

    time: float = Field(description="Unix time.")
    interface: str | None = Field(
        default=None, description="The port or tunnel that it came in by, or could not leave by."
    )
    device: str | None = Field(default=None, description="That of a frame.")
    vlan: int | None = Field(default=None, description="The tag of a frame that no port has.")
    tunnel: str | None = Field(default=None, description="That it was bound for, or came from.")
    peer: str | None = Field(default=None, description="The name of a peer of that tunnel.")
    protocol: str | None = Field(default=None, description="Such as TCP, ARP or `protocol 99`.")
    source: str | None = None
    source_port: int | None = None
    destination: str | None = None
    destination_port: int | None = None
    source_mac: str | None = None
    destination_mac: str | None = None
    description: str = Field(default="", description="All but the time, in one line.")


class DropReason(View):
    name: str
    explanation: str
    is_sampled: bool = Field(
        default=True, description="False if the NIC drops them before Penstock sees them."
    )
    samples: list[DropSample] = Field(description="The last few, the newest first.")


class DropReport(DropReason):
    count: int = Field(description="Packets, since the dataplane started.")
    per_second: float = Field(description=f"The mean of the last {RATE_SECONDS} seconds.")


class RatesAt(Protocol):
    time: float
    unbroken_since: float
    drops: dict[str, float]


def read_drops(request: Callable[[str], Json], document: Document) -> dict[str, DropReason]:
    """Every reason, by name. `request` is a dataplane client's, and its errors pass through."""
    tunnels = {tunnel.name: tunnel for tunnel in document.wireguard}
    devices = {port.name: str(port.device) for port in document.ports}

    @cache
    def peer_name(tunnel_name: str | None, key: str | None) -> str | None:
        if not key or not (tunnel := tunnels.get(tunnel_name or "")):
            return None
        if key in tunnel.active_peers:
            return tunnel.active_peers[key].name
        return next((peer.name for peer in tunnel.peers if peer.public_key == key), None)

    return {
        reason["name"]: DropReason(
            name=reason["name"],
            explanation=reason["explanation"],
            is_sampled=reason["is_sampled"],
            samples=[
                _sample(raw, peer_name(raw.get("tunnel"), raw.get("public_key")), devices)
                for raw in reason["samples"]
            ],
        )
        for reason in request("drops")["reasons"]
    }


def report_drops(
    request: Callable[[str], Json], document: Document, history: Iterable[RatesAt]
) -> list[DropReport]:
    """Those that drop packets now come first, however few."""
    reasons, counts = read_drops(request, document), request("status")["drops"]
    rates = _mean_rates(history, since=time.time() - RATE_SECONDS)
    reports = [
        # The history may reach back to an earlier dataplane.
        DropReport(**dict(r), count=counts[name], per_second=counts[name] and rates.get(name, 0))
        for name, r in reasons.items()
    ]
    return sorted(reports, key=lambda report: (not report.per_second, -report.count))


def _mean_rates(history: Iterable[RatesAt], since: float) -> dict[str, float]:
    """Points are further apart while the gateway is quiet, so each counts for its time."""
    sums: defaultdict[str, float] = defaultdict(float)
    start, total = since, 0.0
    for point in (point for point in history if point.time > since):
        began = max(start, point.unbroken_since - INTERVAL_SECONDS)
        seconds = point.time - began if began < point.time else INTERVAL_SECONDS  # a clock set back
        for reason, rate in point.drops.items():
            sums[reason] += rate * seconds
        start, total = point.time, total + seconds
    return {reason: round(dropped / total, 2) for reason, dropped in sums.items()}


def _sample(raw: Json, peer: str | None, devices: Mapping[str, str]) -> DropSample:
    """`devices` is by port."""
    fields = {**raw, "time": raw["time_ms"] / 1000, "peer": peer, "protocol": _protocol(raw)}
    sample = DropSample.model_validate({"device": devices.get(raw.get("interface", ""))} | fields)
    sample.description = _describe(sample)
    return sample


def _protocol(raw: Json) -> str | None:
    if (number := raw.get("protocol")) is not None:
        return _PROTOCOLS.get(number, f"protocol {number}")
    if (ether_type := raw.get("ether_type")) is None:
        return None
    if ether_type < _FIRST_ETHER_TYPE:
        return "LLC"
    return _ETHER_TYPES.get(ether_type, f"EtherType 0x{ether_type:04x}")


def _describe(sample: DropSample) -> str:
    """Such as `UDP from 10.9.0.5:4000 to 10.1.0.2:53 on wg0, peer branch`."""
    source, destination = sample.source_mac, sample.destination_mac
    if sample.destination:
        source = sample.source and _socket_text(sample.source, sample.source_port)
        destination = _socket_text(sample.destination, sample.destination_port)
    path = {"from": source, "to": destination, "on": _place(sample)}
    words = [sample.protocol or "A packet", *(f"{w} {text}" for w, text in path.items() if text)]
    tunnel = None if sample.tunnel == sample.interface else sample.tunnel
    far_end = {"tunnel": tunnel, "peer": sample.peer}
    return ", ".join([" ".join(words), *(f"{w} {name}" for w, name in far_end.items() if name)])


def _place(sample: DropSample) -> str | None:
    """A port's device matters only to a frame whose tag, or lack of one, is at fault."""
    if sample.interface and not sample.vlan:
        return sample.interface
    port = f" (port {sample.interface})" if sample.interface else ""
    is_tagged = sample.protocol in ("802.1Q", "802.1ad")
    tag = f", VLAN {sample.vlan}" if sample.vlan else "" if is_tagged else ", untagged"
    return sample.device and f"{sample.device}{port}{tag}"


def _socket_text(address: str, port: int | None) -> str:
    return address if port is None else with_port(address, port)
