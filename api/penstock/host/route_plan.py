"""The routes that a document wants in Linux, derived from those that the last one wanted."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, product

from penstock.config.blocks import Block, collapse, cover, family_of, length_of, uncover
from penstock.config.model import Document, Zone
from penstock.config.prefixes.destinations import (
    ZONES,
    Claim,
    Destinations,
    Origin,
    ZoneTable,
    destinations_of,
)
from penstock.config.prefixes.maps import SharedMap, differing_keys
from penstock.config.sharing import differing_slices
from penstock.config.topology import Interface
from penstock.config.values import IPAddress
from penstock.host.routes import UNREACHABLE, Target

# Prefixes this short, such as 0.0.0.0/1 or 2000::/3, are default routes by another name.
LONGEST_DEFAULT = {4: 7, 6: 6}
_COLLAPSE_ANEW = 200  # changes, from which that is quicker than making each

_Sources = dict[tuple[Zone, str, int], str | None]  # by zone, interface and family


@dataclass(frozen=True, eq=False)
class RoutePlan:
    destinations: Destinations = field(default_factory=Destinations)
    tables: dict[Zone, SharedMap[Block, Target]] = field(
        default_factory=lambda: {zone: SharedMap() for zone in ZONES}
    )
    # A tunnel's routes go with its TUN interface. These keep its cleartext off the default route.
    backstop: SharedMap[Block, Target] = field(default_factory=SharedMap)
    collapsed: list[Block] = field(default_factory=list)  # the backstop's blocks, sorted
    sources: _Sources = field(default_factory=dict)

    def followed_by(self, document: Document) -> "RoutePlan":
        destinations = destinations_of(document)
        sources, keeps_sources = self.sources, True
        if destinations.frame is not self.destinations.frame:
            sources = _sources(document, destinations.interfaces)
            keeps_sources = all(self.sources.get(key, new) == new for key, new in sources.items())

        @cache
        def target_of(zone: Zone, claim: Claim, family: int) -> Target:
            via = None if claim.is_tunnel else claim.via or None
            source = claim.source or sources[zone, claim.interface, family]
            return Target(claim.interface, via, source)

        tables, changed = {}, {}
        for zone, table in destinations.tables.items():
            changed[zone] = differing_keys(self.destinations.tables[zone], table)
            tables[zone] = self.tables[zone].updated(
                {
                    block: (claim := _routed(table, block))
                    and target_of(zone, claim, family_of(block))
                    for block in changed[zone].union(() if keeps_sources else table)
                }
            )
        collapsed, doubtful = self._collapsed(destinations.tables["inside"], changed["inside"])
        backstop = self.backstop.updated(doubtful)
        return RoutePlan(destinations, tables, backstop, collapsed, sources)

    def has_route_within(self, zone: Zone, block: Block) -> bool:
        return any(
            map(self.tables[zone].__contains__, self.destinations.tables[zone].within(block))
        )

    def _collapsed(
        self, inside: ZoneTable, changed: Collection[Block]
    ) -> tuple[list[Block], dict[Block, Target | None]]:
        """The backstop's next blocks, and the changes that make them."""
        before = self.destinations.tables["inside"]
        moved = [b for b in changed if _needs_backstop(before, b) != _needs_backstop(inside, b)]
        if not moved:
            return self.collapsed, {}
        if len(moved) >= _COLLAPSE_ANEW:
            collapsed = _collapse(inside, inside.blocks)
        else:
            collapsed = self.collapsed.copy()
            for block in moved:
                if _needs_backstop(inside, block):
                    cover(collapsed, block)
                elif not any(_needs_backstop(inside, holder) for holder in inside.holders(block)):
                    uncover(collapsed, block)
                    for part in _collapse(inside, inside.within(block)):
                        cover(collapsed, part)
        old, new = differing_slices(self.collapsed, collapsed)
        changes: dict[Block, Target | None] = dict.fromkeys(self.collapsed[old])
        return collapsed, changes | dict.fromkeys(collapsed[new], UNREACHABLE)


def _routed(table: ZoneTable, block: Block) -> Claim | None:
    """Linux routes its own addresses by itself, and a lease's route comes with the lease."""
    for claim in table.of(block):
        if claim.origin not in (Origin.ADDRESS, Origin.DHCP):
            return claim
    return None


def _needs_backstop(inside: ZoneTable, block: Block) -> bool:
    claim = _routed(inside, block)
    return bool(claim and claim.is_tunnel) and length_of(block) > LONGEST_DEFAULT[family_of(block)]


def _collapse(inside: ZoneTable, blocks: Iterable[Block]) -> list[Block]:
    needy = [block for block in blocks if _needs_backstop(inside, block)]
    return [
        merged
        for family in LONGEST_DEFAULT
        for merged in collapse(family, (block for block in needy if family_of(block) == family))
    ]


def _sources(document: Document, interfaces: list[Interface]) -> _Sources:
    """For an interface with no address, Linux would pick any, even the management port's."""
    own: dict[Zone, list[IPAddress]] = {
        zone: [a.ip for i in interfaces if zone in i.zones for a in i.routable_addresses]
        for zone in ZONES
    }
    first: dict[tuple[Zone, int], IPAddress] = {
        (zone, a.version): a for zone in ZONES for a in reversed(own[zone])
    }
    sources: _Sources = {}
    for interface in interfaces:
        families = {address.version for address in interface.routable_addresses}
        for zone, family in product(interface.zones, LONGEST_DEFAULT):
            lent = None if family in families else first.get((zone, family))
            sources[zone, interface.name, family] = str(lent) if lent else None
    for tunnel in document.ipsec:
        # The far end takes the gateway's own packets only from within the local subnets.
        for family in {subnet.version for subnet in tunnel.local_subnets}:
            alike = (a for a in chain(own["inside"], own["outside"]) if a.version == family)
            protected = (a for a in alike if any(a in subnet for subnet in tunnel.local_subnets))
            if address := next(protected, None):
                sources["inside", tunnel.name, family] = str(address)
    return sources
