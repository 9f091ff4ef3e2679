"""`penstock events`."""

import click

from penstock.cli.output import moment, table
from penstock.cli.resources.access.audit import limit_option, newest
from penstock.cli.session import Json, Session, uses_gateway


@click.command()
@limit_option
@uses_gateway
def events(session: Session, limit: int) -> None:
    """Show when problems began and ended."""
    entries = newest(session, "events", limit)
    session.show(entries, lambda entries: table(map(_row, entries), "Nothing has gone wrong."))


def _row(event: Json) -> Json:
    item = event["item"]
    return {
        "time": moment(event["time"]),
        "event": event["change"],
        "severity": item["severity"],
        "problem": item["sentence"],
    }
