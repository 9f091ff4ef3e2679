"""A gateway with one polling core, and `wgload --same-core` as its LAN and its peer."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from benchmark import esp, usage
from benchmark.figures import UnavailableError
from benchmark.programs import LONGEST_RUN, WGLOAD
from benchmark.topology import ROUTED_NET, TUNNEL_NET, memif_socket, two_port_gateway
from lab import addresses
from lab.bench import Bench
from lab.keys import text
from lab.namespace import run
from lab.tunnel import Peer

RIG_LIMIT = "the rig may be the limit"

Case = dict[str, Any]


def is_rig_the_limit(case: Case) -> bool:
    """Of a case without a set rate. A cable holds nothing back, so a full gateway loses packets."""
    if case["on_cards"]:
        return bool(case["missed"] or case["lost"] < 0.01 * case["offered"])
    return bool(case["ring_full"] < 0.9)


def remarks(case: Case) -> str:
    """On how far a rate can be trusted."""
    found = [f"windows from {case['mpps_worst']:.2f} to {case['mpps_best']:.2f}"]
    found += [f"{case[fault]:,} {fault}" for fault in ("lost", "reordered") if case[fault]]
    if is_rig_the_limit(case):
        found.append(RIG_LIMIT)
    return "; ".join(found)


def require_real_time() -> None:
    if run("chrt", "--fifo", 2, "true", check=False).returncode != 0:
        raise UnavailableError(
            "real-time scheduling is refused here, and `wgload --same-core` needs it. "
            "In a container, grant CAP_SYS_NICE and real-time run time."
        )


class Rig:
    """The caller starts it, and stops `gateway`."""

    def __init__(self, bench: Bench, core: int) -> None:
        require_real_time()
        self.gateway = two_port_gateway(bench, "memif", "single")
        self._vlan: list[object] = []
        self.gateway.document["dataplane"] |= {"cores": [core], "idle": "poll"}
        self._core = core
        self._namespace = bench.namespace("rig")

    def tag(self, vlan: int) -> None:
        """Before the start: all ports."""
        self._vlan = ["--vlan", vlan]
        for port in self.gateway.document["ports"]:
            port["vlan"] = vlan

    def start(self) -> None:
        self.gateway.start()

    def pin(self) -> None:
        for thread in usage.threads(self.gateway.namespace.pids()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread, {self._core})

    def require_pinned(self) -> None:
        """wgload would not charge the gateway for work on another core."""
        for thread in usage.threads(self.gateway.namespace.pids()):
            with suppress(ProcessLookupError):
                if os.sched_getaffinity(thread) != {self._core}:
                    raise ChildProcessError(
                        f"The gateway's thread {thread} has left core {self._core}."
                    )

    def _wgload(
        self, cases: str, sizes: Sequence[int], flows: Sequence[int], windows: int, *more: object
    ) -> list[Case]:
        output = run(
            *("ip", "netns", "exec", self._namespace.name),
            *(WGLOAD, "--same-core", "--core", self._core),
            *("--lan", memif_socket(self.gateway, "lan")),
            *("--wan", memif_socket(self.gateway, "wan")),
            *("--cases", cases, "--windows", windows),
            *("--sizes", ",".join(map(str, sizes)), "--flows", ",".join(map(str, flows))),
            *self._vlan,
            *more,
            seconds=LONGEST_RUN,
        ).stdout
        return [json.loads(line) for line in output.splitlines()]


class WireguardRig(Rig):
    def __init__(self, bench: Bench, core: int) -> None:
        super().__init__(bench, core)
        (self.tunnel,) = self.gateway.tunnels
        self._peer = Peer(self.tunnel, 2, [TUNNEL_NET])
        self.tunnel.peers.append(self._peer)

    def load(
        self, direction: str, sizes: Sequence[int], flows: Sequence[int], windows: int
    ) -> list[Case]:
        """wgload's result for each size and number of flows."""
        return self._wgload(
            *(direction, sizes, flows, windows),
            *("--private-key", text(self._peer.keys.private)),
            *("--gateway-key", text(self.tunnel.keys.public)),
        )


class EspRig(Rig):
    """With a second inside port to route to."""

    def __init__(self, bench: Bench, core: int) -> None:
        super().__init__(bench, core)
        self._second_lan = memif_socket(self.gateway, "lan2")
        own = addresses.lan(1, network=1).on_link()
        self.gateway.add_port("lan2", "inside", f"memif:{self._second_lan}", own, 1500)
        via = addresses.lan(2, network=1)[4]
        self.gateway.document["routes"].append({"to": ROUTED_NET, "via": via})
        self.gateway.ipsec.append(esp.tunnel())

    def load(
        self,
        cipher: str,
        sizes: Sequence[int],
        windows: int,
        flows: Sequence[int] = (1,),
        *,
        beside_parts: bool = True,
    ) -> list[Case]:
        """wgload's result for each direction, size and number of flows."""
        with esp.installed(self.gateway, cipher) as sas:
            return self._wgload(
                *("esp-encrypt,esp-decrypt", sizes, flows, windows),
                *sas.options(),
                *(("--second-lan", self._second_lan) if beside_parts else ()),
            )
