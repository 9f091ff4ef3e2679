"""What peers cost: the time to start, memory, and CPU when there is no traffic."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import yaml

from benchmark import usage
from benchmark.figures import Figure
from benchmark.topology import connect_memif_clients, idle_peers, idle_tunnels, two_port_gateway
from lab.bench import Bench
from lab.build import RELEASE_DATAPLANE
from lab.crowd import Crowd, crash_dataplane
from lab.gateway import Gateway
from lab.site import Site
from lab.vlans import idle_vlans
from penstock.config.model import MAX_PORTS, MAX_TUNNELS

MODES = ("single", "rss", "pipeline")
PORT_KINDS = ("linux", "memif")
MANY_PEERS = 20_000
GROWTH_FROM = 5_000
SETTLING_SECONDS = 1
RESTARTED_PEERS = 5_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cost:
    seconds_to_start: float
    dataplane_bytes: int
    total_bytes: int
    share_of_core: float


def _cost(kind: str, mode: str, peers: int, quiet_seconds: float) -> Cost:
    log.info("scale: `%s`, %s: ports, peers: %s", mode, kind, f"{peers:,}")
    with Bench() as bench:
        gateway = two_port_gateway(bench, kind, mode)
        (tunnel,) = gateway.tunnels
        tunnel.peers += idle_peers(tunnel, peers)
        gateway.write_config()
        # YAML is the slower of the two formats to read.
        document = json.loads(gateway.config_file.read_bytes())
        gateway.config_file.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))

        launched = time.monotonic()
        gateway.launch()
        gateway.wait_until_healthy()
        seconds_to_start = time.monotonic() - launched
        assert gateway.expected_pid is not None
        if kind == "memif":
            connect_memif_clients(bench, gateway)
        time.sleep(SETTLING_SECONDS)

        pids = gateway.namespace.pids()
        share = usage.share_of_core(pids, quiet_seconds)
        dataplane_bytes = usage.resident_bytes([gateway.expected_pid])
        cost = Cost(seconds_to_start, dataplane_bytes, usage.resident_bytes(pids), share)
        gateway.stop()
        return cost


def _figures(group: str, one: Cost, many: Cost, count: int) -> Iterator[Figure]:
    per_peer = (many.dataplane_bytes - one.dataplane_bytes) / (count - 1)
    crowd = f"{count:,} peers"
    for name, value, unit, at_most in (
        ("Time until healthy, 1 peer", one.seconds_to_start, "s", None),
        (f"Time until healthy, {crowd}", many.seconds_to_start, "s", 10),
        ("The dataplane's memory for an idle peer", per_peer / 2**10, "KiB", 2),
        ("Memory of all processes, 1 peer", one.total_bytes / 2**20, "MiB", 512),
        (f"Memory of all processes, {crowd}", many.total_bytes / 2**20, "MiB", None),
        ("CPU of all processes when quiet, 1 peer", 100 * one.share_of_core, "% of a core", 0.5),
        (f"CPU of all processes when quiet, {crowd}", 100 * many.share_of_core, "% of a core", 5),
    ):
        yield Figure(group=group, name=name, value=value, unit=unit, at_most=at_most)


def measure(
    modes: Sequence[str], kinds: Sequence[str], quiet_seconds: float, count: int
) -> Iterator[Figure]:
    for mode in modes:
        for kind in kinds:
            one, many = (_cost(kind, mode, peers, quiet_seconds) for peers in (1, count))
            yield from _figures(f"Scale, `{mode}` mode, two {kind}: ports", one, many, count)


def measure_restart(peers: int) -> Iterator[Figure]:
    with Bench() as bench:
        site = Site(bench, RELEASE_DATAPLANE, "single")
        with Crowd(site, peers) as crowd:
            site.start()
            killed = time.monotonic()
            crash_dataplane(site.gateway)
            crowd.wait_until_up()
            seconds = time.monotonic() - killed
        site.gateway.stop()
    yield Figure(
        group="After the dataplane is killed",
        name=f"Time until {peers:,} peers are up",
        value=seconds,
        unit="s",
        at_most=10,
        note="they respond in 10 to 100 ms",
    )
    yield from _measure_many(f"With {MAX_TUNNELS:,} tunnels", _fill_with_tunnels)
    yield from _measure_many(f"With {MAX_PORTS:,} ports", _fill_with_ports)


def _fill_with_tunnels(gateway: Gateway) -> None:
    gateway.tunnels += idle_tunnels(MAX_TUNNELS - len(gateway.tunnels))


def _fill_with_ports(gateway: Gateway) -> None:
    ports = gateway.document["ports"]
    ports += idle_vlans(ports[0]["device"], MAX_PORTS - len(ports))


def _measure_many(group: str, fill: Callable[[Gateway], None]) -> Iterator[Figure]:
    with Bench() as bench:
        site = Site(bench, RELEASE_DATAPLANE, "single")
        fill(site.gateway)
        site.start()
        killed = time.monotonic()
        crash_dataplane(site.gateway)
        replaced = time.monotonic()
        site.gateway.stop()
        stopped = time.monotonic()
    for name, seconds in (
        ("Time to replace a killed dataplane", replaced - killed),
        ("Time to stop", stopped - replaced),
    ):
        yield Figure(group=group, name=name, value=seconds, unit="s", at_most=5)


def measure_growth(count: int) -> Iterator[Figure]:
    few, many = (_cost("linux", "single", peers, 1) for peers in (count, 10 * count))
    for name, before, after, unit in (
        ("Time until healthy", few.seconds_to_start, many.seconds_to_start, "s"),
        (
            "The dataplane's memory",
            few.dataplane_bytes / 2**20,
            many.dataplane_bytes / 2**20,
            "MiB",
        ),
        ("Memory of all processes", few.total_bytes / 2**20, many.total_bytes / 2**20, "MiB"),
    ):
        yield Figure(
            group=f"With {10 * count:,} peers over {count:,}",
            name=name,
            value=after / before,
            unit="x",
            at_most=10,
            note=f"from {before:.3g} to {after:.3g} {unit}",
        )
