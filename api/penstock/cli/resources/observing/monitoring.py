"""`penstock monitoring`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click

from penstock.cli.changing import given
from penstock.cli.files import new_private_file
from penstock.cli.session import Json, Session, uses_gateway

_TOKEN_FILE = "penstock.token"
_FILES = ("prometheus.yml", "penstock-alerts.yml", "penstock.crt", _TOKEN_FILE)


@click.group()
def monitoring() -> None:
    """Set up your own Prometheus."""


@monitoring.command()
@click.argument("folder", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--scrape-url",
    metavar="URL",
    help="The gateway as Prometheus reaches it. [--url, or where it listens]",
)
@click.option("--token-name", metavar="NAME", help="Of the new viewer's token. [Prometheus]")
@uses_gateway
def export(session: Session, folder: Path, scrape_url: str | None, token_name: str | None) -> None:
    """Write all that Prometheus needs to scrape this gateway, with a new token.

    FOLDER is made if need be. No file in it is replaced.

    \b
      penstock monitoring export gateway
      prometheus --config.file gateway/prometheus.yml
    """
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # First, so that no token is made that could not be saved.
        streams = {name: stack.enter_context(new_private_file(folder / name)) for name in _FILES}
        request = given(url=scrape_url, token_name=token_name, format="json")
        reply = session.api.call("POST", "monitoring/export", request)
        texts = reply["files"]
        reply["files"] = [name for name in _FILES if name in texts]
        for name in reply["files"]:
            streams[name].write(texts[name].encode())
            if name != _TOKEN_FILE:
                (folder / name).chmod(0o644)
    session.show(reply, lambda reply: _lines(folder, reply))


def _lines(folder: Path, reply: Json) -> Iterator[str]:
    settings, token = reply["settings"], reply["token"]
    yield f"Wrote {', '.join(reply['files'])} in {folder}."
    yield f"Prometheus will scrape {settings['url']}; for another address, give --scrape-url."
    yield (
        f"It has the new viewer's token {token['id']}, {token['name']}. Only you can read"
        f" {_TOKEN_FILE}: give it to Prometheus's user."
    )
    if settings["trusts"] == "certificate":
        yield "When the gateway's certificate is replaced, export the files again."
    if settings["is_unconfirmed"]:
        yield "Warning: they are for a certificate that is rolled back unless you confirm it."
