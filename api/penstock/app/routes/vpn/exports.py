"""Keys, and the files for the far ends of tunnels."""

from dataclasses import replace
from http import HTTPStatus
from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse
from pydantic import Field, TypeAdapter

from penstock.app.context import ThisVisit
from penstock.app.editing import UNCONFIRMED, ThisEditor
from penstock.app.far_side import Export, export_of, read_gateway, reply_with
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.routes.vpn.tunnels import TunnelName
from penstock.channel.client import AgentError
from penstock.config.keys import (
    generate_preshared_key,
    generate_private_key,
    generate_psk,
    public_key_of,
)
from penstock.config.model import MAX_ADDRESSES, CommaList, NameServers
from penstock.config.problems import Problem, quote
from penstock.config.values import HostAndPort, Name, Number, Prefix, PublicKey, Text, TunnelAddress
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.wgquick.addressing import fields_as_typed
from penstock.wgquick.branches import MAX_OFFERED, BranchNetworks
from penstock.wgquick.choices import PEER_FIELDS, as_peer_fields

router = make_router("export")

_PREFIX: TypeAdapter[Prefix] = TypeAdapter(Prefix)


def _with_host_bits(text: str) -> str:
    _PREFIX.validate_python(text)
    return text


ForPeer = Annotated[str, Query(description="The peer whose file it is, if it exists yet.")]


class Keys(View):
    private_key: str
    public_key: str
    preshared_key: str
    psk: str = Field(description="For an IPsec tunnel.")


class FarSide(View):
    endpoint: str | None = Field(description="Null while no outside port has an address.")
    is_leased: bool = Field(description="The endpoint is an address from DHCP.")
    subnets: list[str] = Field(description="Those of the inside ports.")
    addresses: list[str] = Field(description="The peer's, as in its file.")


class ExportOptions(Form):
    gateway_endpoint: HostAndPort | None = Field(
        default=None,
        description="Left out: the peer's `file_endpoint`, the tunnel's `public_endpoint`, or an"
        " outside address.",
    )
    subnets: CommaList[Prefix] | None = Field(
        default=None,
        description="What the far end reaches, beside the tunnel's own subnet. Left out: the"
        " peer's `file_subnets`, or the subnets of the inside ports.",
    )
    other_branches: bool | None = Field(
        default=None, description="Left out: the peer's `file_other_branches`."
    )
    dns: NameServers | None = Field(default=None, description="Left out: the peer's `file_dns`.")

    def as_peers_fields(self) -> Json:
        given = self.model_dump(mode="json", include=set(PEER_FIELDS), exclude_none=True)
        return as_peer_fields(given)


class PeerToExport(ExportOptions):
    name: Name


class NewPeer(ExportOptions):
    name: Name
    addresses: CommaList[TunnelAddress] = Field(
        default=[],
        max_length=MAX_ADDRESSES,
        description="Its own in the tunnel. Each also becomes an allowed IP, for that one host.",
    )
    allowed_ips: CommaList[Annotated[str, Text(_with_host_bits, "prefix")]] = Field(
        default=[],
        description="A host of the tunnel's subnet with a length, such as `10.99.0.9/24`, counts as"
        " one of `addresses`.",
    )
    endpoint: HostAndPort | None = None
    persistent_keepalive: Number = Field(default=0, ge=0, le=65535)
    public_key: PublicKey | None = Field(
        default=None, description="If it has keys already. Its file then has a gap for one."
    )
    with_preshared_key: bool = True


@router.post("/keys/export", openapi_extra=needs("operator"))
def generate_keys() -> Keys:
    """A new key pair and a preshared key for WireGuard, and a key for IPsec. None is stored."""
    private = generate_private_key()
    return Keys(
        private_key=private,
        public_key=public_key_of(private),
        preshared_key=generate_preshared_key(),
        psk=generate_psk(),
    )


@router.get("/wireguard/{tunnel}/far-side", openapi_extra=needs("viewer"))
def get_far_side(tunnel: TunnelName, visit: ThisVisit, peer: ForPeer = "") -> FarSide:
    """What a peer's file says unless something else is chosen."""
    gateway, addresses = read_gateway(visit, tunnel), []
    if peer:
        entry = visit.agent.document.entry(["wireguard", tunnel, "peers", peer])
        addresses = gateway.addresses_of(entry)
    return FarSide(
        endpoint=gateway.endpoint,
        is_leased=gateway.is_leased,
        subnets=gateway.subnets,
        addresses=addresses,
    )


@router.get("/wireguard/{tunnel}/branches", openapi_extra=needs("viewer"))
def list_branch_networks(
    tunnel: TunnelName,
    visit: ThisVisit,
    peer: ForPeer = "",
    search: Annotated[str, Query(max_length=200, description="Text in a name or prefix.")] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_OFFERED)] = 100,
) -> BranchNetworks:
    """The networks behind the other peers and the IPsec tunnels, to offer for a peer's file."""
    return visit.agent.branches.branch_networks(tunnel, peer, search, limit)


@router.post("/wireguard/{tunnel}/export", openapi_extra=needs("operator"))
def export_peer(tunnel: TunnelName, body: PeerToExport, visit: ThisVisit) -> Export:
    """A peer's own file, with its preshared key, and a gap for its private key. The options hold
    for this file only."""
    visit.detail = f"The file of peer {quote(body.name)}"
    peer = visit.agent.document.entry(["wireguard", tunnel, "peers", body.name])
    preshared_key = visit.agent.secrets.preshared_key(tunnel, body.name)
    gateway = read_gateway(visit, tunnel)
    return export_of(visit, gateway, peer | body.as_peers_fields(), None, preshared_key)


@router.post(
    "/wireguard/{tunnel}/export/new-peer",
    status_code=201,
    response_model=Export,
    responses=UNCONFIRMED,
    openapi_extra=needs("operator"),
)
def export_new_peer(tunnel: TunnelName, body: NewPeer, editor: ThisEditor) -> JSONResponse:
    """Adds a peer with new keys, and gives its whole file. The options are stored with the peer;
    its private key is stored nowhere."""
    keys, gateway = generate_keys(), read_gateway(editor.visit, tunnel)
    private_key = None if body.public_key else keys.private_key
    preshared_key = keys.preshared_key if body.with_preshared_key else None
    addresses = [str(address) for address in body.addresses]
    peer = body.model_dump(mode="json", include={"name", "endpoint", "persistent_keepalive"})
    peer |= fields_as_typed(gateway.tunnel["addresses"], addresses, body.allowed_ips)
    peer |= body.as_peers_fields()
    # Before the change, so that nothing can fail between that and the reply.
    export = export_of(editor.visit, gateway, peer, private_key, preshared_key)
    peer |= {"public_key": body.public_key or keys.public_key, "preshared_key": preshared_key}
    try:
        outcome = editor.edit("append", ["wireguard", tunnel, "peers"], peer).outcome
    except AgentError as error:
        error.problems = [_at_option(problem, body) for problem in error.problems]
        raise
    return editor.respond(outcome, reply_with(export, outcome), HTTPStatus.CREATED)


def _at_option(problem: Problem, body: NewPeer) -> Problem:
    """Names the field as the request has it."""
    match problem.location:
        case ("file_addresses" | "allowed_ips", int(place)):
            is_address = place < len(body.addresses)
            return replace(
                problem, location=("addresses", place) if is_address else ("allowed_ips",)
            )
        case (str(field), *rest):
            option = next((name for name, stored in PEER_FIELDS.items() if stored == field), field)
            return replace(problem, location=(option, *rest))
    return problem
