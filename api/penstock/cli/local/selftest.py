"""`penstock selftest`."""

import os
import signal
from dataclasses import asdict

import click

from penstock.cli.output import facts, table
from penstock.cli.resources.observing.status import UNHEALTHY
from penstock.cli.session import Json, Session, uses_gateway
from penstock.supervision.stop import stop_signals


@click.command()
@click.option("--cable", nargs=2, metavar="pci:A pci:B", help="Two spare NICs, joined by a cable.")
@click.option("--mtu", type=click.IntRange(1500, 9216), default=9000, help="With --cable: 9000.")
@click.option("--no-iommu", is_flag=True, help="With --cable: as `dataplane.no_iommu`.")
@uses_gateway
def selftest(session: Session, cable: tuple[str, str] | None, mtu: int, no_iommu: bool) -> None:
    """Check ports, offloads and rates, and print a report for an issue.

    It checks the running gateway, and interrupts nothing. With --cable it takes two NICs from
    Linux instead, loads each from the other for a few seconds, and gives them back.

    The report has no key, IP address or MAC. Exits 3 if a check fails.
    """
    from penstock.selftest.cable import check_cable
    from penstock.selftest.running import check_gateway

    if not cable:
        report = check_gateway(session.api, is_local=session.remote_url is None)
    elif os.geteuid() != 0 or session.remote_url:
        raise click.UsageError("--cable is for root, on the machine that has the NICs.")
    else:
        # The NICs must go back. Ctrl-C still ends the program that loads them.
        for number in stop_signals():
            signal.signal(number, lambda *_: None)
        report = check_cable(cable, mtu, no_iommu=no_iommu)
    session.show(asdict(report), _lines)
    if any(check.verdict == "FAILED" for check in report.checks):
        raise click.exceptions.Exit(UNHEALTHY)


def _lines(report: Json) -> list[str]:
    return [*facts(report["facts"]), "", *table(report["checks"], "")]
