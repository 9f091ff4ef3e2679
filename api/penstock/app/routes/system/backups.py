"""Backup and restore."""

from datetime import datetime
from typing import Annotated

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import Field

from penstock.access.tokens import MAX_TOKENS
from penstock.access.users import MAX_USERS, User
from penstock.app.backup.accounts import (
    Additions,
    WithheldToken,
    check_revivals,
    plan_accounts,
    restore_accounts,
)
from penstock.app.backup.ports import (
    BackupBond,
    BackupPort,
    LocalDevice,
    bonds_of,
    devices_here,
    move_to_devices,
    ports_of,
)
from penstock.app.context import Services, ThisVisit
from penstock.app.editing import UNCONFIRMED, ThisEditor
from penstock.app.fields import Form, Guess, Password
from penstock.app.guard import make_router, needs
from penstock.backup import Backup, Content, content_of, pack, unpack
from penstock.config.model import MAX_BOND_MEMBERS, MAX_DEVICES, MAX_PORTS
from penstock.config.problems import ConfigError, Problem, quote
from penstock.config.values import DeviceName, InterfaceName, Name
from penstock.revisions.formats import upgraded
from penstock.revisions.impact import WAY_IN
from penstock.revisions.vault import Json
from penstock.views import View
from penstock.views.changes import Outcome

router = make_router("backup", prefix="/api/v1/backup")

Members = Annotated[list[DeviceName], Field(min_length=1, max_length=MAX_BOND_MEMBERS)]


class BackupRequest(Form):
    passphrase: Password | None = Field(default=None, description="Left out, it is not encrypted.")


class GivenBackup(Form):
    backup: Backup
    passphrase: Guess | None = Field(
        default=None, description="With one, a backup that is not encrypted is refused."
    )


class Restore(GivenBackup):
    devices: dict[InterfaceName, DeviceName] = Field(
        default={},
        max_length=MAX_PORTS,
        description="By port: its device on this machine. Ports that share one move together.",
    )
    members: dict[InterfaceName, Members] = Field(
        default={}, max_length=MAX_DEVICES, description="By bond: its NICs on this machine."
    )
    keep_dataplane: bool = Field(
        default=False, description="Keep this machine's mode, cores and hugepages."
    )
    accounts: bool = Field(default=True, description="Add the users and tokens that it lacks.")
    revive: list[Name] = Field(
        default=[],
        max_length=MAX_USERS,
        description="Deleted users to add all the same, with the backup's password and role.",
    )


class Accounts(View):
    """What becomes of a backup's users and tokens."""

    users_added: list[str] = Field(description="Until it is restored, those that would be.")
    tokens_added: list[str]
    users_withheld: list[User] = Field(description="Deleted here, and not named in `revive`.")
    tokens_withheld: list[WithheldToken]
    users_kept: list[str] = Field(description="Here already, and left as they are here.")
    tokens_kept: list[str]


class Restored(Accounts):
    outcome: Outcome


class BackupContents(Accounts):
    created: datetime
    ports: list[BackupPort]
    bonds: list[BackupBond]
    devices: list[LocalDevice] = Field(description="This machine's, which the ports may take.")


@router.post("", response_model=Backup, openapi_extra=needs("admin"))
def make_backup(visit: ThisVisit, body: BackupRequest | None = None) -> Response:
    """The document with its secrets, and the users and tokens, as one file."""
    passphrase = body.passphrase if body else None
    visit.detail = "Encrypted" if passphrase else "Not encrypted"
    config = visit.agent.secrets.document()
    content = content_of(config, visit.services.users, visit.services.tokens)
    backup = pack(content, passphrase)
    name = f"penstock-{backup.created:%Y%m%d-%H%M%S}.backup"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(backup.model_dump_json(exclude_none=True), 200, headers, "application/json")


@router.post("/inspect", openapi_extra=needs("admin", large_body=True))
def inspect_backup(body: GivenBackup, visit: ThisVisit) -> BackupContents:
    """A backup's ports beside this machine's devices, and its accounts. Changes nothing."""
    content, services = _unpacked(body), visit.services
    devices = devices_here(visit.agent)
    visit.detail = f"Read a backup of {body.backup.created:%Y-%m-%d}"
    return BackupContents(
        created=body.backup.created,
        ports=ports_of(content.config, devices),
        bonds=bonds_of(content.config, devices),
        devices=devices,
        **dict(_described(plan_accounts(content, (), services.users, services.tokens))),
    )


@router.post(
    "/restore",
    response_model=Restored,
    responses=UNCONFIRMED,
    openapi_extra=needs("admin", large_body=True),
)
def restore_backup(body: Restore, editor: ThisEditor) -> JSONResponse:
    """Applies a backup's document as a new revision, on this machine's devices."""
    content, services = _unpacked(body), editor.visit.services
    document = upgraded(content.config, content.config_format)
    move_to_devices(
        document,
        {port: str(device) for port, device in body.devices.items()},
        {bond: list(map(str, members)) for bond, members in body.members.items()},
    )
    accounts = _plan_accounts(body, content, services)
    if body.keep_dataplane:
        document["dataplane"] = services.agent.document.entry(["dataplane"])
    _keep_way_in(document, services.agent.document.entry(["system"]))
    outcome = editor.edit("restore", [], document).outcome
    if body.accounts and not editor.terms.dry_run:
        accounts = restore_accounts(content, body.revive, services.users, services.tokens)
        if accounts.users:
            services.setup.spend()
    reply = {"outcome": outcome, **_described(accounts).model_dump(mode="json")}
    response = editor.respond(outcome, reply)
    new = f"New: {len(accounts.users)} users, {len(accounts.tokens)} tokens"
    revived = f". Revived: {', '.join(map(quote, body.revive))}" if body.revive else ""
    editor.visit.detail = f"{editor.visit.detail}. {new}{revived}"
    return response


def _described(accounts: Additions) -> Accounts:
    return Accounts(
        users_added=[user.name for user in accounts.users],
        tokens_added=[token.name for token in accounts.tokens],
        users_withheld=accounts.users_withheld,
        tokens_withheld=accounts.tokens_withheld,
        users_kept=accounts.users_kept,
        tokens_kept=accounts.tokens_kept,
    )


def _unpacked(body: GivenBackup) -> Content:
    """Whoever gives a passphrase counts on it to prove that the file is theirs."""
    content = unpack(body.backup, body.passphrase)
    if body.passphrase and not body.backup.sealed:
        cause = "does not fit, as this backup is not encrypted: leave it out if you trust the file"
        raise ConfigError([Problem(("passphrase",), cause)])
    return content


def _plan_accounts(body: Restore, content: Content, services: Services) -> Additions:
    if not body.accounts:
        if body.revive:
            raise ConfigError([Problem(("revive",), "cannot be given if no accounts are added")])
        return Additions()
    check_revivals(content, body.revive, services.users)
    plan = plan_accounts(content, body.revive, services.users, services.tokens)
    _require_room(plan, services)
    return plan


def _require_room(plan: Additions, services: Services) -> None:
    """Beyond the limits, this gateway's next backup could not be restored."""
    for what, count, most in (
        ("users", len(plan.users) + len(services.users.all()), MAX_USERS),
        ("tokens", len(plan.tokens) + len(services.tokens.all()), MAX_TOKENS),
    ):
        if count > most:
            cause = f"would make {count:,} {what}, of at most {most:,}: delete some, or add none"
            raise ConfigError([Problem(("accounts",), cause)])


def _keep_way_in(document: Json, system: Json) -> None:
    """Another machine's MAC means nothing here, and its address may still be in use."""
    theirs = document.get("system") or {}
    if isinstance(theirs, dict):
        document["system"] = theirs | {name: system.get(name) for name in WAY_IN}
