"""Thousands of WireGuard peers that only respond, each as if from 10 to 100 ms away."""

import heapq
import os
import random
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Self

from lab import addresses, noise
from lab.gateway import Gateway
from lab.site import Site
from lab.tunnel import Peer
from lab.wait import PATIENCE, wait_for
from penstock.dataplane.client import DataplaneClient, DataplaneError

NETWORK = IPv4Address("198.18.0.0")  # reserved for benchmarks
PORT = addresses.LISTEN_PORT
DELAY_SECONDS = 0.01, 0.1
IP_PKTINFO = 8
PKTINFO_SIZE = 12


def crash_dataplane(gateway: Gateway) -> None:
    """Returns when the agent has started another."""
    old = gateway.expected_pid
    assert old is not None
    os.kill(old, signal.SIGKILL)
    wait_for(lambda: gateway.dataplane_pid() not in (None, old), "another dataplane")
    gateway.wait_until_healthy()


class Crowd:
    """Adds its peers to a site that has not started. Each has an address beyond the router."""

    def __init__(self, site: Site, count: int) -> None:
        self._site = site
        self._peers: dict[bytes, Peer] = {}
        for number in range(1000, 1000 + count):  # the lab's address plan has the lower ones
            inner, outer = IPv4Address("10.128.0.0") + number, NETWORK + number
            self._peers[outer.packed] = Peer(
                site.tunnel, number, [f"{inner}/32"], f"{outer}:{PORT}"
            )
        site.tunnel.peers += self._peers.values()
        site.router.ip(f"route add local {NETWORK}/15 dev lo")
        self._socket = site.router.udp("0.0.0.0", PORT)
        self._socket.setsockopt(socket.IPPROTO_IP, IP_PKTINFO, 1)
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._respond)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()

    def wait_until_up(self) -> None:
        client = DataplaneClient(self._site.gateway.state_dir)

        def are_up() -> bool:
            with suppress(DataplaneError):
                return sum(client.request("peers.count")["up"].values()) == len(self._peers)
            return False

        wait_for(are_up, "every peer to be up", 3 * PATIENCE)

    def _initiations(self, wait_ms: int) -> Iterator[tuple[bytes, bytes, tuple[str, int]]]:
        """All that have arrived, each with the address that it is for and that of its sender."""
        while self._poll.poll(wait_ms):
            wait_ms = 0
            message, info, _, gateway = self._socket.recvmsg(200, socket.CMSG_SPACE(PKTINFO_SIZE))
            if noise.kind_of(message) == noise.INITIATION:
                yield info[0][2][-4:], message, gateway

    def _respond(self) -> None:
        chance, gateway_key = random.Random(1), self._site.tunnel.keys.public
        delayed: list[tuple[float, bytes, bytes, tuple[str, int]]] = []
        # Newest first: a thread that fell behind would otherwise respond only to expired ones.
        waiting: dict[bytes, tuple[bytes, tuple[str, int]]] = {}
        while not self._is_over.is_set():
            while delayed and delayed[0][0] <= time.monotonic():
                _, response, own, gateway = heapq.heappop(delayed)
                source = socket.IPPROTO_IP, IP_PKTINFO, bytes(4) + own + bytes(4)
                self._socket.sendmsg([response], [source], 0, gateway)
            for own, message, gateway in self._initiations(0 if waiting else 1 if delayed else 50):
                waiting.pop(own, None)
                waiting[own] = message, gateway
            if waiting:
                own, (message, gateway) = waiting.popitem()
                due, keys = time.monotonic() + chance.uniform(*DELAY_SECONDS), self._peers[own].keys
                handshake = noise.Handshake(keys, gateway_key, noise.NO_PRESHARED_KEY)
                heapq.heappush(delayed, (due, handshake.respond(message)[0], own, gateway))
