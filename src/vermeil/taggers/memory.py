"""The words that a tagger has met, with their scores, so that a later batch need not work them out."""

import threading

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled.hashing import build_table, hash_ranges, number_more
from vermeil.corpus.tokens import Tokens, Vocabulary
from vermeil.taggers.features import FeatureSet
from vermeil.taggers.scorer import Scorer, Weights, WordScores
from vermeil.taggers.templates import WINDOW, Columns

_MOST_SCORES = 15_000_000


class _Met(threading.local):
    """Each thread has its own."""

    scores: WordScores
    table: Hashes
    count = 0
    room = 0  # for more words


class WordMemory:
    """When it is full it starts again, so memory stays flat however the vocabulary grows. It never
    changes a result."""

    def __init__(self, features: FeatureSet, matrix: Floats):
        self._features, self._weights, self._met = features, Weights.of(features, matrix), _Met()

    def scorer(self, tokens: Tokens, columns: Columns) -> Scorer:
        """It is good until this thread asks for another."""
        hashes = hash_ranges(tokens.corpus.codes, tokens.start, tokens.end)
        ids = np.empty(len(tokens), np.int32)
        if not (self._met.room and self._number(tokens, hashes, ids)):
            self._start_again(len(tokens.vocabulary) + 1)
            self._number(tokens, hashes, ids)
        layout = self._features.lay_out(tokens, columns, ids, self._met.count)
        return Scorer(self._weights, self._features.conjunctions, self._met.scores, layout)

    def _start_again(self, least: int) -> None:
        met, room = self._met, max(least, _MOST_SCORES // (WINDOW * self._weights.matrix.shape[1]))
        met.room = 0
        if not met.count or len(met.scores.attributes) <= room:
            met.scores = WordScores.with_room(room, self._features, self._weights)
        met.table = build_table(np.zeros(0, np.uint64), room)
        met.count, met.room = 0, room

    def _number(self, tokens: Tokens, hashes: Hashes, ids: Ints) -> bool:
        """Fill `ids`, learning the new words. False if they do not fit."""
        met = self._met
        room, met.room = met.room, 0  # so that an interruption leaves nothing half learnt
        first = np.empty(min(room, len(tokens)), np.int64)
        numbered, new = number_more(hashes, met.table, met.count, ids, first)
        if numbered < len(tokens):
            return False
        if new:
            first = first[:new]
            words = Vocabulary(
                tokens.corpus, ids, tokens.start[first], tokens.end[first], hashes[first]
            )
            met.scores.learn(words, met.count, self._features, self._weights)
        met.count, met.room = met.count + new, room - new
        return True
