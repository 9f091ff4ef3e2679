"""What the far end of a tunnel must be told, worked out from the public document."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_interface

from pydantic import Field

from penstock.app.context import Visit
from penstock.config.topology import is_link_scoped
from penstock.config.values import Endpoint, IPAddress, IPInterface
from penstock.revisions.vault import Json
from penstock.views import Outcome, View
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


def _addresses(entries: Sequence[Json]) -> list[IPInterface]:
    found = (ip_interface(text) for entry in entries for text in entry["addresses"])
    return [address for address in found if not is_link_scoped(address)]


def inside_subnets(ports: list[Json]) -> list[str]:
    inside = _addresses([port for port in ports if port["zone"] != "outside"])
    return list(dict.fromkeys(str(address.network) for address in inside))


def leased_address(visit: Visit) -> IPAddress | None:
    leases = (port["lease"] for port in visit.agent.call("status")["ports"])
    return next((ip_interface(lease).ip for lease in leases if lease), None)


@dataclass(frozen=True)
class Gateway:
    """As the peers of one tunnel see it, unless they have choices of their own."""

    tunnel: Json
    endpoint: str | None
    is_leased: bool
    subnets: list[str]

    def addresses_of(self, peer: Json) -> list[str]:
        return addresses_of(peer, _addresses([self.tunnel]))


def read_gateway(visit: Visit, name: str) -> Gateway:
    tunnel, ports = (
        visit.agent.call("read", path=path)["value"] for path in (["wireguard", name], ["ports"])
    )
    endpoint, fixed = tunnel.get("public_endpoint"), None
    if not endpoint:
        outside = _addresses([port for port in ports if port["zone"] != "inside"])
        fixed = outside[0].ip if outside else None
    lease = None if endpoint or fixed else leased_address(visit)
    if address := fixed or lease:
        endpoint = str(Endpoint(address, tunnel["listen_port"]))
    return Gateway(tunnel, endpoint, bool(lease), inside_subnets(ports))


def _routes(visit: Visit, gateway: Gateway, peer: Json) -> list[str]:
    routes = [str(address.network) for address in _addresses([gateway.tunnel])]
    routes += peer.get("file_subnets", gateway.subnets)
    if peer.get("file_other_branches"):
        names = {"tunnel": gateway.tunnel["name"], "peer": peer["name"]}
        routes += visit.agent.call("merged_branch_networks", **names)
    return list(dict.fromkeys(routes))


def export_of(
    visit: Visit, gateway: Gateway, peer: Json, private_key: str | None, preshared_key: str | None
) -> Export:
    endpoint, its_endpoint = peer.get("file_endpoint", gateway.endpoint), peer.get("endpoint")
    text = far_side_file(
        private_key=private_key,
        addresses=gateway.addresses_of(peer),
        dns=peer.get("file_dns", ()),
        gateway_public_key=gateway.tunnel["state"]["public_key"],
        preshared_key=preshared_key,
        endpoint=endpoint or gateway.tunnel["listen_port"],
        allowed_ips=_routes(visit, gateway, peer),
        # A peer that the gateway cannot initiate to has to keep the way open itself.
        persistent_keepalive=peer["persistent_keepalive"]
        if its_endpoint
        else _KEEPALIVE_BEHIND_NAT,
        listen_port=int(its_endpoint.rpartition(":")[2]) if its_endpoint else None,
        mtu=gateway.tunnel["mtu"],
        title=peer["name"],
    )
    is_leased = gateway.is_leased and "file_endpoint" not in peer
    return Export(
        file=text,
        qr_code_svg=qr_code_svg(text) if private_key and endpoint else None,
        endpoint=endpoint,
        warnings=[_LEASED] if is_leased else [] if endpoint else [_NO_ENDPOINT],
    )


def reply_with(export: Export, outcome: Json) -> Json:
    """Keys that were not applied are not given out."""
    withheld = {} if outcome["applied"] else {"file": "", "qr_code_svg": None}
    return export.model_dump() | withheld | {"outcome": outcome}
