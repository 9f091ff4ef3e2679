"""`penstock audit`."""

from itertools import islice

import click

from penstock.cli.output import moment, say, table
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


def newest(session: Session, path: str, limit: int, **query: object) -> list[Json]:
    entries = session.api.items(path, limit=min(limit + 1, _PAGE) if limit else _PAGE, **query)
    shown = list(islice(entries, limit or None))
    if next(entries, None):
        note = f"These are the newest {limit:,}; --limit 0 shows all."
        click.get_current_context().call_on_close(lambda: say([note], err=True))
    return shown


@click.command()
@limit_option
@click.option("--dry-runs", is_flag=True, help="Also show the dry runs that were not refused.")
@uses_gateway
def audit(session: Session, limit: int, dry_runs: bool) -> None:
    """Show who changed, exported or tried what."""
    # A program that reads the JSON gets every entry.
    entries = newest(session, "audit", limit, dry_runs=dry_runs or session.as_json)
    session.show(entries, lambda entries: table(map(_row, entries), "The audit log is empty."))


def _row(entry: Json) -> Json:
    words = [entry["sentence"], entry["reason"]]
    if entry["count"] > 1:
        words.append(f"({entry['count']:,} times, until {moment(entry['last_time'])})")
    return {
        "time": moment(entry["time"]),
        "from": entry["address"],
        "outcome": entry["outcome"].replace("_", " "),
        "revision": entry["revision"],
        "what": " ".join(filter(None, words)),
    }
