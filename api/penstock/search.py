"""What the text in a list's search box finds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_network

from penstock.config.blocks import Block, block_of, make_block
from penstock.config.values import IPNetwork


class Search:
    """Text is found anywhere in a field. An address or a prefix also finds those it overlaps."""

    def __init__(self, typed: str) -> None:
        self.text = typed.strip().casefold()
        self.prefix: IPNetwork | None = None
        self._wider: set[Block] = set()
        with suppress(ValueError):
            self.prefix = prefix = ip_network(self.text, strict=False)
            self._wider = {block_of(prefix.supernet(new_prefix=n)) for n in range(prefix.prefixlen)}

    def is_in(self, fields: Iterable[str]) -> bool:
        return self.text in "\n".join(fields).casefold()

    @property
    def in_endpoint(self) -> str | None:
        """As it would be written in an address and port; None if it cannot be part of one."""
        if self.prefix and self.prefix.num_addresses == 1:
            return str(self.prefix.network_address)
        return self.text if re.fullmatch(r"[0-9a-f.:\[\]]{3,}", self.text) else None

    def overlapping(self, blocks: Iterable[Block]) -> set[Block]:
        if not (prefix := self.prefix):
            return set()
        first, wider = block_of(prefix), self._wider
        last = make_block(prefix.version, int(prefix.broadcast_address), prefix.max_prefixlen)
        return {block for block in blocks if first <= block <= last or block in wider}
