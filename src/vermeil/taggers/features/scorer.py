"""Computes a linear model's score for each token and state when tagging.

The weights of the word templates are summed into one row for each word type and offset, so their
number does not affect the work for a token. The token templates are looked up one template at a
time, over a block of sentences that is small enough to stay in the processor's cache.
"""

import threading
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import inner_kernel, kernel
from vermeil.compiled.hashing import (
    build_key_filter,
    build_table,
    find,
    hash_ranges,
    may_contain,
    number_new_keys,
    prefetch_slot,
)
from vermeil.compiled.simd import (
    LANES,
    aligned_empty,
    list_above,
    load,
    prefetch,
    splat,
    store,
    two_blocks,
)
from vermeil.corpus.tokens import Tokens, Vocabulary
from vermeil.taggers.decoding.lattice import max_sentence_length
from vermeil.taggers.features.feature_set import (
    FeatureSet,
    PaddedTokens,
    WordKeys,
    fill_attribute_values,
)
from vermeil.taggers.features.templates import (
    MAX_OFFSET,
    MAX_WORD_OFFSET,
    WINDOW,
    Columns,
    Conjunctions,
    fill_keys,
)

_BLOCK = 384  # This many positions or words are scored at a time.
_PREFETCH_DISTANCE = 12  # A word's rows are fetched from memory this many positions ahead.
_MAX_CACHED_SCORES = 20_000_000  # That is 80 MB for each thread.
_CACHE_GROWTH = 16  # A cache starts small, since clearing a large table would slow start-up.


class WeightTable(NamedTuple):
    """A hash table from feature keys to rows of `matrix`, behind a Bloom-style filter."""

    key_filter: Ints
    table: Hashes
    matrix: Floats

    @classmethod
    def of(cls, features: FeatureSet, matrix: Floats) -> "WeightTable":
        return cls(build_key_filter(features.keys), build_table(features.keys), matrix)


class WordScores(NamedTuple):
    """All that the scorer needs to know about each word type."""

    attributes: Hashes  # These are the same as in `WordKeys`.
    summed: Floats  # Row `word * WINDOW + i` is the word's score at index `i` of the window.

    @classmethod
    def allocate(cls, words: int, features: FeatureSet, weights: WeightTable) -> "WordScores":
        return cls(
            np.empty((words + 1, features.token_attribute_count), np.uint64),
            aligned_empty((words + 1) * WINDOW, weights.matrix.shape[1]),
        )

    def add(
        self, words: Vocabulary, first: int, features: FeatureSet, weights: WeightTable
    ) -> None:
        """Score `words` and store them from index `first` on, followed by the padding."""
        attributes, vectors = features.word_features.describe(words)
        binary, summed = features.without_vectors, self.summed[first * WINDOW :]
        word_keys = binary.keys_of(attributes, vectors)
        self.attributes[first : first + len(words) + 1] = word_keys.attributes
        _sum_word_weights(word_keys, binary.offset_bounds, weights, summed)
        if len(features.vector_keys[0]):
            _add_vector_scores(vectors, *features.vector_keys, weights, summed)


class Scorer(NamedTuple):
    """A model and a batch of tokens, in the form that `score_sentence` reads."""

    weights: WeightTable
    conjunctions: Conjunctions
    words: WordScores
    batch: PaddedTokens


class _CachedWords(threading.local):
    """The contents of a `WordCache`. Each thread has its own."""

    scores: WordScores
    table: Hashes
    count = 0
    free = 0  # This many more words fit.


class WordCache:
    """Keeps the scores of word types from one batch to the next, which never changes a result.

    The cache is emptied when it is full, so its memory does not grow with the vocabulary.
    """

    def __init__(self, features: FeatureSet, matrix: Floats):
        self._features = features
        self._weights = WeightTable.of(features, matrix)
        self._cached = _CachedWords()

    def scorer(self, tokens: Tokens, columns: Columns) -> Scorer:
        """Return a scorer for `tokens`, which is valid until this thread asks for another."""
        hashes = hash_ranges(tokens.corpus.codes, tokens.start, tokens.end)
        ids = np.empty(len(tokens), np.int32)
        if not (self._cached.free and self._assign_ids(tokens, hashes, ids)):
            self._clear(len(tokens.vocabulary) + 1)
            self._assign_ids(tokens, hashes, ids)
        batch = self._features.pad_tokens(tokens, columns, ids, self._cached.count)
        return Scorer(self._weights, self._features.conjunctions, self._cached.scores, batch)

    def _clear(self, min_capacity: int) -> None:
        cached, width = self._cached, self._weights.matrix.shape[1]
        wanted = _CACHE_GROWTH * max(min_capacity, cached.count)
        capacity = max(min_capacity, min(wanted, _MAX_CACHED_SCORES // (WINDOW * width)))
        cached.free = 0
        if not cached.count or len(cached.scores.attributes) <= capacity:
            cached.scores = WordScores.allocate(capacity, self._features, self._weights)
        cached.table = build_table(np.zeros(0, np.uint64), capacity)
        cached.count, cached.free = 0, capacity

    def _assign_ids(self, tokens: Tokens, hashes: Hashes, ids: Ints) -> bool:
        """Fill `ids` and add the new words to the cache. Return False if they do not fit."""
        cached = self._cached
        free, cached.free = cached.free, 0  # After an interruption, the cache counts as full.
        first = np.empty(min(free, len(tokens)), np.int64)
        assigned, new = number_new_keys(hashes, cached.table, cached.count, ids, first)
        if assigned < len(tokens):
            return False
        if new:
            first = first[:new]
            words = Vocabulary(
                tokens.corpus, ids, tokens.start[first], tokens.end[first], hashes[first]
            )
            cached.scores.add(words, cached.count, self._features, self._weights)
        cached.count, cached.free = cached.count + new, free - new
        return True


class LookupBuffer(NamedTuple):
    """Working memory for looking up a block of keys."""

    passed: Ints  # Whether each key passed the filter.
    key_indices: Ints  # The keys that passed.
    rows: Ints  # Their weight rows.


@kernel
def _new_lookup_buffer() -> LookupBuffer:
    size = _BLOCK + LANES
    return LookupBuffer(
        np.empty((1, size), np.uint8), np.empty((1, size), np.uint16), np.empty(size, np.int32)
    )


class ScoreBuffer(NamedTuple):
    """Working memory that holds the scores of the current block of sentences."""

    scores: Floats
    sentences: Ints  # The block's first sentence, and the one after its last.
    values: Hashes
    keys: Hashes
    ones: Floats
    lookups: LookupBuffer


@kernel
def new_score_buffer(scorer: Scorer, width: int) -> ScoreBuffer:
    """Allocate scores with `width` columns. Any columns that the weights lack stay 0."""
    inputs = scorer.words.attributes.shape[1] + len(scorer.batch.columns)
    return ScoreBuffer(
        np.zeros(
            (max(_BLOCK, max_sentence_length(scorer.batch.sentence_bounds)), width),
            np.float32,
        ),
        np.zeros(2, np.int64),
        np.empty((inputs, _BLOCK + 2 * MAX_OFFSET), np.uint64),
        np.empty(_BLOCK, np.uint64),
        np.ones(_BLOCK, np.float32),
        _new_lookup_buffer(),
    )


@inner_kernel
def score_sentence(scorer: Scorer, buffer: ScoreBuffer, sentence: int) -> int:
    """Return the row of `buffer.scores` at which a sentence starts. Call it in sentence order."""
    bounds, position = scorer.batch.sentence_bounds, scorer.batch.position
    if sentence >= buffer.sentences[1]:
        first, after = position[bounds[sentence]], sentence + 1
        while after < len(bounds) - 1 and position[bounds[after + 1] - 1] - first < _BLOCK:
            after += 1
        buffer.sentences[0], buffer.sentences[1] = sentence, after
        end = position[bounds[after] - 1] + 1
        for start in range(first, end, _BLOCK):
            _score_positions(
                scorer, buffer, start, min(end - start, _BLOCK), buffer.scores[start - first :]
            )
    return position[bounds[sentence]] - position[bounds[buffer.sentences[0]]]


@inner_kernel
def _score_positions(
    scorer: Scorer, buffer: ScoreBuffer, first: int, count: int, scores: Floats
) -> None:
    weights, conjunctions, (attributes, summed), batch = scorer
    words = batch.word_at[first - MAX_WORD_OFFSET :]
    for i in range(count):
        upcoming = words[np.uint64(min(i + _PREFETCH_DISTANCE, len(words) - 1))]
        prefetch(attributes, upcoming, 0)
        for k in range(0, summed.shape[1], LANES):
            total = splat(0)
            for offset in range(WINDOW):
                prefetch(summed, upcoming * WINDOW + offset, k)
                total += load(summed, words[np.uint64(i + offset)] * WINDOW + offset, k)
            store(scores, i, k, total)
    fill_attribute_values(
        attributes, batch, first - MAX_OFFSET, count + 2 * MAX_OFFSET, buffer.values
    )
    for template in range(len(conjunctions.seeds)):
        fill_keys(buffer.values, MAX_OFFSET, count, conjunctions, template, buffer.keys)
        _add_rows(weights, buffer.keys[:count], buffer.ones, buffer.lookups, scores, 1)


@kernel
def _sum_word_weights(
    words: WordKeys, offset_bounds: Ints, weights: WeightTable, summed: Floats
) -> None:
    lookups = _new_lookup_buffer()
    for first in range(0, words.keys.shape[1], _BLOCK):
        for row in range(first * WINDOW, min(first + _BLOCK, words.keys.shape[1]) * WINDOW):
            for k in range(0, summed.shape[1], LANES):
                store(summed, row, k, 0)
        for offset in range(WINDOW):
            rows = summed[first * WINDOW + offset :]
            for feature in range(offset_bounds[offset], offset_bounds[offset + 1]):
                keys = words.keys[feature, first : first + _BLOCK]
                _add_rows(weights, keys, words.values[feature, first:], lookups, rows, WINDOW)


@kernel
def _add_vector_scores(
    vectors: Floats, keys: Hashes, bounds: Ints, weights: WeightTable, summed: Floats
) -> None:
    """Add the product of each word's vector and the weights of each offset to the word's rows."""
    dense = np.zeros((len(keys), summed.shape[1]), np.float32)
    for feature in range(len(keys)):
        row = find(weights.table, keys[feature])
        for k in range(0, summed.shape[1] if row >= 0 else 0, LANES):
            store(dense, feature, k, load(weights.matrix, row, k))
    for word in range(len(vectors)):
        for offset in range(WINDOW):
            first, target = bounds[offset], word * WINDOW + offset
            count = min(bounds[offset + 1] - first, vectors.shape[1])
            for k in range(0, summed.shape[1] if count else 0, 2 * LANES):
                a, b = two_blocks(summed, k)
                x, y = load(summed, target, a), load(summed, target, b)
                for d in range(count):
                    value = vectors[np.uint64(word), np.uint64(d)]
                    x += value * load(dense, first + d, a)
                    y += value * load(dense, first + d, b)
                store(summed, target, a, x)
                store(summed, target, b, y)


@inner_kernel
def _add_rows(
    weights: WeightTable,
    keys: Hashes,
    values: Floats,
    lookups: LookupBuffer,
    scores: Floats,
    step: int,
) -> None:
    """Add `values[i]` times the weights of `keys[i]`, if it has any, to `scores[i * step]`.

    Most keys have no weights, and the filter drops them without branching. Each pass prefetches the
    memory that the next one reads.
    """
    (key_filter, table, matrix), (passed, key_indices, rows) = weights, lookups
    for i in range(len(keys)):
        passed[0, i] = may_contain(key_filter, keys[i])
    for i in range(len(keys), len(keys) + LANES):
        passed[0, np.uint64(i)] = 0
    count = 0
    for i in range(0, len(keys), LANES):
        count = list_above(key_indices, 0, count, i, load(passed, 0, i), 0)
    for n in range(count):
        prefetch_slot(table, keys[key_indices[0, n]])
    found = 0
    for n in range(count):
        index = key_indices[0, n]
        row = find(table, keys[index])
        prefetch(matrix, row, 0)
        key_indices[0, np.uint64(found)], rows[np.uint64(found)] = index, row
        found += row >= 0
    for k in range(0, matrix.shape[1], LANES):
        for n in range(found):
            value, target = values[key_indices[0, n]], key_indices[0, n] * step
            store(scores, target, k, load(scores, target, k) + value * load(matrix, rows[n], k))
