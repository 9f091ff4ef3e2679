"""What the far end of a tunnel must be told, worked out from the public document."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_interface

from pydantic import Field

from penstock.app.context import Visit
from penstock.config.model import Port, Zone
from penstock.config.topology import is_link_scoped
from penstock.config.values import Endpoint, IPAddress, IPInterface
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.views.changes import Outcome
from penstock.views.status import TunnelState
from penstock.wgquick.addressing import addresses_of
from penstock.wgquick.export import far_side_file, qr_code_svg

_KEEPALIVE_BEHIND_NAT = 25
_NO_ENDPOINT = (
    "The file has no Endpoint, as no outside port has an address yet. Once one has, or the tunnel"
    " has a public endpoint, put that in the file."
)
_LEASED = "The file's Endpoint is an address from DHCP. If that can change, use a host name."


class Export(View):
    file: str = Field(description="For wg-quick. After a dry run, empty.")
    qr_code_svg: str | None = Field(description="Only for a whole file, if it fits.")
    endpoint: str | None = Field(description="The file's; null if it has none.")
    warnings: list[str] = Field(description="What the file still lacks, or cannot rely on.")
    outcome: Outcome | None = None


def _routable(addresses: Iterable[IPInterface]) -> list[IPInterface]:
    return [address for address in addresses if not is_link_scoped(address)]


def _addresses_in(zone: Zone, ports: list[Port]) -> list[IPInterface]:
    return _routable(address for port in ports if zone in port.zones for address in port.addresses)


def inside_subnets(ports: list[Port]) -> list[str]:
    return list(dict.fromkeys(str(address.network) for address in _addresses_in("inside", ports)))


def leased_address(visit: Visit) -> IPAddress | None:
    leases = (port.lease for port in visit.agent.status.read().ports)
    return next((ip_interface(lease).ip for lease in leases if lease), None)


@dataclass(frozen=True)
class Gateway:
    """As the peers of one tunnel see it, unless they have choices of their own."""

    tunnel: Json
    state: TunnelState
    endpoint: str | None
    is_leased: bool
    subnets: list[str]

    @property
    def addresses(self) -> list[IPInterface]:
        return _routable(map(ip_interface, self.tunnel["addresses"]))

    def addresses_of(self, peer: Json) -> list[str]:
        return addresses_of(peer, self.addresses)


def read_gateway(visit: Visit, name: str) -> Gateway:
    tunnel, ports = visit.agent.document.entry(["wireguard", name]), visit.agent.document.ports()
    endpoint, fixed = tunnel.get("public_endpoint"), None
    if not endpoint:
        outside = _addresses_in("outside", ports)
        fixed = outside[0].ip if outside else None
    lease = None if endpoint or fixed else leased_address(visit)
    if address := fixed or lease:
        endpoint = str(Endpoint(address, tunnel["listen_port"]))
    return Gateway(
        tunnel, visit.agent.wireguard.state(name), endpoint, bool(lease), inside_subnets(ports)
    )


def _routes(visit: Visit, gateway: Gateway, peer: Json) -> list[str]:
    routes = [str(address.network) for address in gateway.addresses]
    routes += peer.get("file_subnets", gateway.subnets)
    if peer.get("file_other_branches"):
        routes += visit.agent.branches.merged_branch_networks(gateway.state.name, peer["name"])
    return list(dict.fromkeys(routes))


def export_of(
    visit: Visit, gateway: Gateway, peer: Json, private_key: str | None, preshared_key: str | None
) -> Export:
    endpoint, its_endpoint = peer.get("file_endpoint", gateway.endpoint), peer.get("endpoint")
    text = far_side_file(
        private_key=private_key,
        addresses=gateway.addresses_of(peer),
        dns=peer.get("file_dns", ()),
        gateway_public_key=gateway.state.public_key,
        preshared_key=preshared_key,
        endpoint=endpoint or gateway.tunnel["listen_port"],
        allowed_ips=_routes(visit, gateway, peer),
        # A peer that the gateway cannot initiate to has to keep the way open itself.
        persistent_keepalive=peer["persistent_keepalive"]
        if its_endpoint
        else _KEEPALIVE_BEHIND_NAT,
        listen_port=int(its_endpoint.rpartition(":")[2]) if its_endpoint else None,
        mtu=gateway.state.mtu,
        title=peer["name"],
    )
    is_leased = gateway.is_leased and "file_endpoint" not in peer
    return Export(
        file=text,
        qr_code_svg=qr_code_svg(text) if private_key and endpoint else None,
        endpoint=endpoint,
        warnings=[_LEASED] if is_leased else [] if endpoint else [_NO_ENDPOINT],
    )


def reply_with(export: Export, outcome: Outcome) -> Json:
    """Keys that were not applied are not given out."""
    withheld = {} if outcome.applied else {"file": "", "qr_code_svg": None}
    return export.model_dump() | withheld | {"outcome": outcome}
