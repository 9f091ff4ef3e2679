"""What a full core loses while /metrics is read without a pause."""

import statistics
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmark.figures import Figure, UnavailableError
from benchmark.rounds import Effort
from benchmark.topology import idle_peers
from benchmark.wgload import WireguardRig
from lab.bench import Bench
from lab.gateway import Gateway
from penstock.host.cpu import read_cpu

SIZE = 46
ROUNDS = 5
WINDOWS = 25


@contextmanager
def _scraped(gateway: Gateway) -> Iterator[None]:
    done = threading.Event()

    def scrape() -> None:
        while not done.is_set():
            gateway.api.request("GET", "/metrics").raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        scraper = pool.submit(scrape)
        try:
            yield
        finally:
            done.set()
        scraper.result()


def measure(effort: Effort, peers: int) -> Iterator[Figure]:
    rounds, windows = (1, 3) if effort.is_tiny else (ROUNDS, WINDOWS)
    cores = read_cpu().allowed
    if len(cores) < 2:
        raise UnavailableError("it needs a core for packets and another for management.")
    with Bench() as bench:
        rig = WireguardRig(bench, max(cores))
        rig.tunnel.peers += idle_peers(rig.tunnel, peers - 1)
        rig.gateway.start()
        quiet, scraped = [], []
        for _ in range(rounds):
            quiet += rig.load("encrypt", [SIZE], [1], windows)
            with _scraped(rig.gateway):
                scraped += rig.load("encrypt", [SIZE], [1], windows)
        rig.gateway.stop()

    group = f"Encrypting {SIZE} bytes on one core, with {peers:,} peers"
    rates = []
    for name, cases in (("Not scraped", quiet), ("Scraped without a pause", scraped)):
        rates.append(statistics.median(case["mpps_median"] for case in cases))
        worst = min(case["mpps_worst"] for case in cases)
        note = f"the worst window {worst:.2f}; {sum(case['lost'] for case in cases):,} lost"
        yield Figure(group=group, name=name, value=rates[-1], unit="Mpps", note=note)
    yield Figure(group=group, name="Rate kept", value=100 * rates[1] / rates[0], unit="%")
