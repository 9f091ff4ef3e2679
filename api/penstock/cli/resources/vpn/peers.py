"""`penstock peer`."""

from pathlib import Path
from typing import Any

import click

from penstock.cli import far_side
from penstock.cli.changing import change, change_fields, given, joined
from penstock.cli.completion import peer_names, tunnel_names
from penstock.cli.files import read_secret
from penstock.cli.output import ago, condition_of, facts, table, word_for
from penstock.cli.paths import LARGEST_PAGE, peer_path, peers_path, tunnel_path
from penstock.cli.resources.observing.status import traffic_of
from penstock.cli.resources.vpn.tunnels import known_tunnel
from penstock.cli.session import FILE, Json, Session, changes_config, together, uses_gateway
from penstock.wgquick.choices import as_peer_fields

known_peer = together(known_tunnel, click.argument("peer", shell_complete=peer_names))
_settings = together(
    click.option(
        "--address",
        "addresses",
        multiple=True,
        callback=joined,
        metavar="ADDRESS/LENGTH",
        help="Its own in the tunnel, for its file. That one host is also an allowed IP.",
    ),
    click.option(
        "--allowed-ips",
        multiple=True,
        callback=joined,
        metavar="PREFIX",
        help="What is behind the peer. Repeat it, or use commas, to give them all.",
    ),
    click.option("--endpoint", metavar="HOST:PORT", help="Where to initiate to."),
    click.option(
        "--keepalive", "persistent_keepalive", type=int, metavar="SECONDS", help="0 for none."
    ),
    click.option("--public-key", metavar="BASE64", help="The peer's own, as from `wg pubkey`."),
    click.option("--preshared-key-file", type=FILE, metavar="FILE", help="As from `wg genpsk`."),
    click.option("--no-preshared-key", is_flag=True, help="Do without a preshared key."),
)


def _fields(preshared_key_file: Path | None, no_preshared_key: bool, **settings: object) -> Json:
    if preshared_key_file and no_preshared_key:
        raise click.UsageError("Give --preshared-key-file or --no-preshared-key, not both.")
    key = "" if no_preshared_key else preshared_key_file and read_secret(preshared_key_file)
    return given(**settings, preshared_key=key)


def _split(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def _with_addresses(session: Session, tunnel: str, fields: Json, peer: str | None = None) -> Json:
    """For the routes that take a peer as the document has it, where host bits mean nothing."""
    from penstock.wgquick.addressing import fields_as_typed, without_addresses

    if not fields.keys() & {"addresses", "allowed_ips"}:
        return fields
    fields, allowed_ips = dict(fields), _split(fields.get("allowed_ips"))
    if peer and "allowed_ips" not in fields:
        old = session.api.get(f"{tunnel_path(tunnel)}/far-side", peer=peer)["addresses"]
        allowed_ips = without_addresses(
            session.api.get(peer_path(tunnel, peer))["allowed_ips"], old
        )
    if peer and "addresses" in fields:
        fields["file_addresses"] = None
    addresses = _split(fields.pop("addresses", None))
    own = session.api.get(tunnel_path(tunnel))["addresses"]
    return fields | fields_as_typed(own, addresses, allowed_ips)


@click.group()
def peer() -> None:
    """Manage the peers of tunnels."""


@peer.command("list")
@click.argument("tunnel", required=False, shell_complete=tunnel_names)
@click.option(
    "--search", metavar="TEXT", help="In a name, key, endpoint or allowed IP; or a host within one."
)
@click.option("--state", type=click.Choice(["up", "down", "disabled"]), help="Only such peers.")
@uses_gateway
def list_peers(session: Session, tunnel: str | None, search: str | None, state: str | None) -> None:
    """List the peers of one tunnel, or of all.

    \b
      penstock peer list --state down
    """
    tunnels = [t["name"] for t in session.api.items("wireguard")] if tunnel is None else [tunnel]
    peers = [
        {"tunnel": name} | entry
        for name in tunnels
        for entry in session.api.items(peers_path(name), search=search, limit=LARGEST_PAGE)
        if state in (None, word_for(entry["state"]))
    ]
    if_empty = "No peer matches." if search or state else "There are no peers."
    session.show(peers, lambda peers: table(map(_row, peers), if_empty))


@peer.command()
@known_peer
@uses_gateway
def show(session: Session, tunnel: str, peer: str) -> None:
    """Show a peer and, if it is down, why."""
    session.show(session.api.get(peer_path(tunnel, peer)), _details)


@peer.command()
@known_tunnel
@click.argument("name")
@_settings
@far_side.choices
@far_side.output_option
@far_side.qr_option
@changes_config
def add(session: Session, tunnel: str, output: Path | None, qr: bool, **options: Any) -> None:
    """Add a peer, with its own key or with new ones.

    Without --public-key, keys are made and the far side's wg-quick file is printed. Its private
    key is shown this once, and stored nowhere.

    \b
      penstock peer add wg0 laptop --address 10.99.0.2/24 --output laptop.conf
      penstock peer add wg0 branch --allowed-ips 10.2.0.0/16 --public-key "$(cat branch.pub)"
    """
    choices = far_side.take_choices(options)
    if options["public_key"] is not None:
        if output or qr:
            raise click.UsageError(
                "With --public-key no file is made: add the peer, then use `penstock peer export`."
            )
        fields = _with_addresses(session, tunnel, _fields(**options))
        change(session, "POST", peers_path(tunnel), fields | as_peer_fields(choices))
    elif options["preshared_key_file"]:
        raise click.UsageError("--preshared-key-file goes with --public-key.")
    elif options["allowed_ips"] is None and options["addresses"] is None:
        raise click.UsageError("Give --allowed-ips or --address, or the peer could send nothing.")
    else:
        fields = _fields(**options)
        fields["with_preshared_key"] = fields.pop("preshared_key", True) is not None
        path = f"{tunnel_path(tunnel)}/export/new-peer"
        far_side.change_with_file(session, path, given(**fields) | choices, output, qr=qr)


@peer.command()
@known_peer
@click.option("--rename", "name", metavar="NAME", help="Its new name. Its session goes on.")
@_settings
@far_side.choices
@changes_config
def edit(session: Session, tunnel: str, peer: str, **options: Any) -> None:
    """Change the settings that are given. '' clears one.

    \b
      penstock peer edit wg0 branch --allowed-ips 10.2.0.0/16,10.3.0.0/16 --endpoint ''
    """
    choices = as_peer_fields(far_side.take_choices(options))
    fields = _with_addresses(session, tunnel, _fields(**options, **choices), peer)
    change_fields(session, peer_path(tunnel, peer), fields)


@peer.command()
@known_peer
@changes_config
def enable(session: Session, tunnel: str, peer: str) -> None:
    """Let a peer connect again."""
    change_fields(session, peer_path(tunnel, peer), {"enabled": True})


@peer.command()
@known_peer
@changes_config
def disable(session: Session, tunnel: str, peer: str) -> None:
    """End a peer's session, and drop its traffic."""
    change_fields(session, peer_path(tunnel, peer), {"enabled": False})


@peer.command()
@known_peer
@changes_config
def delete(session: Session, tunnel: str, peer: str) -> None:
    """Delete a peer, with its routes."""
    change(session, "DELETE", peer_path(tunnel, peer))


@peer.command()
@known_peer
@far_side.choices
@far_side.output_option
@uses_gateway
def export(session: Session, tunnel: str, peer: str, output: Path | None, **options: Any) -> None:
    """Print the far side's wg-quick file.

    It holds the preshared key, and a gap for the private key, which the gateway does not have.
    The options hold for this file only; `penstock peer edit` stores them.
    """
    far_side.export(session, tunnel, {"name": peer} | far_side.take_choices(options), output)


def _row(entry: Json) -> Json:
    state = entry["state"]
    return {
        "tunnel": entry["tunnel"],
        "name": entry["name"],
        "state": condition_of(state),
        "endpoint": state["endpoint"] or entry.get("endpoint"),
        "handshake": ago(state["last_handshake"]),
        **traffic_of(state),
        "allowed IPs": entry["allowed_ips"],
    }


def _details(entry: Json) -> list[str]:
    state, keepalive = entry["state"], entry["persistent_keepalive"]
    return facts(
        {
            "Name": entry["name"],
            "State": condition_of(state),
            "Why": state["advice"],
            "Public key": entry["public_key"],
            "Preshared key": "preshared_key" in entry,
            "Allowed IPs": entry["allowed_ips"],
            "Endpoint": entry.get("endpoint"),
            "Now at": state["endpoint"],
            "Keepalive": f"every {keepalive} s" if keepalive else None,
            "File's addresses": entry.get("file_addresses"),
            "File's subnets": entry.get("file_subnets"),
            "File's other branches": entry.get("file_other_branches"),
            "File's DNS": entry.get("file_dns"),
            "File's endpoint": entry.get("file_endpoint"),
            "Last handshake": ago(state["last_handshake"]),
            **{label.capitalize(): amount for label, amount in traffic_of(state).items()},
        }
    )
