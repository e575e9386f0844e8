"""The paper's features: n-grams of characters, compressed word shapes and tokens."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Hashes, Ints, ranges, run_numbers
from vermeil.compiled.hashing import find_all, hash_strings, text_of
from vermeil.corpus.characters import DIGIT, LOWER, MARK, SPACE, UNCASED, UNSPACED, UPPER
from vermeil.errors import UsageError
from vermeil.workflows.units import Units

GROUPS = ("character", "shape", "token")
LENGTHS = (1, 2, 3)

_SHAPE_OF = np.full(256, ord("."), np.uint32)
_SHAPE_OF[[LOWER, UPPER, DIGIT, UNCASED, UNSPACED, MARK]] = list(map(ord, "xX0cc~"))
_SHAPE_OF[SPACE] = ord("_")
_RUN = re.compile(r"(.)\1+")
_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class Symbols(NamedTuple):
    """Each unit as a sequence: its characters, or its words' shapes, or its words."""

    ids: Ints
    names: Sequence[str]
    unit: Ints
    separator: str


class Grams(NamedTuple):
    """Every n-gram of one group and length."""

    group: str
    length: int
    symbols: Symbols
    first: Ints  # where each starts in `symbols`
    keys: Hashes

    def name(self, gram: int) -> str:
        symbols, first = self.symbols, self.first[gram]
        ids = symbols.ids[first : first + self.length].tolist()
        return symbols.separator.join([symbols.names[i] for i in ids])


def check_features(groups: Sequence[str], lengths: Sequence[int]) -> None:
    for group in groups:
        if group not in GROUPS:
            raise UsageError.unknown("feature group", group, GROUPS)
    if not groups or not lengths or not set(lengths) <= set(LENGTHS):
        raise UsageError("Keep at least one feature group, and one n-gram length of 1, 2 and 3.")


def _symbols(units: Units, group: str) -> Symbols:
    tokens, corpus = units.tokens, units.corpus
    if group == "character":
        codes = corpus.codes[ranges(units.start, units.end)]
        met = np.bincount(codes) > 0
        unit = np.repeat(np.arange(len(units)), units.end - units.start)
        return Symbols(
            (np.cumsum(met) - 1)[codes], text_of(np.flatnonzero(met).astype(np.uint32)), unit, ""
        )
    words, names = tokens.vocabulary, tokens.words
    if group == "shape":
        shapes = text_of(_SHAPE_OF[corpus.kinds])
        bounds = zip(words.start.tolist(), words.end.tolist(), strict=True)
        names = _RUN.sub(r"\1", "\n".join([shapes[a:b].replace("~", "") for a, b in bounds])).split(
            "\n"
        )
    return Symbols(words.ids, names, run_numbers(units.bounds), " ")


def grams_in(units: Units, groups: Sequence[str], lengths: Sequence[int]) -> Iterator[Grams]:
    for group in groups:
        symbols = _symbols(units, group)
        hashes = hash_strings(symbols.names)[symbols.ids]
        keys = np.full(len(hashes) + 1, hash_strings([group])[0])
        for length in range(1, max(lengths) + 1):
            keys = (keys[:-1] ^ hashes[length - 1 :]) * _ODD
            keys ^= keys >> _HALF
            if length in lengths:
                first = np.flatnonzero(symbols.unit[: len(keys)] == symbols.unit[length - 1 :])
                yield Grams(group, length, symbols, first, keys[first])


def presence(grams: Grams, table: Hashes, shape: tuple[int, int]) -> Any:
    """A sparse matrix with 1 where a unit has one of the features in `table`."""
    from scipy import sparse

    column = find_all(table, grams.keys)
    known = column >= 0
    cells = (
        np.ones(known.sum(), bool),
        (grams.symbols.unit[grams.first[known]].astype(np.int32), column[known]),
    )
    return sparse.csr_array(cells, shape=shape).astype(np.float64)
