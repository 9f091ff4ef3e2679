"""An index by prefix, which also knows which prefixes hold which."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Self

from penstock.config.blocks import Block, end_of, length_of, widened
from penstock.config.prefixes.maps import Index, Value
from penstock.config.prefixes.ordered import OrderedBlocks

_SORT_ANEW = 2000  # changes, from which one sort is quicker than making each


class PrefixTable(Index[Block, Value]):
    """A prefix's values are in their own order."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = OrderedBlocks()
        self._lengths: list[int] = []  # that a block has or has had, from the longest

    def holders(self, block: Block) -> Iterator[Block]:
        """Those of its blocks that hold this one or are this one, from the longest."""
        own = length_of(block)
        candidates = (widened(block, length) for length in self._lengths if length <= own)
        return filter(self.__contains__, candidates)

    def longest_match(self, block: Block) -> Value | None:
        values = self.of(block) or next(map(self.of, self.holders(block)), ())
        return values[0] if values else None

    def within(self, block: Block) -> Iterator[Block]:
        """With the block itself, if it is here."""
        return takewhile(end_of(block).__gt__, self.blocks.starting_at(block))

    def _with(self, touched: dict[Block, list[Value]]) -> Self:
        for values in touched.values():
            values.sort()
        successor = super()._with(touched)
        successor._lengths = sorted({*self._lengths, *map(length_of, touched)}, reverse=True)
        if len(touched) >= _SORT_ANEW:
            successor.blocks = OrderedBlocks.of(successor)
        elif moved := [b for b, values in touched.items() if bool(values) != (b in self)]:
            successor.blocks = self.blocks.toggled(moved)
        return successor
