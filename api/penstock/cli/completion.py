"""`penstock completion`, and the names that a gateway supplies to it."""

import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from penstock.cli.files import STANDARD_STREAM
from penstock.cli.output import harmless, say_json
from penstock.cli.paths import peers_path
from penstock.cli.session import Json, session_of
from penstock.errors import PenstockError

if TYPE_CHECKING:
    from penstock.cli.client import Client

_VARIABLE = "_PENSTOCK_COMPLETE"
_PATIENCE_SECONDS = 2
_MOST_PEERS = 1000

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_context
def completion(context: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that completes commands and names.

    \b
      eval "$(penstock completion bash)"    # in ~/.bashrc
      eval "$(penstock completion zsh)"     # in ~/.zshrc, after compinit
      penstock completion fish > ~/.config/fish/completions/penstock.fish
    """
    from click.shell_completion import get_completion_class

    writer = get_completion_class(shell)
    assert writer
    script = writer(context.find_root().command, {}, "penstock", _VARIABLE).source()
    if as_json:
        say_json({"shell": shell, "script": script})
    else:
        click.echo(script)


def _as_typed(name: str) -> str:
    """Bash alone inserts a name unquoted, and click's script for it eats one backslash in two."""
    if os.environ.get(_VARIABLE) == "bash_complete":
        return shlex.quote(name).replace("\\", "\\\\")
    return name


def _completer(
    fetch: Callable[["Client", Json, str], Iterable[Json]], field: str = "name"
) -> Completer:
    def complete(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
        session = session_of(context)
        session.timeout = _PATIENCE_SECONDS
        if STANDARD_STREAM not in (session.token_file, session.ca_file):
            with suppress(PenstockError, OSError, click.ClickException):
                names = (item[field] for item in fetch(session.api, context.params, begun))
                return [_as_typed(n) for n in names if n.startswith(begun) and harmless(n) == n]
        return []

    return complete


tunnel_names = _completer(lambda api, _given, _begun: api.items("wireguard"))
ipsec_names = _completer(lambda api, _given, begun: api.items("ipsec", search=begun))
port_names = _completer(lambda api, _given, _begun: api.get("ports"))
bond_names = _completer(lambda api, _given, _begun: api.get("bonds"))
device_names = _completer(lambda api, _given, _begun: api.items("devices", shared=True), "device")
free_nics = _completer(
    lambda api, _given, _begun: (d for d in api.items("devices") if d["kind"] == "pci"), "device"
)
user_names = _completer(lambda api, _given, _begun: api.items("users"))
peer_names = _completer(
    lambda api, given, begun: api.get(
        peers_path(given["tunnel"] or ""), search=begun, limit=_MOST_PEERS
    )["items"]
)
