"""Makes the machine match a configuration: by the difference if it can, by a restart if it must."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from penstock.config.model import Document
from penstock.config.topology import interfaces_of
from penstock.dataplane import claims, configure
from penstock.dataplane.client import DataplaneClient, DataplaneError, DataplaneUnreachableError
from penstock.dataplane.endpoints import Endpoints
from penstock.dataplane.floor import TimestampFloor
from penstock.dataplane.learned_endpoints import LearnedEndpoints
from penstock.dataplane.record import Record, read_record, this_namespace
from penstock.dataplane.renames import give_names
from penstock.dataplane.watchdog import LOOK_SECONDS, Watchdog
from penstock.dhcp.leases import Leases
from penstock.errors import PenstockError, describe
from penstock.hardware.machine import Machine
from penstock.hardware.placement import Placement
from penstock.host import layout, preflight, renaming, sockets
from penstock.host.layout import Layout, plan_layout
from penstock.host.links import read_indexes, read_links, restore_names
from penstock.host.network import Network
from penstock.host.repairs.drift import Device, Intent
from penstock.host.repairs.mender import Mender
from penstock.host.repairs.repair import NewDataplaneNeededError
from penstock.host.resolver import Resolver
from penstock.host.rules import Slot
from penstock.ipsec.negotiator import Negotiator
from penstock.release import VERSION
from penstock.revisions.configuration import Configuration
from penstock.revisions.footing import footing_of
from penstock.revisions.lineage import find_renames, outline_of
from penstock.revisions.renames import Renames, renamed_document, renamed_keys, renamed_outline
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.supervision.process import DataplaneProcess, birth_of
from penstock.supervision.stop import Stop

_PROBE_SECONDS = 1.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _InForce:
    document: Document
    layout: Layout


@dataclass(frozen=True)
class _Running:
    process: DataplaneProcess
    record: Record
    watchdog: Watchdog


class Runner:
    """Belongs to the agent's thread. Making one finds an earlier agent's dataplane, if it still
    runs, but changes nothing."""

    def __init__(
        self,
        state: StateDirectory,
        machine: Machine,
        program: str,
        stop: Stop,
        resolver: Resolver | None = None,
    ) -> None:
        self._state = state
        self._machine = machine
        self._program = program
        self._stop = stop
        self._client = DataplaneClient(
            state.path, stop=stop, meanwhile=partial(self._kill_if_hung, is_at_work=True)
        )
        self._patient = DataplaneClient(state.path, timeout=120, stop=stop)
        self._probe = DataplaneClient(state.path, timeout=_PROBE_SECONDS)
        self._floor = TimestampFloor(state)
        self._network = Network(state.identity)
        self._resolver = resolver or Resolver()
        self.leases = Leases(state.leases)
        self._tender = DataplaneClient(state.path, stop=stop, meanwhile=self._kill_if_hung)
        self.endpoints = Endpoints(self._tender, self._resolver)
        self._learned = LearnedEndpoints(state.learned_endpoints)
        self.ike = Negotiator(
            state, self._client, self._resolver.another(), stop, self._kill_if_hung
        )
        self.mtus: dict[str, int] = {}  # of the ports and tunnels last in force; replaced whole
        self.mender = Mender()
        self._next_look_at = 0.0
        self._in_force: _InForce | None = None  # None while that is not known
        self._running: _Running | None = None
        self._is_usable = False  # the dataplane has been through a whole start, in this namespace
        self.is_adopted = False
        record = read_record(state.dataplane_record)
        # The document, or its outline, by whose names the tunnels and what is known of them go.
        self._named_by = record.outline if record else {}
        if record and (process := DataplaneProcess.find(record.pid, record.birth)):
            self._watch(process, record)
            self._adopt(record)

    @property
    def placement(self) -> Placement | None:
        running = self._running
        return running.record.placement if running else None

    @property
    def events(self) -> list[int]:
        """Descriptors that become readable when `tend` has something to do."""
        if not self._running:
            return []
        own = [self._running.process.exited, self._resolver.has_news]
        return [*own, *self.leases.events, *self.ike.events]

    @property
    def patience(self) -> float:
        """The seconds until `tend` is due anyway."""
        return self._next_look_at - time.monotonic() if self._running else LOOK_SECONDS

    def needs_restart(self, new: Configuration) -> bool:
        record = self._running.record if self._running and self._is_usable else None
        return not record or record.footing != footing_of(new.public)

    def check(self, new: Configuration) -> None:
        """Raises what would surely go wrong, and changes nothing."""
        record = self._running.record if self._running else None
        is_here = record is not None and record.namespace == this_namespace()
        interfaces = interfaces_of(new.document)
        if self.needs_restart(new):
            self._network.check_devices(new.document, record.devices if record and is_here else ())
        elif self._in_force and interfaces == self._in_force.layout.interfaces:
            return
        links = read_links()
        if record and is_here:
            own = record.twins | {n for n, i in links.items() if i.index in record.indexes.values()}
            links = {name: link for name, link in links.items() if name not in own}
        preflight.check_interfaces(interfaces, links)
        preflight.check_sockets(new.document, record.sockets if record else ())

    def recall(self, stored: Json) -> None:
        """At a start: the document that was last in force, unless a record tells better."""
        self._named_by = self._named_by or stored

    def apply(self, new: Configuration, revision: int, *, call_peers: bool = True) -> None:
        """After a failure the state is unknown, and any configuration can be applied to it."""
        needs_restart = self.needs_restart(new)
        new = replace(new, document=self.leases.follow(new.document))
        previous, self._in_force = self._in_force, None
        self.mender.pause()
        try:
            if needs_restart:
                planned = self._launch(new, revision, call_peers=call_peers)
            else:
                planned = self._update(self._rename(previous, new), new.document, revision)
            self._named_by = new.public
            self._note_outline(outline_of(new.public))
            self.ike.follow(new.document)
        except DataplaneUnreachableError:
            self._is_usable = False
            if self._running and self._stop.wait(1, [self._running.process.exited]):
                fate = self._running.process.describe_exit()
                raise PenstockError(f"penstockd {fate} while it was being configured.") from None
            raise
        self._in_force = _InForce(new.document, planned)
        self.mtus = planned.mtus
        self.mender.follow(self._intent(self._in_force))

    def tend(self) -> str | None:
        """Returns what became of the dataplane, if it is lost."""
        if not (running := self._running):
            return None
        if running.process.has_exited():
            fate = running.process.describe_exit()
        elif self._is_time_to_look() and running.watchdog.is_hung():
            fate = "hung"
            running.process.kill()
        else:
            if status := running.watchdog.status:
                self._floor.observe(status["timestamp_floor_ms"])
                with suppress(DataplaneError):
                    self._learned.tend(self._tender, status)
            with suppress(DataplaneError):  # a peer that is still down gets another turn
                self.endpoints.tend()
            self.ike.tend()
            try:
                self.mender.tend()
                return None
            except NewDataplaneNeededError as loss:
                fate = str(loss)
        self.end_dataplane()
        return fate

    def has_new_leases(self) -> bool:
        """Then the configuration has to be applied again. Call it whenever `tend` is called."""
        return self._running is not None and self.leases.tend()

    def end_dataplane(self) -> None:
        self.mender.forget()
        self.leases.pause()
        self.ike.end()  # first, while it can still tell the far ends
        running, self._running, self._in_force = self._running, None, None
        if running:
            with suppress(DataplaneError):
                status = self._probe.request("status")
                self._floor.observe(status["timestamp_floor_ms"])
                self._learned.tend(self._probe, status)
            running.process.end()
        self._is_usable = self.is_adopted = False
        if record := running.record if running else read_record(self._state.dataplane_record):
            for path in record.sockets:
                sockets.remove_if_stale(path)
        self._state.control_socket.unlink(missing_ok=True)
        self._state.dataplane_record.unlink(missing_ok=True)

    def close(self, *, after_failure: bool) -> None:
        try:
            self.end_dataplane()
            self._learned.close()
            self._network.release(after_failure=after_failure)
        finally:
            self.mender.close()
            self._machine.release()

    def _is_time_to_look(self) -> bool:
        if is_time := time.monotonic() >= self._next_look_at:
            self._next_look_at = time.monotonic() + LOOK_SECONDS
        return is_time

    def _kill_if_hung(self, *, is_at_work: bool = False) -> None:
        """While a request keeps this thread from `tend`. One that is starting may sleep long."""
        running = self._running if self._is_usable else None
        if running and self._is_time_to_look() and running.watchdog.is_hung(is_at_work=is_at_work):
            log.error("penstockd hung; killing it")
            running.process.kill()

    def _watch(self, process: DataplaneProcess, record: Record) -> _Running:
        self._running = _Running(process, record, Watchdog(process.pid, self._patient))
        return self._running

    def _adopt(self, record: Record) -> None:
        if record.namespace != this_namespace():
            return
        self._network.resume(Slot(record.slot), record.claims, record.filtered)
        with suppress(DataplaneError):
            status = self._probe.request("status")
            self._is_usable = status["revision"] > 0 and status["version"] == VERSION
        self.is_adopted = self._is_usable

    def _launch(self, new: Configuration, revision: int, *, call_peers: bool) -> Layout:
        document = new.document
        self._stop.check()
        self.end_dataplane()
        if renames := find_renames(self._named_by, new.public):
            self._carry_over(renames)
        placement = self._machine.place(document)
        provision = self._machine.prepare(document, placement)
        slot, ports = self._network.take(document, provision.macs)
        planned = plan_layout(document, slot, ports)
        layout.guard(planned)
        process = DataplaneProcess.start(
            self._program, self._state.control_socket, self._network.locks_for(slot, document)
        )
        record = Record(
            pid=process.pid,
            birth=birth_of(process.pid),
            namespace=this_namespace(),
            footing=footing_of(new.public),
            placement=placement,
            slot=slot.number,
            ports=ports,
            devices=[port.device.name for port in document.ports if port.device.kind == "linux"],
            twins=set(planned.tuntaps),
            sockets=set(sockets.paths_of(document)),
            claims=self._network.claims,
            filtered=self._network.filtered,
            outline=outline_of(new.public),
        )
        self._watch(process, record)
        try:
            record.store(self._state.dataplane_record)
            process.let_go()
        except (PenstockError, OSError) as error:  # a full disk must not keep the gateway down
            log.warning("%s This dataplane will end if the agent does.", describe(error))
        process.wait_until_listening(self._client, self._stop)
        floor = {"timestamp_floor_ms": self._floor.for_new_dataplane()}
        # Clearing hugepages and resetting cards can take long.
        starter = self._patient if provision.start_fields else self._client
        configure.start(starter, document, record, provision.start_fields | floor)
        configure.set_tunnels(self._client, document.wireguard, planned.mtus)
        configure.set_ipsec(self._client, document.ipsec, [])
        with claims.reserving(self._client, document.wireguard, []):
            configure.set_peers(self._client, document.wireguard, {})
        claims.hold(self._client, planned.held)
        self._learned.follow(self._client, document, {})
        # The dataplane needs no route for what a peer claims, and thousands take Linux a while.
        first = planned.without_routes_to(_claimed_blocks(document))
        layout.reconcile(first)
        self._note_indexes(planned)
        self._client.request("commit", revision=revision, call_peers=call_peers)
        self.endpoints.follow(document, {})
        layout.move_routes(first.routes, planned.routes)
        self._client.request("commit", revision=revision)  # which waits for its mirror of them
        self._network.give_back_devices(keep=record.devices)
        self._is_usable = True
        log.info("Mode %s", placement)
        return planned

    def _rename(self, previous: _InForce | None, new: Configuration) -> _InForce | None:
        """Comes before the rest of a change, which then finds each tunnel under its new name.
        Returns what is in force by then."""
        assert self._running
        record, renames = self._running.record, find_renames(self._named_by, new.public)
        if previous and not renames:
            return previous
        slot = Slot(record.slot)
        if renames:
            # A tunnel that goes may leave its name to one that stays.
            displaced = (record.indexes.keys() - renames.keys()).intersection(renames.values())
            renames |= {name: renaming.parking_name(record.indexes[name]) for name in displaced}
            self._note_renames(renames, new.document)
            self._carry_over(renames)
        give_names(self._client, slot, record.indexes)
        if not previous:
            return None
        document = renamed_document(previous.document, renames)
        renamed = _InForce(document, plan_layout(document, slot, record.ports))
        if not renaming.can_rename_while_up():
            layout.reconcile(renamed.layout)
        return renamed

    def _carry_over(self, renames: Renames) -> None:
        """All that the agent itself keeps by a tunnel's name."""
        self._named_by = renamed_outline(self._named_by, renames)
        self._learned.rename(renames)
        self.endpoints.rename(renames)
        self.ike.rename(renames)

    def _update(self, previous: _InForce | None, document: Document, revision: int) -> Layout:
        assert self._running
        record = self._running.record
        before = previous.layout if previous else None
        planned = plan_layout(document, Slot(record.slot), record.ports, before)
        with claims.holding(self._client, before.held if before else None, planned.held):
            self._move(previous, document, planned)
            self._client.request("commit", revision=revision)
        return planned

    def _move(self, previous: _InForce | None, document: Document, planned: Layout) -> None:
        assert self._running
        client, record, tunnels = self._client, self._running.record, document.wireguard
        if previous and _differs_only_in_peers_and_routes(previous, document, planned):
            self._set_peers(document, previous)
            try:
                layout.move_routes(previous.layout.routes, planned.routes)
            except PenstockError:  # somebody has changed the tables by hand
                layout.reconcile(planned)
        else:
            restore_names(record.indexes)
            self._note(
                record.twins | set(planned.tuntaps),
                record.sockets | set(sockets.paths_of(document)),
            )
            gone = configure.listen_ports(client).keys() - {t.name for t in tunnels}
            gone_ipsec = configure.ipsec_numbers(client).keys() - {t.name for t in document.ipsec}
            layout.guard(planned, vanishing=gone | gone_ipsec)
            configure.remove_ipsec(client, gone_ipsec)  # its name may pass to the other kind
            configure.set_tunnels(client, tunnels, planned.mtus)
            configure.set_ipsec(client, document.ipsec, previous.document.ipsec if previous else [])
            self._set_peers(document, previous)
            layout.reconcile(planned)
            self._note_indexes(planned)
        self._note(set(planned.tuntaps), set(sockets.paths_of(document)))

    def _set_peers(self, document: Document, previous: _InForce | None) -> None:
        installed: Mapping[str, configure.Installed] = (
            {t.name: t.active_peers for t in previous.document.wireguard}
            if previous
            else {t.name: configure.list_peers(self._client, t.name) for t in document.wireguard}
        )
        known = previous.document.wireguard if previous else None
        with claims.reserving(self._client, document.wireguard, known):
            configure.set_peers(self._client, document.wireguard, installed)
        self._learned.follow(self._client, document, installed)
        self.endpoints.follow(document, installed)

    def _intent(self, in_force: _InForce) -> Intent:
        assert self._running
        record, network = self._running.record, self._network
        ports = {p.device.name: p for p in in_force.document.ports if p.device.kind == "linux"}
        devices = {
            name: Device(port, claim, record.ports[port.name], name in network.filtered)
            for name, port in ports.items()
            if (claim := network.claims.get(name))
        }
        return Intent(in_force.layout, record.indexes, devices)

    def _note_indexes(self, planned: Layout) -> None:
        assert self._running
        record, present = self._running.record, read_indexes()
        indexes = {name: present.get(name, 0) for name in planned.tuntaps}
        if indexes != record.indexes:
            record.indexes = indexes
            with suppress(PenstockError, OSError):  # on a full disk, this agent still knows them
                record.store(self._state.dataplane_record)

    def _note_outline(self, outline: Json) -> None:
        assert self._running
        if outline != (record := self._running.record).outline:
            record.outline = outline
            with suppress(PenstockError, OSError):
                record.store(self._state.dataplane_record)

    def _note_renames(self, renames: Renames, document: Document) -> None:
        """In one step, so that the next agent knows each tunnel however far this one gets."""
        assert self._running
        record = self._running.record
        noted = {
            "indexes": renamed_keys(record.indexes, renames),
            "outline": outline_of(renamed_outline(self._named_by, renames)),
            "twins": record.twins | set(renames.values()),
            "sockets": record.sockets | set(sockets.paths_of(document)),
        }
        record.model_copy(update=noted).store(self._state.dataplane_record)
        for field, value in noted.items():
            setattr(record, field, value)

    def _note(self, twins: set[str], paths: set[Path]) -> None:
        assert self._running
        record = self._running.record
        if (record.twins, record.sockets) != (twins, paths):
            record.model_copy(update={"twins": twins, "sockets": paths}).store(
                self._state.dataplane_record
            )
            record.twins, record.sockets = twins, paths


def _claimed_blocks(document: Document) -> set[int]:
    return {
        block
        for tunnel in document.wireguard
        if tunnel.route_allowed_ips
        for peer in tunnel.active_peers.values()
        for block in peer.blocks
    }


def _differs_only_in_peers_and_routes(old: _InForce, document: Document, planned: Layout) -> bool:
    before, after = (
        {tunnel.name: configure.settings_of(tunnel) for tunnel in side.wireguard}
        | {tunnel.name: configure.ipsec_settings_of(tunnel) for tunnel in side.ipsec}
        for side in (old.document, document)
    )
    return (before, old.layout.tuntaps, old.layout.rules) == (after, planned.tuntaps, planned.rules)
