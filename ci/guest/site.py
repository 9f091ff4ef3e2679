"""A gateway in the guest, between a host of the lab and the guest kernel's own WireGuard.

    10.1.0.2 --lan-- Penstock --wan-- router --far-- Linux's WireGuard, 10.2.0.1
                        |
                       mgmt: the API

The host at 10.1.0.2, the router and the API's client are all the namespace `cables`. The far end
only answers, so every session shows that it has accepted an initiation of Penstock's.
"""

import http.client
import json
import os
import socket
import ssl
import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from guest.emulator import (
    FAR,
    LAN,
    MANAGEMENT,
    SLOW_PATIENCE,
    WAN,
    BootHangError,
    Guest,
    lay_cables,
    make_disk,
)
from lab import build
from lab.bench import Bench
from lab.keys import KeyPair, text
from lab.wait import T, wait_for

API_ADDRESS = "203.0.113.2"
API_PORT = 8443
FAR_HOST = "10.2.0.1"
JUMBO_MTU = 9000
INITIATION = 1  # the first byte of that message
STATE = "/run/disk/state"
LOG = "/run/serve.log"

Json = dict[str, Any]


def wait_calmly(probe: Callable[[], T | None], what: str) -> T:
    """With a pause between questions, whose answers would slow the guest down."""

    def probe_or_pause() -> T | None:
        if not (result := probe()):
            time.sleep(0.25)
        return result

    return wait_for(probe_or_pause, what, SLOW_PATIENCE)


class Site:
    guest: Guest

    def __init__(self, bench: Bench) -> None:
        self.cables = bench.host("cables")
        self._disk = make_disk(bench.folder / "disk")
        self._own_keys, self._far_keys = KeyPair(), KeyPair()
        self._token = ""
        self.serve_pid = ""
        lay_cables(self.cables)
        self.cables.add_addresses(MANAGEMENT.name, "203.0.113.1/24")
        self.cables.add_addresses(LAN.name, "10.1.0.2/24", "fd00:1::2/64")
        self.cables.add_addresses(WAN.name, "192.0.2.254/24")
        self.cables.add_addresses(FAR.name, "198.51.100.254/24")
        self.cables.ip(
            "route add 10.2.0.0/16 via 10.1.0.1",
            "route add fd00:2::/64 via fd00:1::1",
            *(f"link set {nic.name} mtu {JUMBO_MTU}" for nic in (LAN, WAN, FAR)),
        )
        self.cables.sysctl({f"ipv4/conf/{nic.name}/forwarding": 1 for nic in (WAN, FAR)})

    def _power_on(self, kernel_options: str) -> Guest:
        """With emulated cores in parallel, the kernel hangs in about one boot of fifty."""
        try:
            return Guest(self.cables, self._disk, kernel_options)
        except BootHangError as hang:
            warnings.warn(str(hang), stacklevel=1)
        return Guest(self.cables, self._disk, kernel_options)

    def boot(self, kernel_options: str = "") -> None:
        self.guest = guest = self._power_on(kernel_options)
        guest.run("modprobe -a e1000e vmxnet3 8139cp virtio_net virtio_blk crc32c_generic ext4 tun")
        management, far = guest.interface(MANAGEMENT), guest.interface(FAR)
        guest.run(f"""
            # DPDK loads every driver that it finds, which takes long here.
            find /usr/lib/x86_64-linux-gnu/dpdk/pmds-*/ -name 'librte_*' -regextype egrep \\
                ! -regex '.*_(bus_(pci|vdev)|mempool_ring|net_(bond|e1000|virtio|vmxnet3))[.].*' \\
                -delete
            mkdir /run/disk
            mount /dev/vda /run/disk
            ip link set lo up
            ip link set {management} up
            ip address add {API_ADDRESS}/24 dev {management}
            ip netns add far
            ip link set {far} netns far
            ip -n far -batch - <<< '
                link set {far} mtu {JUMBO_MTU} up
                address add 198.51.100.1/24 dev {far}
                route add default via 198.51.100.254
                link add wg0 mtu {JUMBO_MTU - 80} up type wireguard
                address add {FAR_HOST}/16 dev wg0
                address add fd00:2::1/64 dev wg0 nodad
                route add 10.1.0.0/24 dev wg0
                route add fd00:1::/64 dev wg0'
            ip netns exec far wg set wg0 listen-port 51820 \\
                private-key <(echo {text(self._far_keys.private)}) \\
                peer {text(self._own_keys.public)} allowed-ips 10.1.0.0/24,fd00:1::/64
            ip netns exec far nft -f - <<< '
                add table ip only-answer
                add chain ip only-answer out {{ type filter hook output priority 0; }}
                add rule ip only-answer out udp sport 51820 @th,64,8 {INITIATION} drop'
        """)

    def document(self, mtu: int = 1500, **dataplane: object) -> Json:
        peer = {
            "name": "linux",
            "public_key": text(self._far_keys.public),
            "endpoint": "198.51.100.1:51820",
            "allowed_ips": ["10.2.0.0/16", "fd00:2::/64"],
        }
        ports = [
            (LAN, "inside", ["10.1.0.1/24", "fd00:1::1/64"]),
            (WAN, "outside", ["192.0.2.1/24"]),
        ]
        return {
            "version": 1,
            "dataplane": dataplane,
            "ports": [
                {
                    "name": nic.name,
                    "zone": zone,
                    "device": f"pci:{nic.address}",
                    "addresses": addresses,
                    "mtu": mtu,
                }
                for nic, zone, addresses in ports
            ],
            "routes": [{"to": "0.0.0.0/0", "via": "192.0.2.254"}],
            "wireguard": [
                {
                    "name": "wg0",
                    "private_key": text(self._own_keys.private),
                    "mtu": mtu - 80,
                    "peers": [peer],
                }
            ],
        }

    def start(self) -> None:
        """`penstock serve`, on the stored document."""
        self.serve_pid = self.guest.run(f"""
            setsid {build.PENSTOCK} serve --state-dir {STATE} \\
                --listen {API_ADDRESS}:{API_PORT} &>>{LOG} &
            echo $!
        """)

        def is_healthy() -> bool:
            self.guest.run(f"[[ -e /proc/{self.serve_pid} ]] || {{ cat {LOG}; false; }}")
            with suppress(ConnectionError):
                return self.request("GET", "/healthz")[0] == http.client.OK
            return False

        wait_calmly(is_healthy, "the gateway to be healthy")
        self._token = self._token or self.guest.run(
            f"{build.PENSTOCK} token create --state-dir {STATE} --role admin tests"
        )

    def stop(self) -> None:
        pid = self.serve_pid
        self.guest.run(f"kill {pid}; while [[ -e /proc/{pid} ]]; do sleep 0.2; done")

    def request(self, method: str, path: str, body: Json | None = None) -> tuple[int, Json]:
        # The certificate is made in the guest, and nothing else is on this network.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(
            API_ADDRESS, API_PORT, timeout=SLOW_PATIENCE, context=context
        )
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with closing(connection), self.cables.entered():
            connection.request(method, path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def get(self, resource: str) -> Json:
        status, reply = self.request("GET", f"/api/v1/{resource}")
        assert status == http.client.OK, reply
        return reply

    def apply(self, document: Json) -> None:
        status, reply = self.request("PUT", "/api/v1/config", document)
        assert status == http.client.OK, reply

    def refusal(self, document: Json) -> str:
        status, reply = self.request("PUT", "/api/v1/config", document)
        assert http.client.BAD_REQUEST <= status < http.client.INTERNAL_SERVER_ERROR, reply
        return json.dumps(reply)

    def ping(self, address: str = FAR_HOST, size: int = 56) -> None:
        """Until one is answered."""

        def is_answered() -> bool:
            command = ("ping", "-c1", "-W1", "-M", "do", "-s", size, address)
            return self.cables.run(*command, check=False).returncode == 0

        wait_for(is_answered, f"an answer from {address}", SLOW_PATIENCE)

    def echo_over_tcp(self, length: int) -> None:
        """To the far host and back; fails unless the same bytes return."""
        with self.cables.open_socket(socket.AF_INET, socket.SOCK_STREAM) as listener:
            listener.settimeout(SLOW_PATIENCE)
            listener.bind(("10.1.0.2", 0))
            listener.listen()
            self.guest.run(f"""
                ip netns exec far bash -c '
                    exec 3<>/dev/tcp/10.1.0.2/{listener.getsockname()[1]}
                    cat <&3 >/run/echo && cat /run/echo >&3' &>>{LOG} &
            """)
            connection, _ = listener.accept()
        with connection, connection.makefile("rb") as answer:
            connection.settimeout(SLOW_PATIENCE)
            connection.sendall(sent := os.urandom(length))
            connection.shutdown(socket.SHUT_WR)
            is_same = answer.read() == sent
        assert is_same

    def dataplane_pid(self) -> int:
        return int(self.guest.run("pgrep -x penstockd"))

    def describe(self) -> str:
        """For the report of a failure."""
        with suppress(OSError):
            return self.guest.run(f"tail -n 60 {LOG}; dmesg | tail -n 20") + self.guest.console()
        return self.guest.console()
