"""`penstock plan`: what a server will carry."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from penstock.cli.output import facts, table
from penstock.cli.session import Session, uses_gateway

if TYPE_CHECKING:
    from penstock.sizing.forecast import Subject
    from penstock.sizing.views import Forecast


def _this_machine(file: Path | None) -> "Subject":
    from penstock.config.load import load_file
    from penstock.config.model import Document
    from penstock.hardware.checks import cpu_problems
    from penstock.hardware.costs.calibration import calibrate
    from penstock.hardware.machine import Machine
    from penstock.host.cpu import read_cpu
    from penstock.sizing.forecast import this_machine
    from penstock.supervision.process import find_penstockd

    document = Document(version=1)
    if file:
        document = load_file(file, lambda loaded: cpu_problems(loaded.dataplane, read_cpu()))
    with TemporaryDirectory() as no_records:
        machine = Machine(Path(no_records))
        placement, inventory = machine.place(document), machine.inventory(document)
        cores = machine.calibration_cores(placement, beside_traffic=False)
    calibration = calibrate(find_penstockd(), document.dataplane.crypto, cores)
    return this_machine(document, inventory, placement, calibration)


def _lines(answer: "Forecast") -> Iterator[str]:
    def cores(count: int | None) -> str:
        if count is None:
            return "out of reach"
        return f"{count} (projection)" if count > answer.measured_cores else str(count)

    opening = answer.opening
    yield from [answer.summary, ""]
    yield from facts(
        {
            "Threads": answer.placement,
            "Crypto": answer.crypto,
            "Limits, Mpps": [f"{name} {mpps:.3g}" for name, mpps in answer.limits.items()],
            "Drivers": f"{answer.driver.ns:,.0f} ns a packet, {answer.driver.source}",
            "Decrypting": f"{opening.mpps:.3g} Mpps, {opening.gbps:.3g} Gbit/s ({opening.limit})",
            "Bare libsodium": f"{answer.sodium_mpps:.3g} Mpps on one core",
        }
    )
    needs = (
        {
            "to fill": f"{need.line_gbps} Gbit/s",
            "mpps": f"{need.mpps:.3g}",
            "cores, one tunnel": cores(need.one_tunnel),
            "cores, many tunnels": cores(need.many_tunnels),
        }
        for need in answer.needs
    )
    yield from ["", *table(needs, "")]
    yield from ["", *answer.notes] if answer.notes else []


@click.command()
@click.option(
    "--config",
    "file",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The configuration. Without it: auto mode, and NICs that DPDK drives.",
)
@click.option("--size", type=int, default=1420, metavar="BYTES", help="Of an inner packet: 1420.")
@click.option(
    "--running",
    is_flag=True,
    help="Ask the running gateway, which has measured its ports. --state-dir and --url imply it.",
)
@click.option("--cores", type=int, help="Describes another server: its physical packet cores: 1.")
@click.option("--l3-cores", type=int, help="How many share an L3 cache; 8 in most EPYCs: all.")
@click.option("--ghz", type=float, help="Its nominal clock: 2.5.")
@click.option("--crypto", metavar="avx512|avx2|libsodium", help="Its best back end: avx512.")
@click.option("--line-gbps", type=float, help="The speed of its lines.")
@click.option("--pcie-gbps", type=float, help="That of its NICs' slots; PCIe 3 x8 has 63.")
@click.option("--card-mpps", type=float, help="The most that a NIC can do; an XL710 does 37.")
@uses_gateway
def plan(
    session: Session, file: Path | None, size: int, running: bool, **description: object
) -> None:
    """Predict what a server will carry, and what limits it.

    For this machine it first calibrates, which keeps two cores busy for a few seconds. It needs
    no running gateway and no root, and touches no port, so it assumes the drivers' cost.
    """
    from pydantic import ValidationError

    from penstock.sizing.forecast import described, forecast
    from penstock.sizing.views import LARGEST_SIZE, SMALLEST_SIZE, Forecast, Server

    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise click.UsageError(f"--size is from {SMALLEST_SIZE} to {LARGEST_SIZE} bytes.")
    given = {name: value for name, value in description.items() if value is not None}
    if running or session.state_dir or session.url is not None:
        if given or file:
            raise click.UsageError("A running gateway takes no --config and no description.")
        session.show(session.api.get("capacity", size=size), lambda said: _lines(Forecast(**said)))
        return
    if given and file:
        raise click.UsageError("--config is for this machine; leave it out to describe another.")
    try:
        server = Server.model_validate(given) if given else None
    except ValidationError as error:
        fault = error.errors()[0]
        option = str(fault["loc"][0]).replace("_", "-")
        raise click.UsageError(f"--{option}: {fault['msg']}.") from None
    answer = forecast(described(server) if server else _this_machine(file), size)
    session.show(answer.model_dump(), lambda _: _lines(answer))
