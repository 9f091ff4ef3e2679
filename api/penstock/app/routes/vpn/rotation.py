"""New keys for what exists, each as one change."""

from fastapi.responses import JSONResponse
from pydantic import Field, SecretStr

from penstock.app.editing import CHANGE, Editor, ThisEditor
from penstock.app.far_side import Export, export_of, read_gateway, reply_with
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.app.routes.vpn.ipsec import IpsecName
from penstock.app.routes.vpn.ipsec_export import (
    IpsecExport,
    IpsecExportOptions,
    ipsec_export_of,
    read_ipsec,
)
from penstock.app.routes.vpn.tunnels import TunnelName
from penstock.config.keys import (
    generate_preshared_key,
    generate_private_key,
    generate_psk,
    public_key_of,
)
from penstock.config.values import Name
from penstock.errors import PenstockError
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.views.changes import Outcome

router = make_router("rotation")


class PeerToRotate(Form):
    name: Name


class NewTunnelKey(View):
    public_key: str | None = Field(description="For every peer's file. After a dry run, null.")
    previous_public_key: str = Field(description="What their files have until then.")
    peers: int = Field(description="How many must be told.")
    outcome: Outcome


class NewIpsecKey(IpsecExport):
    outcome: Outcome


def _rotation(reply: type) -> Json:
    return CHANGE | {"response_model": reply, "openapi_extra": needs("operator")}


def _rotate_peer(editor: Editor, tunnel: str, name: str, private_key: str | None) -> JSONResponse:
    path, visit = ["wireguard", tunnel, "peers", name], editor.visit
    peer = visit.agent.document.entry(path)
    keys = {"public_key": public_key_of(private_key)} if private_key else {}
    # Whoever has the old private key has the old file's preshared key too.
    if not private_key or "preshared_key" in peer:
        keys["preshared_key"] = generate_preshared_key()
    # Before the change, so that nothing can fail between that and the reply.
    gateway = read_gateway(visit, tunnel)
    export = export_of(visit, gateway, peer, private_key, keys.get("preshared_key"))
    outcome = editor.edit("merge", path, keys).outcome
    return editor.respond(outcome, reply_with(export, outcome))


@router.post("/wireguard/{tunnel}/export/new-preshared-key", **_rotation(Export))
def rotate_preshared_key(
    tunnel: TunnelName, body: PeerToRotate, editor: ThisEditor
) -> JSONResponse:
    """Gives a peer a new preshared key. Its file has that, and a gap for its private key."""
    return _rotate_peer(editor, tunnel, body.name, None)


@router.post("/wireguard/{tunnel}/export/new-key-pair", **_rotation(Export))
def rotate_key_pair(tunnel: TunnelName, body: PeerToRotate, editor: ThisEditor) -> JSONResponse:
    """Gives a peer a new key pair, a new preshared key if it has one, and its whole file. Its
    private key is stored nowhere."""
    return _rotate_peer(editor, tunnel, body.name, generate_private_key())


@router.post("/wireguard/{tunnel}/new-key", **_rotation(NewTunnelKey))
def rotate_tunnel_key(tunnel: TunnelName, editor: ThisEditor) -> JSONResponse:
    """Gives a tunnel a new private key. Each peer is cut off until it has the new public key."""
    path, private_key = ["wireguard", tunnel], generate_private_key()
    before = editor.visit.agent.wireguard.state(tunnel)
    outcome = editor.edit("merge", path, {"private_key": private_key}).outcome
    reply = {
        "public_key": public_key_of(private_key) if outcome.applied else None,
        "previous_public_key": before.public_key,
        "peers": before.peers,
        "outcome": outcome,
    }
    return editor.respond(outcome, reply)


@router.post("/ipsec/{name}/export/new-psk", **_rotation(NewIpsecKey))
def rotate_psk(
    name: IpsecName, editor: ThisEditor, body: IpsecExportOptions | None = None
) -> JSONResponse:
    """Gives a tunnel a new pre-shared key, with the far end's file. A dry run gives neither."""
    tunnel, psk = read_ipsec(editor.visit, name), generate_psk()
    if not tunnel.psk:
        raise PenstockError(f"IPsec tunnel '{name}' uses certificates, and has no pre-shared key.")
    export = ipsec_export_of(editor.visit, tunnel.model_copy(update={"psk": SecretStr(psk)}), body)
    outcome = editor.edit("merge", ["ipsec", name], {"psk": psk}).outcome
    withheld = {} if outcome.applied else {"file": "", "psk": None}
    return editor.respond(outcome, export.model_dump() | withheld | {"outcome": outcome})
