"""The overview's row for devices, their VLANs, and bonds."""

from grafana_foundation_sdk.builders.dashboard import Row

from .parts import Panel, graph, listing, rate, series

_WAYS = {"received": "receive", "sent": "transmit"}


def devices_row() -> list[Panel | Row]:
    losses = ("receive_missed", "receive_errors", "transmit_errors")
    return [
        Row("Devices and bonds"),
        graph(
            "Throughput by device",
            "All frames, of every VLAN.",
            "bps",
            {
                "{{device}} " + word: f"8 * {rate(f'device_{way}_bytes')}"
                for word, way in _WAYS.items()
            },
        ),
        listing(
            "Ports",
            "Each one's device, VLAN and zone.",
            f"sum by (port, device, vlan, zone) ({series('port_info')})",
        ),
        listing(
            "Bond members",
            "Only an active one carries traffic.",
            f"sum by (bond, member, state) ({series('bond_member_state')} == 1)",
        ).span(8),
        graph(
            "Bond members' throughput",
            "How evenly the flows are shared.",
            "bps",
            {
                "{{member}} " + word: f"8 * {rate(f'bond_member_{way}_bytes')}"
                for word, way in _WAYS.items()
            },
            width=8,
        ).no_value("No bonds"),
        graph(
            "Bond members' losses",
            "Frames that a NIC missed, received damaged or could not send.",
            "pps",
            {
                "{{member}} " + loss.replace("_", " "): rate(f"bond_member_{loss}")
                for loss in losses
            },
            width=8,
        ).no_value("No bonds"),
    ]
