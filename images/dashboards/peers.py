"""Who is down, and who is busy? No panel grows with the number of peers."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, TextBoxVariable
from grafana_foundation_sdk.models.dashboard import VariableOption

from .parts import Panel, board, busiest, choice, figure, graph, listing, series

_TUNNELS = 'tunnel=~"$tunnel"'
_PEERS = f'{_TUNNELS},peer=~"$peer"'


def peers() -> Dashboard:
    tunnels = (
        choice("tunnel", series("tunnel_peers"), "tunnel")
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(VariableOption(text="All", value="$__all"))
    )
    # A pattern, since a menu of thousands would be slow to load and no use.
    pattern = (
        TextBoxVariable("peer")
        .label("Peer")
        .description("A regular expression for the whole name.")
        .default_value(".*")
        .current(VariableOption(text=".*", value=".*"))
    )
    made = board("peers", "WireGuard peers and their traffic.", [*_states(), *_traffic()])
    return made.with_variable(tunnels).with_variable(pattern)


def _count(state: str) -> str:
    matcher = f'state="{state}"'
    return f"sum({series('tunnel_peers', _TUNNELS, matcher)})"


def _states() -> list[Panel]:
    handshake = f"max by (tunnel, peer) ({series('peer_last_handshake_timestamp_seconds', _PEERS)})"
    return [
        figure("Up", "With a session.", _count("up")).span(6),
        figure("Idle", "With nothing to send, or yet to initiate.", _count("idle")).span(6),
        figure("Down", "Kept down by a fault.", _count("down"), "red").span(6),
        figure(
            "Without series",
            "Beyond metrics.max_peers: counted here, but missing from the lists and graphs.",
            series("metrics_omitted_peers"),
            "orange",
        ).span(6),
        listing(
            "Peers that are down",
            "Up to 100, each with the cause.",
            f"topk(100, max by (tunnel, peer, cause) ({series('peer_down', _PEERS)}))",
        ),
        listing(
            "Oldest handshakes",
            "Up to 100, of the peers that have had one.",
            f"topk(100, time() - ({handshake} > 0))",
            value="age",
            unit="s",
        ),
    ]


def _busiest(way: str) -> dict[str, str]:
    return {"{{peer}} ({{tunnel}})": busiest(series(f"peer_{way}_bytes_total", _PEERS))}


def _traffic() -> list[Panel]:
    return [
        graph("Received from peers", "The ten busiest.", "bps", _busiest("receive")),
        graph("Sent to peers", "The ten busiest.", "bps", _busiest("transmit")),
        graph(
            "Peers by state",
            "All peers of the chosen tunnels.",
            "none",
            {"{{state}}": f"sum by (state) ({series('tunnel_peers', _TUNNELS)})"},
            width=24,
        ),
    ]
