"""A linear model's score for each token and state.

The one-word features are summed into one row per word and offset, so they cost nothing per token,
however many there are. The others are looked up a template at a time, for a run of sentences that
is short enough to stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import inner_kernel, kernel
from vermeil.compiled.hashing import build_sieve, build_table, expect, find, passes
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
from vermeil.corpus.tokens import Vocabulary
from vermeil.taggers.features import FeatureSet, Layout, Words, fill_values
from vermeil.taggers.lattice import longest
from vermeil.taggers.templates import REACH, WINDOW, WORD_REACH, Conjunctions, fill_keys

_PIECE = 384  # places or words at a time
_AHEAD = 12  # places; their words' rows are fetched from memory while this one is scored


class Weights(NamedTuple):
    """A row of `matrix` for each key."""

    sieve: Ints
    table: Hashes
    matrix: Floats

    @classmethod
    def of(cls, features: FeatureSet, matrix: Floats) -> "Weights":
        return cls(build_sieve(features.keys), build_table(features.keys), matrix)


class WordScores(NamedTuple):
    attributes: Hashes  # as in `Words`
    folded: Floats  # row `word * WINDOW + slot` is all that the word adds from that slot

    @classmethod
    def with_room(cls, words: int, features: FeatureSet, weights: Weights) -> "WordScores":
        return cls(
            np.empty((words + 1, features.attributes_read), np.uint64),
            aligned_empty((words + 1) * WINDOW, weights.matrix.shape[1]),
        )

    def learn(self, words: Vocabulary, first: int, features: FeatureSet, weights: Weights) -> None:
        """Score `words` as the words from `first` on, with "beyond the sentence" after them."""
        described = features.describe_words(words)
        self.attributes[first : first + len(words) + 1] = described.attributes
        _fold(described, features.slot_bounds, weights, self.folded[first * WINDOW :])


class Scorer(NamedTuple):
    """All that `score_sentence` reads."""

    weights: Weights
    conjunctions: Conjunctions
    words: WordScores
    layout: Layout


class Hits(NamedTuple):
    """Working memory for the keys of a piece."""

    passed: Ints  # per key
    which: Ints  # the keys that passed the sieve ...
    rows: Ints  # ... and their weight rows


@kernel
def _new_hits() -> Hits:
    room = _PIECE + LANES
    return Hits(
        np.empty((1, room), np.uint8), np.empty((1, room), np.uint16), np.empty(room, np.int32)
    )


class Run(NamedTuple):
    """Working memory, with the scores of the latest run of sentences."""

    scores: Floats
    sentences: Ints  # the first, and the one after the last
    values: Hashes
    keys: Hashes
    ones: Floats
    hits: Hits


@kernel
def new_run(scorer: Scorer, width: int) -> Run:
    """Scores have `width` columns. Those that the weights lack stay 0."""
    inputs = scorer.words.attributes.shape[1] + len(scorer.layout.columns)
    return Run(
        np.zeros((max(_PIECE, longest(scorer.layout.sentence_bounds)), width), np.float32),
        np.zeros(2, np.int64),
        np.empty((inputs, _PIECE + 2 * REACH), np.uint64),
        np.empty(_PIECE, np.uint64),
        np.ones(_PIECE, np.float32),
        _new_hits(),
    )


@inner_kernel
def score_sentence(scorer: Scorer, run: Run, sentence: int) -> int:
    """The row of `run.scores` for the sentence's first token. Ask for the sentences in order."""
    bounds, place = scorer.layout.sentence_bounds, scorer.layout.place
    if sentence >= run.sentences[1]:
        first, after = place[bounds[sentence]], sentence + 1
        while after < len(bounds) - 1 and place[bounds[after + 1] - 1] - first < _PIECE:
            after += 1
        run.sentences[0], run.sentences[1] = sentence, after
        end = place[bounds[after] - 1] + 1
        for at in range(first, end, _PIECE):
            _score_places(scorer, run, at, min(end - at, _PIECE), run.scores[at - first :])
    return place[bounds[sentence]] - place[bounds[run.sentences[0]]]


@inner_kernel
def _score_places(scorer: Scorer, run: Run, first: int, count: int, scores: Floats) -> None:
    weights, conjunctions, (attributes, folded), layout = scorer
    words = layout.word_at[first - WORD_REACH :]
    for i in range(count):
        soon = words[np.uint64(min(i + _AHEAD, len(words) - 1))]
        prefetch(attributes, soon, 0)
        for k in range(0, folded.shape[1], 2 * LANES):
            a, b = two_blocks(folded, k)
            x = y = splat(0)
            for slot in range(WINDOW):
                prefetch(folded, soon * WINDOW + slot, k)
                row = words[np.uint64(i + slot)] * WINDOW + slot
                x, y = x + load(folded, row, a), y + load(folded, row, b)
            store(scores, i, a, x)
            store(scores, i, b, y)
    fill_values(attributes, layout, first - REACH, count + 2 * REACH, run.values)
    for template in range(len(conjunctions.salts)):
        fill_keys(run.values, REACH, count, conjunctions, template, run.keys)
        _add_rows(weights, run.keys[:count], run.ones, run.hits, scores, 1)


@kernel
def _fold(words: Words, slot_bounds: Ints, weights: Weights, folded: Floats) -> None:
    hits = _new_hits()
    for first in range(0, words.keys.shape[1], _PIECE):
        for row in range(first * WINDOW, min(first + _PIECE, words.keys.shape[1]) * WINDOW):
            for k in range(0, folded.shape[1], LANES):
                store(folded, row, k, 0)
        for slot in range(WINDOW):
            rows = folded[first * WINDOW + slot :]
            for feature in range(slot_bounds[slot], slot_bounds[slot + 1]):
                keys = words.keys[feature, first : first + _PIECE]
                _add_rows(weights, keys, words.values[feature, first:], hits, rows, WINDOW)


@inner_kernel
def _add_rows(
    weights: Weights, keys: Hashes, values: Floats, hits: Hits, scores: Floats, step: int
) -> None:
    """Add `values[i]` times the weights of `keys[i]`, if it has any, to `scores[i * step]`.

    Most keys have none, and are dropped without branching. Each pass prefetches for the next.
    """
    (sieve, table, matrix), (passed, which, rows) = weights, hits
    for i in range(len(keys)):
        passed[0, i] = passes(sieve, keys[i])
    for i in range(len(keys), len(keys) + LANES):
        passed[0, np.uint64(i)] = 0
    count = 0
    for i in range(0, len(keys), LANES):
        count = list_above(which, 0, count, i, load(passed, 0, i), 0)
    for n in range(count):
        expect(table, keys[which[0, n]])
    for n in range(count):
        rows[n] = find(table, keys[which[0, n]])
        prefetch(matrix, rows[n], 0)
    for k in range(0, matrix.shape[1], 2 * LANES):
        a, b = two_blocks(matrix, k)
        for n in range(count):
            if rows[n] >= 0:
                value, target = values[which[0, n]], which[0, n] * step
                x = load(scores, target, a) + value * load(matrix, rows[n], a)
                y = load(scores, target, b) + value * load(matrix, rows[n], b)
                store(scores, target, a, x)
                store(scores, target, b, y)
