"""Keeps charon running and at the document's IPsec tunnels, and those up.

charon responds, rekeys and detects dead peers by itself. Initiating is done from here.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from functools import partial

from penstock.config.model import Document
from penstock.config.prefixes.outside import Outside
from penstock.dataplane import configure
from penstock.dataplane.client import DataplaneClient
from penstock.errors import PenstockError, UnavailableError, describe
from penstock.host.resolver import Resolver
from penstock.ipsec.charon import PATIENCE_SECONDS, Charon
from penstock.ipsec.far_ends import FarEnds
from penstock.ipsec.ike import failures
from penstock.ipsec.ike.connection import connection_name, digest_in
from penstock.ipsec.ike.failures import Failure
from penstock.ipsec.ike.identities import remote_identity
from penstock.ipsec.ike.reports import Report
from penstock.ipsec.ike.rivals import Rivalry, rivalries
from penstock.ipsec.ike.sas import UNNAMED, IkeSa
from penstock.ipsec.ike.session import CharonUnreachableError, Session, session_at
from penstock.ipsec.ike.settings import VICI_SOCKET
from penstock.ipsec.ike.trust import Authorities
from penstock.ipsec.initiators import Initiators
from penstock.ipsec.sa_audit import SaAudit
from penstock.ipsec.tunnel import IkeTunnel
from penstock.revisions.renames import Renames, renamed_document, renamed_keys, renamed_tunnel
from penstock.state import StateDirectory
from penstock.supervision.backoff import Retry
from penstock.supervision.stop import Stop
from penstock.supervision.subsystem import Subsystem
from penstock.supervision.supervisor import Supervisor

_PROBE_SECONDS = 5
_LONGEST_PAUSE = 10  # between starts of a charon that keeps failing
_ROUND_SECONDS = 0.2  # the agent's thread has other work
_LOOK_UP_SECONDS = 3  # between look-ups of a name whose tunnel is down
_MOST_LOOK_UPS_A_SECOND = 30
# Initiations under way, in all and to one address; strongSwan ignores one with five half open.
_MOST_UNDER_WAY, _MOST_TO_ONE = 64, 4
_GATHER_SECONDS, _SHARE_WORTH_A_LISTING = 3, 0.1

log = logging.getLogger(__name__)


class Negotiator(Subsystem):
    """Any thread may call `why_down` and `connection_of`."""

    def __init__(
        self,
        state: StateDirectory,
        dataplane: DataplaneClient,
        resolver: Resolver,
        stop: Stop,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """`meanwhile` is called while charon keeps it waiting, as a hung dataplane can make it."""
        self._meanwhile = meanwhile
        self._state = state
        self._dataplane = dataplane
        self._resolver = resolver
        self._stop = stop
        self._supervisor = Supervisor("charon", Retry(_LONGEST_PAUSE))
        self._charon = Charon.find(state, self._supervisor)
        self._document: Document | None = None  # while it has tunnels that need charon
        self._outside = Outside(Document(version=1))
        self._addresses: set[str] = set()  # the outside ones
        self._unfollowed = 0  # documents that the dataplane has been given since `follow`
        self._far_ends = FarEnds()
        self._rivalries: dict[str, Rivalry] = {}
        self._initiators = Initiators(state.ike_initiators)
        self._audit = SaAudit(dataplane)
        self._authorities = Authorities()
        self._tunnels: dict[str, IkeTunnel] = {}  # by their connections' names; replaced whole
        self._by_name: dict[str, IkeTunnel] = {}
        self._with_host_names: list[IkeTunnel] = []
        self._fault: Failure | None = None
        self._look_up_at: dict[str, float] = {}
        self._probe_at = 0.0

    @property
    def events(self) -> list[int]:
        if not (self._charon and self._document):
            return []
        own = [*self._supervisor.events, self._charon.reports.descriptor]
        return [*own, self._resolver.has_news]

    def why_down(self, name: str) -> Failure:
        tunnel = self._by_name.get(name)
        return self._fault or (tunnel.why_down if tunnel else failures.CONNECTING)

    def connection_of(self, name: str) -> str | None:
        tunnel = self._by_name.get(name)
        return tunnel.name if tunnel else None

    def amend(self, document: Document) -> Document:
        self._unfollowed += 1
        return document

    def follow(self, document: Document) -> None:
        """After the dataplane has. A charon that fails is tried again, and holds up no change."""
        # A change that failed halfway may have given the same tunnels other numbers.
        has_missed_one, self._unfollowed = self._unfollowed > 1, 0
        if not any(tunnel.enabled for tunnel in document.ipsec):
            self.end()
            return
        old, self._document = self._document, document
        if old and self._charon and not has_missed_one and old.ipsec == document.ipsec:
            self._guarded(partial(self._follow_outside, old, document))
        else:
            self._guarded(self._configure)

    def rename(self, renames: Renames) -> None:
        """As the dataplane's tunnels are. charon knows them by their numbers, and is not told."""
        self._initiators.rename(renames)
        self._document = self._document and renamed_document(self._document, renames)
        for tunnel in self._tunnels.values():
            tunnel.entry = renamed_tunnel(tunnel.entry, renames)
        self._by_name = renamed_keys(self._by_name, renames)
        self._rivalries = renamed_keys(self._rivalries, renames)

    def tend(self) -> None:
        if not self._document:
            return
        if not self._charon:
            if self._supervisor.is_due:
                self._guarded(self._configure)
        elif fate := self._supervisor.fate():
            self._lose(f"charon {fate}.")
        else:
            self._guarded(self._work)

    def restart(self, name: str) -> None:
        """Drops the tunnel's SAs, so that it negotiates anew."""
        if not (tunnel := self._by_name.get(name)):
            raise UnavailableError((self._fault or failures.DATAPLANE_DOWN).advice)
        with self._session() as session:
            session.delete_all(tunnel.name)
        tunnel.start_over()

    def end(self) -> None:
        self._document = self._fault = None
        self._end_charon()

    def _end_charon(self) -> None:
        charon, self._charon = self._charon, None
        self._tunnels, self._by_name, self._authorities = {}, {}, Authorities()
        self._with_host_names = []
        if charon:
            charon.end()

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except (PenstockError, OSError) as error:
            self._stop.check()
            if isinstance(error, CharonUnreachableError):
                self._supervisor.kill()
            self._lose(describe(error))

    def _lose(self, cause: str) -> None:
        fault = failures.ike_down(cause)
        if fault != self._fault:
            log.error("%s", fault.advice)
        self._fault = fault
        self._supervisor.fail()
        self._end_charon()

    def _while_waiting(self) -> None:
        self._stop.check()
        self._meanwhile()

    def _session(self) -> AbstractContextManager[Session]:
        return session_at(self._state.ike / VICI_SOCKET, PATIENCE_SECONDS, self._while_waiting)

    def _configure(self) -> None:
        """From whatever charon has. A tunnel that is as it should be is not disturbed."""
        document = self._document
        assert document
        if not self._charon:
            self._charon = Charon.start(self._state, self._supervisor, self._dataplane, self._stop)
        known = self._tunnels
        self._tunnels = tunnels = self._tunnels_of(document, self._charon.salt)
        self._by_name = {tunnel.entry.name: tunnel for tunnel in tunnels.values()}
        self._with_host_names = [tunnel for tunnel in tunnels.values() if tunnel.host_name]
        self._far_ends = FarEnds(tunnels.values())
        self._initiators.keep_only({entry.name for entry in document.ipsec if not entry.remote})
        self._rivalries = rivalries([tunnel.entry for tunnel in tunnels.values()])
        self._note_authorities([t for name, t in tunnels.items() if name not in known])
        self._take_ports(document)
        with self._session() as session:
            self._drop_outdated(session, is_adopted=not known)
            for tunnel in tunnels.values():
                self._load(session, tunnel)
            session.unload_secrets(keep={tunnel.secret for tunnel in tunnels.values()})
        self._charon.admit_initiators()
        self._fault = None
        self._look_up_at = {}
        self._work()

    def _follow_outside(self, old: Document, new: Document) -> None:
        """The tunnels are the same, but the way to their far ends may not be."""
        concerned: Collection[IkeTunnel]
        if old.ports == new.ports:
            self._outside, concerned = Outside(new), self._far_ends.rerouted(old, new)
        else:
            self._take_ports(new)
            concerned = self._tunnels.values()
        if concerned:
            with self._session() as session:
                for tunnel in concerned:
                    self._load(session, tunnel)

    def _take_ports(self, document: Document) -> None:
        self._outside = Outside(document)
        before, self._addresses = self._addresses, set(map(str, self._outside.addresses))
        for tunnel in self._tunnels.values() if before - self._addresses else ():
            tunnel.look_at = 0  # its SAs may use an address that has gone
        self._listen()

    def _listen(self) -> None:
        assert self._charon and self._document
        ports = (port.name for port in self._document.ports if "outside" in port.zones)
        self._charon.listen_on(ports, self._while_waiting)

    def _tunnels_of(self, document: Document, salt: str) -> dict[str, IkeTunnel]:
        """Those that it has already, where they still fit."""
        numbers, tunnels = configure.ipsec_numbers(self._dataplane), {}
        loaded = {digest_in(name): name for name in self._tunnels or self._adopted_connections()}
        # A change that failed may have left the dataplane without some.
        for entry in (e for e in document.ipsec if e.enabled and e.name in numbers):
            number, tunnel = numbers[entry.name], self._by_name.get(entry.name)
            if not (tunnel and tunnel.entry is entry and tunnel.number == number):
                name = connection_name(entry, number, salt)
                name = loaded.get(digest_in(name), name)
                tunnel = self._tunnels.get(name) or IkeTunnel(entry, number, name)
                tunnel.entry = entry
            tunnel.likely = self._initiators.address_of(entry.name)
            tunnels[tunnel.name] = tunnel
        return tunnels

    def _adopted_connections(self) -> set[str]:
        with self._session() as session:
            return session.connections()

    def _drop_outdated(self, session: Session, *, is_adopted: bool) -> None:
        """An earlier agent may have died between unloading a connection and deleting its SAs."""
        outdated = session.connections() - self._tunnels.keys()
        for name in outdated:
            session.unload(name)
        if is_adopted:
            outdated = session.sas_by_connection().keys() - self._tunnels.keys() - {UNNAMED}
        for name in outdated:
            session.delete_all(name)

    def _note_authorities(self, added: list[IkeTunnel]) -> None:
        pems = {pem for tunnel in added if (pem := tunnel.entry.remote_ca)}
        for pem in pems:
            self._authorities.note(pem)
        for tunnel in self._tunnels.values() if pems else ():
            if own := tunnel.entry.remote_ca:
                tunnel.renewals = self._authorities.alike(own, remote_identity(tunnel.entry))

    def _load(self, session: Session, tunnel: IkeTunnel) -> None:
        self._stop.check()
        tunnel.load(session, self._outside, self._rivalries[tunnel.entry.name])

    def _work(self) -> None:
        assert self._charon
        self._hear(self._charon.reports.read())
        self._audit.count(self._tunnels.values())
        if resolved := self._take_answers():
            self._far_ends = FarEnds(self._tunnels.values())
        now, tunnels = time.monotonic(), self._tunnels.values()
        has_work = any(t.look_at <= now or t.to_initiate for t in tunnels)
        if has_work or resolved or now >= self._probe_at:
            with self._session() as session:
                if now >= self._probe_at:
                    self._probe_at = now + _PROBE_SECONDS
                    session.probe()
                    self._listen()  # a repair may have made a TAP interface again
                for tunnel in resolved:
                    self._load(session, tunnel)
                self._look(session)
                self._initiate(session)
        self._ask_for_names()

    def _hear(self, reports: list[Report]) -> None:
        """An initiator that no connection fits is reported to those that wait for it."""
        strays = {report.address: report for report in reports if not report.connection}
        waiting: dict[str | None, list[IkeTunnel]] = {}
        for tunnel in self._tunnels.values() if strays else ():
            if tunnel.remote or not tunnel.host_name:
                waiting.setdefault(str(tunnel.remote) if tunnel.remote else None, []).append(tunnel)
        # Each tunnel hears one at most, however many strangers initiate.
        latest = {address if address in waiting else None: r for address, r in strays.items()}
        for address, report in latest.items():
            for tunnel in waiting.get(address, ()):
                if not tunnel.is_up:
                    tunnel.hear(report)
        initiators = {}
        for report in reports:
            if known := self._tunnels.get(report.connection or ""):
                known.hear(report)
                if not known.entry.remote and (report.sa or report.misfit == "choice"):
                    initiators[known.entry.name] = report.address
        if initiators:
            self._initiators.note(initiators)

    def _look(self, session: Session) -> None:
        """While tunnels queue to initiate, looks gather for a while, and then share one listing."""
        began, tunnels = time.monotonic(), self._tunnels.values()
        due = sorted((t for t in tunnels if t.look_at <= began), key=lambda t: t.look_at)
        if not due or (
            any(t.to_initiate for t in tunnels) and began - due[0].look_at < _GATHER_SECONDS
        ):
            return
        if len(due) > len(tunnels) * _SHARE_WORTH_A_LISTING:
            listed = session.sas_by_connection()
            for tunnel in due:
                self._look_at(session, tunnel, listed.get(tunnel.name, []))
            return
        for tunnel in due:
            self._look_at(session, tunnel, session.sas(tunnel.name))
            if time.monotonic() - began > _ROUND_SECONDS:
                return

    def _look_at(self, session: Session, tunnel: IkeTunnel, sas: list[IkeSa]) -> None:
        tunnel.look(session, sas, self._addresses, len(self._tunnels))
        self._audit.compare(session, tunnel, sas)

    def _initiate(self, session: Session) -> None:
        """Those that have waited longest go first."""
        began, tunnels = time.monotonic(), self._tunnels.values()
        under_way = Counter(t.remote for t in tunnels if began < t.under_way_until)
        for tunnel in sorted((t for t in tunnels if t.to_initiate), key=lambda t: t.initiate_at):
            if under_way.total() >= _MOST_UNDER_WAY or time.monotonic() - began > _ROUND_SECONDS:
                return
            if under_way[tunnel.remote] < _MOST_TO_ONE:
                under_way[tunnel.remote] += 1
                tunnel.initiate(session)

    def _ask_for_names(self) -> None:
        """A tunnel that is up stays where it is."""
        now, families = time.monotonic(), {address.version for address in self._outside.addresses}
        seeking = [t for t in self._with_host_names if not (t.is_up and t.remote)]
        pause = max(_LOOK_UP_SECONDS, len(seeking) / _MOST_LOOK_UPS_A_SECOND)
        for tunnel in seeking:
            if (host := tunnel.host_name) and now >= self._look_up_at.get(host, 0):
                self._look_up_at[host] = now + pause
                local = tunnel.entry.local_address
                usable = {local.version} if local else families
                self._resolver.ask(host, usable)

    def _take_answers(self) -> list[IkeTunnel]:
        """Returns the tunnels for which they are news. An old address beats none."""
        answers, resolved = self._resolver.take_answers(), []
        for tunnel in self._tunnels.values() if answers else ():
            if (answer := answers.get(tunnel.host_name or "")) is None:
                continue
            before = tunnel.remote, tunnel.name_failure
            if isinstance(answer, OSError):
                tunnel.name_failure = str(answer.strerror or answer)
            else:
                tunnel.remote, tunnel.name_failure = answer, None
            if (tunnel.remote, tunnel.name_failure) != before:
                resolved.append(tunnel)
        return resolved
