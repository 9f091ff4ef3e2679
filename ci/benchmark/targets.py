"""Penstock as the load generator's target: on this machine, or at the far end of two cables."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from benchmark import esp, vpp
from benchmark.contest import OWN
from benchmark.figures import FAILURES, Absent, Condition, UnavailableError
from benchmark.generator import ESP_CIPHER, Cores, Plan, Running, Target
from benchmark.topology import PORTS, memif_socket, two_port_gateway
from lab import addresses
from lab.bench import Bench
from lab.tunnel import Peer, Tunnel


def _tunnel(name: str, plan: Plan) -> Tunnel:
    tunnel = Tunnel(name, addresses.GATEWAY_TUNNEL, mtu=plan.mtu, keys=plan.keys)
    for number, (keys, prefix) in enumerate(plan.prefixes()):
        tunnel.peers.append(Peer(tunnel, number, [prefix], keys=keys))
    return tunnel


class Local:
    """One polling core, and two memif ports."""

    name = OWN

    def serves(self, plan: Plan) -> bool:
        return True

    @contextmanager
    def running(self, plan: Plan, cores: Cores) -> Iterator[Running]:
        with Bench() as bench:
            gateway = two_port_gateway(bench, "memif", "single")
            gateway.document["dataplane"] |= {"cores": [cores.gateway], "idle": "poll"}
            for port in gateway.document["ports"]:
                port["mtu"] = plan.port_mtu
            gateway.tunnels[0] = _tunnel(gateway.tunnels[0].name, plan)
            if plan.is_esp:
                gateway.tunnels.clear()
                gateway.ipsec.append(esp.tunnel())
            gateway.write_config()
            gateway.launch("taskset", "--cpu-list", str(cores.others))
            gateway.wait_until_healthy()
            lan, wan = (str(memif_socket(gateway, port)) for port in PORTS)
            with esp.installed(gateway, ESP_CIPHER) if plan.is_esp else nullcontext() as sas:
                yield Running(lan, wan, gateway.telemetry, sas)
            gateway.stop()


class Remote:
    """Its operator starts it, on a file that is written here."""

    name = OWN

    def __init__(self, own: tuple[str, str], gateways: tuple[str, str], file: Path) -> None:
        self._own, self._gateways, self._file = own, gateways, file
        self._in_force: Plan | None = None

    def serves(self, plan: Plan) -> bool:
        """Its SAs cannot be put in from here, and its NICs have rings of their own."""
        return not plan.is_esp and not plan.is_cold

    @contextmanager
    def running(self, plan: Plan, cores: Cores) -> Iterator[Running]:
        if plan is not self._in_force:
            ports = [
                {
                    "name": name,
                    "zone": zone,
                    "device": device,
                    "addresses": own.on_link(),
                    "mtu": plan.port_mtu,
                }
                for (name, (zone, own)), device in zip(PORTS.items(), self._gateways, strict=True)
            ]
            tunnels = [_tunnel("bench", plan).document()]
            document = {
                "version": 1,
                "dataplane": {"idle": "poll"},
                "ports": ports,
                "wireguard": tunnels,
            }
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps(document, indent=2))
            click.prompt(
                f"Put {self._file} in force on the gateway, then press Enter",
                default="",
                show_default=False,
            )
            self._in_force = plan
        yield Running(*self._own)


def targets_for(remote: Remote | None) -> tuple[list[Target], list[Absent | Condition]]:
    """Penstock comes first. With them, what is to be said of the rival."""
    if remote:
        return [remote], [Condition("Gateway", "on another machine, over NICs")]
    try:
        return [Local(), *map(vpp.Vpp, vpp.ENGINES)], [Condition("VPP", vpp.description())]
    except (UnavailableError, *FAILURES) as error:
        return [Local()], [Absent("VPP", str(error))]
