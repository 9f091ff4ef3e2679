"""Maps that never change. The next one shares nearly all of its memory with the last, so making
it, and finding where the two differ, costs as much as the change and not as much as the map."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from copy import copy
from itertools import chain, compress
from operator import is_not
from typing import Any, Self, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_SHARDS = 509  # a prime, since blocks end alike
_EMPTY: dict[Any, Any] = {}
_NO_SHARDS = [_EMPTY] * _SHARDS


class SharedMap(Mapping[Key, Value]):  # noqa: PLW1641, as no mapping has a hash
    """It has no order, and None is not a value."""

    def __init__(self) -> None:
        self._shards: list[dict[Key, Value]] = _NO_SHARDS
        self._size = 0

    def __getitem__(self, key: Key) -> Value:
        return self._shards[hash(key) % _SHARDS][key]

    def get(self, key: Key, default: Any = None) -> Any:
        return self._shards[hash(key) % _SHARDS].get(key, default)

    def __contains__(self, key: object) -> bool:
        return key in self._shards[hash(key) % _SHARDS]

    def __iter__(self) -> Iterator[Key]:
        return chain.from_iterable(self._shards)

    def __len__(self) -> int:
        return self._size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and not differing_keys(self, other)

    def updated(self, changes: Mapping[Key, Value | None]) -> Self:
        """None removes a key."""
        copied: dict[int, dict[Key, Value]] = {}
        for key, value in changes.items():
            number = hash(key) % _SHARDS
            if (shard := copied.get(number)) is None:
                known = self._shards[number]
                if known.get(key) == value:
                    continue
                shard = copied[number] = known.copy()
            if value is None:
                shard.pop(key, None)
            else:
                shard[key] = value
        successor = copy(self)
        successor._shards = self._shards.copy()
        for number, shard in copied.items():
            successor._size += len(shard) - len(self._shards[number])
            successor._shards[number] = shard
        return successor


def differing_keys(old: Mapping[Key, Any], new: Mapping[Key, Any]) -> set[Key]:
    """Right for any two maps, and quick if one was derived from the other."""
    if old is new:
        return set()
    parts = [(old, new)]
    if isinstance(old, SharedMap) and isinstance(new, SharedMap):
        pairs = zip(old._shards, new._shards, strict=True)
        parts = list(compress(pairs, map(is_not, old._shards, new._shards)))
    return {
        key
        for before, after in parts
        for key in {*before, *after}
        if (one := before.get(key)) is not (other := after.get(key)) and one != other
    }


class Index(SharedMap[Key, tuple[Value, ...]]):
    """All that have each key."""

    contested: frozenset[Key] = frozenset()  # the keys that have more than they may

    def of(self, key: Key) -> tuple[Value, ...]:
        return self._shards[hash(key) % _SHARDS].get(key, ())

    def changed(self, gone: Iterable[tuple[Key, Value]], come: Iterable[tuple[Key, Value]]) -> Self:
        touched: dict[Key, list[Value]] = {}
        for pairs, change in ((come, list.append), (gone, list.remove)):
            for key, value in pairs:
                if (values := touched.get(key)) is None:
                    values = touched[key] = [*self.of(key)]
                change(values, value)
        return self._with(touched) if touched else self

    def _with(self, touched: dict[Key, list[Value]]) -> Self:
        successor = self.updated({key: tuple(values) or None for key, values in touched.items()})
        successor.contested = self.contested.difference(touched).union(
            key for key, values in touched.items() if len(values) > 1 and self._clash(values)
        )
        return successor

    def _clash(self, values: list[Value]) -> bool:
        """Whether these several cannot have one key."""
        return bool(values)
