"""`penstock config`."""

from pathlib import Path

import click

from penstock.cli.changing import change, difference_lines, outcome_lines, plan_lines, submit
from penstock.cli.files import read_text, source_of
from penstock.cli.output import moment, say_json, table
from penstock.cli.resources.access.audit import limit_option, newest
from penstock.cli.session import FILE, Json, Session, changes_config, uses_gateway

_REVISION = click.IntRange(min=1)


@click.group()
def config() -> None:
    """Show, change and roll back the whole configuration."""


@config.command()
@click.argument("revision", type=_REVISION, required=False)
@uses_gateway
def show(session: Session, revision: int | None) -> None:
    """Print the configuration, or an earlier revision.

    A secret is shown as secret:ID, which keeps it when the file is applied to this gateway.

    \b
      penstock config show > gateway.yaml
      penstock config apply gateway.yaml
    """
    from penstock.cli.document import as_yaml

    document = _document(session, revision)
    if session.as_json:
        say_json(document)
    else:
        click.echo(as_yaml(document), nl=False)


@config.command()
@click.argument("file", type=FILE, required=False)
@click.option("--from", "first", type=_REVISION, metavar="N", help="Compare from this revision.")
@click.option("--to", "last", type=_REVISION, metavar="N", help="To this one. [the current one]")
@uses_gateway
def diff(session: Session, file: Path | None, first: int | None, last: int | None) -> None:
    """Show what a file would change, or compare revisions.

    \b
      penstock config diff gateway.yaml
      penstock config diff --from 3 --to 5
    """
    if file and not (first or last):
        session.dry_run = True
        session.show(_submit_file(session, file)["plan"], plan_lines)
    elif first and not file:
        from penstock.revisions.difference import compare, describe

        steps = compare(_document(session, first), _document(session, last))
        session.show(describe(steps).model_dump(mode="json"), difference_lines)
    else:
        raise click.UsageError("Give either FILE, or --from with a revision's number.")


@config.command()
@click.argument("file", type=FILE)
@changes_config
def apply(session: Session, file: Path) -> None:
    """Make a YAML or JSON file the configuration.

    Only the difference is applied. What the file leaves out is removed, but for secrets: those are
    kept, unless they are given as none. Give - for standard input.

    \b
      penstock config apply gateway.yaml --confirm-within 120
    """
    session.show(_submit_file(session, file), lambda reply: outcome_lines(session, reply))


@config.command()
@limit_option
@uses_gateway
def history(session: Session, limit: int) -> None:
    """List the revisions, the newest first."""
    entries = newest(session, "revisions", limit)
    session.show(entries, lambda entries: table(map(_row, entries), "There are no revisions."))


@config.command()
@click.argument("revision", type=_REVISION, required=False)
@uses_gateway
def confirm(session: Session, revision: int | None) -> None:
    """Keep the revision that waits for confirmation.

    With REVISION, only if it is the one that waits.
    """
    state = session.api.call("POST", "config/confirm", revision=revision)
    session.show(state, lambda state: [f"Revision {state['revision']} is confirmed."])


@config.command()
@click.argument("revision", type=_REVISION, required=False)
@uses_gateway
def cancel(session: Session, revision: int | None) -> None:
    """Undo the revision that waits for confirmation.

    With REVISION, only if it is the one that waits.
    """
    state = session.api.call("POST", "config/cancel", revision=revision)
    session.show(state, lambda state: [f"Rolled back, as revision {state['revision']}."])


@config.command()
@click.argument("revision", type=_REVISION)
@changes_config
def rollback(session: Session, revision: int) -> None:
    """Apply an earlier revision, as a new one."""
    change(session, "POST", f"revisions/{revision}/rollback")


def _document(session: Session, revision: int | None) -> Json:
    document: Json = session.api.get(f"revisions/{revision}/config" if revision else "config")
    return document


def _submit_file(session: Session, file: Path) -> Json:
    from penstock.cli.client import RefusedError
    from penstock.config import load
    from penstock.config.problems import ConfigError

    def send(data: object) -> Json:
        if not isinstance(data, dict):
            load.validate(data)  # says what is wrong with it
        try:
            return submit(session, "PUT", "config", data)
        except RefusedError as error:
            if error.problems:
                raise ConfigError(error.problems) from None  # to be given their lines
            raise

    text = read_text(file, load.MAX_FILE_MIB)
    try:
        return load.read_text(text, send)
    except ConfigError as error:
        raise ConfigError(error.problems, source_of(file)) from None


def _row(entry: Json) -> Json:
    when = {"revision": entry["number"], "time": moment(entry["time"])}
    return when | {"author": entry["author"], "summary": entry["summary"]}
