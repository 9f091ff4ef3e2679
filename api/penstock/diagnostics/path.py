"""The way that the gateway's own packet takes, as far as the first hop or the tunnel's far end."""

from dataclasses import dataclass
from ipaddress import ip_address, ip_network

from penstock.config.blocks import host_block
from penstock.config.model import Document, IpsecConnection, Peer, Port, Tunnel
from penstock.config.prefixes.peers import peer_index
from penstock.config.problems import quote
from penstock.config.values import IPAddress
from penstock.errors import PenstockError
from penstock.host.commands import ip_json


@dataclass(frozen=True)
class Path:
    device: str  # in Linux
    way: Port | Tunnel | IpsecConnection | None  # None if the device is not Penstock's
    router: IPAddress | None = None
    peer: Peer | None = None

    def __str__(self) -> str:
        """Such as "through port lan"."""
        if isinstance(self.way, IpsecConnection):
            return f"through IPsec tunnel {self.way.name}"
        if isinstance(self.way, Tunnel):
            to_peer = f" to peer {quote(self.peer.name)}" if self.peer else ""
            return f"through tunnel {self.way.name}{to_peer}"
        if self.device == "lo":
            return "within the gateway"
        kind = "port" if self.way else "the host's own interface"
        return f"through {kind} {self.device}" + (f" via {self.router}" if self.router else "")


def find_path(
    document: Document, address: IPAddress, source: IPAddress | None, interface: str | None
) -> Path | None:
    """Asks Linux, so that routes which others have added count too. None if there is no route."""
    terms = [*(("from", str(source)) if source else ()), *(("oif", interface) if interface else ())]
    try:
        (route, *_) = ip_json("route", "get", str(address), *terms)
    except PenstockError:
        return None
    device, router = route["dev"], route.get("gateway") or route.get("via", {}).get("host")
    ways: list[Port | Tunnel | IpsecConnection]
    ways = [*document.ports, *document.wireguard, *document.ipsec]
    way = next((way for way in ways if way.name == device), None)
    if isinstance(way, Tunnel):
        return Path(device, way, peer=peer_index(way).peer_for(host_block(address)))
    source = source or ip_address(route.get("prefsrc", address))
    if isinstance(way, Port) and way.zone == "outside":
        way = _tunnel_protecting(document, source, address, is_on_link=not router) or way
    return Path(device, way, ip_address(router) if router else None)


def _tunnel_protecting(
    document: Document, source: IPAddress, address: IPAddress, *, is_on_link: bool
) -> IpsecConnection | None:
    """The dataplane turns an outside address's packets into it; see docs/ipsec.md."""
    for tunnel in document.ipsec:
        for local in (subnet for subnet in tunnel.local_subnets if source in subnet):
            for remote in (subnet for subnet in tunnel.remote_subnets if address in subnet):
                is_shadowed = is_on_link and remote != ip_network(address)
                if (local.prefixlen or remote.prefixlen) and not is_shadowed:
                    return tunnel
    return None


def has_answered_neighbour(device: str, address: IPAddress) -> bool:
    """Whether Linux has its MAC address, or the device needs none."""
    entries = ip_json("neighbour", "show", "to", str(address), "dev", device)
    return all("lladdr" in entry for entry in entries)
