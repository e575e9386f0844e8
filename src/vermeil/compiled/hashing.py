"""Fast 64-bit hashes of text, a hash table with linear probing, and a Bloom filter.

Saved models hold these hashes, so changing a constant here changes the model format.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vermeil.arrays import Hashes, Ints, run_bounds
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.simd import prefetch

SEED = np.uint64(0xCBF29CE484222325)  # the offset basis of FNV-1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_PREFETCH_DISTANCE = 24  # A key's slot is fetched from memory this many keys ahead.
_HALF_BITS = np.uint64(32)

Hash = Any  # np.uint64 inside kernels


@inlined
def mix(state: Hash, value: Any) -> Hash:
    """Fold one more value into a hash. Order matters."""
    product = (state ^ np.uint64(value)) * _MULTIPLIER
    return product ^ (product >> _HALF_BITS)


@inlined
def hash_range(codes: Ints, start: int, end: int) -> Hash:
    """Return the hash of the code points `codes[start:end]`."""
    state = SEED
    for i in range(start, end):
        state = mix(state, codes[np.uint64(i)])
    return state


@kernel
def hash_ranges(codes: Ints, start: Ints, end: Ints) -> Hashes:
    """Return the hash of `codes[start[i] : end[i]]` for every `i`."""
    hashes = np.empty(len(start), np.uint64)
    for i in range(len(start)):
        hashes[i] = hash_range(codes, start[i], end[i])
    return hashes


def code_points(text: str) -> Ints:
    """Return a text as an array of Unicode code points."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def decode_code_points(codes: Ints) -> str:
    """Return the text that an array of code points spells."""
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


def hash_strings(strings: Iterable[str]) -> Hashes:
    """Return the hash of each string, which is the one that `hash_range` gives."""
    listed = list(strings)
    bounds = run_bounds(np.fromiter(map(len, listed), np.int64, len(listed)))
    return hash_ranges(code_points("".join(listed)), bounds[:-1], bounds[1:])


# A table is an array of (key, number + 1) pairs, side by side so that a probe costs one cache
# miss. A pair whose second half is 0 is free.


@inlined
def _slot(table: Hashes, key: Hash) -> Any:
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    # Whether a key is there is unpredictable, but a further probe is rare. So one test decides
    # both, and the first further probe takes no branch at all.
    slot = (slot + np.uint64(min(table[slot, 0] ^ key, table[slot, 1]) != 0)) & mask
    while min(table[slot, 0] ^ key, table[slot, 1]) != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def find(table: Hashes, key: Hash) -> Any:
    """Return the number stored for `key`, or -1."""
    return np.int64(table[_slot(table, key), 1]) - 1


def build_table(keys: Hashes, capacity: int = 0) -> Hashes:
    """Return a table from each key to its index in `keys`, with room for `capacity` keys in all."""
    # NumPy asks for huge pages, without which each probe of a large table also misses the TLB.
    table = np.full((1 << (3 * max(capacity, len(keys)) + 8).bit_length(), 2), 0, np.uint64)
    _add_keys(table, keys)
    return table


@inner_kernel
def _add_keys(table: Hashes, keys: Hashes) -> None:
    for number in range(len(keys)):
        _prefetch_ahead(table, keys, number)
        slot = _slot(table, keys[number])
        table[slot, 0] = keys[number]
        table[slot, 1] = number + 1


@inlined
def prefetch_slot(table: Hashes, key: Hash) -> None:
    """Start fetching from memory the slot that `find` will read for `key`."""
    prefetch(table, key & np.uint64(len(table) - 1), 0)


@inlined
def _prefetch_ahead(table: Hashes, keys: Hashes, i: int) -> None:
    prefetch_slot(table, keys[np.uint64(min(i + _PREFETCH_DISTANCE, len(keys) - 1))])


@kernel
def find_all(table: Hashes, keys: Hashes) -> Ints:
    """Return the number stored for each key, or -1."""
    found = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        _prefetch_ahead(table, keys, i)
        found[i] = find(table, keys[i])
    return found


# A key filter is a Bloom filter that sets two bits of one word for each key. It is a fiftieth of a
# table's size, so it stays in the processor's cache, and it rejects 96% of the keys that are absent.


@inlined
def _filter_bits(key_filter: Ints, key: Hash) -> tuple[Hash, Hash, Hash]:
    word = (key >> _HALF_BITS) & np.uint64(len(key_filter) - 1)
    return word, key >> np.uint64(58), key >> np.uint64(52) & np.uint64(63)


@kernel
def build_key_filter(keys: Hashes) -> Ints:
    """Return a Bloom filter with at least ten bits for each key."""
    size = 1
    while 64 * size < 10 * len(keys):
        size *= 2
    key_filter = np.zeros(size, np.uint64)
    for key in keys:
        word, first, second = _filter_bits(key_filter, key)
        key_filter[word] |= np.uint64(1) << first | np.uint64(1) << second
    return key_filter


@inlined
def may_contain(key_filter: Ints, key: Hash) -> Hash:
    """Return 1 for every key that the filter was built from, and 0 for most others."""
    word, first, second = _filter_bits(key_filter, key)
    return key_filter[word] >> first & key_filter[word] >> second & np.uint64(1)


@inner_kernel
def number_new_keys(
    keys: Hashes, table: Hashes, known: int, numbers: Ints, first: Ints
) -> tuple[int, int]:
    """Write each key's number to `numbers`, adding new keys to a table that holds `known` keys.

    `first` receives the index at which each new key appears, and the work stops when it is full.
    Returns how many keys were numbered, and how many of them were new.
    """
    new = 0
    for i in range(len(keys)):
        _prefetch_ahead(table, keys, i)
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
        numbered, new = number_new_keys(keys[done:], table, known, numbers[done:], room)
        room[:new] += done
        done, known = done + numbered, known + new
    return numbers, first[:known].copy()
