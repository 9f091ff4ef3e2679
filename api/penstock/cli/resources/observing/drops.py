"""`penstock drops`."""

from collections.abc import Iterator
from datetime import UTC, datetime

import click

from penstock.cli.output import ago, facts, moment
from penstock.cli.session import Json, Session, uses_gateway
from penstock.errors import NotFoundError

_NOT_SAMPLED = "There are no samples: the NIC drops these before Penstock sees them."


@click.command()
@click.argument("reason", required=False)
@uses_gateway
def drops(session: Session, reason: str | None) -> None:
    """Show why packets are dropped, and which.

    Reasons that drop packets now come first, each with its latest sample. With REASON, it shows
    the last few samples of that one.

    \b
      penstock drops source_not_allowed
    """
    reports = {report["name"]: report for report in session.api.items("drops")}
    if reason is None:
        session.show([report for report in reports.values() if report["count"]], _summary)
    elif reason in reports:
        session.show(reports[reason], _details)
    else:
        raise NotFoundError(f"There is no drop reason '{reason}'.")


def _time(sample: Json) -> str:
    return datetime.fromtimestamp(sample["time"], UTC).isoformat()


def _rate(report: Json) -> str:
    rate = report["per_second"]
    return f"{rate:,.{1 if rate < 10 else 0}f}/s" if rate else "none"


def _summary(reports: list[Json]) -> Iterator[str]:
    if not reports:
        yield "Nothing was dropped."
    for index, report in enumerate(reports):
        if index:
            yield ""
        yield f"{report['name']}: {report['count']:,} dropped, {_rate(report)} now"
        yield f"  {report['explanation']}"
        for sample in report["samples"][:1]:
            yield f"  Latest, {ago(_time(sample))}: {sample['description']}"
        if not report["is_sampled"]:
            yield f"  {_NOT_SAMPLED}"


def _details(report: Json) -> Iterator[str]:
    yield from facts(
        {
            "Reason": report["name"],
            "Meaning": report["explanation"],
            "Dropped": f"{report['count']:,}",
            "Now": _rate(report),
        }
    )
    if not report["is_sampled"]:
        yield from ["", _NOT_SAMPLED]
    elif report["samples"]:
        yield ""
        yield from (f"{moment(_time(s))}  {s['description']}" for s in report["samples"])
