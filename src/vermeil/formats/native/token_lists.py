"""Reads the `tokens` and `pos` lists of JSON lines without making Python objects for each token.

The lists are cut out of the lines, which leaves orjson little to parse, and kernels read them. This
takes only the usual shape, pairs of offsets and strings. The reader deals with any other.
"""

from collections.abc import Callable

import numpy as np
import orjson

from vermeil.arrays import Ints
from vermeil.compiled import inlined, inner_kernel
from vermeil.compiled.hashing import hash_ranges, number_keys
from vermeil.corpus import SpanTable
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.table import NO_LABEL
from vermeil.formats.shared.json_records import Record

_STAND_IN = "\0"  # This value takes a list's place, which shows where in the record the list was.
_STAND_IN_JSON = orjson.dumps(_STAND_IN).decode()
_OPEN, _CLOSE, _COMMA, _QUOTE, _BACKSLASH, _SPACE, _ZERO, _NINE, _NEWLINE = b'[],"\\ 09\n'
_MAX_DIGITS = 15


def parse_with_tokens(
    lines: list[str], parse: Callable[[list[str]], list[Record]]
) -> tuple[list[Record], SpanTable] | None:
    """Return the records without their tokens, and the tokens, or None if the shape is unusual."""
    rest, pairs = zip(*(_cut_list(line, '"tokens":', '"') for line in lines), strict=True)
    rest, tags = zip(*(_cut_list(line, '"pos":', "]") for line in rest), strict=True)
    if not any(pairs) or (table := _token_table(pairs, tags)) is None:
        return None
    records = parse(list(rest))
    for field, lists in (("tokens", pairs), ("pos", tags)):
        for record, cut in zip(records, lists, strict=True):
            if record.pop(field, None) != (_STAND_IN if cut else None):
                return None
    return records, table


def _cut_list(line: str, key: str, limit: str) -> tuple[str, str]:
    """Return the line with a stand-in for the key's list, and that list, which may be missing.

    The list is taken to end at the last bracket up to the next `limit`. The kernel checks that.
    """
    if (start := line.find(key)) < 0:
        return line, ""
    start += len(key)
    if not (end := line.rfind("]", start, line.find(limit, start) + 1 or None) + 1):
        return line, ""
    return line[:start] + _STAND_IN_JSON + line[end:], line[start:end]


def _token_table(pairs: tuple[str, ...], tags: tuple[str, ...]) -> SpanTable | None:
    text, counts = _as_bytes(pairs), np.zeros(len(pairs), np.int64)
    start, end = np.empty((2, len(text) // 2), np.int64)  # Untouched memory costs nothing.
    total = _read_lists(text, False, start, end, counts)
    if total < 0:
        return None
    doc, start, end = np.repeat(np.arange(len(pairs)), counts), start[:total], end[:total]
    table = SpanTable.build(doc, start.copy(), end.copy())
    if not any(tags):
        return table

    text, tag_counts = _as_bytes(tags), np.zeros(len(tags), np.int64)
    start, end = np.empty((2, len(text) // 2), np.int64)
    total = _read_lists(text, True, start, end, tag_counts)
    if total < 0 or np.any((tag_counts != counts) & (tag_counts > 0)):
        return None
    ids, first = number_keys(hash_ranges(text, start[:total], end[:total]))
    try:
        numbers, names = number_labels([orjson.loads(text[start[i] : end[i]].data) for i in first])
    except orjson.JSONDecodeError:
        return None
    label = np.full(len(doc), NO_LABEL)
    label[np.repeat(tag_counts > 0, counts)] = numbers[ids]
    return SpanTable.build(doc, table.start, table.end, label, names)


def _as_bytes(lists: tuple[str, ...]) -> Ints:
    """Join the lists with a line break after each, at which every scan stops."""
    return np.frombuffer("\n".join([*lists, ""]).encode(errors="surrogatepass"), np.uint8)


@inlined
def _after(text: Ints, at: int, expected: int) -> int:
    """Return the position after an `expected` character and any spaces before it, or -1."""
    if at < 0:
        return -1
    while text[np.uint64(at)] == _SPACE:
        at += 1
    return at + 1 if text[np.uint64(at)] == expected else -1


@inlined
def _offset(text: Ints, at: int) -> tuple[int, int]:
    """Return a whole number and the position after it, which is -1 if there is none."""
    if at < 0:
        return 0, -1
    first = at = at + (text[np.uint64(at)] == _SPACE)
    value = 0
    while _ZERO <= text[np.uint64(at)] <= _NINE:
        value, at = 10 * value + np.int64(text[np.uint64(at)]) - _ZERO, at + 1  # type: ignore[assignment]
    is_valid = 0 < at - first <= (1 if text[np.uint64(first)] == _ZERO else _MAX_DIGITS)
    return value, at if is_valid else -1


@inlined
def _string_end(text: Ints, at: int) -> int:
    """Return the position after the string whose content starts at `at`, or -1."""
    while at >= 0 and text[np.uint64(at)] != _QUOTE:
        at += text[np.uint64(at)] == _BACKSLASH
        at = -1 if text[np.uint64(at)] == _NEWLINE else at + 1
    return at + 1 if at >= 0 else -1


@inner_kernel
def _read_lists(text: Ints, of_strings: bool, start: Ints, end: Ints, counts: Ints) -> int:
    """Read a list from each line that is not empty. Return the number of items, or -1 on a fault.

    `start` and `end` receive the two numbers of each pair, or the place of each string in `text`.
    """
    at = total = 0
    for line in range(len(counts)):
        item = _after(text, at, _OPEN)
        while item >= 0:
            if of_strings:
                at = _after(text, item, _QUOTE)
                start[total] = at - 1
                end[total] = at = _string_end(text, at)
            else:
                start[total], at = _offset(text, _after(text, item, _OPEN))
                end[total], at = _offset(text, _after(text, at, _COMMA))
                at = _after(text, at, _CLOSE)
            total, item = total + 1, _after(text, at, _COMMA)
            counts[line] += 1
        at = _after(text, _after(text, at, _CLOSE) if counts[line] else at, _NEWLINE)
        if at < 0:
            return -1
    return total
