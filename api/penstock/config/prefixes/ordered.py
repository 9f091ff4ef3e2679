"""Blocks in order, cut into runs, so that the next such list copies only the runs that change."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

from penstock.config.blocks import Block

_RUN = 256
_FIRST = itemgetter(0)


class OrderedBlocks:
    def __init__(self, runs: Sequence[list[Block]] = ()) -> None:
        self._runs = runs  # none is empty

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> "OrderedBlocks":
        return cls(_cut(sorted(blocks)))

    def __iter__(self) -> Iterator[Block]:
        return chain.from_iterable(self._runs)

    @property
    def last(self) -> Block:
        """0 if there is none."""
        return self._runs[-1][-1] if self._runs else 0

    def starting_at(self, block: Block) -> Iterator[Block]:
        at = _run_for(self._runs, block)
        run = self._runs[at] if self._runs else []
        later = chain.from_iterable(islice(self._runs, at + 1, None))
        return chain(islice(run, bisect_left(run, block), None), later)

    def toggled(self, blocks: Iterable[Block]) -> "OrderedBlocks":
        """Without those that it has, and with the others."""
        runs = list(self._runs)
        for block in blocks:
            at = _run_for(runs, block)
            run = runs[at].copy() if runs else []
            span = slice(bisect_left(run, block), bisect_right(run, block))
            run[span] = [] if run[span] else [block]
            runs[at : at + 1] = [run] if 0 < len(run) < 2 * _RUN else _cut(run)
        return OrderedBlocks(runs)


def _run_for(runs: Sequence[list[Block]], block: Block) -> int:
    return max(bisect_right(runs, block, key=_FIRST) - 1, 0)


def _cut(blocks: list[Block]) -> list[list[Block]]:
    return [blocks[first : first + _RUN] for first in range(0, len(blocks), _RUN)]
