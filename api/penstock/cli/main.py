"""The commands. Each imports its own work late, so that help is quick and signals are caught."""

import gc
import io
import logging
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

import click

from penstock.cli.output import harmless_lines
from penstock.cli.session import gateway_options
from penstock.errors import PenstockError, describe
from penstock.garbage import ALLOCATIONS_PER_COLLECTION
from penstock.supervision.stop import stop_signals

# Each command's module, in which it has the same name.
_MODULES = {
    "appliance": "local.appliance",
    "audit": "resources.access.audit",
    "backup": "resources.system.backups",
    "bond": "resources.network.bonds",
    "certificate": "resources.access.certificate",
    "completion": "completion",
    "config": "resources.system.config",
    "convert": "local.convert",
    "drops": "resources.observing.drops",
    "events": "resources.observing.events",
    "hardware": "local.hardware",
    "ipsec": "resources.vpn.ipsec",
    "monitoring": "resources.observing.monitoring",
    "peer": "resources.vpn.peers",
    "plan": "local.plan",
    "port": "resources.network.ports",
    "rotate": "resources.vpn.rotation",
    "route": "resources.network.routes",
    "selftest": "local.selftest",
    "status": "resources.observing.status",
    "token": "resources.access.tokens",
    "top": "resources.observing.telemetry",
    "tunnel": "resources.vpn.tunnels",
    "user": "resources.access.users",
}


class _Commands(click.Group):
    """Imports only the command that is named. Turns an error into a sentence and exit status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_MODULES, *super().list_commands(ctx)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module := _MODULES.get(cmd_name):
            self.add_command(getattr(import_module(f"penstock.cli.{module}"), cmd_name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # names outside the locale's script
        gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as after `| head`; click leaves quietly
        except (PenstockError, OSError) as error:
            text = describe(error) if isinstance(error, OSError) else str(error)
            raise click.ClickException(harmless_lines(text)) from None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="penstock", prog_name="penstock")
@gateway_options
def main() -> None:
    """Penstock, a WireGuard and IPsec gateway on DPDK.

    As root, commands reach the gateway on this machine with no token. From elsewhere:

    \b
      export PENSTOCK_URL=https://192.0.2.1:8443 PENSTOCK_CA_FILE=certificate.pem
      penstock status --token-file token.txt
    """


@main.command()
@click.option(
    "--config",
    "file",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The configuration, in YAML or JSON. Without it, the stored one is used.",
)
@click.option(
    "--state-dir",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    required=True,
    help="Where the revisions, keys and accounts are kept.",
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    required=True,
    help="Where the API answers: plain HTTP on a loopback address, HTTPS elsewhere.",
)
def serve(file: Path | None, state_dir: Path, listen: str) -> None:
    """Run the gateway in this network namespace.

    Needs root. SIGTERM or Ctrl-C stops it, and leaves the machine as it was found.
    """
    signals = stop_signals()
    for number in signals:
        signal.signal(number, lambda *_: os._exit(0))  # there is nothing to undo yet
    gc.disable()  # nearly all that the imports make is there to stay
    logging.basicConfig(level=logging.INFO, format="penstock: %(message)s")
    from penstock.cli.local.serve import run_gateway

    gc.freeze()
    gc.enable()
    try:
        run_gateway(file, state_dir, listen)
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)  # Python drops handlers before it has exited
