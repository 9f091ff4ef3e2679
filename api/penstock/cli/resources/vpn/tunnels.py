"""`penstock tunnel`."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import click

from penstock.cli.changing import change, change_fields, given, joined, outcome_lines, submit
from penstock.cli.completion import tunnel_names
from penstock.cli.files import read_secret, read_text, source_of
from penstock.cli.output import table
from penstock.cli.paths import tunnel_path
from penstock.cli.resources.observing.status import traffic_of
from penstock.cli.session import FILE, Json, Session, changes_config, together, uses_gateway
from penstock.config.problems import ConfigError

_USUAL_PORT = 51820

known_tunnel = click.argument("tunnel", shell_complete=tunnel_names)
_settings = together(
    click.option(
        "--address",
        "addresses",
        multiple=True,
        callback=joined,
        metavar="ADDRESS/LENGTH",
        help="The gateway's own in the tunnel. Repeat it, or use commas, to give them all.",
    ),
    click.option(
        "--listen-port",
        type=int,
        metavar="PORT",
        help="UDP. [at first 51820, or the next that is free]",
    ),
    click.option("--public-endpoint", metavar="HOST:PORT", help="For exported files, behind NAT."),
    click.option("--mtu", metavar="BYTES", help="Of inner packets. [what fits the outside ports]"),
    click.option("--clamp-mss/--no-clamp-mss", default=None, help="Make TCP fit the MTU."),
    click.option(
        "--route-allowed-ips/--no-route-allowed-ips",
        default=None,
        help="Make routes of the peers' allowed IPs.",
    ),
    click.option(
        "--asymmetric-transit/--no-asymmetric-transit",
        default=None,
        help="Accept packets from other tunnels' prefixes.",
    ),
    click.option("--private-key-file", type=FILE, metavar="FILE", help="As from `wg genkey`."),
)


def _fields(private_key_file: Path | None, **settings: object) -> Json:
    return given(**settings, private_key=private_key_file and read_secret(private_key_file))


@click.group("tunnel")
def tunnel() -> None:
    """Manage WireGuard tunnels."""


@tunnel.command("list")
@uses_gateway
def list_tunnels(session: Session) -> None:
    """List the tunnels, with their public keys."""
    tunnels = list(session.api.items("wireguard"))
    session.show(tunnels, lambda tunnels: table(map(_row, tunnels), "There are no tunnels."))


@tunnel.command()
@click.argument("name")
@_settings
@changes_config
def add(session: Session, **options: Any) -> None:
    """Add a tunnel. Unless a key is given, one is made.

    \b
      penstock tunnel add wg0 --address 10.99.0.1/24
    """
    if options["listen_port"] is None:
        taken = {entry["listen_port"] for entry in session.api.items("wireguard")}
        options["listen_port"] = next(port for port in count(_USUAL_PORT) if port not in taken)
    reply = submit(session, "POST", "wireguard", _fields(**options))
    key = [f"Public key: {reply['state']['public_key']}"] if "state" in reply else []
    session.show(reply, lambda reply: [*key, *outcome_lines(session, reply)])


@tunnel.command()
@known_tunnel
@click.option("--rename", "name", metavar="NAME", help="Its new name. Its sessions go on.")
@_settings
@changes_config
def edit(session: Session, tunnel: str, **options: Any) -> None:
    """Change the settings that are given. '' clears one.

    \b
      penstock tunnel edit wg0 --public-endpoint vpn.example.net:51820
    """
    change_fields(session, tunnel_path(tunnel), _fields(**options))


@tunnel.command()
@known_tunnel
@changes_config
def enable(session: Session, tunnel: str) -> None:
    """Let a tunnel's peers connect again."""
    change_fields(session, tunnel_path(tunnel), {"enabled": True})


@tunnel.command()
@known_tunnel
@changes_config
def disable(session: Session, tunnel: str) -> None:
    """End a tunnel's sessions, and drop its traffic."""
    change_fields(session, tunnel_path(tunnel), {"enabled": False})


@tunnel.command()
@known_tunnel
@changes_config
def delete(session: Session, tunnel: str) -> None:
    """Delete a tunnel, with its peers."""
    change(session, "DELETE", tunnel_path(tunnel))


@tunnel.command("import")
@click.argument("file", type=FILE, metavar="FILE.conf")
@click.option("--name", metavar="NAME", help="Without it, one is made from the file's name.")
@changes_config
def import_file(session: Session, file: Path, name: str | None) -> None:
    """Add a wg-quick file as a tunnel, after a preview.

    What is left out is reported, such as hooks, which are never run.

    \b
      penstock tunnel import /etc/wireguard/wg0.conf
    """
    from penstock.cli.client import RefusedError
    from penstock.wgquick.convert import tunnel_name_for
    from penstock.wgquick.sections import MAX_FILE_MIB

    def warnings(reply: Json) -> Iterator[str]:
        return (f"Warning: {source_of(file)}: {warning}" for warning in reply["warnings"])

    request = {"name": name or tunnel_name_for(file.name), "text": read_text(file, MAX_FILE_MIB)}
    try:
        reply = submit(session, "POST", "import/wg-quick", request, preview_of=warnings)
    except RefusedError as error:
        if error.problems:
            raise ConfigError(error.problems, source_of(file)) from None
        raise
    unseen = warnings(reply) if session.yes or session.dry_run else ()
    session.show(reply, lambda reply: [*unseen, *outcome_lines(session, reply)])


def _row(entry: Json) -> Json:
    state = entry["state"]
    return {
        "name": entry["name"],
        "enabled": entry["enabled"],
        "port": entry["listen_port"],
        "addresses": entry["addresses"],
        "mtu": entry["mtu"],
        "peers": state["peers"],
        **traffic_of(state),
        "public key": state["public_key"],
    }
