"""Rules for a tunnel's peers. Its index says which of them are worth a look."""

from collections.abc import Iterator, Mapping

from penstock.config.keys import public_key_of
from penstock.config.model import Document, Peer, Tunnel
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.prefixes.maps import differing_keys
from penstock.config.prefixes.peers import NO_PEERS, PeerIndex, peer_index
from penstock.config.problems import Location, Problem, between, clash, quote
from penstock.config.topology import Interface
from penstock.config.values import IPAddress, IPInterface, is_subnet_edge


def find_repeated_peers(tunnel: Tunnel, location: Location) -> Iterator[Problem]:
    own_keys = {}
    if tunnel.private_key:
        private_key = tunnel.private_key.get_secret_value()
        own_keys = {private_key: "private", public_key_of(private_key): "public"}

    def same_key(index: int, other: int) -> Problem:
        own, theirs = (quote(tunnel.peers[n].name) for n in (index, other))
        cause = f"peer {own} has the same key as peer {theirs}"
        return Problem((*location, "peers", index, "public_key"), cause)

    peers = peer_index(tunnel)
    doubtful_keys = *peers.by_key.contested, *own_keys
    suspects = peers.by_name.contested.union(
        peer.name for key in doubtful_keys for peer in peers.by_key.of(key)
    )
    names: dict[str, int] = {}
    keys: dict[str, int] = {}
    for index, peer in peers.placed(suspects):
        if (first := names.setdefault(peer.name, index)) != index:
            cause = f"{quote(peer.name)} is already the name of another peer in this tunnel"
            yield between(cause, *((*location, "peers", n, "name") for n in (index, first)))
        if (first := keys.setdefault(peer.public_key, index)) != index:
            yield clash(same_key(index, first), same_key(first, index))
        if kind := own_keys.get(peer.public_key):
            name = f"peer {quote(peer.name)}"
            yield clash(
                Problem(
                    (*location, "peers", index, "public_key"),
                    f"{name} has the {kind} key of tunnel '{tunnel.name}' itself: give the far"
                    " end's public key",
                ),
                Problem((*location, "private_key"), f"belongs to {name}: the tunnel needs its own"),
            )


def find_unfit_addresses(
    document: Document, tunnels: Mapping[int, Tunnel], passed: Mapping[str, PeerIndex]
) -> Iterator[Problem]:
    """In what a peer's file gives its far end. Those in `passed` were fit in the same frame."""
    owners = destinations_of(document).frame.owners
    for index, tunnel in tunnels.items():
        peers, before = peer_index(tunnel), passed.get(tunnel.name, NO_PEERS)
        unfit = {
            name
            for name in differing_keys(before.with_file_addresses, peers.with_file_addresses)
            for peer in peers.by_name.of(name)
            if any(_unfit_addresses(peer, tunnel, owners))
        }
        for place, peer in peers.placed(unfit):
            for position, fault in _unfit_addresses(peer, tunnel, owners):
                here = ("wireguard", index, "peers", place, "file_addresses", position)
                yield Problem(here, f"{fault}: give the peer an address of its own")


def _unfit_addresses(
    peer: Peer, tunnel: Tunnel, owners: dict[IPAddress, Interface]
) -> Iterator[tuple[int, str]]:
    for position, address in enumerate(peer.file_addresses or ()):
        if owner := owners.get(address.ip):
            yield position, f"{address.ip} is the gateway's own address on {owner}"
        elif _names_a_subnet(address, tunnel.addresses):
            yield position, f"{address.ip} is its subnet's network or broadcast address"


def _names_a_subnet(address: IPInterface, own: list[IPInterface]) -> bool:
    return any(is_subnet_edge(address.ip, each.network) for each in (address, *own)) or (
        address.network.num_addresses > 2 and address.ip == address.network.network_address
    )
