"""The file for the far end, on its way to standard output or to a file."""

from collections.abc import Callable
from pathlib import Path

import click

from penstock.cli.changing import joined, outcome_lines, submit
from penstock.cli.files import STANDARD_STREAM, new_private_file
from penstock.cli.output import harmless_lines, say, say_json
from penstock.cli.paths import tunnel_path
from penstock.cli.session import FILE, Json, Session, together
from penstock.wgquick.choices import PEER_FIELDS

output_option = click.option(
    "--output", "-o", type=FILE, metavar="FILE", help="A new file to write it to."
)
qr_option = click.option("--qr", is_flag=True, help="Also draw the file as a QR code, for a phone.")
choices = together(
    click.option(
        "--gateway-endpoint",
        metavar="HOST:PORT",
        help="Where the far side reaches us. [the tunnel's public endpoint, or an outside address]",
    ),
    click.option(
        "--subnets",
        multiple=True,
        callback=joined,
        metavar="PREFIX",
        help="What the far side reaches. [the subnets of the inside ports]",
    ),
    click.option(
        "--other-branches/--no-other-branches",
        default=None,
        help="It also reaches the networks of all other peers and IPsec tunnels.",
    ),
    click.option(
        "--dns",
        multiple=True,
        callback=joined,
        metavar="ADDRESS",
        help="The far side's DNS servers, and any search domains.",
    ),
)


def take_choices(options: Json) -> Json:
    """Takes them out of a command's options. Empty `subnets` are none at all, not the default."""
    return {name: value for name in PEER_FIELDS if (value := options.pop(name)) is not None}


def export(session: Session, tunnel: str, request: Json, output: Path | None) -> None:
    path = f"{tunnel_path(tunnel)}/export"
    deliver(session, output, lambda: session.api.call("POST", path, request))


def change_with_file(
    session: Session, path: str, request: Json, output: Path | None, *, qr: bool = False
) -> None:
    reply = deliver(session, output, lambda: submit(session, "POST", path, request))
    # The rest goes to standard error, so that `> peer.conf` gets the file alone.
    if qr and reply["file"]:
        from penstock.wgquick.export import qr_code_text

        code = qr_code_text(reply["file"]) or "Warning: The file is too long for a QR code."
        say(code.splitlines(), err=True)
    if not session.as_json:
        say(outcome_lines(session, reply), err=bool(reply["file"]))


def deliver(session: Session, output: Path | None, fetch: Callable[[], Json]) -> Json:
    output = output or STANDARD_STREAM
    is_to_file = output != STANDARD_STREAM
    with new_private_file(output) as stream:
        reply = fetch()
        if is_to_file or not session.as_json:
            stream.write(harmless_lines(reply["file"]).encode())
    if session.as_json:
        # Whoever names a file does not want the keys in a log of the output.
        say_json({"output": str(output), "outcome": reply.get("outcome")} if is_to_file else reply)
    elif is_to_file and reply["file"]:
        say([f"Wrote {output}."], err=True)
    say((f"Warning: {warning}" for warning in reply.get("warnings", ())), err=True)
    return reply
