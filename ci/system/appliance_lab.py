"""The appliance's own programs, on a folder for its root and veth pairs for its NICs.

RAUC is real but for `install`, which Debian's hands to a system service. systemctl takes notes.
"""

import os
import shutil
import signal
import subprocess

import httpx

from lab import build
from lab.api import Api
from lab.bench import cable
from lab.bundles import IMAGES, Signer
from lab.dhcp import serve_dhcp
from lab.namespace import run
from lab.wait import wait_for
from penstock.appliance.boot import Boot
from penstock.appliance.places import Places

LEASED, MANAGER = "172.16.0.50", "172.16.0.2"
VERSION = "1.0"


class ApplianceLab:
    def __init__(self, bench):
        self.bench, self.root = bench, bench.folder / "root"
        self.places = Places(self.root)
        self.box, self.inner = bench.namespace("box"), bench.host("management")
        self.machines = {card: bench.host(card) for card in ("eth0", "eth1", "eth2")}
        for card, machine in self.machines.items():
            cable(machine, "eth0", self.box, card)
            self.box.ip(f"link set {card} down")
        self.macs = {card: self.box.mac(card) for card in self.machines}
        self.manager = self.machines["eth1"]
        self.manager.add_addresses("eth0", f"{MANAGER}/24")
        self.signer = Signer(bench.folder, "builder")
        self.processes, self.token = {}, None
        self._lay_out_root()

    def _lay_out_root(self):
        places, tools = self.places, self.root / "bin"
        self.calls = self.root / "systemctl.log"
        installer = f'[ "$2" != install ] || exec cp "$3" {self.root}/other-slot'
        files = {
            places.release: VERSION,
            places.command_line: "rauc.slot=A",
            places.boot_record: run(
                IMAGES / "rootfs/usr/lib/penstock/first-boot-record", VERSION
            ).stdout,
            places.rauc_config: (IMAGES / "rootfs/etc/rauc/system.conf").read_text(),
            places.rauc_config.with_name("keyring.pem"): self.signer.certificate.read_text(),
            tools / "systemctl": f'#!/bin/sh\necho "$*" >>{self.calls}\n',
            tools / "rauc": f'#!/bin/sh\n{installer}\nexec {shutil.which("rauc")} "$@"\n',
            places.installer: f'#!/bin/sh\necho "install $*" >>{self.calls}\n',
            self.calls: "",
        }
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
        for folder in (places.upload.parent, places.management_namespace.parent, places.disks):
            folder.mkdir(parents=True)
        places.management_namespace.symlink_to(self.inner.path)
        self.environment = {"PATH": f"{tools}:{os.environ['PATH']}"}

    def command(self, name):
        return [build.PENSTOCK, "appliance", "--root", self.root, name]

    def serve_dhcp(self, card="eth1", address=LEASED, **options):
        return serve_dhcp(self.machines[card], self.bench.folder, "eth0", address, **options)

    def start(self, *names):
        for name in names or ("agent", "api"):
            namespace = self.inner if name == "api" else self.box
            command = ["unshare", "--uts", *self.command(name)]
            self.processes[name] = namespace.spawn(*command, env=self.environment)
        if not self.token:
            wait_for(self.places.state.joinpath("run/api.sock").exists, "the api")
            create = ["token", "create", "--state-dir", self.places.state, "--role", "admin", "lab"]
            self.token = run(build.PENSTOCK, *create).stdout.strip()
        self.local = Api(self.inner, "https://127.0.0.1", self.token)
        wait_for(lambda: answers(self.local, "appliance"), "the agent")

    def cut_power(self, command_line="rauc.slot=A"):
        """And leaves the machine as a boot finds it."""
        for namespace in (self.box, self.inner):
            namespace.kill_processes()
        for link in self.inner.show("link show"):
            if link["ifname"] != "lo":
                self.inner.ip(f"link set {link['ifname']} netns {self.box.name}")
        self.places.command_line.write_text(command_line)

    def restart_agent(self):
        self.processes["agent"].stop(signal.SIGKILL)
        self.start("agent")

    def reach(self, address=LEASED, card="eth1"):
        api = Api(self.machines[card], f"https://{address}", self.token)
        wait_for(lambda: answers(api, "appliance"), f"the api at {address}")

        # An address answers before the agent has set its route and noted the NIC.
        def is_noted():
            port = self.local.get("appliance")["management_port"]
            return port and any(own.startswith(f"{address}/") for own in port["addresses"])

        wait_for(is_noted, f"the agent to note {address}")
        return api

    def console(self):
        command = list(map(str, self.command("console")))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = os.environ | self.environment | {"PYTHONUNBUFFERED": "1"}
        return subprocess.Popen(command, env=environment, start_new_session=True, **pipes)

    @property
    def record(self):
        return Boot(self.places).record

    def describe(self):
        return "\n".join(process.output() for process in self.processes.values())


def answers(api, path):
    try:
        return api.request("GET", path, timeout=httpx.Timeout(30, connect=1)).is_success
    except httpx.TransportError:
        return False
