"""`penstock backup`."""

import json
import os
import select
import shlex
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from penstock.cli.changing import outcome_lines, submit
from penstock.cli.files import STANDARD_STREAM, ask_secret, new_private_file, read_text, source_of
from penstock.cli.output import moment, say, table, text_of
from penstock.cli.session import FILE, Json, Session, changes_config, uses_gateway
from penstock.errors import PenstockError

_MAX_FILE_MIB = 64

_passphrase_file = click.option(
    "--passphrase-file", type=FILE, metavar="FILE", help="Holds the passphrase."
)


@click.group()
def backup() -> None:
    """Save the gateway to one file, or restore it."""


@backup.command()
@click.argument("file", type=FILE)
@click.option(
    "--encrypt/--no-encrypt",
    default=True,
    help="The default is to ask for a passphrase, or read it from standard input.",
)
@_passphrase_file
@uses_gateway
def create(session: Session, file: Path, encrypt: bool, passphrase_file: Path | None) -> None:
    """Save the configuration, keys, users and tokens.

    FILE must not exist; it is made for its owner alone. Give - for standard output.

    \b
      penstock backup create gateway.backup
    """
    if passphrase_file and not encrypt:
        raise click.UsageError("Give --passphrase-file or --no-encrypt, not both.")
    with new_private_file(file) as stream:
        passphrase = _new_passphrase(passphrase_file) if encrypt else None
        content = session.api.call("POST", "backup", {"passphrase": passphrase})
        stream.write(json.dumps(content).encode() + b"\n")
    if file != STANDARD_STREAM:
        state = "It is encrypted." if encrypt else "It holds the private keys, unencrypted."
        session.show(
            {"file": str(file), "encrypted": encrypt}, lambda _: [f"Wrote {file}. {state}"]
        )


def _new_passphrase(file: Path | None) -> str:
    try:
        return ask_secret("passphrase", file, is_new=True)
    except PenstockError as error:
        raise PenstockError(
            f"{error}\nGive one with --passphrase-file, or give --no-encrypt."
        ) from None


def _pairs(noun: str, example: str) -> Callable[..., Json]:
    def read(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> Json:
        values = {}
        for pair in pairs:
            name, _, value = pair.partition("=")
            if not name or not value or name in values:
                raise click.BadParameter(f"give each {noun} once, as in {example}")
            values[name] = value
        return values

    return read


@backup.command()
@click.argument("file", type=FILE)
@click.option(
    "--device",
    "devices",
    multiple=True,
    callback=_pairs("port", "wan=pci:0000:3b:00.0"),
    metavar="PORT=DEVICE",
    help="That port's device on this machine. Ports that share one move together.",
)
@click.option(
    "--members",
    multiple=True,
    callback=_pairs("bond", "uplink=pci:0000:3b:00.0,pci:0000:5e:00.0"),
    metavar="BOND=NIC,NIC",
    help="That bond's members on this machine.",
)
@click.option("--keep-dataplane", is_flag=True, help="Keep this machine's mode, cores and pages.")
@click.option("--no-accounts", is_flag=True, help="Do not add the backup's users and tokens.")
@click.option(
    "--revive",
    multiple=True,
    metavar="USER",
    help="Add this deleted user, with the backup's password and role. Repeat it for each.",
)
@_passphrase_file
@changes_config
def restore(
    session: Session,
    file: Path,
    devices: Json,
    members: Json,
    keep_dataplane: bool,
    no_accounts: bool,
    revive: tuple[str, ...],
    passphrase_file: Path | None,
) -> None:
    """Apply a backup as a new revision.

    Its users and tokens are added, where this gateway lacks them, unless they were deleted or
    revoked here.

    \b
      penstock backup restore gateway.backup --device lan=linux:eth1 --dry-run
    """
    given = _with_passphrase(file, passphrase_file)
    if not session.as_json:  # first, since a refusal for a missing device needs it most
        contents = session.api.call("POST", "backup/inspect", given)
        say(_port_lines(contents, devices, members), err=True)
    request = given | {
        "devices": devices,
        "members": {bond: nics.split(",") for bond, nics in members.items()},
        "keep_dataplane": keep_dataplane,
        "accounts": not no_accounts,
        "revive": revive,
    }
    # A script is not asked unless traffic is interrupted.
    preview_of = (
        partial(_account_lines, verb="Will add") if sys.stdin and sys.stdin.isatty() else None
    )
    reply = submit(session, "POST", "backup/restore", request, preview_of)
    verb = "Would add" if session.dry_run else "Added"
    session.show(reply, lambda r: [*_account_lines(r, verb), *outcome_lines(session, r)])


@backup.command()
@click.argument("file", type=FILE)
@_passphrase_file
@uses_gateway
def inspect(session: Session, file: Path, passphrase_file: Path | None) -> None:
    """List a backup's ports beside this machine's devices, and its accounts."""
    contents = session.api.call("POST", "backup/inspect", _with_passphrase(file, passphrase_file))
    session.show(contents, lambda c: [*_port_lines(c, {}, {}), *_account_lines(c, "Would add")])


def _with_passphrase(file: Path, passphrase_file: Path | None) -> Json:
    content, passphrase = _read(file), None
    if content.get("sealed") or passphrase_file:
        passphrase = ask_secret("passphrase", passphrase_file, is_new=False)
    elif _has_piped_input():
        raise PenstockError(
            f"{source_of(file)}: is not encrypted, yet standard input holds a passphrase."
            " If you trust the file, add `< /dev/null`."
        )
    return {"backup": content, "passphrase": passphrase}


def _has_piped_input() -> bool:
    """It does not wait, since a script may leave its standard input open and silent."""
    if not sys.stdin or sys.stdin.isatty() or not select.select([sys.stdin], [], [], 0)[0]:
        return False
    return bool(os.read(sys.stdin.fileno(), 1))


def _read(file: Path) -> Json:
    refusal = f"{source_of(file)}: is not a Penstock backup"
    try:
        content = json.loads(read_text(file, _MAX_FILE_MIB))
    except json.JSONDecodeError as error:
        raise PenstockError(f"{refusal}, or is damaged on line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise PenstockError(refusal) from None
    if not isinstance(content, dict) or content.get("format") != "penstock-backup":
        raise PenstockError(f"{refusal}; for a configuration, use `penstock config apply`")
    return content


def _port_lines(contents: Json, chosen: Json, members: Json) -> Iterator[str]:
    ports = contents["ports"]
    moves = {port["device"]: chosen[port["name"]] for port in ports if port["name"] in chosen}
    first_on = {port["device"]: port["name"] for port in reversed(ports)}

    def port_row(port: Json) -> Json:
        here = device = port["device"]
        if not (port["is_here"] or device.startswith("bond:")):
            here = f"not found: give --device {shlex.quote(first_on[device])}=DEVICE"
        return {"port": port["name"], "zone": port["zone"], "addresses": port["addresses"]} | {
            "VLAN": port["vlan"],
            "in the backup": device,
            "here": chosen.get(port["name"], moves.get(device, here)),
        }

    def bond_row(bond: Json) -> Json:
        here = nics = [member["device"] for member in bond["members"]]
        if not all(member["is_here"] for member in bond["members"]):
            here = [f"not found: give --members {shlex.quote(bond['name'])}=NIC,NIC"]
        shown = members.get(bond["name"], moves.get(f"bond:{bond['name']}", here))
        return {"bond": bond["name"], "mode": bond["mode"], "in the backup": nics, "here": shown}

    yield f"The backup of {moment(contents['created'])}:"
    yield from table(map(port_row, ports), "It has no ports.")
    yield ""
    if contents["bonds"]:
        yield from [*table(map(bond_row, contents["bonds"]), ""), ""]
    devices = (
        {"device here": d["device"], "port now": d["port"], "description": d["description"]}
        for d in contents["devices"]
    )
    yield from table(devices, "This machine has no device that a port could take.")
    yield ""


def _account_lines(reply: Json, verb: str) -> Iterator[str]:
    for kind in ("users", "tokens"):
        if names := reply[f"{kind}_added"]:
            yield f"{verb} {kind}: {text_of(names)}."
        if names := reply[f"{kind}_kept"]:
            yield f"Skipped {kind} that are here already: {text_of(names)}."
    for user in reply["users_withheld"]:
        option = shlex.join(["--revive", user["name"]])
        yield f"Left out the deleted {user['role']} {user['name']}: `{option}` adds them."
    if withheld := reply["tokens_withheld"]:
        reasons = [f"{token['name']} ({token['reason'].replace('_', ' ')})" for token in withheld]
        yield f"Left out tokens: {text_of(reasons)}."
