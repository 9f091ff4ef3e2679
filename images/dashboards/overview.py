"""Is the gateway well, and how much does it carry?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from .devices import devices_row
from .ipsec import ipsec_row
from .parts import Panel, board, busiest, figure, graph, in_words, listing, rate, series, top_ten


def overview() -> Dashboard:
    return board(
        "overview",
        "Health, throughput, drops, IPsec tunnels, devices and bonds.",
        [*_figures(), *_health(), *_graphs(), *ipsec_row(), *devices_row()],
    )


def _figures() -> list[Panel]:
    up, down = (series("tunnel_peers", f'state="{state}"') for state in ("up", "down"))
    return [
        figure(
            "Dataplane",
            "Whether it runs the current revision.",
            f"1 - {series('healthy')}",
            "red",
        ).mappings(in_words("Running", "Not running")),
        figure(
            "Configuration",
            "An unconfirmed change is rolled back when its time is up.",
            series("config_unconfirmed"),
            "orange",
        ).mappings(in_words("Settled", "Unconfirmed")),
        figure(
            "Restarts",
            "Of the dataplane, after a crash or a hang, in the time shown.",
            f"increase({series('dataplane_restarts_total')}[$__range])",
            "orange",
        ),
        figure(
            "Links down", "Devices without a link.", f"sum(1 - {series('device_link_up')})", "red"
        ),
        figure("Peers up", "WireGuard peers with a session.", f"sum({up}) or vector(0)"),
        figure(
            "Peers down",
            "WireGuard peers with a fault; not the idle ones.",
            f"sum({down}) or vector(0)",
            "red",
        ),
    ]


def _health() -> list[Panel]:
    problems = series("health_items", 'severity!="notice"')
    return [
        figure(
            "Problems", "The health list, without its notices.", f"sum({problems})", "red"
        ).height(8),
        listing(
            "Health",
            "What the gateway finds wrong; its Overview has the remedies.",
            f"sum by (severity, kind, subject) ({series('health_item')})",
        ).span(20),
    ]


def _graphs() -> list[Panel]:
    ways = {"received": "receive", "sent": "transmit"}
    both_ways = [series(f"tunnel_{way}_bytes_total") for way in ways.values()]
    return [
        graph(
            "Throughput",
            "WireGuard messages and ESP packets, without their outer IP and UDP headers.",
            "bps",
            {word: f"8 * sum({rate(f'tunnel_{way}_bytes')})" for word, way in ways.items()},
        ),
        graph(
            "Throughput by tunnel",
            "The ten busiest, both directions together.",
            "bps",
            {"{{tunnel}}": busiest(*both_ways)},
        ),
        graph(
            "Throughput by port",
            "All frames, of the ten busiest each way.",
            "bps",
            {
                "{{port}} " + word: busiest(series(f"port_{way}_bytes_total"))
                for word, way in ways.items()
            },
        ),
        graph(
            "Packets by port",
            "All frames, of the ten busiest each way.",
            "pps",
            {
                "{{port}} " + word: top_ten(series(f"port_{way}_packets_total"))
                for word, way in ways.items()
            },
        ),
        graph(
            "Drops",
            "By reason; empty while nothing is dropped.",
            "pps",
            {"{{reason}}": f"{rate('drops')} > 0"},
        ).no_value("No drops"),
        graph(
            "Busiest core",
            "The share of its time that it spends on packets.",
            "percentunit",
            {"busy": f"clamp_max(max(sum by (core) ({rate('stage_busy_seconds')})), 1)"},
        ),
        graph("WireGuard handshakes", "Steps a second.", "ops", {"{{event}}": rate("handshakes")}),
        graph(
            "Hugepages",
            "The whole machine's, by NUMA node and size.",
            "none",
            {
                "node {{node}}, {{size}}: all": series("hugepages"),
                "node {{node}}, {{size}}: free": series("hugepages_free"),
            },
        ),
    ]
