"""What the far end of a tunnel must be told, worked out from the public document."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_interface, ip_network

from pydantic import Field

from penstock.app.context import Visit
from penstock.config.model import Port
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
_BEHIND_NAT = (
    "The file's Endpoint is the private address of a one-armed port. Unless the far side can reach"
    " that, have the firewall forward UDP port {} to it, and give the tunnel a public endpoint."
)


class Export(View):
    file: str = Field(description="For wg-quick. After a dry run, empty.")
    qr_code_svg: str | None = Field(description="Only for a whole file, if it fits.")
    endpoint: str | None = Field(description="The file's; null if it has none.")
    warnings: list[str] = Field(description="What the file still lacks, or cannot rely on.")
    outcome: Outcome | None = None


def _routable(addresses: Iterable[IPInterface]) -> list[IPInterface]:
    return [address for address in addresses if not is_link_scoped(address)]


def _leases(visit: Visit, ports: list[Port]) -> list[IPInterface]:
    states = visit.agent.status.read().ports if any(port.dhcp for port in ports) else []
    leases = {state.name: ip_interface(state.lease) for state in states if state.lease}
    return [leases[port.name] for port in ports if port.name in leases]


def inside_subnets(visit: Visit, ports: list[Port]) -> list[str]:
    """One arm may have its own from DHCP."""
    inside = [port for port in ports if "inside" in port.zones]
    addresses = [*(own for port in inside for own in port.addresses), *_leases(visit, inside)]
    return list(dict.fromkeys(str(address.network) for address in _routable(addresses)))


def leased_address(visit: Visit, ports: list[Port]) -> IPAddress | None:
    return next((lease.ip for lease in _leases(visit, ports)), None)


def is_behind_nat(visit: Visit, address: IPAddress, ports: list[Port]) -> bool:
    """Whether it is one arm's private address, which the site's firewall presumably translates."""
    arms = [port for port in ports if port.zone == "both"]
    addresses = [*(own for arm in arms for own in arm.addresses), *_leases(visit, arms)]
    return not address.is_global and any(own.ip == address for own in addresses)


@dataclass(frozen=True)
class Gateway:
    """As the peers of one tunnel see it, unless they have choices of their own."""

    tunnel: Json
    state: TunnelState
    endpoint: str | None
    warnings: list[str]  # about the endpoint
    subnets: list[str]

    @property
    def addresses(self) -> list[IPInterface]:
        return _routable(map(ip_interface, self.tunnel["addresses"]))

    @property
    def is_leased(self) -> bool:
        return _LEASED in self.warnings

    def addresses_of(self, peer: Json) -> list[str]:
        return addresses_of(peer, self.addresses)


def read_gateway(visit: Visit, name: str) -> Gateway:
    tunnel, ports = visit.agent.document.entry(["wireguard", name]), visit.agent.document.ports()
    endpoint = tunnel.get("public_endpoint")
    warnings: list[str] = []
    if not endpoint:
        endpoint, warnings = _own_endpoint(visit, ports, tunnel["listen_port"])
    state = visit.agent.wireguard.state(name)
    return Gateway(tunnel, state, endpoint, warnings, inside_subnets(visit, ports))


def _own_endpoint(
    visit: Visit, ports: list[Port], listen_port: int
) -> tuple[str | None, list[str]]:
    """With its warnings. An outside port's address comes before one arm's."""
    outside = [port for zone in ("outside", "both") for port in ports if port.zone == zone]
    fixed = next((own.ip for port in outside for own in _routable(port.addresses)), None)
    if not (address := fixed or leased_address(visit, ports)):
        return None, [_NO_ENDPOINT]
    warnings = [] if fixed else [_LEASED]
    if is_behind_nat(visit, address, ports):
        warnings.append(_BEHIND_NAT.format(listen_port))
    return str(Endpoint(address, listen_port)), warnings


def _around(endpoint: str | None, subnets: list[str]) -> Iterator[str]:
    """One arm's subnet holds its address, and wg-quick would route that into the tunnel itself."""
    host = None
    with suppress(ValueError):  # a name, or nothing
        host = ip_address((endpoint or "").rpartition(":")[0].strip("[]"))
    for subnet in map(ip_network, subnets):
        if host and host in subnet:
            yield from map(str, sorted(subnet.address_exclude(ip_network(host))))  # type: ignore[arg-type]
        else:
            yield str(subnet)


def _routes(visit: Visit, gateway: Gateway, peer: Json, endpoint: str | None) -> list[str]:
    routes = [str(address.network) for address in gateway.addresses]
    routes += peer.get("file_subnets", _around(endpoint, gateway.subnets))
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
        allowed_ips=_routes(visit, gateway, peer, endpoint),
        # A peer that the gateway cannot initiate to has to keep the way open itself.
        persistent_keepalive=peer["persistent_keepalive"]
        if its_endpoint
        else _KEEPALIVE_BEHIND_NAT,
        listen_port=int(its_endpoint.rpartition(":")[2]) if its_endpoint else None,
        mtu=gateway.state.mtu,
        title=peer["name"],
    )
    return Export(
        file=text,
        qr_code_svg=qr_code_svg(text) if private_key and endpoint else None,
        endpoint=endpoint,
        warnings=[] if "file_endpoint" in peer else gateway.warnings,
    )


def reply_with(export: Export, outcome: Outcome) -> Json:
    """Keys that were not applied are not given out."""
    withheld = {} if outcome.applied else {"file": "", "qr_code_svg": None}
    return export.model_dump() | withheld | {"outcome": outcome}
