"""On a hub, the networks that one peer could reach behind the others."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, NamedTuple

from pydantic import Field

from penstock.config.blocks import (
    Block,
    block_of,
    block_text,
    collapse,
    end_of,
    family_of,
    length_of,
)
from penstock.revisions.configuration import Configuration
from penstock.revisions.edits import locate
from penstock.views import View

MAX_OFFERED = 1_000


class BranchNetwork(View):
    network: str
    tunnel: str
    peer: str | None = Field(description="Null behind an IPsec tunnel.")


class BranchNetworks(View):
    items: list[BranchNetwork]
    total: int = Field(description="Those that match, listed or not.")


class _Claim(NamedTuple):
    block: Block
    tunnel: str
    peer: str | None


class Branches:
    """Each public method is an operation of the agent. `peer` need not exist yet."""

    def __init__(self, configuration: Callable[[], Configuration]) -> None:
        self._configuration = configuration

    def branch_networks(
        self, tunnel: str, peer: str, search: str, limit: Annotated[int, Field(le=MAX_OFFERED)]
    ) -> BranchNetworks:
        wanted = search.strip().casefold()
        found = (
            claim
            for claim in self._claims(tunnel, peer)
            if not wanted
            or wanted in f"{claim.peer or ''}\n{claim.tunnel}\n{block_text(claim.block)}".casefold()
        )
        items = [
            BranchNetwork(network=block_text(claim.block), tunnel=claim.tunnel, peer=claim.peer)
            for claim in islice(found, limit)
        ]
        return BranchNetworks(items=items, total=len(items) + sum(1 for _ in found))

    def merged_branch_networks(self, tunnel: str, peer: str) -> list[str]:
        """The fewest prefixes for exactly the same addresses."""
        blocks = [claim.block for claim in self._claims(tunnel, peer)]
        return [
            block_text(merged)
            for family in (4, 6)
            for merged in collapse(family, (b for b in blocks if family_of(b) == family))
        ]

    def _claims(self, tunnel: str, peer: str) -> Iterator[_Claim]:
        """Without the tunnel's own subnets, which every file has, and without default routes and
        their halves, which would take all the branch's traffic."""
        configuration = self._configuration()
        (_, index), _ = locate(configuration.public, ["wireguard", tunnel])
        document = configuration.document
        subnets = [
            block_of(address.network) for address in document.wireguard[int(index)].addresses
        ]
        own = [range(subnet, end_of(subnet)) for subnet in subnets]
        owners = [
            (other.blocks, each.name, other.name)
            for each in document.wireguard
            for other in each.peers
            if other.name != peer or each.name != tunnel
        ]
        ipsec = [(tuple(sorted(each.blocks)), each.name, None) for each in document.ipsec]
        for blocks, its_tunnel, its_peer in (*owners, *ipsec):
            for block in blocks:
                if length_of(block) > 1 and not any(block in span for span in own):
                    yield _Claim(block, its_tunnel, its_peer)
