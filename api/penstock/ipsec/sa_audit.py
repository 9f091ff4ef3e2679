"""Compares charon's SAs with the dataplane's, and mends a difference that lasts.

Listing all of charon's SAs is slow. So a tunnel is compared whenever it is looked at anyway, and
it is looked at when the dataplane's count of its SAs is no longer that of the last comparison.
"""

import logging
import time
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from penstock.dataplane.client import DataplaneClient, DataplaneError
from penstock.ipsec.ike.drift import Gap, InstalledSa, find_gaps, find_strays
from penstock.ipsec.ike.sas import IkeSa
from penstock.ipsec.ike.session import Session
from penstock.ipsec.tunnel import IkeTunnel

_COUNT_SECONDS = 2
_LASTING_SECONDS = 2  # the two lists are not of one moment
_REKEY_SECONDS = 4  # for a rekey to close a gap

log = logging.getLogger(__name__)


@dataclass
class _Findings:
    """Of a tunnel's last comparison."""

    count: int = 0
    since: dict[Hashable, float] = field(default_factory=dict)  # of each difference
    rekeyed_at: dict[int, float] = field(default_factory=dict)  # by the children's ids


class SaAudit:
    def __init__(self, dataplane: DataplaneClient) -> None:
        self._dataplane = dataplane
        # Only of tunnels that IKE has keyed: another's SAs may have come by the control socket.
        self._findings: WeakKeyDictionary[IkeTunnel, _Findings] = WeakKeyDictionary()
        self._count_at = 0.0

    def count(self, tunnels: Collection[IkeTunnel]) -> None:
        """Call it often."""
        now = time.monotonic()
        if now < self._count_at or not self._findings:
            return
        self._count_at = now + _COUNT_SECONDS
        with suppress(DataplaneError):  # the agent sees to a dataplane that fails
            counts = self._dataplane.request("sas.count")["sas"]
            for tunnel in tunnels:
                findings = self._findings.get(tunnel)
                if findings and findings.count != counts.get(tunnel.entry.name, findings.count):
                    tunnel.look_at = min(tunnel.look_at, now)

    def compare(self, session: Session, tunnel: IkeTunnel, sas: Sequence[IkeSa]) -> None:
        """After `tunnel.look`, with the same SAs."""
        if any(sa.children for sa in sas):
            self._findings.setdefault(tunnel, _Findings())
        if findings := self._findings.get(tunnel):
            with suppress(DataplaneError):
                self._compare(session, tunnel, sas, findings)

    def _compare(
        self, session: Session, tunnel: IkeTunnel, sas: Sequence[IkeSa], findings: _Findings
    ) -> None:
        listed = self._dataplane.request("sas.list", name=tunnel.entry.name)["sas"]
        installed, now = list(map(InstalledSa.model_validate, listed)), time.monotonic()
        gaps = {gap.child.uniqueid: gap for gap in find_gaps(sas, installed)}
        strays = find_strays(sas, installed)
        findings.count = sum(not each.expired for each in installed)
        findings.since = {key: findings.since.get(key, now) for key in (*gaps, *strays)}
        findings.rekeyed_at = {key: at for key, at in findings.rekeyed_at.items() if key in gaps}
        if findings.since:
            tunnel.look_at = min(tunnel.look_at, now + _LASTING_SECONDS)
        lasting = {key for key, since in findings.since.items() if now >= since + _LASTING_SECONDS}
        for gap in (gap for key, gap in gaps.items() if key in lasting):
            _close(session, tunnel, gap, findings.rekeyed_at, now)
        for stray in (stray for stray in strays if stray in lasting):
            self._remove(tunnel, stray)

    def _remove(self, tunnel: IkeTunnel, stray: InstalledSa) -> None:
        self._dataplane.request(
            "sa.remove", tunnel=tunnel.number, spi=stray.spi, destination=stray.destination
        )
        log.warning(
            "IPsec tunnel '%s': removed the dataplane's SA %08x, which strongSwan does not have.",
            tunnel.entry.name,
            stray.spi,
        )


def _close(
    session: Session, tunnel: IkeTunnel, gap: Gap, rekeyed_at: dict[int, float], now: float
) -> None:
    """A rekey comes first: it spares the other children, and needs no far end to initiate."""
    if gap.child.uniqueid not in rekeyed_at:
        rekeyed_at[gap.child.uniqueid] = now
        session.rekey(gap.child)
        remedy = "Rekeying it."
    elif now >= rekeyed_at[gap.child.uniqueid] + _REKEY_SECONDS:
        session.delete(gap.sa, at_once=True)
        remedy = "A rekey did not help, so the tunnel is negotiated anew."
    else:
        return
    log.warning(
        "IPsec tunnel '%s': strongSwan has an %s SA that the dataplane lacks. %s",
        tunnel.entry.name,
        gap.direction,
        remedy,
    )
