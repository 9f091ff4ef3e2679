"""`penstock audit`."""

from itertools import islice

import click

from penstock.cli.output import moment, table
from penstock.cli.session import Json, Session, uses_gateway

_PAGE = 500

limit_option = click.option(
    "--limit",
    "-n",
    type=click.IntRange(0, 10**9),
    default=20,
    metavar="N",
    help="The newest N; 0 for all. [20]",
)


def newest(session: Session, path: str, limit: int) -> list[Json]:
    entries = session.api.items(path, limit=min(limit or _PAGE, _PAGE))
    return list(islice(entries, limit or None))


@click.command()
@limit_option
@uses_gateway
def audit(session: Session, limit: int) -> None:
    """Show who changed, exported or tried what."""
    entries = newest(session, "audit", limit)
    session.show(entries, lambda entries: table(map(_row, entries), "The audit log is empty."))


def _row(entry: Json) -> Json:
    rest = {field: entry[field] for field in ("actor", "address", "status", "action", "detail")}
    if entry["count"] > 1:
        repeats = f"({entry['count']:,} times, until {moment(entry['last_time'])})"
        rest["detail"] = f"{entry['detail'] or ''} {repeats}".lstrip()
    return {"time": moment(entry["time"])} | rest
