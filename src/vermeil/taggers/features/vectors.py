"""Pretrained word vectors, which give a vector to any word by splitting it into known pieces.

A piece is an entry of the pretrained table: a subword of an encoder, or a word of a word2vec file.
Words are split by longest match, not by the encoder's own tokeniser. That is as accurate here and
many times faster, and a saved model needs no library for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.hashing import (
    SEED,
    build_key_filter,
    build_table,
    find,
    find_all,
    hash_strings,
    may_contain,
    mix,
    number_keys,
)
from vermeil.corpus.characters import FOLDED, LOWER, UPPER, is_alphanumeric
from vermeil.corpus.tokens import Vocabulary
from vermeil.taggers.features.clustering import cluster, unit_length
from vermeil.taggers.features.templates import at
from vermeil.taggers.model_state import State, require_valid

DIMENSIONS = 128
_NEIGHBOUR_DIMENSIONS = 24  # More are no better for the words beside a token, and train slower.
_CLUSTER_COUNTS = (64, 256, 1024)
PIECE_ATTRIBUTES = tuple(f"piece_cluster{count}" for count in _CLUSTER_COUNTS)
PIECE_TEMPLATES = (*at([-1, 0, 1], *PIECE_ATTRIBUTES), *at([0], f"{PIECE_ATTRIBUTES[0]} shape"))
_MEAN_LENGTH = 4  # The length of the vectors sets their influence beside the binary features.
_SAMPLE_ROWS, _BLOCK_ROWS = 10_000, 8192
_MAX_WORD_LENGTH, _MAX_PIECE_LENGTH = 32, 20  # Only the start of a longer word is split.
_FIRST_PIECE_WEIGHT = 1.5
_UNKNOWN_CHARACTER_COST = 2  # A piece costs 1, and the cheapest spelling of a word is used.


class _Pieces(NamedTuple):
    """A table of pieces, in the form that the kernels read."""

    key_filter: Hashes
    table: Hashes
    rows: Ints


@dataclass(frozen=True, eq=False)
class WordVectors:
    """A table of pretrained vectors for pieces of words. Row 0 is for text that has no piece.

    A word's vector is the mean of its pieces' vectors, weighted by their lengths. Its clusters are
    those of its main piece, which is the one with the most weight.

    Attributes:
        keys: The hash of each piece's text.
        rows: For each key, its row at the start of a word and its row inside one.
        table: The vectors. Each row is multiplied by its entry in `scales`.
        clusters: Each row's cluster for each of `PIECE_ATTRIBUTES`, from 1.
        whole_words: Whether this is a table of format 1. It has no clusters, splits no words and
            gives all its dimensions to a token's neighbours too.
    """

    keys: Hashes
    rows: Ints
    table: Any
    scales: Floats
    clusters: Ints
    whole_words: bool = False

    @classmethod
    def reduced(cls, pieces: Sequence[str], vectors: Any) -> "WordVectors":
        """Reduce a table by PCA, cluster it, and store it as one byte for each number.

        Args:
            pieces: The text of each row. A piece that starts a word begins with a space, and a row
                with no text is never used. Of rows with the same text, the first is used.
            vectors: The table. It is only sliced, so it may stay on disk.
        """
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # One thread sums in the same order on any machine.
            sampled = np.random.default_rng(0).permutation(len(pieces))[:_SAMPLE_ROWS]
            reduced = _principal_components(vectors, len(pieces), sampled)
            sample = unit_length(reduced[sampled])
            clusters = np.array([cluster(reduced, sample, n, 0) + 1 for n in _CLUSTER_COUNTS])
        reduced *= _MEAN_LENGTH / max(np.linalg.norm(reduced[sampled], axis=1).mean(), 1e-9)
        scales = np.maximum(np.abs(reduced).max(axis=1), 1e-9) / np.iinfo(np.int8).max
        reduced /= scales[:, None]
        return cls(
            *_index_pieces(pieces),
            np.pad(np.rint(reduced, out=reduced).astype(np.int8), ((1, 0), (0, 0))),
            np.pad(scales, (1, 0)).astype(np.float32),
            np.pad(clusters, ((0, 0), (1, 0))).astype(np.uint16),
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the attributes that `describe` returns."""
        return () if self.whole_words else PIECE_ATTRIBUTES

    def dimensions_at(self, offset: int) -> int:
        """Return how many leading dimensions are read of the vector of the word at `offset`."""
        stored: int = self.table.shape[1]
        return stored if offset == 0 or self.whole_words else min(stored, _NEIGHBOUR_DIMENSIONS)

    @cached_property
    def _pieces(self) -> _Pieces:
        return _Pieces(build_key_filter(self.keys), build_table(self.keys), self.rows)

    def describe(self, words: Vocabulary) -> tuple[Ints, Floats]:
        """Return the clusters, with shape (attributes, words), and a vector for each word."""
        found = find_all(self._pieces.table, words.hashes)
        main = np.where(found >= 0, self.rows[found, 0], 0).astype(np.int32)
        if self.whole_words:
            return self.clusters[:, main], self.table[main]
        vectors = np.zeros((len(words), self.table.shape[1]), np.float32)
        text = _Text(words.corpus.codes, words.corpus.kinds, FOLDED)
        _average_pieces(
            text, words.start, words.end, self._pieces, self.table, self.scales, main, vectors
        )
        return self.clusters[:, main], vectors

    def state(self) -> State:
        if self.whole_words:
            return {"keys": self.keys, "vectors": self.table}
        return {name: getattr(self, name) for name in _STORED_TYPES}

    @classmethod
    def restore(cls, state: State) -> "WordVectors":
        if "vectors" in state:
            table = state["vectors"]
            rows = np.arange(1, len(table), dtype=np.int32)[:, None].repeat(2, axis=1)
            scales, clusters = np.ones(len(table), np.float32), np.zeros((0, len(table)), np.uint16)
            loaded = cls(state["keys"].astype(np.uint64), rows, table, scales, clusters, True)
        else:
            arrays: State = {name: np.asarray(state[name], t) for name, t in _STORED_TYPES.items()}
            loaded = cls(**arrays)
        keys, rows, count = loaded.keys, loaded.rows, len(loaded.table)
        require_valid(keys.ndim == 1 and rows.shape == (len(keys), 2) and loaded.table.ndim == 2)
        require_valid(rows.min() >= 0 and rows.max() < count and loaded.scales.shape == (count,))
        require_valid(loaded.clusters.shape == (len(loaded.names), count))
        return loaded


_STORED_TYPES = {
    "keys": np.uint64,
    "rows": np.int32,
    "table": np.int8,
    "scales": np.float32,
    "clusters": np.uint16,
}


def _principal_components(vectors: Any, count: int, sampled: Ints) -> Floats:
    """Project the first `count` rows on the main axes of the `sampled` ones."""
    starts = range(0, count, _BLOCK_ROWS)

    def block(start: int) -> Floats:
        return np.asarray(vectors[start : min(start + _BLOCK_ROWS, count)], np.float32)

    sample = np.concatenate(
        [
            block(start)[sampled[sampled // _BLOCK_ROWS == n] - start]
            for n, start in enumerate(starts)
        ]
    )
    mean = sample.mean(axis=0)
    sample -= mean
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :DIMENSIONS].copy()
    return np.concatenate([(block(start) - mean) @ axes for start in starts])


def _index_pieces(pieces: Sequence[str]) -> tuple[Hashes, Ints]:
    """Return the `keys` and `rows` of a table. A piece with one form uses it in both places."""
    hashes = hash_strings(piece.removeprefix(" ") for piece in pieces)
    is_inner = np.array([not piece.startswith(" ") for piece in pieces], np.int64)
    ids, first = number_keys(hashes)
    missing = len(pieces) + 1
    rows = np.full((len(first), 2), missing, np.int32)
    np.minimum.at(rows, (ids, is_inner), np.arange(1, missing, dtype=np.int32))
    return hashes[first], np.where(rows == missing, rows[:, ::-1], rows)


class _Text(NamedTuple):
    codes: Ints
    kinds: Ints
    folded: Ints


@kernel
def _average_pieces(
    text: _Text,
    starts: Ints,
    ends: Ints,
    pieces: _Pieces,
    table: Ints,
    scales: Floats,
    main: Ints,
    vectors: Floats,
) -> None:
    """Fill `vectors` and `main`, which on entry has the row of each word that is one piece."""
    prefixes = np.empty(_MAX_PIECE_LENGTH, np.uint64)
    best = np.empty((_MAX_WORD_LENGTH, 2), np.int64)  # These are each piece's row and length.
    other = np.empty_like(best)
    for word in range(len(starts)):
        start = starts[word]
        end = min(ends[word], start + _MAX_WORD_LENGTH)
        best[0, 0], best[0, 1], count = main[word], 1, 1
        if main[word] == 0:
            count, cost = _split(text, start, end, end, pieces, prefixes, best)
            # A table splits JAPAN into meaningless pieces, so Japan and japan are tried too.
            for lower_from in (start + 1, start):
                if cost > 1 and _has_capital(
                    text.kinds, lower_from, end if lower_from > start else start + 1
                ):
                    n, other_cost = _split(text, start, end, lower_from, pieces, prefixes, other)
                    if other_cost < cost:
                        best, other, count, cost = other, best, n, other_cost
        total = heaviest = np.float32(0)
        for i in range(count):
            total += _weight(best, i)
        for i in range(count):
            row, weight = best[i, 0], _weight(best, i)
            if weight > heaviest:
                heaviest, main[word] = weight, row
            factor = scales[row] * weight / total
            for k in range(table.shape[1]):
                vectors[word, k] += factor * np.float32(table[row, k])


@inlined
def _weight(split: Ints, i: int) -> Any:
    return np.float32(split[i, 1] * (_FIRST_PIECE_WEIGHT if i == 0 else 1.0))


@inner_kernel
def _has_capital(kinds: Ints, start: int, end: int) -> bool:
    found = False
    for i in range(start, end):
        found |= kinds[i] == UPPER
    return found


@inner_kernel
def _split(
    text: _Text, start: int, end: int, lower_from: int, pieces: _Pieces, prefixes: Hashes, out: Ints
) -> tuple[int, int]:
    """Split a word by longest match, reading it in lower case from position `lower_from` on.

    Writes each piece's row and length to `out`, and returns their number and their cost.
    """
    codes, kinds, folded = text
    count, cost, first = 0, 0, start
    while first < end:
        state, longest = SEED, min(end - first, _MAX_PIECE_LENGTH)
        for i in range(first, first + longest):
            state = mix(state, codes[i] if i < lower_from else folded[codes[i]])
            prefixes[i - first] = state
        entry, length = -1, longest + 1
        while entry < 0 and length > 1:
            length -= 1
            if may_contain(pieces.key_filter, prefixes[length - 1]):
                entry = find(pieces.table, prefixes[length - 1])
        if entry >= 0:
            # A new word starts after punctuation, and at a capital inside a name like JohnSmith.
            is_inner = (
                first > start
                and is_alphanumeric(kinds[first - 1])
                and is_alphanumeric(kinds[first])
                and not (kinds[first - 1] == LOWER and kinds[first] == UPPER)
            )
            out[count, 0], out[count, 1] = pieces.rows[entry, int(is_inner)], length
            count += 1
        cost += 1 if entry >= 0 else _UNKNOWN_CHARACTER_COST
        first += length
    return count, cost
