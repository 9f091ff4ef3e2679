"""Runs iperf3 through Penstock to wireguard-go and strongSwan, in namespaces, and shows it live."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import deque

from demo.display import Display, View
from demo.load import CYCLE_SECONDS, Load, send_steadily
from demo.relay import Relay
from demo.scenery import fill_peer_list, make_login
from lab import build, keys, stock
from lab.bench import Bench
from lab.site import Site
from lab.traffic import reach
from penstock.dataplane.client import DataplaneClient
from penstock.errors import PenstockError
from penstock.telemetry.rates import rates_between

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
LONGEST_RUN = 86_400
SHORTEST_CYCLE, LONGEST_CYCLE = 4, 3600
READINGS_PER_SECOND = 10  # rates are over the last second


class Stop:
    """Notes a signal instead of raising, so that none cuts set-up or clean-up short."""

    def __init__(self) -> None:
        self.wanted = False
        for number in STOP_SIGNALS:
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self.wanted = True

    def sleep_until(self, moment: float) -> None:
        while not self.wanted and (left := moment - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="demo", description=__doc__)
    parser.add_argument(
        "--seconds", type=int, default=3600, help="stop after this long (default: an hour)"
    )
    parser.add_argument(
        "--port", type=int, default=0, help="the URL's port on 127.0.0.1 (default: a free one)"
    )
    parser.add_argument(
        "--mode",
        choices=("auto", "single", "rss", "pipeline"),
        default="pipeline",
        help="how the stages are placed on cores (default: pipeline)",
    )
    parser.add_argument(
        "--cycle",
        type=int,
        default=CYCLE_SECONDS,
        help=f"the seconds after which the load repeats (default: {CYCLE_SECONDS})",
    )
    arguments = parser.parse_args()
    if not SHORTEST_CYCLE <= arguments.cycle <= LONGEST_CYCLE:
        parser.error(f"--cycle must be from {SHORTEST_CYCLE} to {LONGEST_CYCLE}")
    if not 1 <= arguments.seconds <= LONGEST_RUN:
        parser.error(f"--seconds must be from 1 to {LONGEST_RUN}")
    if not 0 <= arguments.port <= 65535:
        parser.error("--port must be from 0 to 65535")
    return arguments


def check_machine() -> None:
    if os.geteuid() != 0:
        sys.exit("demo: Making network namespaces needs root; `make demo` uses sudo for it.")
    needed = [build.PENSTOCK, build.RELEASE_DATAPLANE, build.CHARON, stock.program()]
    for program in [*needed, "wg", "iperf3", "ip", "ss", "ping"]:
        if not shutil.which(str(program)):
            sys.exit(f"demo: {program} is missing; `make demo` installs and builds everything.")


def last_handshake(site: Site, far: stock.StockPeer) -> int:
    """Without `wg`, which would be ten processes a second."""
    key = keys.text(far.peer.keys.public)
    client = DataplaneClient(site.gateway.state_dir)
    (peer,) = client.request("peers.get", tunnel=site.tunnel.name, public_keys=[key])["peers"]
    return int(peer["last_handshake_ms"]) // 1000


def run(bench: Bench, arguments: argparse.Namespace, display: Display, stop: Stop) -> None:
    site = Site(bench, build.RELEASE_DATAPLANE, arguments.mode)
    far, office = site.add_stock_peer(), site.add_stock_peer()
    cloud = site.add_stock_ipsec(name="cloud")
    relay = bench.enter_context(Relay(site.box, arguments.port))
    site.gateway.listen = relay.address
    site.start()
    mode = re.findall(r"Mode (\w+):", site.gateway.output())[0]  # what `auto` came to

    fill_peer_list(site)
    reach(site.host, far.host[4])
    reach(site.host, cloud.host[4])
    site.host.spawn("ping", "-q", "-w", arguments.seconds, office.host[4])
    load = Load(site.host, far, arguments.cycle)
    display.introduce(site, far, cloud, make_login(site), arguments.cycle)
    send_steadily(site.host, cloud, arguments.seconds)
    load.follow(0)

    readings = deque([site.gateway.telemetry()], maxlen=READINGS_PER_SECOND + 1)
    began = time.monotonic()
    tick = 0
    while tick < arguments.seconds * READINGS_PER_SECOND:
        # After a delay, skip the readings that were missed.
        tick = max(tick, int((time.monotonic() - began) * READINGS_PER_SECOND)) + 1
        stop.sleep_until(began + tick / READINGS_PER_SECOND)
        if stop.wanted:
            break
        site.gateway.process.require_running()
        readings.append(site.gateway.telemetry())
        first, *skipped, last = readings
        rates = rates_between(first, last, skipped)
        second = tick // READINGS_PER_SECOND
        handshake = last_handshake(site, far)
        traffic = rates.tunnels[site.tunnel.name], rates.tunnels[cloud.name]
        display.update(View(second, load.name, rates, *traffic, mode, last["crypto"], handshake))
        load.follow(tick / READINGS_PER_SECOND)
    display.finish()
    site.gateway.stop()


def main() -> None:
    arguments = parse_arguments()
    check_machine()
    stop = Stop()
    display = Display()
    try:
        display.say("Starting Penstock, wireguard-go and strongSwan in network namespaces...")
        with Bench() as bench:
            run(bench, arguments, display, stop)
        display.say("\nStopped. The namespaces and all that ran in them are gone.")
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would try the pipe again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, PenstockError, subprocess.SubprocessError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
