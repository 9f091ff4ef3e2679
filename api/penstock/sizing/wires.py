"""What the NICs, their slots and the lines can do, in Mpps."""

from dataclasses import dataclass

from penstock.hardware.costs.calibration import PADDING
from penstock.hardware.costs.cores import Limits

XL710_MPPS = 37.0

_ETHERNET_HEADER, _SHORTEST_FRAME = 14, 60
_AROUND_FRAME = 24  # the checksum, the preamble and the gap
_TUNNEL_HEADERS = 20 + 8 + 16 + 16  # IPv4, UDP, WireGuard and the tag
_PCIE_PAYLOAD, _AROUND_PCIE_PAYLOAD, _DESCRIPTORS = 256, 24, 32


@dataclass(frozen=True)
class Wire:
    """One port. None is no limit, or none that is known."""

    line_gbps: float | None = None
    nic_mpps: float | None = None
    pcie_gbps: float | None = None


def inside_frame(size: int) -> int:
    return max(_ETHERNET_HEADER + size, _SHORTEST_FRAME)


def outside_frame(size: int) -> int:
    return _ETHERNET_HEADER + _TUNNEL_HEADERS + size + -size % PADDING


def line_mpps(gbps: float, frame: float) -> float:
    return 1000 * gbps / 8 / (frame + _AROUND_FRAME)


def _pcie_mpps(gbps: float, frame: int) -> float:
    transfers = -(-frame // _PCIE_PAYLOAD)
    return 1000 * gbps / 8 / (frame + transfers * _AROUND_PCIE_PAYLOAD + _DESCRIPTORS)


def wire_limits(inside: Wire, outside: Wire, size: int) -> Limits:
    limits: Limits = {}
    for wire, frame in ((inside, inside_frame(size)), (outside, outside_frame(size))):
        for name, mpps in (
            ("card", wire.nic_mpps),
            ("pcie", wire.pcie_gbps and _pcie_mpps(wire.pcie_gbps, frame)),
            ("line", wire.line_gbps and line_mpps(wire.line_gbps, frame)),
        ):
            if mpps:
                limits[name] = min(mpps, limits.get(name, mpps))
    return limits
