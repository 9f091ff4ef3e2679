"""The gateway's counters, in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, repeat
from typing import get_args

from penstock.channel.messages import Counters, HugepageCount, TunnelCounters
from penstock.revisions.vault import Json
from penstock.telemetry.rates import queue_names
from penstock.views.status import HealthItem, IpsecSummary, MemberState, PortState, Severity, Status

MEDIA_TYPE = "text/plain; version=0.0.4"

_TRAFFIC = {
    "rx_packets": ("receive_packets_total", "Packets received"),
    "rx_bytes": ("receive_bytes_total", "Bytes received"),
    "tx_packets": ("transmit_packets_total", "Packets sent"),
    "tx_bytes": ("transmit_bytes_total", "Bytes sent"),
}
_STAGE_TIMES = {
    "busy": "Time spent on packets.",
    "stalled": "Time in which the next queue was full.",
    "idle": "Time with nothing to do.",
    "driver": "The part of the busy time that was spent in a port's driver.",
    "waited": "Time that batches spent in the queue before a stage.",
}

Sample = tuple[str, float]  # its labels, and its value


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _labels(**labels: object) -> str:
    return "{" + ",".join(f'{name}="{_escaped(str(v))}"' for name, v in labels.items()) + "}"


def _heading(name: str, meaning: str) -> str:
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP penstock_{name} {meaning}\n# TYPE penstock_{name} {kind}\n"


def _family(name: str, meaning: str, samples: Iterable[Sample]) -> str:
    lines = [f"penstock_{name}{labels} {value}\n" for labels, value in samples]
    return "".join([_heading(name, meaning), *lines])


def render_metrics(status: Status, counters: Counters) -> bytes:
    families = [*_gateway(status, counters), *_health(status.health)]
    families += _hugepages(counters.hugepages)
    if telemetry := counters.telemetry:
        families += [*_stages(telemetry), *_interfaces(telemetry, status.ipsec)]
        families += [*_devices(telemetry["devices"], status.ports), *_bonds(telemetry["devices"])]
        families.append(_latency(telemetry["latency"]))
    families += [*_ipsec(status.ipsec), *_peer_counts(counters.tunnels)]
    return b"".join(["".join(families).encode(), *_peers(counters.tunnels)])


def _gateway(status: Status, counters: Counters) -> Iterator[str]:
    facts = _labels(version=status.version, mode=status.mode or "", crypto=status.crypto or "")
    yield _family("info", "Always 1; the labels say what runs.", [(facts, 1)])
    omitted = counters.omitted_peers
    for name, meaning, value in (
        ("healthy", "Whether the dataplane runs the current revision.", status.healthy),
        ("config_revision", "The revision in force.", status.revision),
        ("config_unconfirmed", "Whether a change awaits confirmation.", bool(status.pending)),
        ("config_warnings", "The warnings about the configuration.", counters.warnings),
        ("dataplane_restarts_total", "After a crash or a hang.", status.dataplane_restarts),
        ("metrics_max_peers", "The setting `metrics.max_peers`.", counters.max_peers),
        ("metrics_omitted_peers", "Enabled peers that it leaves without series.", omitted),
    ):
        yield _family(name, meaning, [("", int(value))])
    repairs = ((_labels(kind=kind), count) for kind, count in status.repairs.items())
    yield _family("repairs_total", "Repairs of what others changed in Linux.", repairs)


def _health(items: list[HealthItem]) -> Iterator[str]:
    severities = [item.severity for item in items]
    counts = ((_labels(severity=name), severities.count(name)) for name in get_args(Severity))
    yield _family("health_items", "The items of the health list.", counts)
    each = Counter(
        _labels(severity=item.severity, kind=item.kind, subject=item.subject) for item in items
    )
    yield _family("health_item", "There only while it is on the health list.", each.items())


def _stages(telemetry: Json) -> Iterator[str]:
    meters = [
        (_labels(stage=stage, core=thread["core"], thread=number), meter)
        for number, thread in enumerate(telemetry["threads"])
        for stage, meter in thread["stages"].items()
    ]
    for name, meaning in _STAGE_TIMES.items():
        seconds = ((labels, m[name] / telemetry["cycles_per_second"]) for labels, m in meters)
        yield _family(f"stage_{name}_seconds_total", meaning, seconds)
    for name in ("packets", "batches"):
        counts = ((labels, meter[name]) for labels, meter in meters)
        yield _family(f"stage_{name}_total", f"The {name} that a stage has handled.", counts)
    names = queue_names(telemetry)
    queues = [(_labels(queue=names[queue["name"]]), queue) for queue in telemetry["queues"]]
    for field, name, meaning in (
        ("fill", "fill", "Batches or packets in a queue."),
        ("room", "capacity", "The most that a queue holds."),
        ("stalls", "stalls_total", "How often a queue was found full."),
    ):
        samples = ((labels, queue[field]) for labels, queue in queues)
        yield _family(f"queue_{name}", meaning, samples)


def _traffic(kind: str, entries: list[tuple[str, Json]]) -> Iterator[str]:
    for field, (name, meaning) in _TRAFFIC.items():
        samples = ((labels, entry[field]) for labels, entry in entries)
        yield _family(f"{kind}_{name}", f"{meaning}, by {kind.replace('_', ' ')}.", samples)


def _interfaces(telemetry: Json, ipsec: list[IpsecSummary]) -> Iterator[str]:
    ports = [(_labels(port=port["name"]), port) for port in telemetry["ports"]]
    yield from _traffic("port", ports)
    yield _family(
        "port_link_up", "Whether a port has a link.", ((k, int(p["link_up"])) for k, p in ports)
    )
    buffers = telemetry["buffers"]
    yield _family("buffers", "Packet buffers.", [("", buffers["total"])])
    yield _family("buffers_in_use", "Packet buffers that are not free.", [("", buffers["in_use"])])
    # By name, since the two readings may lie either side of a change.
    tunnels = {_labels(tunnel=t["name"]): t for t in [*telemetry["tunnels"], *map(dict, ipsec)]}
    yield from _traffic("tunnel", list(tunnels.items()))
    drops = ((_labels(reason=reason), count) for reason, count in telemetry["drops"].items())
    yield _family("drops_total", "Packets dropped.", drops)
    events = ((_labels(event=event), count) for event, count in telemetry["handshakes"].items())
    yield _family("handshakes_total", "Steps of WireGuard handshakes.", events)


def _devices(devices: list[Json], ports: list[PortState]) -> Iterator[str]:
    places = (_labels(port=p.name, device=p.device, vlan=p.vlan or "", zone=p.zone) for p in ports)
    yield _family("port_info", "Always 1; the labels say where a port is.", zip(places, repeat(1)))
    labelled = [(_labels(device=device["name"]), device) for device in devices]
    yield from _traffic("device", labelled)
    links = ((labels, int(device["link_up"])) for labels, device in labelled)
    yield _family("device_link_up", "Whether a device has a link.", links)
    losses = (
        (_labels(device=device["name"], reason=f"device_{field}"), device[field])
        for device in devices
        for field in ("overflow", "unusable")
    )
    yield _family("device_drops_total", "The part of `drops_total` that a NIC dropped.", losses)


def _bonds(devices: list[Json]) -> Iterator[str]:
    members = [
        ({"bond": device["name"].removeprefix("bond:"), "member": member["device"]}, member)
        for device in devices
        for member in device.get("members", ())
    ]
    if not members:
        return
    links = ((_labels(**own), int(member["link_up"])) for own, member in members)
    yield _family("bond_member_link_up", "Whether a bond's member has a link.", links)
    states = (
        (_labels(**own, state=state), int(member["state"] == state))
        for own, member in members
        for state in get_args(MemberState)
    )
    yield _family("bond_member_state", "1 for the state that it is in, 0 for the others.", states)
    speeds = ((_labels(**own), (member["speed_mbps"] or 0) * 125_000) for own, member in members)
    yield _family("bond_member_speed_bytes", "Its link's bytes a second; 0 if unknown.", speeds)
    counters = [(_labels(**own), member["counters"]) for own, member in members]
    yield from _traffic("bond_member", counters)
    for field, name, meaning in (
        ("rx_missed", "receive_missed", "Frames that overflowed its receive queues."),
        ("rx_errors", "receive_errors", "Frames that it received damaged or too long."),
        ("tx_errors", "transmit_errors", "Frames that it failed to send."),
    ):
        yield _family(f"bond_member_{name}_total", meaning, ((k, c[field]) for k, c in counters))


def _latency(latency: Json) -> str:
    name = "penstock_time_in_gateway_seconds"
    ends = [*(microseconds / 1e6 for microseconds in latency["below_us"]), "+Inf"]
    counts = list(accumulate(latency["packets"]))
    return "".join(
        [
            f"# HELP {name} From the rx stage to the end of tx.\n# TYPE {name} histogram\n",
            *(f"{name}_bucket{_labels(le=end)} {n}\n" for end, n in zip(ends, counts, strict=True)),
            f"{name}_sum {latency['total_us'] / 1e6}\n{name}_count {counts[-1]}\n",
        ]
    )


def _hugepages(pools: list[HugepageCount]) -> Iterator[str]:
    labelled = [(_labels(node=pool.node, size=pool.size), pool) for pool in pools]
    for field, name, meaning in (
        ("total", "hugepages", "The pages that the kernel has set aside."),
        ("free", "hugepages_free", "The hugepages that no program is using."),
    ):
        yield _family(name, meaning, ((labels, getattr(pool, field)) for labels, pool in labelled))


def _ipsec(tunnels: list[IpsecSummary]) -> Iterator[str]:
    up = ((_labels(tunnel=t.name), int(t.up)) for t in tunnels)
    yield _family("ipsec_up", "Whether an IPsec tunnel has keys to send under.", up)
    down = ((_labels(tunnel=t.name, reason=t.reason), 1) for t in tunnels if not t.up)
    yield _family("ipsec_down", "There only while an IPsec tunnel is down.", down)


def _peer_counts(tunnels: dict[str, TunnelCounters]) -> Iterator[str]:
    counts = (
        (_labels(tunnel=name, state=state), count)
        for name, tunnel in tunnels.items()
        for state, count in tunnel.counts.items()
    )
    yield _family("tunnel_peers", "Peers that are up, idle, down or disabled.", counts)


def _peers(tunnels: dict[str, TunnelCounters]) -> Iterator[bytes]:
    # As `_labels` would, but in a fraction of its time.
    labels = [
        f'{{tunnel="{name}",peer="{_escaped(peer)}"}}'
        for name, tunnel in tunnels.items()
        for peer in tunnel.names
    ]
    states = list(chain.from_iterable(tunnel.states for tunnel in tunnels.values()))

    def numbers(field: str) -> Iterator[int]:
        return chain.from_iterable(tunnel.numbers[field] for tunnel in tunnels.values())

    # One `%` fills in a whole family, so that no Python runs for each of its lines.
    blanks = [b"", *(f"{own.replace('%', '%%')} %a\n".encode() for own in labels)]

    def family(name: str, meaning: str, values: Iterable[float]) -> Iterator[bytes]:
        yield _heading(name, meaning).encode()
        yield f"penstock_{name}".encode().join(blanks) % tuple(values)

    for field, (name, meaning) in _TRAFFIC.items():
        yield from family(f"peer_{name}", f"{meaning}, by peer.", numbers(field))
    yield from family("peer_up", "Whether a peer has a session.", [int(s == "up") for s in states])
    yield from family(
        "peer_last_handshake_timestamp_seconds",
        "Unix time of a peer's last handshake, or 0.",
        [ms / 1000 for ms in numbers("last_handshake_ms")],
    )
    # Not `reason`, which is for drops.
    causes = chain.from_iterable(tunnel.causes for tunnel in tunnels.values())
    down = (
        (f'{own[:-1]},cause="{cause}"}}', 1)
        for own, state, cause in zip(labels, states, causes, strict=True)
        if state == "down"
    )
    yield _family("peer_down", "There only while a fault keeps a peer down.", down).encode()
