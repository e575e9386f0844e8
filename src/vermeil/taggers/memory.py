"""The words that a tagger has met, with their scores, so that a later batch need not work them out."""

import threading

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled.hashing import add_keys, build_table, find_all
from vermeil.compiled.simd import aligned_zeros
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.features import FeatureSet
from vermeil.taggers.scorer import Scorer, Weights, WordScores
from vermeil.taggers.templates import WINDOW, Columns

_MOST_SCORES = 15_000_000


class _Met(threading.local):
    """Each thread has its own. Slot 0 is for "beyond the sentence"."""

    scores: WordScores
    table: Hashes
    count = 0  # slots in use


class WordMemory:
    """When it is full it starts again, so memory stays flat however the vocabulary grows. It never
    changes a result."""

    def __init__(self, features: FeatureSet, matrix: Floats):
        self._features, self._weights, self._met = features, Weights.of(features, matrix), _Met()

    def scorer(self, tokens: Tokens, columns: Columns) -> Scorer:
        layout = self._features.lay_out(tokens, columns, self._slots(tokens), 0)
        return Scorer(self._weights, self._features.conjunctions, self._met.scores, layout)

    def _slots(self, tokens: Tokens) -> Ints:
        """Each token's slot, after learning the new words."""
        words, met = tokens.vocabulary, self._met
        first = met.count
        slots = find_all(met.table, words.hashes) if first else np.full(len(words), -1, np.int32)
        new = np.flatnonzero(slots < 0)
        if first and not len(new):
            return slots[words.ids]
        if first and first + len(new) > len(met.scores.attributes):
            first, new = 0, np.arange(len(words))
        met.count = 0  # an interruption from here on leaves nothing half learnt
        each_once = Tokens(
            tokens.corpus, words.start[new], words.end[new], np.zeros(len(new), bool)
        )
        described = self._features.describe_words(each_once)
        attributes, folded = WordScores.of(described, self._features, self._weights)
        if not first:
            room = 1 + max(len(new), _MOST_SCORES // (WINDOW * folded.shape[1]))
            met.table, first = build_table(words.hashes[:0], room), 1
            met.scores = WordScores(
                np.empty((room, attributes.shape[1]), np.uint64),
                aligned_zeros(room * WINDOW, folded.shape[1]),
            )
            met.scores.attributes[0] = attributes[-1]
            met.scores.folded[:WINDOW] = folded[-WINDOW:]
        last = first + len(new)
        met.scores.attributes[first:last] = attributes[:-1]
        met.scores.folded[first * WINDOW : last * WINDOW] = folded[:-WINDOW]
        add_keys(met.table, words.hashes[new], first)
        slots[new] = np.arange(first, last)
        met.count = last
        return slots[words.ids]
