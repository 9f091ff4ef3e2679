"""The commands. Each imports its own work late, so that help is quick and signals are caught."""

import gc
import io
import logging
import os
import signal
import sys
from pathlib import Path

import click

from penstock.cli.completion import completion
from penstock.cli.local.appliance import appliance
from penstock.cli.local.convert import convert
from penstock.cli.local.hardware import hardware
from penstock.cli.local.plan import plan
from penstock.cli.local.selftest import selftest
from penstock.cli.output import harmless_lines
from penstock.cli.resources.access.audit import audit
from penstock.cli.resources.access.certificate import certificate
from penstock.cli.resources.access.tokens import token
from penstock.cli.resources.access.users import user
from penstock.cli.resources.network.bonds import bond
from penstock.cli.resources.network.ports import port
from penstock.cli.resources.network.routes import route
from penstock.cli.resources.observing.drops import drops
from penstock.cli.resources.observing.events import events
from penstock.cli.resources.observing.monitoring import monitoring
from penstock.cli.resources.observing.status import status
from penstock.cli.resources.observing.telemetry import top
from penstock.cli.resources.system.backups import backup
from penstock.cli.resources.system.config import config
from penstock.cli.resources.vpn.ipsec import ipsec
from penstock.cli.resources.vpn.peers import peer
from penstock.cli.resources.vpn.rotation import rotate
from penstock.cli.resources.vpn.tunnels import tunnel
from penstock.cli.session import gateway_options
from penstock.errors import PenstockError, describe
from penstock.supervision.stop import stop_signals


class _Commands(click.Group):
    """Turns an error into its sentence and exit status 1."""

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # names outside the locale's script
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as after `| head`; click leaves quietly
        except (PenstockError, OSError) as error:
            text = describe(error) if isinstance(error, OSError) else str(error)
            raise click.ClickException(harmless_lines(text)) from None


@click.group(
    cls=_Commands,
    commands=[
        *(status, events, top, drops, hardware, selftest, plan, audit),
        *(peer, tunnel, ipsec, rotate, port, bond, route, config, convert),
        *(user, token, certificate, backup, monitoring, completion, appliance),
    ],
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
    # Collecting as often as usual slows the reading of many peers; more seldom, garbage piles up.
    gc.set_threshold(10_000)
    logging.basicConfig(level=logging.INFO, format="penstock: %(message)s")
    from penstock.cli.local.serve import run_gateway

    try:
        run_gateway(file, state_dir, listen)
    finally:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)  # Python drops handlers before it has exited
