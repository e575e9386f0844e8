"""64-bit hashes and an open-addressing table over them.

Saved models hold these hashes, so changing a constant here changes the model format.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vermeil.arrays import Hashes, Ints, bounds_of
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.simd import prefetch

SEED = np.uint64(0xCBF29CE484222325)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 24  # keys; a large table is fetched from memory while earlier keys are compared
_HALF = np.uint64(32)

Hash = Any  # np.uint64 inside kernels


@inlined
def mix(state: Hash, value: Any) -> Hash:
    """Fold one more value into a hash. Order matters."""
    product = (state ^ np.uint64(value)) * _ODD
    return product ^ (product >> _HALF)


@inlined
def hash_range(codes: Ints, start: int, end: int) -> Hash:
    state = SEED
    for i in range(start, end):
        state = mix(state, codes[np.uint64(i)])
    return state


@kernel
def hash_ranges(codes: Ints, start: Ints, end: Ints) -> Hashes:
    hashes = np.empty(len(start), np.uint64)
    for i in range(len(start)):
        hashes[i] = hash_range(codes, start[i], end[i])
    return hashes


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def text_of(codes: Ints) -> str:
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


def hash_strings(strings: Iterable[str]) -> Hashes:
    listed = list(strings)
    bounds = bounds_of(np.fromiter(map(len, listed), np.int64, len(listed)))
    return hash_ranges(code_points("".join(listed)), bounds[:-1], bounds[1:])


# A table is an array of (key, number + 1) pairs, side by side so that a probe costs one cache
# miss. A pair whose second half is 0 is free.


@inlined
def _slot(table: Hashes, key: Hash) -> Any:
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    # One test, not two: whether a key is there is unpredictable, but a further probe is rare.
    while min(table[slot, 0] ^ key, table[slot, 1]) != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def find(table: Hashes, key: Hash) -> Any:
    """The number stored for `key`, or -1."""
    return np.int64(table[_slot(table, key), 1]) - 1


def build_table(keys: Hashes, capacity: int = 0) -> Hashes:
    """A table from each key to its position in `keys`, with room for `capacity` keys in all."""
    # NumPy asks for huge pages, without which each probe of a large table also misses the TLB.
    table = np.full((1 << (3 * max(capacity, len(keys)) + 8).bit_length(), 2), 0, np.uint64)
    _add_keys(table, keys)
    return table


@inner_kernel
def _add_keys(table: Hashes, keys: Hashes) -> None:
    for number in range(len(keys)):
        _expect(table, keys, number)
        slot = _slot(table, keys[number])
        table[slot, 0] = keys[number]
        table[slot, 1] = number + 1


@inlined
def expect(table: Hashes, key: Hash) -> None:
    """Start fetching what `find` will read."""
    prefetch(table, key & np.uint64(len(table) - 1), 0)


@inlined
def _expect(table: Hashes, keys: Hashes, i: int) -> None:
    expect(table, keys[np.uint64(min(i + _AHEAD, len(keys) - 1))])


@kernel
def find_all(table: Hashes, keys: Hashes) -> Ints:
    found = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        _expect(table, keys, i)
        found[i] = find(table, keys[i])
    return found


# A sieve has a bit set for each key. It is a fiftieth of a table's size, so it stays in the cache,
# and it turns away nine in ten of the keys that the table lacks.


@inlined
def _bit(sieve: Ints, key: Hash) -> tuple[Hash, Hash]:
    return (key >> _HALF) & np.uint64(len(sieve) - 1), key >> np.uint64(58)


@kernel
def build_sieve(keys: Hashes) -> Ints:
    size = 1
    while 64 * size < 10 * len(keys):
        size *= 2
    sieve = np.zeros(size, np.uint64)
    for key in keys:
        word, bit = _bit(sieve, key)
        sieve[word] |= np.uint64(1) << bit
    return sieve


@inlined
def passes(sieve: Ints, key: Hash) -> Hash:
    """1 for every key that the sieve was built from, and 0 for most others."""
    word, bit = _bit(sieve, key)
    return sieve[word] >> bit & np.uint64(1)


@inner_kernel
def number_more(
    keys: Hashes, table: Hashes, known: int, numbers: Ints, first: Ints
) -> tuple[int, int]:
    """Number `keys`, adding new ones to a table that holds `known`, and noting in `first` where
    each appears. Stops when `first` is full. Returns how many keys were numbered, and were new."""
    new = 0
    for i in range(len(keys)):
        _expect(table, keys, i)
        slot = _slot(table, keys[i])
        if table[slot, 1] == 0:
            if new == len(first):
                return i, new
            first[new] = i
            new += 1
            table[slot, 0] = keys[i]
            table[slot, 1] = known + new
        numbers[i] = table[slot, 1] - 1
    return len(keys), new


def number_keys(keys: Hashes) -> tuple[Ints, Ints]:
    """Number the distinct keys in order of appearance.

    Returns each key's number, and for each number the position where it first appears.
    """
    numbers, first = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    done = known = 0
    while done < len(keys):
        table = build_table(keys[first[:known]], max(4 * known, min(len(keys), 1 << 14)))
        room = first[known : len(table) // 2]
        numbered, new = number_more(keys[done:], table, known, numbers[done:], room)
        room[:new] += done
        done, known = done + numbered, known + new
    return numbers, first[:known].copy()
