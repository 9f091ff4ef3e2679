"""`penstock certificate`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from penstock.cli.certificate_lines import certificate_lines, details_lines
from penstock.cli.changing import outcome_lines, submit
from penstock.cli.files import STANDARD_STREAM
from penstock.cli.pem_files import read_chain_file, read_key_file
from penstock.cli.session import FILE, Json, Session, changes_config, uses_gateway


@click.group()
def certificate() -> None:
    """Show or replace the certificate for HTTPS."""


@certificate.command()
@uses_gateway
def show(session: Session) -> None:
    """Show the certificate that new connections get."""
    session.show(session.api.get("certificate"), _served_lines)


@certificate.command()
@click.argument("chain", type=FILE, metavar="CERTIFICATE")
@click.argument("key", type=FILE, required=False)
@changes_config
def upload(session: Session, chain: Path, key: Path | None) -> None:
    """Use this certificate, with its chain, and its key.

    The files are PEM or DER, and the chain may be in any order. Leave KEY out if the first file
    holds it, or to keep the key of the uploaded certificate. It is rolled back unless
    `penstock config confirm` follows.
    """
    text, its_key = read_chain_file(chain)
    if key and not (its_key and key == chain):
        its_key = read_key_file(key)
    reply = _submit(session, "PUT", {"certificate": text, "private_key": its_key})
    # The confirmation will meet the new certificate.
    is_pinnable = session.remote_url and chain != STANDARD_STREAM
    later = replace(session, ca_file=chain) if is_pinnable else session
    session.show(reply, lambda reply: _outcome_lines(later, reply))


@certificate.command()
@changes_config
def reset(session: Session) -> None:
    """Go back to the self-signed certificate.

    It is rolled back unless `penstock config confirm` follows. With --url, that needs a copy of
    tls/certificate.pem from the gateway's state directory as its --ca-file.
    """
    reply = _submit(session, "DELETE", None)
    later = replace(session, ca_file=Path("certificate.pem")) if session.remote_url else session
    session.show(reply, lambda reply: _outcome_lines(later, reply))


def _submit(session: Session, method: str, body: object) -> Json:
    """Somebody at a terminal reviews it first. A script is not asked."""
    is_attended = sys.stdin and sys.stdin.isatty()
    return submit(session, method, "certificate", body, (lambda _: ()) if is_attended else None)


def _outcome_lines(session: Session, outcome: Json) -> Iterator[str]:
    if outcome["applied"]:
        for step in outcome["plan"]["changes"]:
            yield from (line.removeprefix("    ") for line in certificate_lines(step))
    yield from outcome_lines(session, outcome)


def _served_lines(served: Json) -> Iterator[str]:
    if served["details"]:
        yield f"In use: the {'uploaded' if served['is_uploaded'] else 'self-signed'} certificate."
        yield from details_lines(served["details"])
        yield f"  SHA-256  {served['details']['sha256']}"
    else:
        yield "None is in use: on a loopback address, the gateway speaks plain HTTP."
    if served["unused"]:
        yield "Stored, for when it listens on another address:"
        yield from details_lines(served["unused"])
    if served["is_unconfirmed"]:
        yield "It is rolled back unless `penstock config confirm` follows."
    yield from (f"Warning: {warning}" for warning in served["warnings"])
