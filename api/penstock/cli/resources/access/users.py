"""`penstock user`."""

from functools import partial
from pathlib import Path

import click

from penstock.access.caller import ROLES
from penstock.cli.changing import ask
from penstock.cli.completion import user_names
from penstock.cli.files import ask_secret
from penstock.cli.output import moment, say, table
from penstock.cli.paths import user_path
from penstock.cli.resources.access.tokens import ROLE_HELP, token_table
from penstock.cli.session import FILE, Json, Session, together, uses_gateway

_known_user = click.argument("name", shell_complete=user_names)
_password_file = click.option(
    "--password-file",
    type=FILE,
    metavar="FILE",
    help="Without it, the password is asked for, or read from standard input.",
)
_affects_tokens = together(
    click.option("--dry-run", is_flag=True, help="Show the tokens affected, and change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask, even if tokens are affected."),
    uses_gateway,
)


@click.group()
def user() -> None:
    """Manage the people who may log in."""


@user.command("list")
@uses_gateway
def list_users(session: Session) -> None:
    """List the users."""
    users = list(session.api.items("users"))
    session.show(users, lambda users: table(map(_row, users), "There are no users."))


@user.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help=ROLE_HELP)
@_password_file
@uses_gateway
def add(session: Session, name: str, role: str, password_file: Path | None) -> None:
    """Add a user. The first must be an admin.

    \b
      penstock user add alice --role admin
    """
    password = ask_secret("password", password_file, is_new=True)
    added = session.api.call("POST", "users", {"name": name, "role": role, "password": password})
    session.show(added, lambda added: [f"Added {added['name']}, as {role}."])


@user.command("role")
@_known_user
@click.argument("role", type=click.Choice(ROLES))
@_affects_tokens
def change_role(session: Session, name: str, role: str, dry_run: bool, yes: bool) -> None:
    """Change a user's role, and lower their tokens to it."""
    send = partial(session.api.call, "PATCH", user_path(name), {"role": role})
    preview = send(dry_run=True)
    if _goes_ahead(session, preview, f"lowered to {role}", dry_run, yes):
        session.show(send() | preview, lambda _: [f"The role of {name} is now {role}."])


@user.command("password")
@_known_user
@_password_file
@uses_gateway
def change_password(session: Session, name: str, password_file: Path | None) -> None:
    """Set a user's password, and end their sessions."""
    password = ask_secret("password", password_file, is_new=True)
    changed = session.api.call("PATCH", user_path(name), {"password": password})
    session.show(changed, lambda _: [f"Changed the password of {name}."])


@user.command()
@_known_user
@_affects_tokens
def delete(session: Session, name: str, dry_run: bool, yes: bool) -> None:
    """Delete a user, and revoke their tokens."""
    preview = session.api.call("DELETE", user_path(name), dry_run=True)
    if _goes_ahead(session, preview, "revoked", dry_run, yes):
        session.api.call("DELETE", user_path(name))
        session.show({"deleted": name} | preview, lambda _: [f"Deleted {name}."])


def _goes_ahead(session: Session, preview: Json, fate: str, dry_run: bool, yes: bool) -> bool:
    """Shows the tokens that a change to their owner affects, and asks if there are any."""
    tokens = preview["tokens"]
    lines = [f"These tokens will be {fate}:", *token_table(tokens)] if tokens else []
    if dry_run:
        shown = lines or [f"No token will be {fate}."]
        session.show(preview, lambda _: [*shown, "This was a dry run: nothing was changed."])
    elif yes:
        say(lines, err=True)
    elif tokens:
        ask(lines)
    return not dry_run


def _row(entry: Json) -> Json:
    return {"name": entry["name"], "role": entry["role"], "created": moment(entry["created"])}
