"""Where a prefix leads in each zone: the longest prefix decides, and of its claims the first.
In a WireGuard tunnel, the longest allowed IP then picks the peer.

A port, tunnel or peer that is disabled keeps its claims. A document need not be valid.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import Any, Literal, NamedTuple, get_args

from penstock.config.blocks import Block, block_of, host_block, length_of, make_block
from penstock.config.model import Document, Tunnel, Zone
from penstock.config.prefixes.maps import Index, SharedMap, differing_keys
from penstock.config.prefixes.peers import NO_PEERS, PeerIndex, peer_index
from penstock.config.prefixes.table import PrefixTable
from penstock.config.problems import quote
from penstock.config.sharing import differing_entries, differing_slices
from penstock.config.topology import (
    Exits,
    Interface,
    NextHop,
    carries_ipv6,
    interfaces_of,
    next_hop_of,
)

ZONES: tuple[Zone, ...] = get_args(Zone)

_KEPT_AS = "_destinations"
_WORDS = {
    "port": "port '{interface}'",
    "tunnel": "tunnel '{interface}'",
    "address": "the gateway's own address in tunnel '{interface}'",
    "peer": "peer {detail} of tunnel '{interface}'",
    "ipsec": "IPsec tunnel '{interface}'",
    "route": "the router {detail} on port '{interface}'",
    "dhcp": "the router from DHCP on port '{interface}'",
}


class Origin(IntEnum):
    """What makes a claim. Of those on one prefix, the earliest here is in use."""

    ADDRESS = auto()
    SUBNET = auto()
    ROUTE = auto()
    REMOTE_SUBNET = auto()
    ALLOWED_IP = auto()
    # Inside, a one-armed port's default route gives way. Outside it still carries the tunnels.
    ONE_ARMED_DEFAULT = auto()
    DHCP = auto()  # the default route that a lease is expected to bring


_EXCLUSIVE = {Origin.SUBNET, Origin.ROUTE}
_RIVALS = {*_EXCLUSIVE, Origin.REMOTE_SUBNET, Origin.ALLOWED_IP}
_HELD = {*_EXCLUSIVE, Origin.ONE_ARMED_DEFAULT}


class Claim(NamedTuple):
    """One candidate for where a prefix leads. Claims sort from the best."""

    origin: Origin
    interface: str
    is_tunnel: bool
    via: str = ""  # a route's next hop
    source: str = ""  # the gateway's address in a subnet


class Owner(NamedTuple):
    kind: Literal["port", "tunnel", "address", "peer", "ipsec", "route", "dhcp"]
    interface: str
    detail: str = ""  # a peer's name, or a next hop

    def __str__(self) -> str:
        detail = quote(self.detail) if self.kind == "peer" else self.detail
        return _WORDS[self.kind].format(interface=self.interface, detail=detail)


class ZoneTable(PrefixTable[Claim]):
    def _clash(self, values: list[Claim]) -> bool:
        rivals = [claim for claim in values if claim.origin in _RIVALS]
        exclusive = [claim for claim in rivals if claim.origin in _EXCLUSIVE]
        return len(exclusive) > 1 or len({claim.interface for claim in rivals}) > 1

    def owner_of(self, block: Block) -> Owner | None:
        """A WireGuard tunnel stands for its peers."""
        if not (claim := self.longest_match(block)):
            return None
        if claim.origin == Origin.REMOTE_SUBNET:
            return Owner("ipsec", claim.interface)
        if claim.origin == Origin.DHCP:
            return Owner("dhcp", claim.interface)
        if claim.is_tunnel:
            return Owner("address" if claim.origin == Origin.ADDRESS else "tunnel", claim.interface)
        return Owner("route" if claim.via else "port", claim.interface, claim.via)


_Entry = tuple[Zone, Block, Claim]


class _Changes(NamedTuple):
    gone: list[_Entry]
    come: list[_Entry]


class Frame:
    """Stands for all of a document but its peers and routes. While only those change, successive
    documents have the very same frame, and what follows from it alone need not be done again."""

    def __init__(self, interfaces: list[Interface], claims: Iterable[_Entry]) -> None:
        self.interfaces = interfaces
        self.exits = Exits(interfaces)
        self.claims = frozenset(claims)
        self.owners = {a.ip: each for each in interfaces for a in each.routable_addresses}
        self.results: dict[object, tuple[object, Any]] = {}  # for `per_frame`


class Destinations:
    """Never changed once `destinations_of` has returned it, so any thread may read it."""

    def __init__(self) -> None:
        self.frame = Frame([], ())
        self.tables = {zone: ZoneTable() for zone in ZONES}
        self.peers: dict[str, PeerIndex] = {}  # by WireGuard tunnel
        self.routed_tunnels: set[str] = set()  # those whose allowed IPs are claims
        self.unusable_hops: frozenset[NextHop] = frozenset()  # their routes claim nothing
        # Inside subnets and static routes, which Linux drops with their interface.
        self.held: SharedMap[Block, bool] = SharedMap()
        # Those of them that lead into a tunnel, where a wider allowed IP may pick the peer.
        self.into_tunnels: PrefixTable[Claim] = PrefixTable()
        self._sections: dict[str, Any] = {"routes": [], "wireguard": []}  # of its document
        self._by_hop: Index[NextHop, Block] = Index()

    @property
    def interfaces(self) -> list[Interface]:
        return self.frame.interfaces

    @property
    def exits(self) -> Exits:
        return self.frame.exits

    def owner_of(self, zone: Zone, block: Block) -> Owner | None:
        """Of those of its addresses that are in no longer prefix. None if they lead nowhere."""
        owner = self.tables[zone].owner_of(block)
        if not owner or owner.kind != "tunnel":
            return owner
        peer = self.peers[owner.interface].names_by_block.longest_match(block)
        return Owner("peer", owner.interface, peer) if peer else None

    def _followed_by(self, document: Document) -> "Destinations":
        new, changes = Destinations(), _Changes([], [])
        new._sections = _sections_of(document)
        new._follow_peers(self, document, changes)
        new._follow_frame(self, document, changes)
        new._follow_routes(self, document, changes)
        for zone, table in self.tables.items():
            gone, come = ([(b, claim) for z, b, claim in side if z == zone] for side in changes)
            new.tables[zone] = table.changed(gone, come)
        new.into_tunnels = self.into_tunnels.changed(
            *([(b, c) for _, b, c in side if c.is_tunnel and c.origin in _HELD] for side in changes)
        )
        new.held, inside = self.held, new.tables["inside"]
        if doubtful := {b for side in changes for _, b, claim in side if claim.origin in _HELD}:
            new.held = self.held.updated(
                {b: any(claim.origin in _HELD for claim in inside.of(b)) or None for b in doubtful}
            )
        return new

    def _follow_peers(self, old: "Destinations", document: Document, changes: _Changes) -> None:
        gone, come = differing_entries(old._sections["wireguard"], document.wireguard)
        left: dict[str, Tunnel] = {tunnel.name: tunnel for tunnel in gone}
        with_peers = {id(tunnel.peers): tunnel for tunnel in gone}  # in spite of a rename
        self.peers, self.routed_tunnels = old.peers.copy(), old.routed_tunnels - left.keys()
        for name in left:
            del self.peers[name]
        for tunnel in come:
            was = left.pop(tunnel.name, None)
            like = with_peers.get(id(tunnel.peers), was)
            self.peers[tunnel.name] = peer_index(tunnel, peer_index(like) if like else NO_PEERS)
            if tunnel.route_allowed_ips:
                self.routed_tunnels.add(tunnel.name)
            _follow_allowed_ips(tunnel.name, was, tunnel, changes)
        for name, tunnel in left.items():
            _follow_allowed_ips(name, tunnel, None, changes)

    def _follow_frame(self, old: "Destinations", document: Document, changes: _Changes) -> None:
        if _have_one_frame(old._sections, self._sections):
            self.frame = old.frame
            return
        interfaces = interfaces_of(document)
        claims = *_connected(interfaces), *_remote_subnets_and_lease(document)
        self.frame = Frame(interfaces, claims)
        changes.gone.extend(old.frame.claims - self.frame.claims)
        changes.come.extend(self.frame.claims - old.frame.claims)

    def _follow_routes(self, old: "Destinations", document: Document, changes: _Changes) -> None:
        gone, come = (
            [(next_hop_of(route), block_of(route.to)) for route in side]
            for side in differing_entries(old._sections["routes"], document.routes)
        )
        kept = old._by_hop.changed(gone, ())
        self._by_hop = kept.changed((), come)
        doubtful = {hop for hop, _ in (*gone, *come)}
        if self.exits is not old.exits:
            doubtful.update(kept)
        before, after = ({hop: side.exits.only(hop) for hop in doubtful} for side in (old, self))
        moved = [
            (hop, block)
            for hop in doubtful
            if _way_of(before[hop]) != _way_of(after[hop])
            for block in kept.of(hop)
        ]
        changes.gone.extend(_routed([*gone, *moved], before))
        changes.come.extend(_routed([*come, *moved], after))
        unusable = (hop for hop in doubtful if not after[hop] and hop in self._by_hop)
        self.unusable_hops = old.unusable_hops.difference(doubtful).union(unusable)


def destinations_of(document: Document, previous: Document | None = None) -> Destinations:
    """They are worked out once, and kept with the document. That costs only as much as its
    difference from `previous`, or from the document that it is a `model_copy` of."""
    known: Destinations | None = vars(document).get(_KEPT_AS)
    if known and all(vars(document)[name] is part for name, part in known._sections.items()):
        return known
    earlier = destinations_of(previous) if previous else known or Destinations()
    made = vars(document)[_KEPT_AS] = earlier._followed_by(document)
    return made


def origin_of_route(by: Interface, zone: Zone, block: Block) -> Origin:
    gives_way = by.zone == "both" and zone == "inside" and length_of(block) == 0
    return Origin.ONE_ARMED_DEFAULT if gives_way else Origin.ROUTE


def _sections_of(document: Document) -> dict[str, Any]:
    return {name: section for name, section in vars(document).items() if name != _KEPT_AS}


def _have_one_frame(old: dict[str, Any], new: dict[str, Any]) -> bool:
    others = new.keys() - {"routes", "wireguard"}
    if not all(old.get(name) is new[name] or old.get(name) == new[name] for name in others):
        return False
    sides = old["wireguard"], new["wireguard"]
    before, after = (
        [_frame_of(tunnel) for tunnel in tunnels[span]]
        for tunnels, span in zip(sides, differing_slices(*sides), strict=True)
    )
    return before == after


def _frame_of(tunnel: Tunnel) -> list[object]:
    own = (getattr(tunnel, name) for name in type(tunnel).model_fields if name != "peers")
    return [carries_ipv6(tunnel), *own]


def _follow_allowed_ips(
    name: str, old: Tunnel | None, new: Tunnel | None, changes: _Changes
) -> None:
    before, after = (
        (peer_index(side) if side and side.route_allowed_ips else NO_PEERS).names_by_block
        for side in (old, new)
    )
    claim = Claim(Origin.ALLOWED_IP, name, is_tunnel=True)
    for block in differing_keys(before, after):
        if block not in after:
            changes.gone.append(("inside", block, claim))
        elif block not in before:
            changes.come.append(("inside", block, claim))


def _way_of(interface: Interface | None) -> object:
    """As much of it as a route's claims depend on."""
    return interface and (interface.name, interface.zone, interface.is_tunnel)


def _routed(
    routes: Iterable[tuple[NextHop, Block]], exits: dict[NextHop, Interface | None]
) -> Iterator[_Entry]:
    for hop, block in routes:
        if by := exits[hop]:
            for zone in by.zones:
                origin = origin_of_route(by, zone, block)
                yield zone, block, Claim(origin, by.name, by.is_tunnel, via=str(hop.via))


def _connected(interfaces: list[Interface]) -> Iterator[_Entry]:
    for interface in interfaces:
        name, is_tunnel = interface.name, interface.is_tunnel
        own = Claim(Origin.ADDRESS, name, is_tunnel)
        claims = [(host_block(address.ip), own) for address in interface.routable_addresses]
        for subnet in interface.subnets:
            source = next(str(a.ip) for a in interface.addresses if a.network == subnet)
            claims.append((block_of(subnet), Claim(Origin.SUBNET, name, is_tunnel, source=source)))
        yield from ((zone, block, claim) for zone in interface.zones for block, claim in claims)


def _remote_subnets_and_lease(document: Document) -> Iterator[_Entry]:
    for tunnel in document.ipsec:
        claim = Claim(Origin.REMOTE_SUBNET, tunnel.name, is_tunnel=True)
        yield from (("inside", block, claim) for block in tunnel.blocks)
    if port := next((port for port in document.ports if port.dhcp), None):
        claim = Claim(Origin.DHCP, port.name, is_tunnel=False)
        yield from ((zone, make_block(4, 0, 0), claim) for zone in port.zones)
