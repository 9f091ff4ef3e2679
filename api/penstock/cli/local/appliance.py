"""`penstock appliance`: the programs that the image's units run."""

import gc
from pathlib import Path

import click

from penstock.appliance.places import GRAFANA_PORT, HTTPS_PORT, METRICS_PORT, Places


@click.group(hidden=True)
@click.option("--root", type=click.Path(path_type=Path), default="/", help="For tests.")
@click.pass_context
def appliance(context: click.Context, root: Path) -> None:
    """For the appliance's systemd units."""
    from penstock.appliance.log_setup import log_to_journal

    context.obj = Places(root)
    log_to_journal()


@appliance.command()
@click.pass_obj
def agent(places: Places) -> None:
    """Own the configuration, the management port and the dataplane."""
    gc.set_threshold(10_000)  # as `serve` does
    from penstock.cli.local.serve import run_appliance_agent

    run_appliance_agent(places)


@appliance.command()
@click.pass_obj
def api(places: Places) -> None:
    """Answer on port 443 of this network namespace."""
    from penstock.app.process import run
    from penstock.app.transport.listener import listen
    from penstock.appliance.seed import plant_secret
    from penstock.state import StateDirectory

    state = StateDirectory(places.state)
    state.create()
    plant_secret(places.boot_partition, state.setup_secret)
    run(
        state,
        listen("::", HTTPS_PORT),
        for_prometheus=listen("127.0.0.1", METRICS_PORT),
        grafana_port=GRAFANA_PORT if places.grafana.exists() else None,
    )


@appliance.command()
@click.pass_obj
def console(places: Places) -> None:
    """Show the way in, and the menu."""
    from penstock.cli.local.console import Console

    Console(places).run()


@appliance.command()
@click.pass_obj
def trial(places: Places) -> None:
    """Wait until a new version is healthy, and then keep it."""
    from penstock.cli.local.trial import see_through

    see_through(places)
