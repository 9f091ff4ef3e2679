"""`penstock rotate`."""

from collections.abc import Iterator
from pathlib import Path

import click

from penstock.cli import far_side
from penstock.cli.changing import given, outcome_lines, submit
from penstock.cli.completion import ipsec_names
from penstock.cli.paths import ipsec_path, tunnel_path
from penstock.cli.resources.vpn.peers import known_peer
from penstock.cli.resources.vpn.tunnels import known_tunnel
from penstock.cli.session import Json, Session, changes_config


@click.group()
def rotate() -> None:
    """Replace keys with new ones.

    Traffic stops until the far side has the new key.
    """


@rotate.command("preshared-key")
@known_peer
@far_side.output_option
@changes_config
def preshared_key(session: Session, tunnel: str, peer: str, output: Path | None) -> None:
    """Give a peer a new preshared key.

    Its file is printed, with a gap for its private key. Only the PresharedKey line is new.
    """
    path = f"{tunnel_path(tunnel)}/export/new-preshared-key"
    far_side.change_with_file(session, path, {"name": peer}, output)


@rotate.command("key-pair")
@known_peer
@far_side.output_option
@far_side.qr_option
@changes_config
def key_pair(session: Session, tunnel: str, peer: str, output: Path | None, qr: bool) -> None:
    """Give a peer a new key pair, and print its whole file.

    Its private key is shown this once, and stored nowhere. A preshared key is replaced too.

    \b
      penstock rotate key-pair wg0 laptop --output laptop.conf
    """
    path = f"{tunnel_path(tunnel)}/export/new-key-pair"
    far_side.change_with_file(session, path, {"name": peer}, output, qr=qr)


@rotate.command("tunnel-key")
@known_tunnel
@changes_config
def tunnel_key(session: Session, tunnel: str) -> None:
    """Give a WireGuard tunnel a new key, and say what its peers must be told."""

    def lines(reply: Json) -> Iterator[str]:
        yield from outcome_lines(session, reply)
        if reply["public_key"]:
            yield f"In the file of every peer ({reply['peers']:,}), under [Peer], replace"
            yield f"  PublicKey = {reply['previous_public_key']}"
            yield "with"
            yield f"  PublicKey = {reply['public_key']}"
            yield "To see which are not back yet:"
            yield f"  {session.command_line('peer', 'list', tunnel, '--state', 'down')}"

    session.show(submit(session, "POST", f"{tunnel_path(tunnel)}/new-key", None), lines)


@rotate.command("ipsec-key")
@click.argument("tunnel", shell_complete=ipsec_names)
@click.option("--gateway-address", metavar="HOST", help="As for `penstock ipsec export`.")
@far_side.output_option
@changes_config
def ipsec_key(
    session: Session, tunnel: str, gateway_address: str | None, output: Path | None
) -> None:
    """Give an IPsec tunnel a new pre-shared key, and print the far side's swanctl.conf."""
    path = f"{ipsec_path(tunnel)}/export/new-psk"
    far_side.change_with_file(session, path, given(gateway_address=gateway_address), output)
