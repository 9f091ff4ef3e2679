"""Each VPN as a gateway of `sites`, with its best ordinary settings."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives import hashes

from benchmark import usage
from benchmark.figures import Absent
from benchmark.programs import WIREGUARD_GO
from benchmark.sites import LAN, WAN, End, Starter
from lab import addresses, build, certificates
from lab.bench import Bench, wg_socket
from lab.gateway import Gateway
from lab.keys import text
from lab.namespace import Namespace, run
from lab.strongswan import CRYPTO_PLUGINS, StrongSwan, conf_text
from lab.tunnel import Peer, Tunnel
from lab.wait import wait_for

PENSTOCK = "Penstock, WireGuard"
RAW_ESP, ESP_IN_UDP = "Penstock, IPsec", "Penstock, IPsec in UDP"


class Vpn(NamedTuple):
    name: str
    settings: str
    start: Starter
    link_mtu: int = 1500


def _shared_secret(own: End, other: End) -> str:
    return own.keys.agree(other.keys.public).hex()


def _routing(_bench: Bench, own: End, other: End) -> None:
    own.route_in_linux()
    own.namespace.ip(f"route add {other.network} via {other.wan}")


def _gateway(bench: Bench, own: End, port_mtu: int, **settings: Any) -> Gateway:
    """Each of the two has half of the cores."""
    allowed = sorted(os.sched_getaffinity(0))
    half = max(len(allowed) // 2, 1)
    gateway = Gateway(bench, own.namespace, build.RELEASE_DATAPLANE, "auto")
    gateway.document["dataplane"] |= {
        "cores": allowed[:half] if own.calls else allowed[-half:],
        **settings,
    }
    gateway.add_port("lan", "inside", f"linux:{LAN}", [own.lan], port_mtu)
    gateway.add_port("wan", "outside", f"linux:{WAN}", [f"{own.wan}/24"], port_mtu)
    return gateway


def _launch(gateway: Gateway, own: End) -> None:
    gateway.write_config()
    gateway.launch()
    own.settle = gateway.wait_until_healthy


def penstock_wireguard(
    bench: Bench,
    own: End,
    other: End,
    mtu: int = 1420,
    idle: str = "adaptive",
    *,
    pinned: bool = True,
) -> None:
    gateway = _gateway(bench, own, max(mtu + 80, 1500), idle=idle)
    tunnel = Tunnel(bench.tunnel_name(), addresses.tunnel(own.number), mtu=mtu, keys=own.keys)
    endpoint = addresses.endpoint(other.wan, addresses.LISTEN_PORT) if own.calls else None
    tunnel.peers.append(Peer(tunnel, other.number, [other.network], endpoint, keys=other.keys))
    gateway.tunnels.append(tunnel)
    _launch(gateway, own)
    if not pinned:
        gateway.wait_until_healthy()
        for thread in usage.threads(own.namespace.pids()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread, os.sched_getaffinity(0))


def _penstock_ipsec(bench: Bench, own: End, other: End, *, in_udp: bool = False) -> None:
    gateway = _gateway(bench, own, 1500)
    gateway.document["ipsec"] = [
        {
            "name": "site",
            "remote": other.wan,
            "psk": _shared_secret(own, other),
            "initiate": own.calls,
            "force_nat_t": in_udp,
            "local_subnets": [own.network],
            "remote_subnets": [other.network],
        }
    ]
    _launch(gateway, own)


def _wireguard(
    add_device: Callable[[Namespace, str], None], bench: Bench, own: End, other: End
) -> None:
    device, namespace = bench.tunnel_name(), own.namespace
    own.route_in_linux()
    add_device(namespace, device)
    namespace.run(
        *("wg", "set", device, "private-key", "/dev/stdin", "listen-port", addresses.LISTEN_PORT),
        *("peer", text(other.keys.public), "allowed-ips", other.network),
        *("endpoint", addresses.endpoint(other.wan, addresses.LISTEN_PORT)),
        stdin=text(own.keys.private),
    )
    namespace.ip(f"link set dev {device} mtu 1420 up", f"route add {other.network} dev {device}")


def _wireguard_go_program() -> str:
    return os.environ.get("WIREGUARD_GO") or str(
        WIREGUARD_GO if WIREGUARD_GO.exists() else "wireguard-go"
    )


def _add_wireguard_go(namespace: Namespace, device: str) -> None:
    namespace.spawn(_wireguard_go_program(), "--foreground", device)
    wait_for(wg_socket(device).exists, "wireguard-go to start")


def _add_kernel_wireguard(namespace: Namespace, device: str) -> None:
    namespace.ip(f"link add {device} type wireguard")


def _strongswan(bench: Bench, own: End, other: End, *, in_kernel: bool) -> None:
    daemon = StrongSwan(own.namespace, bench.folder / f"strongswan-{own.number}")
    own.route_in_linux()  # the only route to the far site is the one that comes with an SA
    if in_kernel:
        daemon.settings["load"] = f"{CRYPTO_PLUGINS} kdf kernel-netlink socket-default vici"
    daemon.start()
    child = {
        "local_ts": own.network,
        "remote_ts": other.network,
        "esp_proposals": "aes128gcm16",
        "start_action": "start" if own.calls else "none",
    }
    connection = {
        "version": 2,
        "local_addrs": own.wan,
        "remote_addrs": other.wan,
        "proposals": "aes128gcm16-prfsha256-x25519",
        "local": {"auth": "psk"},
        "remote": {"auth": "psk"},
        "children": {"site": child},
    }
    secret = {"ike-site": {"secret": _shared_secret(own, other)}}
    daemon.load(conf_text({"connections": {"site": connection}, "secrets": secret}))


@cache
def _credentials(address: str) -> certificates.Credentials:
    return certificates.issue(address, address=address)


def _openvpn(bench: Bench, own: End, other: End) -> None:
    own.route_in_linux()
    file = bench.folder / f"openvpn-{own.number}.pem"
    file.write_text(_credentials(own.wan).pem + _credentials(own.wan).key_pem)
    process = own.namespace.spawn(
        *("openvpn", "--dev", "tun", "--local", own.wan, "--cert", file, "--key", file),
        *(
            ("--tls-client", "--remote", other.wan)
            if own.calls
            else ("--tls-server", "--dh", "none")
        ),
        *(
            "--peer-fingerprint",
            _credentials(other.wan).certificate.fingerprint(hashes.SHA256()).hex(":"),
        ),
        *("--ifconfig", addresses.tunnel(own.number)[4], addresses.tunnel(other.number)[4]),
        *("--route", other.network.partition("/")[0], "255.255.255.0"),
        *("--data-ciphers", "AES-128-GCM", "--tun-mtu", 1420, "--fast-io", "--txqueuelen", 1000),
        *("--sndbuf", 4 << 20, "--rcvbuf", 4 << 20),
    )

    def listening() -> bool:
        process.require_running()
        return "link local" in process.output()

    wait_for(listening, "OpenVPN to start")


def _version(*command: object) -> str:
    said = run(*command, check=False)
    found = re.search(r"\d+\.\d+\.\d+", said.stdout + said.stderr)
    return found[0] if found else "of unknown version"


def _kernel_takes(command: str) -> bool:
    with Bench() as bench:
        return bench.namespace("probe").run("ip", *command.split(), check=False).returncode == 0


def _largest_socket_buffer() -> str:
    return Path("/proc/sys/net/core/rmem_max").read_text().strip()


def line_up() -> Iterator[Vpn | Absent]:
    """Plain routing comes first."""
    strongswan = f"strongSwan {(build.BUILD / 'strongswan/packages.stamp').read_text().strip()}"
    yield Vpn("Plain routing", "Linux, with no tunnel", _routing)
    yield Vpn(
        PENSTOCK, "linux: ports, auto mode on half of the cores at each end", penstock_wireguard
    )
    yield Vpn(RAW_ESP, "likewise; AES-128-GCM, raw ESP", _penstock_ipsec)
    yield Vpn(ESP_IN_UDP, "likewise, with force_nat_t", partial(_penstock_ipsec, in_udp=True))
    yield Vpn(
        "wireguard-go",
        f"{_version(_wireguard_go_program(), '--version')}, with the offloads that it finds",
        partial(_wireguard, _add_wireguard_go),
    )
    yield Vpn(
        "strongSwan",
        f"{strongswan}, kernel-libipsec, AES-128-GCM",
        partial(_strongswan, in_kernel=False),
    )
    yield Vpn(
        "OpenVPN",
        f"{_version('openvpn', '--version')}, UDP, AES-128-GCM, fast-io, socket buffers of"
        f" at most {_largest_socket_buffer()} bytes; DCO if the kernel has it",
        _openvpn,
    )
    if _kernel_takes("link add wg0 type wireguard"):
        yield Vpn("Kernel WireGuard", "its defaults", partial(_wireguard, _add_kernel_wireguard))
    else:
        yield Absent("Kernel WireGuard", "this kernel has no WireGuard.")
    state = "src 192.0.2.1 dst 192.0.2.2 proto esp spi 256 mode tunnel"
    if _kernel_takes(f"xfrm state add {state} aead rfc4106(gcm(aes)) 0x{'1' * 40} 128"):
        yield Vpn(
            "Kernel IPsec", f"{strongswan}, AES-128-GCM", partial(_strongswan, in_kernel=True)
        )
    else:
        yield Absent("Kernel IPsec", "this kernel has no ESP with AES-GCM.")
