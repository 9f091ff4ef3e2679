"""Two sites joined by veth, and what their users would measure.

client --- near gateway --- far gateway --- server
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmark import usage
from benchmark.rounds import Effort
from lab import addresses
from lab.bench import Bench, cable
from lab.keys import KeyPair
from lab.namespace import Namespace
from lab.wait import PATIENCE, wait_for

LAN, WAN = "eth-lan", "eth-wan"
_UDP_HEADERS = 28
_LARGE_DATAGRAM, _SMALL_DATAGRAM = 1400 - _UDP_HEADERS, 64  # 1400 is every rival's MTU, or less

Measures = dict[str, float]


@dataclass
class End:
    """One site's gateway."""

    namespace: Namespace
    number: int  # 1 for the near one, which calls
    host: Namespace
    keys: KeyPair = field(default_factory=KeyPair)
    settle: Callable[[], None] = lambda: None  # waits for what the first packet need not wait for

    @property
    def calls(self) -> bool:
        return self.number == 1

    @property
    def lan(self) -> str:
        return f"10.{self.number}.0.1/24"

    @property
    def network(self) -> str:
        return f"10.{self.number}.0.0/24"

    @property
    def host_address(self) -> str:
        return f"10.{self.number}.0.2"

    @property
    def wan(self) -> str:
        return addresses.wan(self.number)[4]

    def route_in_linux(self) -> None:
        self.namespace.add_addresses(LAN, self.lan)
        self.namespace.add_addresses(WAN, f"{self.wan}/24")
        self.namespace.sysctl({"ipv4/ip_forward": 1})


# Starts a gateway at the first end, whose peer is the second.
Starter = Callable[[Bench, End, End], None]


def _site(bench: Bench, number: int, mtu: int) -> End:
    end = End(bench.host("gateway"), number, bench.host("host"))
    cable(end.host, "eth0", end.namespace, LAN, mtu)
    end.host.add_addresses("eth0", f"{end.host_address}/24")
    end.host.sysctl({"ipv4/neigh/eth0/retrans_time_ms": 20})  # or ARP would round to seconds
    end.host.ip(f"route add default via {end.lan.partition('/')[0]}")
    return end


class Sites:
    def __init__(self, bench: Bench, start: Starter, mtu: int) -> None:
        self._near, self._far = near, far = _site(bench, 1, mtu), _site(bench, 2, mtu)
        cable(near.namespace, WAN, far.namespace, WAN, mtu)
        start(bench, far, near)
        far.settle()
        began = time.monotonic()
        start(bench, near, far)
        # One ping that ends at its first reply: a series of them would round to tenths.
        wait_for(lambda: self._ping("-c1", "-i0.005", "-w1"), "the first packet", 2 * PATIENCE)
        self.seconds_to_first_packet = time.monotonic() - began
        near.settle()

    def _ping(self, *options: str) -> list[float]:
        said = self._near.host.run("ping", *options, self._far.host_address, check=False).stdout
        return [float(ms) for ms in re.findall(r"time=([\d.]+)", said)]

    def _iperf(self, seconds: int, *options: str) -> float:
        """Gbit/s that arrived."""
        server = self._far.host.spawn("iperf3", "--server", "--one-off", "--forceflush")
        wait_for(lambda: "listening" in server.output(), "iperf3 to listen")
        client = "iperf3", "--json", "--client", self._far.host_address, "--time", seconds
        said = json.loads(self._near.host.run(*client, *options).stdout)
        if "error" in said:
            raise ChildProcessError(f"iperf3: {said['error']}")
        server.wait()
        # Over the sender's time: the receiver's goes on until a message that a flood can delay.
        return float(
            said["end"]["sum_received"]["bytes"] * 8 / said["end"]["sum_sent"]["seconds"] / 1e9
        )

    def when_quiet(self, effort: Effort) -> Measures:
        time.sleep(0.5 * effort.scale)  # whatever was starting has done so
        pids = self._near.namespace.pids() + self._far.namespace.pids()
        with _watts() as power:
            idle = 100 * usage.share_of_core(pids, effort.scale) / 2
        trips = self._ping(f"-c{round(50 * effort.scale)}", "-i0.01")
        return {"idle": idle, "round_trip": 1000 * median(trips), **power}

    def with_tcp(self, effort: Effort) -> Measures:
        began, idle = time.monotonic(), _idle_seconds()
        gbps = self._iperf(max(round(2 * effort.scale), 1), "--zerocopy")
        busy = (os.cpu_count() or 1) - (_idle_seconds() - idle) / (time.monotonic() - began)
        return {"tcp": gbps, "cpu": busy / gbps}

    def with_udp(self, effort: Effort) -> Measures:
        flood = (
            max(round(effort.scale), 1),
            "--udp",
            "--bitrate",
            "0",
            "--window",
            "200K",
            "--length",
        )
        small = self._iperf(*flood, str(_SMALL_DATAGRAM)) * 1000 / 8 / _SMALL_DATAGRAM
        return {"udp": self._iperf(*flood, str(_LARGE_DATAGRAM)), "small_udp": small}


def _idle_seconds() -> float:
    """Of all cores. Time that a hypervisor took is not the gateways'."""
    ticks = Path("/proc/stat").read_text().split()
    idle, waiting, stolen = (int(ticks[place]) for place in (4, 5, 8))
    return (idle + waiting + stolen) / os.sysconf("SC_CLK_TCK")


def power_meters() -> list[Path]:
    """RAPL's, one for each socket."""
    zones = Path("/sys/class/powercap").glob("intel-rapl:[0-9]")
    return [zone for zone in zones if (zone / "name").read_text().startswith("package")]


@contextmanager
def _watts() -> Iterator[Measures]:
    def read(name: str) -> list[int]:
        return [int((meter / name).read_text()) for meter in power_meters()]

    found: Measures = {}
    began, before = time.monotonic(), read("energy_uj")
    yield found
    if before:
        readings = zip(before, read("energy_uj"), read("max_energy_range_uj"), strict=True)
        microjoules = sum((last - first) % most for first, last, most in readings)
        found["watts"] = microjoules / 1e6 / (time.monotonic() - began)
