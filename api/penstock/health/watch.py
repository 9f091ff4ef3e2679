"""Runs the checks of a running gateway, once a second."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from penstock.errors import PenstockError, log_without_values
from penstock.health.checks.certificates import expiring_certificates
from penstock.health.checks.drops import SustainedDrops
from penstock.health.checks.ipsec import down_ipsec_tunnels
from penstock.health.checks.links import degraded_bonds, down_links
from penstock.health.checks.peers import DownPeers
from penstock.health.checks.saturation import saturation
from penstock.health.facts import Facts
from penstock.health.findings import Finding, Kind
from penstock.health.tracker import Health

_INTERVAL_SECONDS = 1
_LAG_SECONDS = 0.005  # behind the whole second, at which the sampler reads a quiet gateway
_UNCHECKED = Kind("unchecked", "checks cannot be made", "/diagnostics")
_UNCHECKED_SECONDS = 5
_EVERYTHING = "the gateway"

Check = Callable[[Facts], Iterable[Finding]]

log = logging.getLogger(__name__)


def _checks() -> dict[str, Check]:
    """A new kind of item needs only its function here."""
    return {
        "links": down_links,
        "bonds": degraded_bonds,
        "peers": DownPeers(),
        "IPsec tunnels": down_ipsec_tunnels,
        "drops": SustainedDrops(),
        "saturation": saturation,
        "certificates": expiring_certificates,
    }


class Watch:
    """`gather` gives None while the dataplane cannot be read, which is a fault of its own."""

    def __init__(self, health: Health, gather: Callable[[], Facts | None]) -> None:
        self._health, self._gather = health, gather
        self._checks = _checks()
        self._failed: list[str] = []  # in this round
        self._logged: set[str] = set()

    def run(self, until: threading.Event) -> None:
        """For a thread of its own."""
        while not until.wait((_LAG_SECONDS - time.monotonic()) % _INTERVAL_SECONDS):
            self.look()

    def look(self) -> None:
        """What a failed check last found stays on the list, beside an item that says so."""
        health, naming = self._health, self._health.naming
        with self._attempt(_EVERYTHING):
            facts = self._gather()
            for name, check in self._checks.items():
                with self._attempt(name):
                    if not facts:
                        health.report(name, None)
                    elif not health.is_renaming:
                        health.report_as_of(naming, name, list(check(facts)))
        failed, self._failed = dict.fromkeys(self._failed), []
        with self._attempt(_EVERYTHING):
            health.report("watch", map(_unchecked, failed))
            health.tend()

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        """One check's failure must neither stop the others nor fill the log."""
        try:
            yield
        except Exception as error:
            self._failed.append(name)
            if name not in self._logged and not isinstance(error, PenstockError):
                self._logged.add(name)
                log_without_values(log, error)


def _unchecked(name: str) -> Finding:
    return Finding(
        _UNCHECKED,
        name,
        "warning",
        f"Penstock cannot check {name}, so this list may be out of date.",
        "If it lasts, report it with a support bundle.",
        listed_after=_UNCHECKED_SECONDS,
    )
