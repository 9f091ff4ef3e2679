"""Every change to the document goes this way: plan, ask, apply what was shown, report."""

import sys
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus

import click

from penstock.cli.certificate_lines import certificate_lines, fields_beside_certificates
from penstock.cli.output import say, text_of
from penstock.cli.session import Json, Session
from penstock.errors import PenstockError

_SIGNS = {"add": "+", "remove": "-", "change": "~", "reorder": "~"}
_NOUNS = {"ipsec": "IPsec tunnel"}
_LONGEST_VALUE = 200
_MOST_ATTEMPTS = 20


def _outcome_of(reply: Json) -> Json:
    outcome: Json = reply.get("outcome", reply)
    return outcome


def change(session: Session, method: str, path: str, body: object = None) -> None:
    session.show(submit(session, method, path, body), lambda reply: outcome_lines(session, reply))


def submit(
    session: Session,
    method: str,
    path: str,
    body: object,
    preview_of: Callable[[Json], Iterable[str]] | None = None,
) -> Json:
    """With `preview_of`, the user is asked even if nothing is interrupted."""
    from penstock.cli.client import RefusedError

    def send(**terms: object) -> Json:
        within = session.confirm_within
        reply: Json = session.api.call(method, path, body, confirm_within=within, **terms)
        return reply

    if session.dry_run or session.yes:
        return send(dry_run=session.dry_run or None)
    for _ in range(_MOST_ATTEMPTS):
        preview = send(dry_run=True)
        outcome = _outcome_of(preview)
        plan = outcome["plan"]
        if asks := bool(preview_of or plan["interrupts"] or plan["confirm_at"] is not None):
            ask([*(preview_of(preview) if preview_of else ()), *plan_lines(plan)])
        try:
            return send(if_match=f'"{outcome["revision"]}"')
        except RefusedError as error:
            if error.code != HTTPStatus.PRECONDITION_FAILED:
                raise
            if asks:  # otherwise nobody saw the old plan, and a new one may be made
                break
    raise PenstockError(
        "Someone changed the configuration meanwhile, so nothing was done: run the command again."
    )


def ask(lines: list[str]) -> None:
    say(lines, err=True)
    if not sys.stdin.isatty():
        raise PenstockError("Nothing was changed, as there is no terminal to ask on: give --yes.")
    if not click.confirm("Go ahead?", err=True):
        raise PenstockError("Nothing was changed.")


def outcome_lines(session: Session, reply: Json) -> Iterator[str]:
    outcome = _outcome_of(reply)
    plan = outcome["plan"]
    if outcome["applied"]:
        yield f"Revision {outcome['revision']}: {plan['summary']}."
        if session.yes:  # nobody has seen the plan
            yield from _interruption_lines(plan)
        yield from (f"Warning: {warning}" for warning in plan["warnings"])
    elif plan["change_count"]:
        yield from plan_lines(plan)
        yield "This was a dry run: nothing was changed."
    else:
        yield f"Nothing differs from revision {outcome['revision']}."
    yield from pending_lines(session, outcome["pending"])


def pending_lines(session: Session, pending: Json | None) -> Iterator[str]:
    if pending:
        number, seconds = pending["revision"], pending["seconds_left"]
        yield f"Revision {number} is rolled back in {seconds:.0f} s unless you confirm it:"
        yield f"  {session.command_line('config', 'confirm', number)}"


def plan_lines(plan: Json) -> Iterator[str]:
    yield from difference_lines(plan)
    yield from _interruption_lines(plan)
    yield from (f"Warning: {warning}" for warning in plan["warnings"])
    if plan["needs_confirmation"]:
        yield f"It must be confirmed afterwards. {plan['needs_confirmation']}"
    if addresses := plan["confirm_at"]:
        yield f"The gateway will be at {' or '.join(addresses)}: confirm it there."
    elif addresses is not None:
        yield "The gateway will not answer at this address: confirm it at another, or its console."


def _interruption_lines(plan: Json) -> Iterator[str]:
    return (f"Interrupts: {interruption}" for interruption in plan["interrupts"])


def difference_lines(difference: Json) -> Iterator[str]:
    for step in difference["changes"]:
        kind, action = _NOUNS.get(step["kind"], step["kind"]), step["action"]
        subject = f"order of {kind}s" if action == "reorder" else f"{kind} {step['name'] or ''}"
        place = f" (in {step['tunnel']})" if step["tunnel"] else ""
        if old_name := step["renamed_from"]:
            subject = f"rename {kind} {old_name} to {step['name']}"
        yield f"{_SIGNS[action]} {subject.rstrip()}{place}"
        yield from certificate_lines(step)
        for field in fields_beside_certificates(step):
            if field["field"] != "name":
                sides = {"add": ["after"], "remove": ["before"]}.get(action, ["before", "after"])
                yield f"    {field['field']}: {_values([field[side] for side in sides])}"
    if unlisted := difference["change_count"] - len(difference["changes"]):
        yield f"And {unlisted:,} more."
    yield f"{difference['summary']}."


def _values(sides: list[object]) -> str:
    match sides:
        case [list(before), list(after)] if set(before) != set(after):
            # In a long list, the difference would be cut off.
            gone, new = set(before) - set(after), set(after) - set(before)
            items = [f"-{i}" for i in before if i in gone] + [f"+{i}" for i in after if i in new]
            return " ".join(items)
    return " -> ".join(_shortened(text_of(side)) for side in sides)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def given(**fields: object) -> Json:
    """The options that were used. An empty one becomes null, which stands for the default."""
    return {name: None if v == "" else v for name, v in fields.items() if v is not None}


def change_fields(session: Session, path: str, fields: Json) -> None:
    if not fields:
        raise click.UsageError("Give an option that says what to change.")
    change(session, "PATCH", path, fields)


def joined(_context: click.Context, _option: click.Parameter, parts: tuple[str, ...]) -> str | None:
    """For an option that is a list: it may be repeated, or hold commas."""
    return ",".join(parts) if parts else None
