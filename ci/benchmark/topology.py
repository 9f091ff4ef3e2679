"""The gateway under measurement: the release build, with two ports and one tunnel."""

import secrets
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

from lab import addresses, build
from lab.bench import Bench, cable
from lab.gateway import Gateway
from lab.tunnel import Peer, Tunnel
from lab.wait import wait_for

PORTS = {"lan": ("inside", addresses.GATEWAY_LAN), "wan": ("outside", addresses.GATEWAY_WAN)}
# As wgload has them.
TUNNEL_NET, ROUTED_NET = "10.2.0.0/16", "10.3.0.0/16"
RIG_WAN = addresses.wan(2)[4]


def memif_socket(gateway: Gateway, port: str) -> Path:
    return gateway.config_file.with_name(f"{port}.sock")


def two_port_gateway(bench: Bench, kind: str, mode: str) -> Gateway:
    """`kind` is `linux` or `memif`. It has no peers yet, and is not started."""
    gateway = Gateway(bench, bench.namespace("gateway"), build.RELEASE_DATAPLANE, mode)
    for port, (zone, own) in PORTS.items():
        if kind == "linux":
            cable(bench.host(port), "eth0", gateway.namespace, f"eth-{port}")
            device = f"linux:eth-{port}"
        else:
            device = f"memif:{memif_socket(gateway, port)}"
        gateway.add_port(port, zone, device, own.on_link(), 1500)
    gateway.tunnels.append(Tunnel(bench.tunnel_name(), addresses.GATEWAY_TUNNEL))
    return gateway


def connect_memif_clients(bench: Bench, gateway: Gateway) -> None:
    """A port without a client has nothing to poll, which would flatter a quiet gateway."""
    clients = [
        bench.host(port).spawn(build.MEMIF_BRIDGE, memif_socket(gateway, port), "tap0")
        for port in PORTS
    ]

    def connected() -> bool:
        for client in clients:
            client.require_running()
        return all(port["link_up"] for port in gateway.status()["ports"])

    wait_for(connected, "the memif clients to connect")


def idle_peers(tunnel: Tunnel, count: int) -> list[Peer]:
    """As for remote access: an address in each family, a preshared key and no endpoint."""
    first_number = 1000  # the lab's address plan has the lower ones
    return [
        Peer(
            tunnel,
            number,
            [
                f"{IPv4Address('10.128.0.0') + number}/32",
                f"{IPv6Address('fd00:128::') + number}/128",
            ],
            preshared_key=secrets.token_bytes(32),
        )
        for number in range(first_number, first_number + count)
    ]


def idle_tunnels(count: int) -> list[Tunnel]:
    """With no address and no peer."""
    bare: dict[str, object] = {"addresses": []}
    return [
        Tunnel(f"idle{n}", addresses.branch(1, 1), 20_000 + n, settings=bare) for n in range(count)
    ]
