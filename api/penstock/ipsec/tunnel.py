"""One IPsec tunnel in charon: what is loaded for it, when it initiates, and why it is down."""

import logging
import random
import time
from collections.abc import Container

from penstock.config.model import IpsecConnection
from penstock.config.prefixes.outside import Outside
from penstock.config.values import IPAddress
from penstock.ipsec.ike import failures
from penstock.ipsec.ike.connection import Ends, connection, subnets_by_child
from penstock.ipsec.ike.failures import Failure
from penstock.ipsec.ike.reports import Report
from penstock.ipsec.ike.rivals import Rivalry
from penstock.ipsec.ike.sas import IkeSa, find_surplus
from penstock.ipsec.ike.session import CharonRefusedError, Session
from penstock.supervision.backoff import Backoff

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 10.0  # seconds from one initiation to the next
# Reports say when to look at its SAs. These are in case one is lost.
_LOOK_WHILE_DOWN, _LOOK_WHILE_UP = 5, 120
_ROUTINE_LOOKS_A_SECOND = 1  # of all tunnels; charon's reports and the audit bring others sooner
_UNDER_WAY_SECONDS = 1  # an initiation that takes longer no longer holds up others
_KNOWLEDGE_SECONDS = 60  # for so long, what we saw ourselves counts for more than hearsay

log = logging.getLogger(__name__)


class IkeTunnel:
    """Lasts as long as its connection's name. Any thread may read `name` and `why_down`."""

    def __init__(self, entry: IpsecConnection, number: int, name: str) -> None:
        self.entry = entry
        self.name = name
        self.number = number  # in the dataplane
        self.secret: str | None = None  # its id in charon
        self.remote = entry.remote if isinstance(entry.remote, IPAddress) else None
        self.host_name = entry.remote if isinstance(entry.remote, str) else None
        self.likely: IPAddress | None = None  # with no `remote`: where it last initiated from
        self.name_failure: str | None = None
        self.is_up = False
        self.to_initiate: list[str] = []  # the children that wait for its turn
        self.look_at = self.initiate_at = self.under_way_until = 0.0
        self._loaded: tuple[Ends, Rivalry, frozenset[bytes]] | None = None
        self.renewals: frozenset[bytes] = frozenset()  # of its authorities' certificates
        self._obstacle: Failure | None = None  # it keeps the tunnel from initiating
        self._failure: Failure | None = None
        self._failed_at = 0.0
        self._backoff = Backoff(_SHORTEST_PAUSE, _LONGEST_PAUSE)
        self._latest_sa: int | None = None
        self._logged: set[str] = set()  # since it was last up

    @property
    def why_down(self) -> Failure:
        usual = failures.CONNECTING if self._initiates else failures.WAITING
        return self._obstacle or self._failure or usual

    @property
    def _initiates(self) -> bool:
        return self.entry.initiate and self.entry.remote is not None

    def load(self, session: Session, outside: Outside, rivalry: Rivalry) -> None:
        """Also after its addresses may have changed."""
        ends = self._find_ends(outside)
        try:
            self.secret = self.secret or session.load_secret(self.name, self.entry)
            if isinstance(ends, Ends) and (ends, rivalry, self.renewals) != self._loaded:
                settings = connection(
                    self.name,
                    self.entry,
                    self.number,
                    ends,
                    rivalry=rivalry,
                    prefers_esn=not outside.has_offload,  # no NIC has them
                    renewals=self.renewals,
                )
                session.load(self.name, settings)
                self._loaded = ends, rivalry, self.renewals
                self.start_over()
        except CharonRefusedError as error:
            ends = failures.not_loaded(self.entry, str(error))
        obstacle = None if isinstance(ends, Ends) else ends
        if obstacle != self._obstacle:
            self._obstacle, self.look_at = obstacle, 0
            self._log(obstacle)

    def start_over(self) -> None:
        self._failure = None
        self._backoff.reset()
        self.look_at = self.initiate_at = 0

    def hear(self, report: Report) -> None:
        now = time.monotonic()
        if report.connection:
            self.look_at, self.to_initiate = min(self.look_at, now), []
            self.under_way_until = 0
            self._latest_sa = report.sa or self._latest_sa
        if not (failure := failures.explain(report, self.entry)):
            return
        is_known = self._failure and not self._failure.is_hearsay and self._is_fresh(now)
        if not (failure.is_hearsay and is_known):
            self._failure, self._failed_at = failure, now
            self._log(failure)

    def look(
        self, session: Session, sas: list[IkeSa], local: Container[str], among: int = 1
    ) -> None:
        """Deletes those of its SAs that it should not have, and decides what to initiate.

        `among` is the number of all tunnels.
        """
        pause = max(_LOOK_WHILE_UP, among / _ROUTINE_LOOKS_A_SECOND)
        sas = self._weed(session, sas, local, pause)
        present = {child.name for sa in sas for child in sa.children}
        missing = [child for child in subnets_by_child(self.entry) if child not in present]
        if bool(present) != self.is_up:
            self.is_up = bool(present)
            self._logged = set() if present else self._logged
            if present:  # the health list tells of one that stays down
                log.info("IPsec tunnel '%s' is up", self.entry.name)
        now, self.to_initiate = time.monotonic(), []
        if not missing:
            self._failure = None
            self._backoff.reset()
        if not missing or not self._initiates or self._obstacle:
            self.look_at = min(self.look_at, now + pause * random.uniform(0.5, 1))
        elif any(sa.is_negotiating for sa in sas):
            self.look_at = min(self.look_at, now + _LOOK_WHILE_DOWN)
        elif now < self.initiate_at:
            self.look_at = min(self.look_at, self.initiate_at)
        else:
            self.to_initiate = missing

    def initiate(self, session: Session) -> None:
        for child in self.to_initiate:
            session.initiate(self.name, child)
        now, self.to_initiate = time.monotonic(), []
        self.under_way_until = now + _UNDER_WAY_SECONDS
        # Uneven, so that two ends that both initiate do not keep in step.
        self.initiate_at = now + self._backoff.next_pause() * random.uniform(0.7, 1)
        self.look_at = min(self.look_at, now + _LOOK_WHILE_DOWN)

    def _weed(
        self, session: Session, sas: list[IkeSa], local: Container[str], pause: float
    ) -> list[IkeSa]:
        """Returns those that stay, and sets `look_at` to when some may have to go."""
        astray = [sa for sa in sas if sa.is_astray(local, self.remote) or self._is_rerouted(sa)]
        for sa in astray:
            session.delete(sa, at_once=True)
        sas = [sa for sa in sas if sa not in astray]
        surplus = find_surplus(sas, self._latest_sa)
        self.look_at = time.monotonic() + (surplus.wait_seconds or pause)
        for sa in () if surplus.wait_seconds else surplus.sas:
            session.delete(sa, at_once=False)
        return sas

    def _is_rerouted(self, sa: IkeSa) -> bool:
        """It still tries from the address of an earlier route, and would hold up the new one."""
        if not (sa.is_initiating and self._loaded):
            return False
        return sa.local_host not in map(str, self._loaded[0].local)

    def _find_ends(self, outside: Outside) -> Ends | Failure:
        local = self.entry.local_address
        if local and local not in outside.addresses:
            return failures.no_address(local)
        if not outside.addresses:
            return failures.no_address()
        if self.remote:
            source = outside.source_towards(self.remote)
            return (
                Ends((local or source,), self.remote) if source else failures.no_route(self.remote)
            )
        if self.host_name and self.name_failure:
            return failures.name_not_resolved(self.host_name, self.name_failure)
        if self.host_name:
            return failures.CONNECTING
        return Ends((local,) if local else tuple(outside.addresses), None, self.likely)

    def _is_fresh(self, now: float) -> bool:
        assert self._failure
        return self._failure.reason != "no_reply" and now - self._failed_at < _KNOWLEDGE_SECONDS

    def _log(self, failure: Failure | None) -> None:
        """Once for each reason, as a failure repeats with every attempt."""
        if failure and failure is not failures.CONNECTING and failure.reason not in self._logged:
            self._logged.add(failure.reason)
            log.warning("IPsec tunnel '%s': %s", self.entry.name, failure.advice)
