"""Measures Penstock, prints each figure beside its target, and saves JSON and an HTML page.

A missed target is marked; only a part that breaks makes the command fail. With no PARTS it runs
those up to `model`, in about 15 minutes with VPP, and less without.
"""

import logging
import os
import platform
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from benchmark import compare, costs, gateway, ipsec, report, scale, sweep, tunnels
from benchmark.esp import ESP_CIPHERS
from benchmark.figures import (
    FAILURES,
    Absent,
    Condition,
    Finding,
    Results,
    RivalFault,
    UnavailableError,
)
from benchmark.parts import CARD_PARTS, PARTS, USUAL_PARTS, Choices
from benchmark.rounds import FULL, TINY, USUAL
from benchmark.targets import Remote
from lab.build import BUILD, RELEASE_DATAPLANE
from lab.namespace import run
from penstock.errors import PenstockError, describe

log = logging.getLogger(__name__)


def conditions() -> dict[str, str]:
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "Date": datetime.now(UTC).isoformat(timespec="seconds"),
        "CPU": processor[1] if processor else platform.machine(),
        "Cores": str(len(os.sched_getaffinity(0))),
        "Linux": platform.release(),
        "Penstock": run(RELEASE_DATAPLANE, "--version").stdout.split()[-1],
        **{
            name: run("pkgconf", "--modversion", name).stdout.strip()
            for name in ("libdpdk", "libsodium")
        },
        "GCC": run("gcc", "-dumpfullversion").stdout.strip(),
        "Arguments": " ".join(sys.argv[1:]) or "none",
    }


def run_part(
    part: str, measure: Callable[[], Iterator[Finding]], results: Results, folder: Path
) -> None:
    """Whatever was measured before a failure or an interruption is shown and kept."""
    first = len(results.figures)
    try:
        for finding in measure():
            if isinstance(finding, Absent):
                results.skipped[finding.name] = finding.reason
            elif isinstance(finding, Condition):
                results.conditions[finding.name] = finding.value
            elif isinstance(finding, RivalFault):
                results.rival_faults.setdefault(finding.rival, []).append(finding.sentence)
            else:
                results.figures.append(finding)
    except UnavailableError as reason:
        results.skipped[part] = str(reason)
    except FAILURES as error:
        results.failed[part] = str(error)
    except KeyboardInterrupt:
        results.failed[part] = "It was interrupted."
        raise
    finally:
        report.save_json(results, folder)
        click.echo("\n".join([*report.table(results.figures[first:]), ""]))


def run_parts(measures: dict[str, Callable[[], Iterator[Finding]]], folder: Path) -> Results:
    results, began = Results(conditions()), time.monotonic()
    for name, value in results.conditions.items():
        click.echo(f"{name}: {value}")
    try:
        for number, (part, measure) in enumerate(measures.items(), 1):
            minutes = (time.monotonic() - began) / 60
            log.info("Part %d of %d, after %.1f minutes: %s", number, len(measures), minutes, part)
            run_part(part, measure, results, folder)
    finally:
        report.save_page(results, folder)
    return results


def compare_files(old: Path, new: Path) -> bool:
    """Whether nothing has become worse."""
    try:
        before, after = compare.load(old), compare.load(new)
    except (OSError, PenstockError) as error:
        raise click.UsageError(describe(error)) from None
    found = sorted(compare.changes(before, after), key=lambda change: change.is_worse)
    worse = sum(change.is_worse for change in found)
    for line in (*found, *compare.remarks(before, after)):
        click.echo(line)
    click.echo(f"{worse} are worse by over {compare.TOLERANCE:.0%}, and beyond both spreads.")
    return not worse and not after.failed


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(tuple(PARTS)))
@click.option("--all", "is_full", is_flag=True, help="Every part, with more cases and rounds.")
@click.option("--tiny", "is_tiny", is_flag=True, help="A few cases, once: only to see them work.")
@click.option(
    "--compare",
    "files",
    type=click.Path(path_type=Path),
    nargs=2,
    metavar="OLD NEW",
    help="Measure nothing: compare two results.json, and fail if NEW is worse.",
)
@click.option(
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=BUILD / "bench",
    help="The folder for the results.",
)
@click.option(
    "--cards",
    nargs=4,
    metavar="LAN WAN GATEWAY_LAN GATEWAY_WAN",
    help="sweep, loss: load a gateway on another machine. Each is pci:ADDRESS; the first two are "
    "this machine's, and are cabled to the other two.",
)
@click.option(
    "--other-build",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=BUILD,
    help="against: the build folder of another checkout. This one's own shows the noise.",
)
@click.option(
    "--size",
    "sizes",
    type=click.IntRange(46, 1420),
    multiple=True,
    help="sweep, gateway, ipsec, against: bytes of an inner packet. May be repeated. "
    f"Left out, {sweep.SIZES}, {gateway.SIZES}, {ipsec.SIZES} and {costs.SIZES}.",
)
@click.option(
    "--series",
    type=click.Choice(tuple(sweep.SERIES)),
    multiple=True,
    help="sweep: only this series of cases. May be repeated.",
)
@click.option(
    "--windows",
    type=click.IntRange(1, 99),
    default=15,
    help="gateway, ipsec, vlans, against: timed windows in a case.",
)
@click.option(
    "--cipher",
    "ciphers",
    type=click.Choice(tuple(ESP_CIPHERS)),
    multiple=True,
    default=tuple(ESP_CIPHERS),
    help="ipsec: ESP's cipher. May be repeated.",
)
@click.option(
    "--tunnels",
    "tunnel_count",
    type=click.IntRange(2, tunnels.MANY),
    default=tunnels.MANY,
    help="tunnels: how many.",
)
@click.option(
    "--mode",
    "modes",
    type=click.Choice(scale.MODES),
    multiple=True,
    default=scale.MODES,
    help="scale: the dataplane's mode. May be repeated.",
)
@click.option(
    "--ports",
    "kinds",
    type=click.Choice(scale.PORT_KINDS),
    multiple=True,
    default=scale.PORT_KINDS,
    help="scale: the kind of both ports. May be repeated.",
)
@click.option(
    "--quiet-seconds",
    type=click.IntRange(1, 600),
    default=5,
    help="scale: how long a quiet gateway is watched. tunnels watches four times as long.",
)
def main(
    *,
    parts: tuple[str, ...],
    is_full: bool,
    is_tiny: bool,
    files: tuple[Path, Path] | None,
    folder: Path,
    cards: tuple[str, str, str, str] | None,
    sizes: tuple[int, ...],
    series: tuple[str, ...],
    windows: int,
    ciphers: tuple[str, ...],
    tunnel_count: int,
    modes: tuple[str, ...],
    kinds: tuple[str, ...],
    quiet_seconds: int,
    other_build: Path,
) -> None:
    if files:
        sys.exit(0 if compare_files(*files) else 1)
    if os.geteuid() != 0:
        raise click.ClickException("This needs root; `make bench` uses sudo for it.")
    logging.basicConfig(level=logging.INFO, format="==> %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    # So that a terminated run still removes its namespaces.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    effort = TINY if is_tiny else FULL if is_full else USUAL
    remote = Remote(cards[:2], cards[2:], folder / "gateway.json") if cards else None
    choices = Choices(
        effort,
        remote,
        sizes=sorted(set(sizes)),
        series=series,
        windows=windows,
        ciphers=ciphers,
        tunnel_count=tunnel_count,
        modes=modes,
        kinds=kinds,
        quiet_seconds=quiet_seconds,
        other_build=other_build,
    )
    if is_tiny:
        choices = choices.tiny()
    chosen = parts or (CARD_PARTS if cards else PARTS if is_full else USUAL_PARTS)
    results = run_parts({part: partial(PARTS[part], choices) for part in chosen}, folder)
    for line in report.summary(results):
        click.echo(line)
    click.echo(f"See report.html and results.json in {folder}.")
    sys.exit(1 if results.failed else 0)


if __name__ == "__main__":
    main(prog_name="benchmark")
