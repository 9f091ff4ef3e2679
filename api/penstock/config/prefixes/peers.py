"""A tunnel's peers by name, key and allowed IP, derived from those of the tunnel that it was."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING

from penstock.config.blocks import Block
from penstock.config.prefixes.maps import Index
from penstock.config.prefixes.table import PrefixTable
from penstock.config.sharing import differing_entries

if TYPE_CHECKING:
    from penstock.config.model import Peer, Tunnel

_KEPT_AS = "_peer_index"


@dataclass(frozen=True, eq=False)
class PeerIndex:
    peers: list["Peer"] = field(default_factory=list)
    by_name: Index[str, "Peer"] = field(default_factory=Index)
    with_file_addresses: Index[str, "Peer"] = field(default_factory=Index)  # by name
    by_key: Index[str, "Peer"] = field(default_factory=Index)
    names_by_block: PrefixTable[str] = field(default_factory=PrefixTable)
    enabled_count: int = 0
    allowed_ip_count: int = 0

    def peer_for(self, block: Block) -> "Peer | None":
        """The one with the longest allowed IP that holds it, even if that one is disabled."""
        name = self.names_by_block.longest_match(block)
        return self.by_name[name][0] if name else None

    def placed(self, names: Collection[str]) -> Iterator[tuple[int, "Peer"]]:
        """The peers of those names, in order and with their places."""
        is_named = map(names.__contains__, map(attrgetter("name"), self.peers if names else ()))
        return compress(enumerate(self.peers), is_named)

    def _followed_by(self, peers: list["Peer"]) -> "PeerIndex":
        gone, come = differing_entries(self.peers, peers)
        if len(gone) > len(peers):
            return PeerIndex()._followed_by(peers)
        sides = gone, come
        fewer, more = (sum(len(peer.allowed_ips) for peer in side) for side in sides)
        return PeerIndex(
            peers,
            self.by_name.changed(*([(p.name, p) for p in side] for side in sides)),
            self.with_file_addresses.changed(
                *([(p.name, p) for p in side if p.file_addresses] for side in sides)
            ),
            self.by_key.changed(*([(p.public_key, p) for p in side] for side in sides)),
            self.names_by_block.changed(
                *([(block, p.name) for p in side for block in p.blocks] for side in sides)
            ),
            self.enabled_count - sum(p.enabled for p in gone) + sum(p.enabled for p in come),
            self.allowed_ip_count - fewer + more,
        )


NO_PEERS = PeerIndex()


class EnabledPeers(Mapping[str, "Peer"]):
    """By public key, in the document's order."""

    def __init__(self, index: PeerIndex) -> None:
        self._index = index

    def __getitem__(self, key: str) -> "Peer":
        if (peer := self._index.by_key[key][0]).enabled:
            return peer
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (peer.public_key for peer in self._index.peers if peer.enabled)

    def __len__(self) -> int:
        return self._index.enabled_count


def peer_index(tunnel: "Tunnel", previous: PeerIndex = NO_PEERS) -> PeerIndex:
    """It is made once, and kept with the tunnel. `previous` only makes that quicker."""
    index: PeerIndex = vars(tunnel).get(_KEPT_AS, previous)
    if index.peers is not tunnel.peers:
        index = index._followed_by(tunnel.peers)
    vars(tunnel)[_KEPT_AS] = index
    return index
