"""Many IPsec tunnels to one stock strongSwan: the time until all are up, and what they cost."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network
from statistics import fmean

from benchmark import usage
from benchmark.figures import Figure
from lab import addresses, build
from lab.bench import Bench
from lab.ipsec import IpsecTunnel
from lab.site import Site
from lab.strongswan import Connection, StrongSwan
from lab.wait import wait_for

MANY = 1024
OUTER = IPv4Network("198.18.0.0/16")  # reserved for benchmarks
INNER = IPv4Network("10.128.0.0/16")
PORT = 7
LONGEST_WAIT = 300
LONGEST_OUTAGE = 5
QUIET_WINDOWS = 20  # by default 20 s in all, since each far end is probed every 10 s
POLL_SECONDS = 0.25  # asking for the status of many tunnels is work for the gateway

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cost:
    seconds_to_start: float
    seconds_until_up: float
    carrying: int
    dataplane_bytes: int
    total_bytes: int
    shares_of_core: list[float]  # while it is quiet, one after another
    seconds_to_replace: float
    seconds_until_up_again: float
    seconds_to_stop: float


def _far_ends(site: Site, count: int) -> StrongSwan:
    """One strongSwan plays them all, each with its own outer address, key and host."""
    far = site.add_strongswan()
    # It would take so many initiations from one address for an attack.
    far.settings |= {"dos_protection": "no", "ikesa_table_size": 1024}
    far.namespace.add_addresses("eth0", *addresses.wan(2).on_link())
    site.add_route(str(OUTER), addresses.wan(2)[4])
    numbers = range(1, count + 1)
    far.namespace.add_addresses("lo", *(f"{net[n]}/32" for net in (OUTER, INNER) for n in numbers))
    for number in numbers:
        subnets = {
            "local_subnets": [addresses.LAN_PREFIX[4]],
            "remote_subnets": [f"{INNER[number]}/32"],
        }
        tunnel = IpsecTunnel(number, str(OUTER[number]), settings=subnets)
        site.gateway.ipsec.append(tunnel)
        far.connections.append(Connection(far, tunnel, tunnel.remote))
    return far


def _wait_until_up(site: Site, count: int) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while (up := sum(tunnel["up"] for tunnel in site.gateway.status()["ipsec"])) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{up:,} of {count:,} tunnels were up after {LONGEST_WAIT} s.")
        time.sleep(POLL_SECONDS)


def _count_carrying(site: Site, far: StrongSwan, count: int) -> int:
    """The tunnels through which a packet goes there and one comes back."""
    near = site.host.udp(addresses.HOST[4], PORT)
    near.settimeout(1)

    def echoes(host: str) -> bool:
        with far.namespace.udp(host, PORT) as there, suppress(TimeoutError):
            there.settimeout(1)
            near.sendto(host.encode(), (host, PORT))
            there.sendto(*there.recvfrom(100))
            return near.recv(100) == host.encode()
        return False

    # The first packet waits for ARP.
    wait_for(lambda: echoes(str(INNER[1])), "a packet to pass the first tunnel")
    return sum(echoes(str(INNER[number])) for number in range(1, count + 1))


def _replace_dataplane(site: Site, count: int) -> tuple[float, float]:
    """The seconds from its death until the gateway is healthy, and until all tunnels are up."""
    gateway, dead = site.gateway, site.gateway.expected_pid
    assert dead is not None
    killed = time.monotonic()
    os.kill(dead, signal.SIGKILL)
    wait_for(lambda: gateway.dataplane_pid() not in (None, dead), "a new dataplane", LONGEST_WAIT)
    gateway.wait_until_healthy()
    seconds_to_replace = time.monotonic() - killed
    _wait_until_up(site, count)
    return seconds_to_replace, time.monotonic() - killed


def _cost(count: int, quiet_seconds: float) -> Cost:
    log.info("tunnels: %s", f"{count:,}")
    with Bench() as bench:
        site = Site(bench, build.RELEASE_DATAPLANE, "single")
        gateway = site.gateway
        gateway.tunnels.clear()  # WireGuard's
        far = _far_ends(site, count)
        far.start()
        gateway.write_config()

        launched = time.monotonic()
        gateway.launch()
        gateway.wait_until_healthy()
        seconds_to_start = time.monotonic() - launched
        _wait_until_up(site, count)
        seconds_until_up = time.monotonic() - launched
        carrying = _count_carrying(site, far, count)

        assert gateway.expected_pid is not None
        pids = gateway.namespace.pids()
        shares = [usage.share_of_core(pids, quiet_seconds / 5) for _ in range(QUIET_WINDOWS)]
        memory = usage.resident_bytes([gateway.expected_pid]), usage.resident_bytes(pids)
        replacing = _replace_dataplane(site, count)
        stopped = time.monotonic()
        gateway.stop()
        stopping = time.monotonic() - stopped
        return Cost(
            seconds_to_start, seconds_until_up, carrying, *memory, shares, *replacing, stopping
        )


def measure(count: int, quiet_seconds: float) -> Iterator[Figure]:
    one, many = _cost(1, quiet_seconds), _cost(count, quiet_seconds)
    group = f"{count:,} IPsec tunnels, initiated by the gateway"
    yield Figure(
        group=group,
        name="Carry a packet each way",
        value=many.carrying,
        unit="tunnels",
        at_least=count,
    )
    for name, seconds in (
        ("Time to replace a dead dataplane", many.seconds_to_replace),
        ("Time to stop, with all up", many.seconds_to_stop),
    ):
        yield Figure(group=group, name=name, value=seconds, unit="s", at_most=LONGEST_OUTAGE)
    per_tunnel = (many.dataplane_bytes - one.dataplane_bytes) / (count - 1)
    for name, value, unit in (
        ("Time from the launch until healthy", many.seconds_to_start, "s"),
        ("Time from the launch until all are up", many.seconds_until_up, "s"),
        ("The same with 1 tunnel", one.seconds_until_up, "s"),
        ("Time from a dataplane's death until all are up", many.seconds_until_up_again, "s"),
        ("The dataplane's memory for a tunnel", per_tunnel / 2**10, "KiB"),
        ("Memory of all processes", many.total_bytes / 2**20, "MiB"),
        ("Memory of all processes with 1 tunnel", one.total_bytes / 2**20, "MiB"),
    ):
        yield Figure(group=group, name=name, value=value, unit=unit)
    yield Figure(
        group=group,
        name="CPU of all processes when quiet",
        value=100 * fmean(many.shares_of_core),
        unit="% of a core",
        at_most=2,
        note=f"{100 * min(many.shares_of_core):.1f}% between rounds of dead-peer detection",
    )
