"""An index by prefix, which also knows which prefixes hold which."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Self

from penstock.config.blocks import Block, length_of, span_of, widened
from penstock.config.prefixes.maps import Index, Value

_SORT_ANEW = 200  # changes, from which one sort is quicker than moving the list for each


class PrefixTable(Index[Block, Value]):
    """A prefix's values are in their own order."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []  # sorted
        self._lengths: list[int] = []  # that a block has or has had, from the longest

    def holders(self, block: Block) -> Iterator[Block]:
        """Those of its blocks that hold this one or are this one, from the longest."""
        own = length_of(block)
        candidates = (widened(block, length) for length in self._lengths if length <= own)
        return filter(self.__contains__, candidates)

    def longest_match(self, block: Block) -> Value | None:
        values = self.of(block) or next(map(self.of, self.holders(block)), ())
        return values[0] if values else None

    def within(self, block: Block) -> list[Block]:
        """With the block itself, if it is here."""
        return self.blocks[span_of(block, self.blocks)]

    def _with(self, touched: dict[Block, list[Value]]) -> Self:
        for values in touched.values():
            values.sort()
        successor = super()._with(touched)
        successor._lengths = sorted({*self._lengths, *map(length_of, touched)}, reverse=True)
        if len(touched) >= _SORT_ANEW:
            successor.blocks = sorted(successor)
        elif moved := [b for b, values in touched.items() if bool(values) != (b in self)]:
            blocks = successor.blocks = self.blocks.copy()
            for block in moved:
                if touched[block]:
                    insort(blocks, block)
                else:
                    del blocks[bisect_left(blocks, block)]
        return successor
