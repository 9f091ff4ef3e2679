"""Makes the dataplane, and Linux with it, match a configuration: by the difference if it can, by
a restart if it must."""

import logging
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

from penstock.config.model import Document, Tunnel
from penstock.config.per_frame import have_one_frame
from penstock.config.topology import interfaces_of
from penstock.dataplane import claims, configure, peer_changes, ports
from penstock.dataplane.client import DataplaneError, DataplaneUnreachableError
from penstock.dataplane.endpoints import Endpoints
from penstock.dataplane.floor import TimestampFloor
from penstock.dataplane.learned_endpoints import LearnedEndpoints
from penstock.dataplane.peer_changes import PeerChange
from penstock.dataplane.penstockd import Penstockd
from penstock.dataplane.record import Record, this_namespace
from penstock.dataplane.renames import give_names
from penstock.errors import PenstockError
from penstock.hardware.machine import Machine
from penstock.hardware.placement import Placement
from penstock.host import layout, preflight, renaming, sockets
from penstock.host.host import Host
from penstock.host.layout import Layout, plan_layout
from penstock.host.links import read_indexes, read_links, restore_names
from penstock.host.network import linux_devices, own_mtus, port_links
from penstock.host.resolver import Resolver
from penstock.host.routes import Tables
from penstock.host.rules import Slot
from penstock.release import VERSION
from penstock.revisions.configuration import Configuration
from penstock.revisions.footing import footing_of, will_do
from penstock.revisions.lineage import find_renames, outline_of
from penstock.revisions.renames import Renames, renamed_document, renamed_keys, renamed_outline
from penstock.revisions.vault import Json
from penstock.state import StateDirectory
from penstock.supervision.stop import Stop
from penstock.supervision.subsystem import Subsystem

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _InForce:
    document: Document
    layout: Layout

    @property
    def port_settings(self) -> dict[str, ports.Settings]:
        return ports.settings_of(self.document, self.layout.mtus)

    @property
    def wireguard_settings(self) -> dict[str, tuple[Json, int]]:
        mtus = self.layout.mtus
        return {t.name: (configure.settings_of(t), mtus[t.name]) for t in self.document.wireguard}


class Dataplane(Subsystem):
    """The others stand on it, so it takes a configuration by `apply`, before they follow."""

    def __init__(
        self,
        state: StateDirectory,
        machine: Machine,
        host: Host,
        program: str,
        stop: Stop,
        resolver: Resolver,
        announce_renames: Callable[[Renames], None],
    ) -> None:
        self._machine = machine
        self._host = host
        self._stop = stop
        self._resolver = resolver
        self._announce_renames = announce_renames
        self.process = Penstockd(state, program, stop)
        self._client = self.process.client
        self._floor = TimestampFloor(state)
        self._learned = LearnedEndpoints(state.learned_endpoints)
        self.endpoints = Endpoints(self.process.tender, resolver)
        self.mtus: dict[str, int] = {}  # of the ports and tunnels last in force; replaced whole
        self._in_force: _InForce | None = None  # None while that is not known
        # The document, or its outline, by whose names the tunnels and what is known of them go.
        self._named_by = self.process.found.outline if self.process.found else {}
        self.is_adopted = self.process.is_usable = self._adopt()

    @property
    def placement(self) -> Placement | None:
        """Any thread may ask."""
        record = self.process.record
        return record.placement if record else None

    @property
    def events(self) -> list[int]:
        return [*self.process.supervisor.events, self._resolver.has_news]

    @property
    def _record(self) -> Record:
        assert self.process.record
        return self.process.record

    def needs_restart(self, new: Configuration) -> bool:
        if not self.process.is_usable:
            return True
        if self._keeps_frame(new):
            return False
        record = self._record
        return not will_do(record.footing, footing_of(new.public, own_mtus(record.links)))

    def _keeps_frame(self, new: Configuration) -> bool:
        return bool(self._in_force and have_one_frame(self._in_force.document, new.document))

    def check(self, new: Configuration) -> None:
        """Raises what would surely go wrong, and changes nothing."""
        if self.process.is_usable and self._keeps_frame(new):
            return
        record = self.process.record
        here = record if record and record.namespace == this_namespace() else None
        interfaces = interfaces_of(new.document)
        if self.needs_restart(new):
            self._host.network.check_devices(new.document, here.devices if here else ())
        else:
            preflight.check_inherited_mtus(new.document, own_mtus(self._record.links))
            if self._in_force and interfaces == self._in_force.layout.interfaces:
                return
        links = read_links()
        if here:
            own = set(here.indexes.values())
            links = {n: i for n, i in links.items() if n not in here.tuntaps and i.index not in own}
        preflight.check_interfaces(interfaces, links)
        preflight.check_sockets(new.document, record.sockets if record else ())

    def recall(self, stored: Json) -> None:
        """At a start: the document that was last in force, unless a record tells better."""
        self._named_by = self._named_by or stored

    def apply(self, new: Configuration, revision: int, *, initiate: bool) -> None:
        """If it `needs_restart`, `end` comes first. After a failure the state is unknown, and any
        configuration can be applied to it."""
        keeps_frame = self._keeps_frame(new)
        previous, self._in_force = self._in_force, None
        self._host.mender.pause()
        try:
            if self.process.record:
                planned = self._update(self._rename_live(previous, new), new.document, revision)
            else:
                planned = self._launch(new, revision, initiate=initiate)
        except DataplaneUnreachableError:
            self.process.is_usable = False
            fate = self.process.supervisor.fate(patience=1)
            self._stop.check()
            if fate:
                raise PenstockError(f"penstockd {fate} while it was being configured.") from None
            raise
        self._named_by = new.public
        if not keeps_frame:
            self.process.note_if_possible(outline=outline_of(new.public))
        self._in_force = _InForce(new.document, planned)
        self.mtus = planned.mtus
        self._host.keep(new.document, planned, self._record.indexes, self._record.links)

    def rename(self, renames: Renames) -> None:
        self._named_by = renamed_outline(self._named_by, renames)
        self._learned.rename(renames)
        self.endpoints.rename(renames)

    def tend(self) -> None:
        if pulse := self.process.pulse:
            self._floor.observe(pulse["timestamp_floor_ms"])
            with suppress(DataplaneError):
                self._learned.tend(self.process.tender, pulse)
        with suppress(DataplaneError):  # a peer that is still down gets another turn
            self.endpoints.tend()

    def end(self) -> None:
        self._in_force, self.is_adopted = None, False
        if status := self.process.ask_status():
            self._floor.observe(status["timestamp_floor_ms"])
            with suppress(DataplaneError):
                self._learned.tend(self.process.probe, status)
        self.process.end()

    def close(self, *, after_failure: bool) -> None:
        self._learned.close()

    def _adopt(self) -> bool:
        record = self.process.record
        if not record or record.namespace != this_namespace():
            return False
        self._host.network.resume(Slot(record.slot), record.claims, record.filtered)
        status = self.process.ask_status()
        return bool(status and status["revision"] > 0 and status["version"] == VERSION)

    def _launch(self, new: Configuration, revision: int, *, initiate: bool) -> Layout:
        document, client, network = new.document, self._client, self._host.network
        if renames := find_renames(self._named_by, new.public):
            self._announce_renames(renames)
        placement = self._machine.place(document)
        provision = self._machine.prepare(document, placement)
        slot, links = network.reserve(document, provision.macs)
        planned = plan_layout(document, slot, port_links(document, links))
        record_of = partial(
            Record,
            footing=footing_of(new.public, own_mtus(links)),
            placement=placement,
            slot=slot.number,
            links=links,
            devices=list(linux_devices(document)),
            tuntaps=set(planned.tuntaps),
            sockets=set(sockets.paths_of(document)),
            claims=network.claims,
            filtered=network.filtered,
            outline=outline_of(new.public),
        )
        with ExitStack() as closing_off:
            # They run beside DPDK's start; or, if the launch fails before that, as it fails.
            closing_off.callback(layout.guard, planned)
            closing_off.callback(network.take, document)
            record = self.process.start(network.locks_for(slot, document), record_of)
            floor = {"timestamp_floor_ms": self._floor.for_new_dataplane()}
            # Clearing hugepages and resetting NICs can take long.
            starter = self.process.patient if provision.start_fields else client
            with configure.preparing(starter, document, record, provision.start_fields | floor):
                closing_off.close()
                self.process.note_if_possible(filtered=set(network.filtered))
        starter.request("start")
        ports.set_all(client, ports.settings_of(document, planned.mtus), {}, {})
        configure.set_tunnels(client, document.wireguard, planned.mtus)
        configure.set_ipsec(client, document.ipsec, [])
        self._note_indexes(planned)
        changes = peer_changes.from_known([], document.wireguard)
        self._set_peers(document.wireguard, changes)
        claims.hold(client, planned.held)
        # The dataplane needs no route for what a peer claims, and thousands take Linux a while.
        first = planned.without_routes_to(_claimed_blocks(changes))
        layout.reconcile(first)
        client.request("commit", revision=revision, call_peers=initiate)
        self.endpoints.follow(document, changes)
        layout.move_routes(first.routes, planned.routes)
        client.request("commit", revision=revision)  # which waits for its mirror of them
        network.give_back_devices(keep=record.devices)
        self.process.is_usable = True
        log.info("Mode %s", placement)
        return planned

    def _rename_live(self, previous: _InForce | None, new: Configuration) -> _InForce | None:
        """Comes before the rest of a change, which then finds each tunnel under its new name.
        Returns what is in force by then."""
        record, renames = self._record, find_renames(self._named_by, new.public)
        if previous and not renames:
            return previous
        slot = Slot(record.slot)
        if renames:
            if in_the_way := ports.read_places(self._client).keys() & renames.values():
                previous = None
                renaming.take_down(slot, in_the_way)
                ports.remove(self._client, in_the_way)
            # A tunnel that goes may leave its name to one that stays.
            displaced = (record.indexes.keys() - renames.keys()).intersection(renames.values())
            renames |= {name: renaming.parking_name(record.indexes[name]) for name in displaced}
            # In one step, so that the next agent knows each tunnel however far this one gets.
            self.process.note(
                indexes=renamed_keys(record.indexes, renames),
                outline=outline_of(renamed_outline(self._named_by, renames)),
                tuntaps=record.tuntaps | set(renames.values()),
                sockets=record.sockets | set(sockets.paths_of(new.document)),
            )
            self._announce_renames(renames)
        give_names(self._client, slot, self._record.indexes)
        if not previous:
            return None
        document = renamed_document(previous.document, renames)
        renamed = _InForce(document, self._plan(document))
        if not renaming.can_rename_while_up():
            layout.reconcile(renamed.layout)
        return renamed

    def _plan(self, document: Document, before: Layout | None = None) -> Layout:
        links = port_links(document, self._record.links)
        return plan_layout(document, Slot(self._record.slot), links, before)

    def _update(self, previous: _InForce | None, document: Document, revision: int) -> Layout:
        before = previous.layout if previous else None
        planned = self._plan(document, before)
        with claims.holding(self._client, before.held if before else None, planned.held):
            if previous and _differs_only_in_peers_and_routes(previous, document, planned):
                self._update_peers(previous.document.wireguard, document)
                try:
                    layout.move_routes(previous.layout.routes, planned.routes)
                except PenstockError:  # somebody has changed the tables by hand
                    layout.reconcile(planned)
            else:
                self._update_all(previous, document, planned)
            if not (before and before.tuntaps is planned.tuntaps):
                self.process.note(
                    tuntaps=set(planned.tuntaps), sockets=set(sockets.paths_of(document))
                )
            self._client.request("commit", revision=revision)
        return planned

    def _update_all(self, previous: _InForce | None, document: Document, planned: Layout) -> None:
        client, record = self._client, self._record
        known = previous.document if previous else None
        restore_names(record.indexes)
        self.process.note(
            tuntaps=record.tuntaps | set(planned.tuntaps),
            sockets=record.sockets | set(sockets.paths_of(document)),
        )
        gone = configure.listen_ports(client).keys() - {t.name for t in document.wireguard}
        gone_ipsec = configure.ipsec_numbers(client).keys() - {t.name for t in document.ipsec}
        wanted, places = ports.settings_of(document, planned.mtus), ports.read_places(client)
        gone_ports = places.keys() - wanted.keys()
        vanishing = gone | gone_ipsec | gone_ports
        # Reading tens of thousands of routes would take longer than all else.
        lasting = None
        if previous and not vanishing:
            lasting = layout.lasting_routes(previous.layout, planned)
        layout.guard(planned, vanishing, lasting)
        with self.process.removing(vanishing):  # first: a name may pass to another kind
            configure.remove_tunnels(client, wireguard=gone, ipsec=gone_ipsec)
            ports.remove(client, gone_ports)
        known_ports = previous.port_settings if previous else {}
        # Their neighbours and routes no longer hold, and Linux forgets them as they go down.
        reset = ports.find_moving(places, wanted) | ports.find_leaving_a_zone(known_ports, wanted)
        renaming.take_down(planned.slot, reset)
        ports.set_all(client, wanted, places, known_ports)
        before = previous.wireguard_settings if previous else {}
        after = _InForce(document, planned).wireguard_settings
        changed = [t for t in document.wireguard if before.get(t.name) != after[t.name]]
        configure.set_tunnels(client, changed, planned.mtus)
        configure.set_ipsec(client, document.ipsec, known.ipsec if known else [])
        self._update_peers(known.wireguard if known else None, document)
        _reconcile(previous.layout if previous else None, planned, reset, lasting)
        self._note_indexes(planned)

    def _update_peers(self, known: list[Tunnel] | None, document: Document) -> None:
        if known is None:
            changes = [
                peer_changes.from_unknown(tunnel, configure.list_peers(self._client, tunnel.name))
                for tunnel in document.wireguard
            ]
        else:
            changes = peer_changes.from_known(known, document.wireguard)
        self._set_peers(document.wireguard, changes)
        self.endpoints.follow(document, changes)

    def _set_peers(self, tunnels: list[Tunnel], changes: list[PeerChange]) -> None:
        with claims.reserving(self._client, changes):
            configure.set_peers(self._client, tunnels, changes)
        self._learned.follow(self._client, tunnels, changes)

    def _note_indexes(self, planned: Layout) -> None:
        present = read_indexes()
        self.process.note_if_possible(indexes={n: present.get(n, 0) for n in planned.tuntaps})


def _reconcile(
    before: Layout | None, planned: Layout, reset: Collection[str], lasting: Tables | None
) -> None:
    """Of the TAP and TUN interfaces, only those that change are set up, if that will do."""
    if before:
        changed = {
            name: each
            for name, each in planned.tuntaps.items()
            if name in reset or each != before.tuntaps.get(name)
        }
        with suppress(PenstockError):  # somebody has changed another by hand
            layout.reconcile(replace(planned, tuntaps=changed), None if reset else lasting)
            return
    layout.reconcile(planned)


def _claimed_blocks(changes: list[PeerChange]) -> set[int]:
    return {
        block
        for change in changes
        if change.tunnel.route_allowed_ips
        for peer in change.active.values()
        for block in peer.blocks
    }


def _differs_only_in_peers_and_routes(old: _InForce, document: Document, planned: Layout) -> bool:
    if old.layout.tuntaps is planned.tuntaps and old.layout.rules is planned.rules:
        return True
    if old.port_settings != ports.settings_of(document, planned.mtus):
        return False
    before, after = (
        {tunnel.name: configure.settings_of(tunnel) for tunnel in side.wireguard}
        | {tunnel.name: configure.ipsec_settings_of(tunnel) for tunnel in side.ipsec}
        for side in (old.document, document)
    )
    return (before, old.layout.tuntaps, old.layout.rules) == (after, planned.tuntaps, planned.rules)
