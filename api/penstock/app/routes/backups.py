"""Backup and restore."""

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import Field

from penstock.access.tokens import MAX_TOKENS
from penstock.access.users import MAX_USERS
from penstock.app.context import Services, ThisVisit
from penstock.app.editing import UNCONFIRMED, ThisEditor
from penstock.app.fields import Form, Guess, Password
from penstock.app.guard import make_router, needs
from penstock.backup import Backup, Content, pack, unpack
from penstock.config.model import MAX_PORTS
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.values import DeviceName, InterfaceName
from penstock.revisions.formats import FORMAT, upgraded
from penstock.revisions.impact import WAY_IN
from penstock.revisions.vault import Json
from penstock.views import Outcome, View

router = make_router("backup", prefix="/api/v1/backup")


class BackupRequest(Form):
    passphrase: Password | None = Field(default=None, description="Left out, it is not encrypted.")


class Restore(Form):
    backup: Backup
    passphrase: Guess | None = None
    devices: dict[InterfaceName, DeviceName] = Field(
        default={}, max_length=MAX_PORTS, description="By port: its device on this machine."
    )
    keep_dataplane: bool = Field(
        default=False, description="Keep this machine's mode, cores and hugepages."
    )
    accounts: bool = Field(default=True, description="Add the users and tokens that it lacks.")


class Restored(View):
    outcome: Outcome
    users_added: list[str] = Field(description="After a dry run, those that would be.")
    tokens_added: list[str]


@router.post("", response_model=Backup, openapi_extra=needs("admin"))
def make_backup(visit: ThisVisit, body: BackupRequest | None = None) -> Response:
    """The document with its secrets, and the users and tokens, as one file."""
    passphrase = body.passphrase if body else None
    visit.detail = "Encrypted" if passphrase else "Not encrypted"
    content = Content(
        config=visit.agent.call("document_with_secrets"),
        config_format=FORMAT,
        users=visit.services.users.stored(),
        tokens=visit.services.tokens.stored(),
    )
    backup = pack(content, passphrase)
    name = f"penstock-{backup.created:%Y%m%d-%H%M%S}.backup"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(backup.model_dump_json(exclude_none=True), 200, headers, "application/json")


@router.post(
    "/restore",
    response_model=Restored,
    responses=UNCONFIRMED,
    openapi_extra=needs("admin", large_body=True),
)
def restore_backup(body: Restore, editor: ThisEditor) -> JSONResponse:
    """Applies a backup's document as a new revision, on this machine's devices."""
    content, services = unpack(body.backup, body.passphrase), editor.visit.services
    config = upgraded(content.config, content.config_format)
    document = _on_devices(config, {port: str(d) for port, d in body.devices.items()})
    if body.accounts:
        _require_room(content, services)
    if body.keep_dataplane:
        document["dataplane"] = services.agent.call("read", path=["dataplane"])["value"]
    _keep_way_in(document, services.agent.call("read", path=["system"])["value"])
    outcome = editor.edit("restore", [], document)["outcome"]
    users, tokens = [], []
    if body.accounts and editor.terms["dry_run"]:
        users = [user.name for user in content.users if not services.users.find(user.name)]
        tokens = [token.name for token in content.tokens if not services.tokens.knows(token)]
    elif body.accounts:
        users = [user.name for user in content.users if services.users.restore(user)]
        tokens = [token.name for token in content.tokens if services.tokens.restore(token)]
        if users:
            services.setup.spend()
    response = editor.respond(
        outcome, {"outcome": outcome, "users_added": users, "tokens_added": tokens}
    )
    editor.visit.detail = f"{editor.visit.detail}. New: {len(users)} users, {len(tokens)} tokens"
    return response


def _require_room(content: Content, services: Services) -> None:
    """Beyond the limits, this gateway's next backup could not be restored."""
    users = {user.name for user in content.users + services.users.stored()}
    tokens = {token.digest for token in content.tokens + services.tokens.stored()}
    for what, count, most in (
        ("users", len(users), MAX_USERS),
        ("tokens", len(tokens), MAX_TOKENS),
    ):
        if count > most:
            cause = f"would make {count:,} {what}, of at most {most:,}: delete some, or give false"
            raise ConfigError([Problem(("accounts",), cause)])


def _keep_way_in(document: Json, system: Json) -> None:
    """Another machine's MAC means nothing here, and its address may still be in use."""
    theirs = document.get("system") or {}
    if isinstance(theirs, dict):
        document["system"] = theirs | {name: system.get(name) for name in WAY_IN}


def _on_devices(document: Json, devices: dict[str, str]) -> Json:
    ports = document.get("ports")
    unused = dict(devices)
    for port in ports if isinstance(ports, list) else []:
        if isinstance(port, dict) and str(port.get("name")) in unused:
            port["device"] = unused.pop(str(port["name"]))
    if unused:
        raise ConfigError(
            [Problem(("devices",), f"the backup has no port {quote(n)}") for n in unused]
        )
    return document
