"""`penstock route`."""

from collections.abc import Callable
from dataclasses import replace
from ipaddress import ip_network

import click

from penstock.cli.changing import given, outcome_lines, submit
from penstock.cli.output import table
from penstock.cli.session import Json, Session, changes_config, uses_gateway
from penstock.config.problems import ConfigError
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
    routes = list(session.api.items("routing-table", search=search))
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
    _replace(session, lambda listed: [*(item["route"] for item in listed), given(**fields)])


@route.command()
@click.argument("destination")
@click.option("--to", metavar="PREFIX", help="A new destination.")
@click.option("--via", metavar="ADDRESS", help="A new next hop.")
@_interface
@_zone
@changes_config
def edit(session: Session, destination: str, zone: str | None, **fields: str | None) -> None:
    """Change a route, as one change."""
    if not (changes := given(**fields)):
        raise click.UsageError("Give an option that says what to change.")

    def edited(listed: list[Json]) -> list[Json]:
        meant = _find(listed, destination, zone)
        return [item["route"] | changes if item is meant else item["route"] for item in listed]

    _replace(session, edited)


@route.command()
@click.argument("destination")
@_zone
@changes_config
def delete(session: Session, destination: str, zone: str | None) -> None:
    """Delete a route."""

    def without(listed: list[Json]) -> list[Json]:
        meant = _find(listed, destination, zone)
        return [item["route"] for item in listed if item is not meant]

    _replace(session, without)


def _find(listed: list[Json], destination: str, zone: str | None) -> Json:
    try:
        to = str(ip_network(destination.strip(), strict=False))
    except ValueError:
        raise click.UsageError("DESTINATION is a prefix, such as 10.4.0.0/16.") from None
    match [item for item in listed if item["route"]["to"] == to and zone in (None, item["zone"])]:
        case [meant]:
            return meant
        case []:
            raise PenstockError(f"There is no route to {to}; `penstock route list` shows them.")
    raise PenstockError(f"Both zones have a route to {to}: give --zone.")


def _replace(session: Session, edit: Callable[[list[Json]], list[Json]]) -> None:
    """The list is replaced whole, so only the revision that was read may be replaced."""
    from penstock.cli.client import RefusedError

    revision = session.api.get("status")["revision"]
    routes = edit(list(session.api.items("routing-table", limit=5000)))
    try:
        reply = submit(session, "PUT", "routes", routes, based_on=revision)
    except RefusedError as error:
        if not error.problems:
            raise
        # A place in the list would mean nothing to one who gave a single route.
        raise ConfigError([replace(problem, location=()) for problem in error.problems]) from None
    session.show(reply, lambda reply: outcome_lines(session, reply))


def _row(item: Json) -> Json:
    hop = {"destination": item["route"]["to"], "next hop": item["route"]["via"]}
    return hop | {"leaves by": item["leaves_by"], "zone": item["zone"]}
