"""`penstock bond`."""

from collections.abc import Iterator

import click

from penstock.cli.changing import change, change_fields, given, joined
from penstock.cli.completion import bond_names, free_nics
from penstock.cli.output import first_few, table
from penstock.cli.paths import bond_path
from penstock.cli.resources.observing.status import member_lines
from penstock.cli.session import Decorator, Json, Session, changes_config, together, uses_gateway

_known_bond = click.argument("bond", shell_complete=bond_names)


def _settings(*, is_new: bool) -> Decorator:
    return together(
        click.option(
            "--member",
            "members",
            required=is_new,
            multiple=True,
            callback=joined,
            shell_complete=free_nics,
            metavar="pci:ADDRESS",
            help="Repeat it, or use commas, to give them all.",
        ),
        click.option(
            "--mode",
            type=click.Choice(["lacp", "active-backup"]),
            help="lacp shares flows among the members, and needs LACP on the switch. [lacp]",
        ),
    )


@click.group("bond")
def bond() -> None:
    """Manage bonds of NICs."""


@bond.command("list")
@uses_gateway
def list_bonds(session: Session) -> None:
    """List the bonds, with each member's state, and why it is idle."""
    ports = session.api.get("status")["ports"]
    bonds = []
    for entry in session.api.get("bonds"):
        own = [port for port in ports if port["device"] == f"bond:{entry['name']}"]
        state = {"ports": [p["name"] for p in own], "members": own[0]["members"]} if own else None
        bonds.append(entry | {"state": state})
    session.show(bonds, lambda bonds: _lines(bonds, ports))


@bond.command()
@click.argument("name")
@_settings(is_new=True)
@changes_config
def add(session: Session, **fields: object) -> None:
    """Add a bond. It runs once a port has it as its device.

    \b
      penstock bond add uplink --member pci:0000:3b:00.0 --member pci:0000:5e:00.0
      penstock port add lan --device bond:uplink --vlan 20 --zone inside --address 10.1.0.1/24
    """
    change(session, "POST", "bonds", given(**fields))


@bond.command()
@_known_bond
@click.option("--rename", "name", metavar="NAME", help="Its new name. Its ports follow.")
@_settings(is_new=False)
@changes_config
def edit(session: Session, bond: str, **fields: object) -> None:
    """Change the settings that are given. The members replace the old ones."""
    change_fields(session, bond_path(bond), given(**fields))


@bond.command()
@_known_bond
@changes_config
def delete(session: Session, bond: str) -> None:
    """Remove a bond that no port uses."""
    change(session, "DELETE", bond_path(bond))


def _lines(bonds: list[Json], ports: list[Json]) -> Iterator[str]:
    yield from table(map(_row, bonds), "There are no bonds.")
    if members := member_lines(ports):
        yield from ["", *members]
    for state in filter(None, (entry["state"] for entry in bonds)):
        idle = (member for member in state["members"] if member["why_idle"])
        yield from (f"For {member['device']}, {member['why_idle']}." for member in idle)


def _row(entry: Json) -> Json:
    ports = first_few(entry["state"]["ports"]) if entry["state"] else None
    return {
        "name": entry["name"],
        "mode": entry["mode"],
        "ports": ports,
        "members": entry["members"],
    }
