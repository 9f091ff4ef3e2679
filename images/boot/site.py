"""The appliance in its network, with a management cable for DHCP, the browser and SSH."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from boot.machine import MANAGEMENT, write_disk
from boot.network import Network
from boot.server import Server
from guest.emulator import SLOW_PATIENCE
from guest.site import wait_calmly
from lab.api import Api
from lab.bench import Bench
from lab.dhcp import serve_dhcp
from lab.namespace import run

LEASED, MANAGER = "172.16.0.50", "172.16.0.2"


class Site(Network):
    server: Server

    def __init__(self, bench: Bench, image: Path) -> None:
        super().__init__(bench, secrets.token_bytes())
        self.image = image
        self.disk = write_disk(bench.folder / "disk", image)
        self.api = self.api_at(LEASED)
        self.figures: list[str] = []
        self._ssh_key = bench.folder / "ssh-key"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._ssh_key)
        self.ssh_public_key = self._ssh_key.with_suffix(".pub").read_text().strip()
        self.cables.ip(f"tuntap add dev {MANAGEMENT.name} mode tap")
        self.cables.add_addresses(MANAGEMENT.name, f"{MANAGER}/24")
        serve_dhcp(self.cables, bench.folder, MANAGEMENT.name, LEASED, seconds=86400)

    def api_at(self, address: str, token: str | None = None) -> Api:
        api = Api(self.cables, f"https://{address}", token)
        api.client.timeout = httpx.Timeout(SLOW_PATIENCE, connect=15)
        return api

    def document(self) -> dict[str, Any]:
        system = {"host_name": "branch", "ssh_keys": [self.ssh_public_key]}
        return super().document() | {"system": system}

    def power_on(self, gibibytes: int = 2, options: Sequence[str] = ()) -> None:
        self.server = Server(self.cables, self.disk, gibibytes=gibibytes, options=options)

    def note_time(self, what: str) -> None:
        self.figures.append(f"{self.server.seconds_on:4.0f} s from power-on to {what}")

    def reboot(self, gibibytes: int = 2) -> None:
        self.api.call("POST", "appliance/reboot")
        self.server.wait_until_off()
        self.power_on(gibibytes)

    def ask(self, path: str) -> Any:
        """None while there is no good answer."""
        with suppress(httpx.TransportError):
            if (reply := self.api.request("GET", path)).is_success:
                return reply.json()
        return None

    def wait_for_tunnel(self) -> None:
        def answers(host: str) -> bool:
            return not self.cables.run("ping", "-c1", "-W2", host, check=False).returncode

        wait_calmly(lambda: answers(self.peer.host[4]), "the WireGuard tunnel")
        wait_calmly(lambda: answers(self.ipsec.host[4]), "the IPsec tunnel")

    def wait_until_back(self, after: str) -> Any:
        """Unattended, and with no unit failed. Returns the appliance's state."""
        self.wait_for_tunnel()
        self.note_time(f"traffic in both tunnels, after {after}")
        wait_calmly(lambda: bool(self.ask("appliance")), "the api")
        self.wait_until_started()
        return self.api.get("appliance")

    def wait_until_started(self) -> None:
        def has_ssh() -> bool:
            with suppress(ChildProcessError):
                return self.ssh("hostname") == "branch"
            return False

        wait_calmly(has_ssh, "SSH")
        self.ssh("systemctl is-system-running --wait || ! systemctl --failed")

    def ssh(self, script: str, stdin: str = "") -> str:
        """Its host key must stay what it was at the first visit."""
        hosts = self._ssh_key.with_name("known-hosts")
        return run(
            *("ip", "netns", "exec", self.cables.name, "ssh", "-F", "none", "-i", self._ssh_key),
            *("-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", "-oConnectTimeout=30"),
            *(f"-oUserKnownHostsFile={hosts}", f"root@{LEASED}", script),
            stdin=stdin,
            seconds=SLOW_PATIENCE,
        ).stdout.strip()

    def describe(self) -> str:
        """For the report of a failure."""
        with suppress(ChildProcessError):
            return self.ssh("journalctl --boot --lines=150 --output=short-monotonic")
        return self.server.console[-8000:]
