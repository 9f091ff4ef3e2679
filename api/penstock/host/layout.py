"""All that a document wants of Linux while its dataplane runs, and how Linux is brought to it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from penstock.config.blocks import Block, block_of, family_of, span_of
from penstock.config.model import MIN_IPV6_MTU, Document
from penstock.config.mtu import tunnel_mtus
from penstock.config.per_frame import per_frame
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.topology import Interface
from penstock.config.values import IPInterface
from penstock.host import routes, rules, sysctl, tuntap
from penstock.host.commands import ip_batch
from penstock.host.route_plan import RoutePlan
from penstock.host.routes import Table, Tables
from penstock.host.rules import Rule, Slot
from penstock.host.tuntap import PortLink, TunTap


@dataclass(frozen=True)
class Layout:
    slot: Slot
    tuntaps: dict[str, TunTap]
    rules: dict[int, set[Rule]]  # by family
    routes: Tables
    plan: RoutePlan = field(default_factory=RoutePlan, compare=False)
    rules_basis: object = field(default=None, compare=False)  # all that the rules follow from

    @property
    def held(self) -> Mapping[Block, bool]:
        """The prefixes that the dataplane must keep unreachable while Linux has no route."""
        return self.plan.destinations.held

    @property
    def interfaces(self) -> list[Interface]:
        return [each.interface for each in self.tuntaps.values()]

    @property
    def mtus(self) -> dict[str, int]:
        return {name: each.mtu for name, each in self.tuntaps.items()}

    @property
    def inside(self) -> Table:
        return self.routes[self.slot.tables["inside"]]

    def without_routes_to(self, blocks: Collection[Block]) -> "Layout":
        """Linux's own packets for them must take no wider route meanwhile. So a route that holds
        any of them discards, and those within a port's subnet stay."""
        ordered = sorted(blocks)
        subnets = [s for i in self.interfaces if not i.is_tunnel for s in i.subnets]
        absent = set(blocks).difference(*(ordered[span_of(block_of(s), ordered)] for s in subnets))
        kept = {
            block: routes.BLACKHOLE if target.via and ordered[span_of(block, ordered)] else target
            for block, target in self.inside.items()
            if block not in absent
        }
        return replace(self, routes={**self.routes, self.slot.tables["inside"]: kept})


def plan_layout(
    document: Document, slot: Slot, ports: Mapping[str, PortLink], previous: Layout | None = None
) -> Layout:
    """With `previous`, this and `move_routes` between the two cost only as much as the change."""
    plan = (previous.plan if previous else RoutePlan()).followed_by(document)
    families = sysctl.families()
    basis = slot, plan.destinations.frame, {f: rules.route_facts(f, plan) for f in families}
    if previous and previous.rules_basis == basis:
        planned_rules = previous.rules
    else:
        devices = {port.device.name for port in document.ports if port.device.kind == "linux"}
        planned_rules = {
            f: rules.plan_rules(f, slot, plan, devices, document.ipsec) for f in families
        }
    return Layout(
        slot,
        tuntaps=_tuntaps(document, ports, tunnel_mtus(document, _port_mtus(document, ports))),
        rules=planned_rules,
        routes={
            slot.backstop_table: plan.backstop,
            **{slot.tables[zone]: table for zone, table in plan.tables.items()},
        },
        plan=plan,
        rules_basis=basis,
    )


@per_frame
def _port_mtus(_document: Document, ports: Mapping[str, PortLink]) -> dict[str, int]:
    return {name: link.mtu for name, link in ports.items()}


@per_frame
def _tuntaps(
    document: Document, ports: Mapping[str, PortLink], mtus: Mapping[str, int]
) -> dict[str, TunTap]:
    return {
        i.name: TunTap(i, mtus[i.name]) if i.is_tunnel else TunTap(i, *ports[i.name])
        for i in destinations_of(document).interfaces
    }


def lasting_routes(old: Layout, new: Layout) -> Tables | None:
    """The old ones, unless Linux may drop some unannounced as its interfaces change."""

    def keeps_routes(before: TunTap, after: TunTap | None) -> bool:
        if not after or min(before.mtu, after.mtu) < MIN_IPV6_MTU:
            return before == after
        return replace(before, mtu=after.mtu) == after

    is_kept = all(keeps_routes(each, new.tuntaps.get(name)) for name, each in old.tuntaps.items())
    return old.routes if is_kept else None


def guard(layout: Layout, vanishing: Collection[str] = (), known: Tables | None = None) -> None:
    """Comes before any TAP or TUN interface is made or removed, and takes nothing away.

    A prefix that outlives its `vanishing` tunnel must not fall to a default route meanwhile.
    Linux's routes are read unless they are `known`.
    """
    actual = known or routes.read_routes(layout.slot.table_ids)
    inside, backstop = layout.slot.tables["inside"], layout.slot.backstop_table
    orphans = {
        block: routes.BLACKHOLE
        for block, target in actual[inside].items()
        if target.device in vanishing and block in layout.inside
    }
    if vanishing:  # it may live on in a wider or a narrower prefix
        tunnels = {interface.name for interface in layout.interfaces if interface.is_tunnel}
        orphans |= {
            block: routes.BLACKHOLE
            for block, target in layout.inside.items()
            if target.device in tunnels and block not in actual[inside]
        }
    ip_batch(routes.additions(actual, {backstop: layout.routes[backstop], inside: orphans}))
    for family, wanted in layout.rules.items():
        rules.add_rules(family, wanted - rules.read_rules(family).get(layout.slot, set()))


def set_up(layout: Layout, known: Tables | None = None) -> list[tuple[str, IPInterface]]:
    """The interfaces and routes. Returns the addresses that do not belong, as `tuntap.set_up`."""
    stale_addresses = tuntap.set_up(list(layout.tuntaps.values()))
    ip_batch(routes.link_local_commands(layout.interfaces, layout.slot.tables))
    move_routes(known or routes.read_routes(layout.slot.table_ids), layout.routes)
    return stale_addresses


def reconcile(layout: Layout, known: Tables | None = None) -> None:
    """From any state that `guard` has seen. What is already right is not touched."""
    stale_addresses = set_up(layout, known)
    if stale_addresses:
        removals = [f"address delete {address} dev {name}" for name, address in stale_addresses]
        losers = {name for name, address in stale_addresses if address.version == 4}
        ip_batch(_stand_ins(layout, losers) + removals)
        # Routes go with an address, unannounced.
        move_routes(routes.read_routes(layout.slot.table_ids), layout.routes)
    for family, wanted in layout.rules.items():
        rules.remove_rules(family, rules.read_rules(family).get(layout.slot, set()) - wanted)


def _stand_ins(layout: Layout, losers: Collection[str]) -> list[str]:
    """A tunnel's IPv4 routes all go with its last IPv4 address, and must leave no gap."""
    bare = {
        i.name
        for i in layout.interfaces
        if i.is_tunnel and i.name in losers and all(a.version != 4 for a in i.addresses)
    }
    blocks = [b for b, to in layout.inside.items() if to.device in bare and family_of(b) == 4]
    inside = layout.slot.tables["inside"]
    return routes.additions({}, {inside: dict.fromkeys(blocks, routes.BLACKHOLE)})


def move_routes(old: Tables, new: Tables) -> None:
    ip_batch(routes.additions(old, new) + routes.removals(old, new))


def clear(slot: Slot) -> None:
    # The routes go first, since only rules show that a slot needs clearing.
    move_routes(routes.read_routes(slot.table_ids), {})
    for family in sysctl.families():
        rules.remove_rules(family, rules.read_rules(family).get(slot, ()))
