"""Runs the checks of a running gateway, once a second."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from penstock.errors import PenstockError, log_without_values
from penstock.health.checks.certificates import expiring_certificates
from penstock.health.checks.drops import SustainedDrops
from penstock.health.checks.ipsec import down_ipsec_tunnels
from penstock.health.checks.links import down_links
from penstock.health.checks.peers import DownPeers
from penstock.health.checks.saturation import saturation
from penstock.health.facts import Facts
from penstock.health.findings import Finding
from penstock.health.tracker import Health

_INTERVAL_SECONDS = 1

Check = Callable[[Facts], Iterable[Finding]]
Result = TypeVar("Result")

log = logging.getLogger(__name__)


def _checks() -> dict[str, Check]:
    """A new kind of item needs only its function here."""
    return {
        "links": down_links,
        "peers": DownPeers(),
        "ipsec": down_ipsec_tunnels,
        "drops": SustainedDrops(),
        "saturation": saturation,
        "certificates": expiring_certificates,
    }


def watch(health: Health, gather: Callable[[], Facts | None], until: threading.Event) -> None:
    """For a thread of its own. `gather` gives None while the dataplane cannot be read."""
    checks = _checks()
    broken: set[str] = set()

    def attempt(name: str, step: Callable[..., Result], *arguments: object) -> Result | None:
        """One check's failure must neither stop the others nor fill the log."""
        try:
            return step(*arguments)
        except PenstockError:
            return None
        except Exception as error:
            if name not in broken:
                broken.add(name)
                log_without_values(log, error)
            return None

    while not until.wait(_INTERVAL_SECONDS):
        facts = attempt("facts", gather)
        for name, check in checks.items():
            health.report(name, attempt(name, _run, check, facts) if facts else None)
        health.tend()


def _run(check: Check, facts: Facts) -> list[Finding]:
    return list(check(facts))
