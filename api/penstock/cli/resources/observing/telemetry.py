"""`penstock top`."""

import itertools
import textwrap
import time
from contextlib import suppress

import click

from penstock.cli.output import say_json
from penstock.cli.resources.observing.status import health_in_a_word, health_lines, member_lines
from penstock.cli.screen import Screen
from penstock.cli.session import Json, Session, uses_gateway
from penstock.errors import PenstockError

_MOST_PROBLEMS = 3
_COLUMNS = 80


@click.command()
@click.option(
    "--count",
    "-n",
    type=click.IntRange(min=0),
    metavar="N",
    help="Stop after N readings; 0 for never. [on a terminal 0, else 1]",
)
@click.option(
    "--interval",
    type=click.FloatRange(0.2, 3600),
    default=1.0,
    metavar="SECONDS",
    help="Between readings. [1]",
)
@uses_gateway
def top(session: Session, count: int | None, interval: float) -> None:
    """Watch the load on each stage, queue and core.

    In a bar, # is time spent on packets and ! is time stalled on a full queue. With --json, each
    reading is one line.

    \b
      penstock top --json --count 60 > minute.jsonl
    """
    screen = Screen()
    is_live = screen.redraws and not session.as_json
    if count is None:
        count = 0 if is_live else 1
    with suppress(KeyboardInterrupt):
        for number in range(count) if count else itertools.count():
            time.sleep(interval if number else 0)
            try:
                reading = session.api.get("telemetry")
                state = {} if session.as_json else session.api.get("status")
            except PenstockError as error:
                if not (is_live and number):
                    raise
                screen.draw([["Waiting for the gateway", str(error)]])  # as during a restart
                continue
            if session.as_json:
                say_json(reading, indent=None)
            else:
                screen.draw(_sections(reading, state))


def _health(state: Json) -> list[str]:
    problems = health_lines(state)
    lines = [f"Health    {health_in_a_word(state)}", *problems[:_MOST_PROBLEMS]]
    if more := len(problems[_MOST_PROBLEMS:]):
        lines.append(f"And {more} more, which penstock status lists.")
    return [part for line in lines for part in textwrap.wrap(line, _COLUMNS, max_lines=2)]


def _sections(reading: Json, state: Json) -> list[list[str]]:
    from pydantic import TypeAdapter

    from penstock.cli import panel
    from penstock.telemetry.rates import Rates

    rates = TypeAdapter(Rates).validate_python(reading)
    totals, *tables = panel.sections(rates)
    title = f"{time.strftime('%H:%M:%S')}  over the last {rates.seconds:.1f} s"
    vlans = {port["name"]: port["vlan"] for port in state["ports"] if port["vlan"]}
    tables += [panel.traffic(rates, vlans), member_lines(state["ports"])]
    return [[title, *_health(state), *totals], *filter(None, tables)]
