"""Prefixes as plain numbers, which hash, sort and compare many times faster than `ipaddress`'s.

Blocks sort by family, then by first address, then from the widest.
"""

import socket
from bisect import bisect_left
from collections.abc import Iterable

from penstock.config.values import IPAddress, IPNetwork

Block = int

FIRST_IPV6: Block = 1 << 136
_BITS = {4: 32, 6: 128}
_KINDS = {4: socket.AF_INET, 6: socket.AF_INET6}


def make_block(family: int, first_address: int, length: int) -> Block:
    return (FIRST_IPV6 if family == 6 else 0) | first_address << 8 | length


def block_of(prefix: IPNetwork) -> Block:
    return make_block(prefix.version, int(prefix.network_address), prefix.prefixlen)


def host_block(address: IPAddress) -> Block:
    return make_block(address.version, int(address), address.max_prefixlen)


def family_of(block: Block) -> int:
    return 6 if block >= FIRST_IPV6 else 4


def length_of(block: Block) -> int:
    return block & 0xFF


def size_of(block: Block) -> int:
    """In addresses."""
    return 1 << _BITS[family_of(block)] - length_of(block)


def end_of(block: Block) -> Block:
    """The blocks within it are those from it up to, but without, this."""
    return block - length_of(block) + (size_of(block) << 8)


def span_of(block: Block, ordered: list[Block]) -> slice:
    """Where the block and those within it are, or would be."""
    return slice(bisect_left(ordered, block), bisect_left(ordered, end_of(block)))


def widened(block: Block, length: int) -> Block:
    """The block of that length which holds it."""
    shift = _BITS[family_of(block)] - length + 8
    return block >> shift << shift | length


def parse_block(family: int, text: str) -> Block:
    """As `ip route` writes it."""
    if text == "default":
        return make_block(family, 0, 0)
    address, _, length = text.partition("/")
    first = int.from_bytes(socket.inet_pton(_KINDS[family], address))
    return make_block(family, first, int(length or _BITS[family]))


def block_text(block: Block) -> str:
    family = family_of(block)
    packed = (block % FIRST_IPV6 >> 8).to_bytes(_BITS[family] // 8)
    return f"{socket.inet_ntop(_KINDS[family], packed)}/{length_of(block)}"


def collapse(family: int, blocks: Iterable[Block]) -> list[Block]:
    """The fewest blocks for the same addresses: peers numbered from a pool need only a handful."""
    bits = _BITS[family]
    merged: list[Block] = []
    end = 0
    for block in sorted(blocks):
        if block < end:
            continue
        length = block & 0xFF
        size = 256 << bits - length
        end = block - length + size
        whole = block
        while merged and whole & size and merged[-1] == whole - size:
            whole, size = merged.pop() - 1, 2 * size
        merged.append(whole)
    return merged


def cover(collapsed: list[Block], block: Block) -> None:
    """Adds its addresses to a list that is sorted and collapsed, and stays so."""
    if _holder_in(collapsed, block) is not None:
        return
    while length_of(block) and _holder_in(collapsed, _other_half(block)) is not None:
        block = widened(block, length_of(block) - 1)
    collapsed[span_of(block, collapsed)] = [block]


def uncover(collapsed: list[Block], block: Block) -> None:
    """Takes its addresses out of such a list."""
    if (holder := _holder_in(collapsed, block)) is None:
        holder = block
    lengths = range(length_of(holder) + 1, length_of(block) + 1)
    collapsed[span_of(holder, collapsed)] = sorted(_other_half(widened(block, n)) for n in lengths)


def _holder_in(collapsed: list[Block], block: Block) -> Block | None:
    place = bisect_left(collapsed, block + 1)
    return collapsed[place - 1] if place and block < end_of(collapsed[place - 1]) else None


def _other_half(block: Block) -> Block:
    return block ^ size_of(block) << 8
