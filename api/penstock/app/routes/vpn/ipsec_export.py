"""The file for the far end of an IPsec tunnel."""

from pydantic import Field

from penstock.app.context import ThisVisit, Visit
from penstock.app.far_side import is_behind_nat, leased_address
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.routes.vpn.ipsec import IpsecName
from penstock.config.model import Document, IpsecConnection
from penstock.config.prefixes.outside import Outside
from penstock.config.problems import ConfigError, Problem
from penstock.config.values import Host, IPAddress
from penstock.ipsec.ike.identity_text import subject_of
from penstock.swanctl.export import (
    ADDRESS_PLACEHOLDER,
    Gateway,
    far_side_file,
    far_side_initiates,
)
from penstock.views import View

router = make_router("export")

_NO_ADDRESS = (
    "The far side must initiate, but no outside port has an address yet. Once one has, put it in"
    f" the file in place of {ADDRESS_PLACEHOLDER}."
)
_BEHIND_NAT = (
    "The file has the private address of a one-armed port. Unless the far side can reach that, have"
    " the firewall forward UDP ports 500 and 4500 to it, and export with the public address."
)


class IpsecExportOptions(Form):
    gateway_address: Host | None = Field(
        default=None,
        description="Where the far end reaches this gateway, if not at the tunnel's own address:"
        " behind NAT, the public one.",
    )


class IpsecExport(View):
    file: str = Field(description="For strongSwan's swanctl.")
    gateway_address: str | None = Field(description="As in the file, for another vendor's form.")
    gateway_id: str
    psk: str | None
    warnings: list[str] = Field(description="What the file still lacks.")


def _own_address(visit: Visit, tunnel: IpsecConnection) -> IPAddress | None:
    ports, routes = visit.agent.document.entries("ports"), visit.agent.document.entries("routes")
    network = Document.model_validate({"version": 1, "ports": ports, "routes": routes})
    return Outside(network).address_for(tunnel) or leased_address(visit, network.ports)


def _gateway(visit: Visit, tunnel: IpsecConnection, public: IPAddress | str | None) -> Gateway:
    own = _own_address(visit, tunnel)
    subject = tunnel.certificate and subject_of(tunnel.certificate)
    if not (identity := tunnel.local_id or subject or own):
        cause = "is needed in the tunnel, as no outside port has an address to stand for it"
        raise ConfigError([Problem(("local_id",), cause)])
    return Gateway(public or own, str(identity))


def read_ipsec(visit: Visit, name: str) -> IpsecConnection:
    return IpsecConnection.model_validate(visit.agent.secrets.ipsec_tunnel(name))


def ipsec_export_of(
    visit: Visit, tunnel: IpsecConnection, options: IpsecExportOptions | None
) -> IpsecExport:
    gateway = _gateway(visit, tunnel, options.gateway_address if options else None)
    warnings = [_NO_ADDRESS] if far_side_initiates(tunnel) and not gateway.address else []
    address, ports = gateway.address, visit.agent.document.ports()
    if isinstance(address, IPAddress) and is_behind_nat(visit, address, ports):
        warnings.append(_BEHIND_NAT)
    return IpsecExport(
        file=far_side_file(tunnel, gateway),
        gateway_address=str(gateway.address) if gateway.address else None,
        gateway_id=gateway.identity,
        psk=tunnel.psk.get_secret_value() if tunnel.psk else None,
        warnings=warnings,
    )


@router.post("/ipsec/{name}/export", openapi_extra=needs("operator"))
def export_ipsec(
    name: IpsecName, visit: ThisVisit, body: IpsecExportOptions | None = None
) -> IpsecExport:
    """The far end's swanctl.conf, with the pre-shared key but never a private key."""
    tunnel = read_ipsec(visit, name)
    visit.detail = f"The file of IPsec tunnel '{tunnel.name}'"
    return ipsec_export_of(visit, tunnel, body)
