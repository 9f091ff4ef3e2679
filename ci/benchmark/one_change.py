"""What one change costs beside many peers, routes, tunnels or ports, over the same beside 100."""

import gc
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Address
from statistics import mean, median
from typing import NamedTuple

from benchmark.figures import Figure
from benchmark.rounds import Effort, in_turns
from benchmark.topology import idle_peers, idle_tunnels, two_port_gateway
from lab import addresses
from lab.api import peers_path
from lab.bench import Bench
from lab.gateway import Gateway
from lab.tunnel import Peer

ROUNDS = 21
MOST_TIMES = 2


class Size(NamedTuple):
    peers: int = 100
    routes: int = 100
    tunnels: int = 1
    ports: int = 2


# A round adds one peer and one route, which must stay within the limits.
LARGE = {
    "65,000 peers": Size(peers=64_999),
    "10,000 routes": Size(routes=9_999),
    "1,000 tunnels": Size(tunnels=1_000),
    "1,000 ports": Size(ports=1_000),
}
TINY = {"a few more of each": Size(peers=200, routes=200, tunnels=3, ports=4)}


class Cost(NamedTuple):
    seconds: float
    written: int  # bytes


def _route(number: int) -> dict[str, str]:
    to = f"{IPv4Address('100.64.0.0') + 256 * number}/24"
    return {"to": to, "via": addresses.lan(2).ipv4}


def started(bench: Bench, size: Size) -> Gateway:
    gateway = two_port_gateway(bench, "linux", "single")
    gateway.tunnels[0].peers += idle_peers(gateway.tunnels[0], size.peers)
    gateway.tunnels += [
        replace(t, name=bench.tunnel_name()) for t in idle_tunnels(size.tunnels - 1)
    ]
    gateway.document["routes"] += map(_route, range(size.routes))
    for vlan in range(1, size.ports - 1):
        own = [f"{IPv4Address('172.16.0.1') + 256 * vlan}/24"]
        gateway.add_port(f"vlan{vlan}", "inside", "linux:eth-lan", own, 1500)
        gateway.document["ports"][-1]["vlan"] = vlan
    gateway.start()
    return gateway


def _written(gateway: Gateway) -> int:
    """What the agent has sent to the disk."""
    with open(f"/proc/{gateway.process.pid}/io") as counters:
        return next(int(line.split()[1]) for line in counters if line.startswith("write_bytes"))


def _changes(gateway: Gateway, number: int) -> dict[str, Callable[[], object]]:
    """It edits and deletes in the middle of each list, which keeps its length."""
    tunnel, call = gateway.tunnels[0], gateway.api.call
    new = Peer(tunnel, 100_000 + number, [f"10.65.{number}.1/32"]).document()
    old = tunnel.peers[len(tunnel.peers) // 2 + number].document()
    peer = peers_path(tunnel.name, old["name"])
    prefixes = [f"10.64.{number}.0/24", *old["allowed_ips"][1:]]
    routes = gateway.document["routes"]
    route = f"routes?to={routes[len(routes) // 2 + number]['to']}"
    return {
        "Adding a peer": partial(call, "POST", peers_path(tunnel.name), new),
        "Editing a peer": partial(call, "PATCH", peer, {"persistent_keepalive": 25}),
        "Disabling a peer": partial(call, "PATCH", peer, {"enabled": False}),
        "Enabling a peer": partial(call, "PATCH", peer, {"enabled": True}),
        "Changing a peer's prefix": partial(call, "PATCH", peer, {"allowed_ips": prefixes}),
        "Deleting a peer": partial(call, "DELETE", peer),
        "Adding a route": partial(call, "POST", "routes", _route(len(routes) + number)),
        "Changing a route": partial(call, "PATCH", route, {"via": addresses.lan(3).ipv4}),
        "Deleting a route": partial(call, "DELETE", route),
    }


def _round(gateway: Gateway, numbers: Iterator[int]) -> dict[str, Cost]:
    costs = {}
    for name, change in _changes(gateway, next(numbers)).items():
        before, began = _written(gateway), time.monotonic()
        change()
        costs[name] = Cost(time.monotonic() - began, _written(gateway) - before)
    return costs


def _figures(
    group: str, small: list[dict[str, Cost]], large: list[dict[str, Cost]]
) -> Iterator[Figure]:
    ratio = partial(Figure, group=group, unit="x", at_most=MOST_TIMES)
    for name in small[0]:
        few, many = ([1000 * each[name].seconds for each in side] for side in (small, large))
        note = f"{median(many):.1f} ms over {median(few):.1f}"
        note += f"; the slowest, {max(many):.0f} over {max(few):.0f}"
        yield ratio(name=f"{name}: time", value=median(many) / median(few), note=note)
        # The mean, so that a rare large write counts.
        less, more = (mean(each[name].written for each in side) / 2**10 for side in (small, large))
        if less:  # a tmpfs counts nothing
            note = f"{more:.0f} KiB over {less:.0f}"
            yield ratio(name=f"{name}: written", value=more / less, note=note)


def measure(effort: Effort) -> Iterator[Figure]:
    rounds = 1 if effort.is_tiny else ROUNDS
    for words, size in (TINY if effort.is_tiny else LARGE).items():
        with Bench() as bench:
            gateways = {"small": started(bench, Size()), "large": started(bench, size)}
            turns = {n: partial(_round, g, iter(range(rounds))) for n, g in gateways.items()}
            gc.collect()  # now, since with so many peers it would be taken for a slow change
            costs = in_turns(f"changes: {words}", rounds, turns)
            yield from _figures(f"One change with {words}, over 100 peers and routes", **costs)
            for gateway in gateways.values():
                gateway.stop()
