"""Which peers a change touches, so that no step of it has to walk the others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from penstock.config.blocks import Block
from penstock.config.model import Peer, Tunnel
from penstock.config.sharing import differing_entries, differing_slices


@dataclass(frozen=True)
class PeerChange:
    """Of one tunnel. Each collection leaves out the peers that stay as they are."""

    tunnel: Tunnel
    new: Sequence[Peer]
    old: Sequence[Peer] | None  # None if they are not known
    installed: Mapping[str, Peer | None]  # in the dataplane, by key; None has unknown settings
    is_whole: bool  # no earlier tunnel is known, so whatever is kept for its name is in doubt

    @cached_property
    def active(self) -> dict[str, Peer]:
        """Those of `new` that the dataplane is to have, by key."""
        return _active(self.tunnel, self.new)

    @property
    def disabled_blocks(self) -> tuple[set[Block], set[Block]]:
        """The allowed IPs of the peers that are not active, before and after."""
        before, after = (
            {block for peer in peers if peer.public_key not in active for block in peer.blocks}
            for peers, active in ((self.old or (), self.installed), (self.new, self.active))
        )
        return before, after


def _active(tunnel: Tunnel, peers: Sequence[Peer]) -> dict[str, Peer]:
    return {peer.public_key: peer for peer in peers if peer.enabled} if tunnel.enabled else {}


def from_known(known: list[Tunnel], tunnels: list[Tunnel]) -> list[PeerChange]:
    """The dataplane has the `known` tunnels' peers as they are described, and no others.
    A tunnel that stays as it is has no change."""
    gone, come = differing_entries(known, tunnels)
    by_name = {tunnel.name: tunnel for tunnel in gone}
    return [_between(by_name.get(tunnel.name), tunnel) for tunnel in come]


def from_unknown(tunnel: Tunnel, installed_keys: Sequence[str]) -> PeerChange:
    return PeerChange(tunnel, tunnel.peers, None, dict.fromkeys(installed_keys), is_whole=True)


def _between(before: Tunnel | None, after: Tunnel) -> PeerChange:
    if not before:
        return PeerChange(after, after.peers, [], {}, is_whole=True)
    old, new = before.peers, after.peers
    if before.enabled == after.enabled:
        gone, come = differing_slices(old, new)
        old, new = old[gone], new[come]
    return PeerChange(after, new, old, _active(before, old), is_whole=False)


def continued(names: Iterable[str], changes: Sequence[PeerChange]) -> set[str]:
    """Of all the tunnels, those whose other peers stay as they are."""
    return set(names).difference(change.tunnel.name for change in changes if change.is_whole)
