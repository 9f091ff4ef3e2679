"""Tunnels from wg-quick files."""

from http import HTTPStatus
from itertools import count

from fastapi.responses import JSONResponse
from pydantic import Field

from penstock.app.editing import UNCONFIRMED, ThisEditor
from penstock.app.fields import Form
from penstock.app.guard import make_router, needs
from penstock.config.model import Tunnel
from penstock.config.reading.syntax import decode
from penstock.config.shape import SECRET_NAMES
from penstock.config.values import InterfaceName
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.views.changes import Outcome
from penstock.wgquick.convert import convert

router = make_router("import")


class WgQuickFile(Form):
    name: InterfaceName = Field(description="For the new tunnel.")
    text: str


class Import(View):
    tunnel: Tunnel = Field(description="What the file comes to, without its secrets.")
    warnings: list[str] = Field(description="What was left out, such as hooks, which never run.")
    outcome: Outcome


def _without_secrets(section: Json) -> Json:
    return {name: value for name, value in section.items() if name not in SECRET_NAMES}


@router.post(
    "/import/wg-quick",
    status_code=201,
    response_model=Import,
    responses=UNCONFIRMED,
    openapi_extra=needs("operator", large_body=True),
)
def import_wg_quick(body: WgQuickFile, editor: ThisEditor) -> JSONResponse:
    """Adds the file as a tunnel. With `dry_run`, it is a preview."""
    taken = {other["listen_port"] for other in editor.visit.agent.wireguard.tunnels()}
    usual = Tunnel.model_fields["listen_port"].default
    free_port = next(port for port in count(usual) if port not in taken)
    conversion = convert(decode(body.text.encode(errors="replace")), body.name, free_port)
    tunnel, warnings = conversion.tunnel, conversion.warnings
    outcome = editor.edit("append", ["wireguard"], tunnel).outcome
    preview = _without_secrets(tunnel) | {"peers": [_without_secrets(p) for p in tunnel["peers"]]}
    reply = {"tunnel": preview, "warnings": warnings, "outcome": outcome}
    return editor.respond(outcome, reply, HTTPStatus.CREATED)
