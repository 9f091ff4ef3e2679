"""Why packets are dropped: each reason's explanation, and its latest samples by users' names."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field

from penstock.config.model import Document
from penstock.views import View

Json = Mapping[str, Any]

_PROTOCOLS = {1: "ICMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "ICMPv6", 132: "SCTP"}


class DropSample(View):
    """One dropped packet, without its payload. What could not be read of it is null."""

    time: float = Field(description="Unix time.")
    interface: str | None = Field(default=None, description="A port or a tunnel.")
    peer: str | None = Field(default=None, description="The name of a peer of that tunnel.")
    protocol: str | None = Field(default=None, description="Such as TCP, or `protocol 89`.")
    source: str | None = None
    source_port: int | None = None
    destination: str | None = None
    destination_port: int | None = None
    description: str = Field(default="", description="All but the time, in one line.")


class DropReason(View):
    name: str
    explanation: str
    samples: list[DropSample] = Field(description="The last few, the newest first.")


def read_drops(request: Callable[[str], Json], document: Document) -> dict[str, DropReason]:
    """Every reason, by name. `request` is a dataplane client's, and its errors pass through."""
    return {
        reason["name"]: DropReason(
            name=reason["name"],
            explanation=reason["explanation"],
            samples=[_sample(sample, document) for sample in reason["samples"]],
        )
        for reason in request("drops")["reasons"]
    }


def _sample(raw: Json, document: Document) -> DropSample:
    protocol = raw.get("protocol")
    sample = DropSample(
        time=raw["time_ms"] / 1000,
        interface=raw.get("interface"),
        peer=_peer_name(document, raw.get("interface"), raw.get("public_key")),
        protocol=None if protocol is None else _PROTOCOLS.get(protocol, f"protocol {protocol}"),
        source=raw.get("source"),
        source_port=raw.get("source_port"),
        destination=raw.get("destination"),
        destination_port=raw.get("destination_port"),
    )
    sample.description = _describe(sample)
    return sample


def _peer_name(document: Document, tunnel_name: str | None, public_key: str | None) -> str | None:
    tunnel = next((tunnel for tunnel in document.wireguard if tunnel.name == tunnel_name), None)
    peer = tunnel.active_peers.get(public_key) if tunnel and public_key else None
    return peer.name if peer else None


def _describe(sample: DropSample) -> str:
    """Such as `UDP from 10.9.0.5:4000 to 10.1.0.2:53 on wg0, peer branch`."""
    words = [sample.protocol or "A packet"]
    if sample.source and sample.destination:
        words += ["from", socket_text(sample.source, sample.source_port)]
        words += ["to", socket_text(sample.destination, sample.destination_port)]
    if sample.interface:
        words += ["on", sample.interface]
    return " ".join(words) + (f", peer {sample.peer}" if sample.peer else "")


def socket_text(address: str, port: int | None) -> str:
    if port is None:
        return address
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
