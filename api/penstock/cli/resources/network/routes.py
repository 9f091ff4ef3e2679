"""`penstock route`."""

from ipaddress import ip_network

import click

from penstock.cli.changing import change, change_fields, given
from penstock.cli.output import table
from penstock.cli.paths import LARGEST_PAGE, route_path
from penstock.cli.session import Json, Session, changes_config, uses_gateway
from penstock.errors import PenstockError

_interface = click.option(
    "--interface", metavar="NAME", help="The port or tunnel, if several reach the next hop."
)
_zone = click.option(
    "--zone", type=click.Choice(["inside", "outside"]), help="If both zones have such a route."
)


@click.group()
def route() -> None:
    """Manage static routes."""


@route.command("list")
@click.option("--search", metavar="TEXT", help="Part of a route, or an address that it leads to.")
@uses_gateway
def list_routes(session: Session, search: str | None) -> None:
    """List the routes, with their zones."""
    routes = list(session.api.items("routing-table", search=search, limit=LARGEST_PAGE))
    session.show(routes, lambda routes: table(map(_row, routes), "There are no such routes."))


@route.command()
@click.argument("to", metavar="DESTINATION")
@click.option("--via", required=True, metavar="ADDRESS", help="The next hop.")
@_interface
@changes_config
def add(session: Session, **fields: str | None) -> None:
    """Add a route.

    \b
      penstock route add 0.0.0.0/0 --via 192.0.2.254
    """
    change(session, "POST", "routes", given(**fields))


@route.command()
@click.argument("destination")
@click.option("--to", metavar="PREFIX", help="A new destination.")
@click.option("--via", metavar="ADDRESS", help="A new next hop.")
@_interface
@_zone
@changes_config
def edit(session: Session, destination: str, zone: str | None, **fields: str | None) -> None:
    """Change a route, as one change."""
    change_fields(session, _path_of(session, destination, zone), given(**fields))


@route.command()
@click.argument("destination")
@_zone
@changes_config
def delete(session: Session, destination: str, zone: str | None) -> None:
    """Delete a route."""
    change(session, "DELETE", _path_of(session, destination, zone))


def _path_of(session: Session, destination: str, zone: str | None) -> str:
    try:
        to = str(ip_network(destination.strip(), strict=False))
    except ValueError:
        raise click.UsageError("DESTINATION is a prefix, such as 10.4.0.0/16.") from None
    listed = session.api.items("routing-table", search=to, limit=LARGEST_PAGE)
    alike = {item["zone"]: item["route"] for item in listed if item["route"]["to"] == to}
    # One arm's route serves both zones, unless one has a route of its own.
    meant = [alike.get(zone) or alike.get("both")] if zone else list(alike.values())
    match meant:
        case [dict(route)]:
            return route_path(route)
        case [] | [None]:
            raise PenstockError(f"There is no route to {to}; `penstock route list` shows them.")
    raise PenstockError(f"Both zones have a route to {to}: give --zone.")


def _row(item: Json) -> Json:
    hop = {"destination": item["route"]["to"], "next hop": item["route"]["via"]}
    return hop | {"leaves by": item["leaves_by"], "zone": item["zone"]}
