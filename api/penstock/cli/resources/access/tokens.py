"""`penstock token`."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from penstock.access.caller import CONSOLE, ROLES, Role
from penstock.cli.changing import given
from penstock.cli.output import moment, table
from penstock.cli.session import Json, Session, uses_gateway
from penstock.errors import PenstockError

ROLE_HELP = "Viewers read; operators also change peers, tunnels and routes; admins do all."
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


@click.group()
def token() -> None:
    """Make, list and revoke API tokens."""


def _time(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if span := re.fullmatch(r"([0-9]+)([smhd])", text):
            return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 90d, 12h, 30m, 45s or 2030-01-31T12:00") from None


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help=ROLE_HELP)
@click.option(
    "--expires", callback=_time, metavar="WHEN", help="After 90d, 12h or 30m, or at a date or time."
)
@uses_gateway
def create(session: Session, name: str, role: Role, expires: datetime | None) -> None:
    """Print a new token, and nothing else.

    It is shown this once. On the gateway's own machine, the gateway need not be running.

    \b
      penstock token create --role viewer prometheus > token.txt
      penstock token create --role operator --expires 30d contractor
    """
    if session.remote_url is None:
        made = _create_offline(session.local_directory, role, name, expires)
    else:
        request = given(name=name, role=role, expires=expires and expires.isoformat())
        made = session.api.call("POST", "tokens/export", request)
    session.show(made, lambda made: [made["token"]])


@token.command("list")
@uses_gateway
def list_tokens(session: Session) -> None:
    """List the tokens that are valid."""
    tokens = list(session.api.items("tokens"))
    session.show(tokens, token_table)


@token.command()
@click.argument("number", metavar="ID", type=click.IntRange(min=1))
@uses_gateway
def revoke(session: Session, number: int) -> None:
    """Revoke a token, by its ID in `penstock token list`."""
    session.api.call("DELETE", f"tokens/{number}")
    session.show({"revoked": number}, lambda _: [f"Revoked token {number}."])


def token_table(tokens: list[Json]) -> list[str]:
    return table(map(_row, tokens), "There are no tokens.")


def _row(entry: Json) -> Json:
    return {field: entry[field] for field in ("id", "name", "role")} | {
        "created": moment(entry["created"]),
        "by": entry["created_by"],
        "owner": entry["owner"],
        "expires": moment(entry["expires"]) if entry["expires"] else "never",
    }


def _create_offline(state_dir: Path, role: Role, name: str, expires: datetime | None) -> Json:
    """It needs no running gateway, and one that runs sees it at once."""
    from contextlib import closing

    from pydantic import TypeAdapter, ValidationError

    from penstock.access.audit import Audit
    from penstock.access.schema import MIGRATIONS, open_accounts
    from penstock.access.tokens import Tokens
    from penstock.config.load import cause_of
    from penstock.config.values import Name
    from penstock.database import needs_upgrade
    from penstock.state import StateDirectory

    try:
        name = TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise click.BadParameter(cause_of(error.errors()[0]), param_hint="NAME") from None
    state = StateDirectory(state_dir)
    state.create()
    if needs_upgrade(state.accounts, MIGRATIONS):
        try:
            state.lock_if_present()
        except PenstockError:  # an earlier release cannot write to upgraded tables
            raise PenstockError(
                f"The running gateway has not upgraded {state.accounts}: restart it with this"
                " release, then try again."
            ) from None
    with closing(state), closing(open_accounts(state.accounts)) as database, database.transaction():
        made = Tokens(database).create(name, role, CONSOLE, expires)
        Audit(database).record(str(CONSOLE), None, "penstock token create", 201, made.summary())
    return made.model_dump(mode="json")
