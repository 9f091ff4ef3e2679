"""wgload, taking its cases one at a time, and what a gateway must be for it."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple, Protocol

from benchmark.esp import SaPair
from benchmark.figures import UnavailableError
from benchmark.programs import WGLOAD
from benchmark.topology import TUNNEL_NET
from benchmark.wgload import Case, require_real_time
from lab.keys import KeyPair, text

USUAL_MTU, JUMBO_MTU = 1420, 8920
IMIX = "imix"
DIRECTIONS = ("encrypt", "decrypt", "both")
ESP_CIPHER = "aes128gcm"
# Even at 46 bytes, the two rings' packets then fill 3 MiB. No second-level cache holds that.
_LOG2_COLD_RING = 14


class Shape(NamedTuple):
    direction: str
    size: int | str
    flows: int = 1
    tunnels: int = 1

    @property
    def way(self) -> str:
        return "both ways" if self.direction == "both" else f"{self.direction}ing"

    @property
    def packets(self) -> str:
        return "IMIX" if self.size == IMIX else f"{self.size} bytes"

    def __repr__(self) -> str:
        return f"{self.way} {self}"

    def __str__(self) -> str:
        counts = {"flows": self.flows, "tunnels": self.tunnels}
        more = (f", {count:,} {noun}" for noun, count in counts.items() if count > 1)
        return f"{self.packets}{''.join(more)}"


@dataclass(frozen=True)
class Cores:
    gateway: int
    rig: int
    others: int  # for the gateway's threads that handle no packets

    @staticmethod
    def shared() -> "Cores":
        require_real_time()
        return Cores(*[max(os.sched_getaffinity(0))] * 3)

    @staticmethod
    def apart() -> "Cores":
        allowed = sorted(os.sched_getaffinity(0))
        if len(allowed) < 2:
            raise UnavailableError("the gateway and the rig need a core each.")
        return Cores(allowed[-1], allowed[-2], allowed[0])


@dataclass
class Plan:
    """What the rig expects of a gateway, beside the addresses in wgload's README."""

    peers: list[KeyPair]
    mtu: int = USUAL_MTU
    keys: KeyPair = field(default_factory=KeyPair)
    is_esp: bool = False  # one IPsec tunnel in place of the peers
    is_cold: bool = False  # the memif rings are too long for the second-level cache

    @staticmethod
    def of(peers: int, mtu: int = USUAL_MTU) -> "Plan":
        return Plan([KeyPair() for _ in range(peers)], mtu)

    @property
    def port_mtu(self) -> int:
        return self.mtu + 80

    def prefixes(self) -> Iterator[tuple[KeyPair, str]]:
        blocks = IPv4Network(TUNNEL_NET).subnets((len(self.peers) - 1).bit_length())
        return zip(self.peers, map(str, blocks), strict=False)


class Running(NamedTuple):
    lan: str
    wan: str
    telemetry: Callable[[], dict[str, Any]] | None = None  # a Penstock's on this machine
    sas: SaPair | None = None


class Target(Protocol):
    name: str

    def serves(self, plan: Plan) -> bool: ...

    def running(self, plan: Plan, cores: Cores) -> AbstractContextManager[Running]: ...


class Generator:
    def __init__(self, process: "subprocess.Popen[str]", gateway: Running) -> None:
        self._process = process
        self.gateway = gateway

    def load(self, shape: Shape, mpps: float = 0) -> Case:
        """Without a rate, as much as the gateway takes."""
        cases, results = self._process.stdin, self._process.stdout
        assert cases and results
        name = f"esp-{shape.direction}" if self.gateway.sas else shape.direction
        print(name, *shape[1:], round(mpps * 1e6), file=cases, flush=True)
        line = results.readline()
        case: Case = json.loads(line) if line else {}
        has_stopped = not case.get("delivered") or case.get("mpps_median") == 0
        if has_stopped or case["bad"] or case["duplicates"]:
            raise ChildProcessError(f"wgload failed at {shape!r}: {line or 'see above'}")
        return case


@contextmanager
def generator(
    target: Target, plan: Plan, cores: Cores, windows: int, window_ms: float
) -> Iterator[Generator]:
    with target.running(plan, cores) as gateway, NamedTemporaryFile("w") as keys:
        keys.writelines(f"{text(peer.private)}\n" for peer in plan.peers)
        keys.flush()
        command = (
            *(WGLOAD, "--read-cases", "--lan", gateway.lan, "--wan", gateway.wan),
            *("--private-keys", keys.name, "--gateway-key", text(plan.keys.public)),
            *("--mtu", plan.mtu, "--windows", windows, "--window-ms", round(window_ms)),
            *("--timeout", 30, "--core", cores.rig),
            *(["--same-core"] if cores.rig == cores.gateway else []),
            *(["--log2-ring", _LOG2_COLD_RING] if plan.is_cold else []),
            *(gateway.sas.options() if gateway.sas else []),
        )
        with subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield Generator(process, gateway)
            except BaseException:
                process.kill()
                raise
