"""Which tunnels a change to the outside routes concerns, at the cost of that change alone."""

from collections.abc import Iterable

from penstock.config.blocks import Block, host_block, span_of
from penstock.config.model import Document
from penstock.config.prefixes.destinations import destinations_of
from penstock.config.prefixes.maps import differing_keys
from penstock.ipsec.tunnel import IkeTunnel


class FarEnds:
    """Tunnels by the addresses that their far ends have as it is made."""

    def __init__(self, tunnels: Iterable[IkeTunnel] = ()) -> None:
        self._tunnels: dict[Block, list[IkeTunnel]] = {}
        for tunnel in tunnels:
            if tunnel.remote:
                self._tunnels.setdefault(host_block(tunnel.remote), []).append(tunnel)
        self._ordered = sorted(self._tunnels)

    def rerouted(self, old: Document, new: Document) -> list[IkeTunnel]:
        """Those within a prefix whose outside route differs."""
        before, after = (destinations_of(document).tables["outside"] for document in (old, new))
        hosts = {
            host
            for block in differing_keys(before, after)
            for host in self._ordered[span_of(block, self._ordered)]
        }
        return [tunnel for host in hosts for tunnel in self._tunnels[host]]
