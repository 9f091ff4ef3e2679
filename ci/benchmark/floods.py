"""What a tunnel keeps of a full core's rate while strangers flood the gateway with handshakes."""

import os
import socket
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmark import usage
from benchmark.figures import Figure, Point, UnavailableError
from benchmark.rounds import Effort, figure_of, in_turns, ratios
from benchmark.topology import memif_socket
from benchmark.wgload import WireguardRig
from lab import build, noise
from lab.bench import Bench, cable
from lab.keys import KeyPair
from lab.namespace import Namespace
from lab.wait import wait_for
from penstock.host.cpu import read_cpu

SIZE = 1420
PER_SECOND = 100_000  # 170 Mbit/s on a wire
FLOODER, GATEWAY = "203.0.113.2", "203.0.113.1"
_UDP_SEGMENT, _AT_ONCE = 103, 50
_VERDICTS = ("bad_mac1", "cookie_required", "handshake_rate_limited", "unknown_peer")


class Reading(NamedTuple):
    mpps: float
    judged: float  # of the flood's messages, a second


@contextmanager
def _flooding(sender: socket.socket, message: bytes) -> Iterator[None]:
    over = threading.Event()
    segments = [(socket.IPPROTO_UDP, _UDP_SEGMENT, len(message).to_bytes(2, "little"))]

    def flood() -> None:
        due = time.monotonic()
        while not over.wait(max(due - time.monotonic(), 0)):
            sender.sendmsg([message * _AT_ONCE], segments)
            due += _AT_ONCE / PER_SECOND

    with ThreadPoolExecutor(1) as pool:
        flooder = pool.submit(flood)
        try:
            yield
        finally:
            over.set()
        flooder.result()


def _with_cookie(sender: socket.socket, message: bytes, key: bytes) -> bytes:
    with _flooding(sender, message):
        cookie = noise.open_cookie(sender.recv(100), message, key)
    return noise.with_macs(message[:-32], key, cookie)


def _start_with_flooder(bench: Bench, rig: WireguardRig, kind: str, core: int) -> Namespace:
    """A memif port stands in for a NIC: the flooder's kernel then works on the flooder's core."""
    flooder, gateway = bench.host("flooder"), rig.gateway
    path = memif_socket(gateway, "flood")
    device = f"memif:{path}" if kind == "memif" else "linux:eth-flood"
    gateway.add_port("flood", "outside", device, [f"{GATEWAY}/24"], 1500)
    if kind == "memif":
        gateway.start()
        bridge = flooder.spawn(build.MEMIF_BRIDGE, path, "eth0")
        wait_for(lambda: "connected" in bridge.output(), "the flooder's port")
        for thread in usage.threads([bridge.pid]):
            os.sched_setaffinity(thread, {core})
        flooder.ip("link set dev eth0 up")
    else:
        cable(flooder, "eth0", gateway.namespace, "eth-flood")
        gateway.start()
    flooder.add_addresses("eth0", f"{FLOODER}/24")
    return flooder


def _measure_on(kind: str, cores: Collection[int], effort: Effort) -> Iterator[Figure]:
    with Bench() as bench:
        rig = WireguardRig(bench, max(cores))
        sender = _start_with_flooder(bench, rig, kind, min(cores)).udp(FLOODER)
        sender.connect((GATEWAY, rig.tunnel.listen_port))
        key = rig.tunnel.keys.public
        call = noise.Handshake(KeyPair(), key, noise.NO_PRESHARED_KEY).initiate(time.time_ns())
        messages = {
            "No flood": None,
            "Without a valid MAC": call[:-32] + bytes(32),
            "With a valid MAC": call,
            "With a cookie too": _with_cookie(sender, call, key),
        }

        def judged() -> int:
            drops = rig.gateway.drops()
            return sum(drops[reason] for reason in _VERDICTS)

        def reading(message: bytes | None) -> Reading:
            before, began = judged(), time.monotonic()
            with _flooding(sender, message) if message else nullcontext():
                (case,) = rig.load("encrypt", [SIZE], [1], 3 if effort.is_tiny else 30)
            seconds = time.monotonic() - began
            return Reading(case["mpps_median"], (judged() - before) / seconds)

        contenders = {name: partial(reading, message) for name, message in messages.items()}
        readings = in_turns(f"floods on {kind}", effort.rounds, contenders)
        rig.gateway.stop()
    quiet = [one.mpps for one in readings.pop("No flood")]
    for name, rounds in readings.items():
        yield figure_of(
            [100 * ratio for ratio in ratios([one.mpps for one in rounds], quiet)],
            group=f"Rate kept under {PER_SECOND:,} initiations a second on a {kind}: port",
            name=name,
            unit="%",
            at_least=80,
            point=Point(plot="Rate kept under a handshake flood", series=kind, x=name),
            note=f"it judged {median(one.judged for one in rounds):,.0f} a second",
        )


def measure(effort: Effort) -> Iterator[Figure]:
    cores = read_cpu().allowed
    if len(cores) < 2:
        raise UnavailableError("it needs a core for packets and another for the flood.")
    for kind in ("memif", "linux"):
        yield from _measure_on(kind, cores, effort)
