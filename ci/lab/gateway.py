"""`penstock serve` in a namespace, and what can be read from it."""

import json
import re
import secrets
import signal
import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx
from click.testing import CliRunner

from lab import build
from lab.api import Api
from lab.bench import Bench
from lab.ipsec import IpsecTunnel
from lab.namespace import Namespace
from lab.process import Process, held_still
from lab.tunnel import Tunnel
from lab.wait import PATIENCE, wait_for
from penstock.cli.main import main
from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.state import StateDirectory

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:")
REFUSED_CALL = "refused system call"
FILE_NOT_IN_FORCE = "but so has the running configuration"
PROBE_SECONDS = 1.5  # for which /healthz waits for the dataplane


class Gateway:
    """Fill in `document`, `tunnels` and `ipsec`, then `start`."""

    process: Process

    def __init__(self, bench: Bench, namespace: Namespace, dataplane: Path, mode: str) -> None:
        self.namespace = namespace
        self.command = build.PENSTOCK
        self.dataplane = dataplane
        self.listen = ("127.0.0.1", 8080)
        self.document: dict[str, Any] = {
            "version": 1,
            "dataplane": {"mode": mode},
            "ports": [],
            "routes": [],
        }
        self.tunnels: list[Tunnel] = []
        self.ipsec: list[IpsecTunnel] = []
        folder = bench.folder / f"gateway-{secrets.token_hex(3)}"
        folder.mkdir()
        self.config_file = folder / "config.yaml"
        self.state_dir = folder / "state"
        self.expected_pid: int | None = None  # the dataplane's, while it ought to be running
        self.file_may_conflict = False  # with changes that were made while it ran
        self._runs: list[Process] = []

    def add_port(self, name: str, zone: str, device: str, addresses: list[str], mtu: int) -> None:
        self.document["ports"].append(
            {"name": name, "zone": zone, "device": device, "addresses": addresses, "mtu": mtu}
        )

    def write_config(self) -> None:
        document = {**self.document, "wireguard": [tunnel.document() for tunnel in self.tunnels]}
        if self.ipsec:
            document["ipsec"] = [tunnel.document() for tunnel in self.ipsec]
        self.config_file.write_text(json.dumps(document, indent=2))

    def launch(self, *wrapper: str, stored: bool = False) -> Process:
        """Runs on the config file as it is, or on the stored revision, and does not wait."""
        self.process = self.namespace.spawn(
            *wrapper,
            *(self.command, "serve", *(() if stored else ("--config", self.config_file))),
            *("--state-dir", self.state_dir, "--listen", "{}:{}".format(*self.listen)),
            env={"PENSTOCKD": str(self.dataplane), "UBSAN_OPTIONS": "print_stacktrace=1"},
        )
        self._runs.append(self.process)
        return self.process

    def start(self) -> None:
        self.write_config()
        self.launch()
        self.wait_until_healthy()

    def start_stored(self) -> None:
        self.launch(stored=True)
        self.wait_until_healthy()

    def token(self, role: str = "admin") -> str:
        """By the command, but in this process, which has imported what it needs already."""
        options = f"--state-dir={self.state_dir}", f"--role={role}", f"lab {role}"
        result = CliRunner().invoke(main, ["token", "create", *options], catch_exceptions=False)
        if result.exit_code != 0:
            raise ChildProcessError(f"penstock token create failed:\n{result.output}")
        return result.stdout.strip()

    @cached_property
    def api(self) -> Api:
        """As an admin, from the gateway's own machine."""
        return Api(self.namespace, self.url, self.token())

    @property
    def url(self) -> str:
        host, port = self.listen
        scheme = "http" if host == "127.0.0.1" else "https"
        return f"{scheme}://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"

    def wait_until_healthy(self) -> None:
        def healthy() -> bool:
            self.process.require_running()
            return self.health() == HTTPStatus.OK

        wait_for(healthy, "the gateway to be healthy", 2 * PATIENCE)
        self.expected_pid = self.dataplane_pid()

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        self.expected_pid = None
        return self.process.stop(signal_number)

    def kill(self) -> None:
        """SIGKILL for everything in the namespace."""
        self.expected_pid = None
        self.namespace.kill_processes()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds the dataplane still, and the agent too, which would take it for hung."""
        assert self.expected_pid is not None
        with held_still(self.process.pid), held_still(self.expected_pid):
            yield

    def health(self) -> int | None:
        """The HTTP status of /healthz, or None if nothing answers.

        It asks again if the gateway's probe may have timed out, as on a loaded machine.
        """

        def in_time() -> int | None:
            began = time.monotonic()
            status = Api(self.namespace, self.url).request("GET", "/healthz").status_code
            is_sure = status == HTTPStatus.OK or time.monotonic() - began < PROBE_SECONDS
            return status if is_sure else None

        with suppress(httpx.TransportError, TimeoutError):
            return wait_for(in_time, "the dataplane to answer in time")
        return None

    def dataplane_pid(self) -> int | None:
        """Of whoever listens on the control socket."""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            # Not settimeout, with which connecting fails at once while the backlog is full.
            patience = struct.pack("ll", int(PATIENCE), 0)
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, patience)
            probe.connect(str(StateDirectory(self.state_dir).control_socket))
            credentials = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int.from_bytes(credentials[:4], "little")
        return None

    def route_table(self, device: str) -> str:
        """The Linux table of the zone that this TAP or TUN interface is in."""
        routes = self.namespace.show(f"route show table all dev {device}")
        (table,) = {route.get("table", "main") for route in routes} - {"main", "local"}
        return str(table)

    def status(self) -> dict[str, Any]:
        return dict(DataplaneClient(self.state_dir).request("status"))

    def telemetry(self, *, keep_peaks: bool = True) -> dict[str, Any]:
        """While the agent runs, its sampler takes the queues' peaks up to five times a second."""
        return dict(DataplaneClient(self.state_dir).request("telemetry", keep_peaks=keep_peaks))

    def ipsec_state(self, name: str) -> dict[str, Any]:
        return dict(self.api.get(f"ipsec/{name}")["state"])

    def wait_for_ipsec(self, name: str, reason: str | None = None) -> dict[str, Any]:
        """Its state, once it is up, or down for that reason."""
        state: dict[str, Any] = {}

        def has_come() -> bool:
            state.update(self.ipsec_state(name))
            return bool(state["reason"] == reason if reason else state["up"] and state["children"])

        try:
            wait_for(has_come, name, 2 * PATIENCE)
        except TimeoutError:
            raise AssertionError(f"{name} is not {reason or 'up'}: {state}") from None
        return state

    def drops(self) -> Counter[str]:
        return Counter(self.status()["drops"])

    @contextmanager
    def dropping(self, reason: str, count: int = 1, *, or_more: bool = False) -> Iterator[None]:
        """Waits until the block's packets have been dropped, and for this reason."""
        before = self.drops()
        if reason not in before:
            raise LookupError(f"There is no drop reason {reason}.")
        yield
        with suppress(TimeoutError):
            wait_for(lambda: (self.drops() - before)[reason] >= count, reason)
        counted = self.drops() - before
        if counted[reason] < count or (counted[reason] > count and not or_more):
            raise AssertionError(f"Expected {count} of {reason}; counted {dict(counted)}.")

    def output(self) -> str:
        return "".join(run.output() for run in self._runs)

    def describe(self) -> str:
        """For the report of a failure."""
        try:
            status = self.status()
        except DataplaneError as error:
            return f"{self.output()}\nNo status: {error}"
        status["drops"] = dict(+Counter(status["drops"]))
        return f"{self.output()}\n{status}"

    def check(self, *, may_hold_packets: bool = False) -> None:
        """Fails after a sanitizer's report, a restart, an uncounted packet or a leaked buffer."""
        if SANITIZER_REPORT.search(self.output()):
            raise AssertionError(f"A sanitizer has reported:\n{self.output()}")
        if REFUSED_CALL in self.output():
            raise AssertionError(f"control/sandbox.c lacks a call:\n{self.output()}")
        if FILE_NOT_IN_FORCE in self.output() and not self.file_may_conflict:
            raise AssertionError(f"The test's edit of the file is not in force:\n{self.output()}")
        if self.expected_pid is None:
            return
        self.process.require_running()
        if self.dataplane_pid() != self.expected_pid:
            raise AssertionError(f"The dataplane has ended:\n{self.process.output()}")

        def balanced() -> bool:
            status = self.status()
            packets = status["packets"]
            held: int = packets["received"] + packets["created"]
            held -= packets["transmitted"] + packets["consumed"] + packets["dropped"]
            return (
                packets["dropped"] == sum(status["drops"].values())
                and status["buffers"]["in_use"] == held
                and (may_hold_packets or held == 0)
            )

        try:
            wait_for(balanced, "the counters to balance")
        except TimeoutError:
            raise AssertionError(f"The counters do not balance: {self.status()}") from None
