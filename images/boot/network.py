"""Where the inside and outside NICs lead: a LAN, an ISP, and two stock far ends.

    10.1.0.2 --lan-- Penstock --wan-- router ---- wireguard-go, 10.2.1.2
                                          `------ strongSwan, 10.2.2.2

The LAN's host and the router are the namespace `cables`, which has no way out. The far ends never
initiate.
"""

import hmac
from typing import Any

from boot.machine import LAN, WAN
from lab import addresses
from lab.bench import Bench, cable
from lab.dhcp import serve_dhcp
from lab.ipsec import IpsecTunnel
from lab.keys import KeyPair, text
from lab.stock import StockPeer
from lab.strongswan import StrongSwan
from lab.tunnel import Peer, Tunnel

CLOUD, CLOUDS_ROUTER = "203.0.113.1", "203.0.113.254"


class Network:
    def __init__(self, bench: Bench, seed: bytes) -> None:
        """The same seed gives the same keys."""

        def key(name: bytes) -> bytes:
            return hmac.digest(seed, name, "sha256")

        self.bench = bench
        self.cables, self.far = bench.host("cables"), bench.host("far")
        self._lay_cables()
        outside, router = addresses.GATEWAY_WAN[4], addresses.ROUTER[4]
        serve_dhcp(self.cables, bench.folder, WAN.name, outside, router=router)

        self._tunnel = Tunnel("wg0", addresses.GATEWAY_TUNNEL, keys=KeyPair(key(b"gateway")))
        endpoint = addresses.endpoint(addresses.remote(1)[4], addresses.LISTEN_PORT)
        prefixes = addresses.branch_prefix(1).both()
        self.peer = Peer(self._tunnel, 1, prefixes, endpoint, keys=KeyPair(key(b"peer")))
        self._tunnel.peers.append(self.peer)
        StockPeer(self.peer, self.far, bench.tunnel_name(), calls=None).start()
        self.ipsec = IpsecTunnel(2, CLOUD, key(b"psk")[:12].hex(), settings={"name": "cloud"})
        self._start_strongswan()

    def _lay_cables(self) -> None:
        cables, router = self.cables, addresses.remote(254)[4]
        cables.ip(*(f"tuntap add dev {nic.name} mode tap" for nic in (LAN, WAN)))
        cable(cables, "far", self.far, "eth0")
        cables.add_addresses(LAN.name, f"{addresses.HOST[4]}/24")
        cables.add_addresses(WAN.name, f"{addresses.ROUTER[4]}/24")
        cables.add_addresses("far", f"{router}/24")
        cables.ip(f"route add {addresses.branch_prefix(1)[4]} via {addresses.GATEWAY_LAN[4]}")
        cables.sysctl({f"ipv4/conf/{device}/forwarding": 1 for device in (WAN.name, "far")})
        self.far.add_addresses("eth0", f"{addresses.remote(1)[4]}/24")
        self.far.ip(f"route add default via {router}")

    def _start_strongswan(self) -> None:
        cloud = self.bench.host("cloud")
        cable(self.cables, "cloud", cloud, "eth0")
        self.cables.add_addresses("cloud", f"{CLOUDS_ROUTER}/24")
        self.cables.sysctl({"ipv4/conf/cloud/forwarding": 1})
        self.cables.ip(f"route add {addresses.branch_prefix(2)[4]} via {addresses.GATEWAY_LAN[4]}")
        cloud.add_addresses("eth0", f"{CLOUD}/24")
        cloud.ip(f"route add default via {CLOUDS_ROUTER}")
        strongswan = StrongSwan(cloud, self.bench.folder / "strongswan")
        strongswan.add(self.ipsec, CLOUD)
        strongswan.start()

    def wg_quick_file(self) -> str:
        """The appliance's end of the WireGuard tunnel."""
        return (
            f"[Interface]\nPrivateKey = {text(self._tunnel.keys.private)}\n"
            f"Address = {self._tunnel.address[4]}/24\nListenPort = {self._tunnel.listen_port}\n\n"
            f"[Peer]\nPublicKey = {text(self.peer.keys.public)}\nEndpoint = {self.peer.endpoint}\n"
            f"AllowedIPs = {addresses.branch_prefix(self.peer.number)[4]}\n"
        )

    def document(self) -> dict[str, Any]:
        """The configuration that brings both tunnels up."""
        lan = {"name": "lan", "zone": "inside", "addresses": [f"{addresses.GATEWAY_LAN[4]}/24"]}
        wan = {"name": "wan", "zone": "outside", "dhcp": True}
        return {
            "version": 1,
            "ports": [
                lan | {"device": f"pci:{LAN.address}"},
                wan | {"device": f"pci:{WAN.address}"},
            ],
            "wireguard": [self._tunnel.document()],
            "ipsec": [self.ipsec.document()],
        }
