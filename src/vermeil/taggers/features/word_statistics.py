"""Word features learnt from raw text: vectors, clusters and capitalisation.

The vectors are a truncated SVD of the positive pointwise mutual information between words and their
neighbours, with the smoothing of Levy, Goldberg and Dagan (2015). The clusters come from spherical
k-means over the vectors, at several sizes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints
from vermeil.compiled.hashing import build_table, find_all, number_keys
from vermeil.corpus.characters import LOWER, UPPER
from vermeil.corpus.tokens import Tokens
from vermeil.feedback import progress
from vermeil.taggers.features.clustering import cluster, unit_length
from vermeil.taggers.features.spelling import LOWER_CASE, SPELLING_ATTRIBUTES, spelling_attributes
from vermeil.taggers.model_state import State, require_valid

CLUSTER_COUNTS = (16, 64, 256)
DISTRIBUTIONAL_ATTRIBUTES = ("capitals", *(f"cluster{count}" for count in CLUSTER_COUNTS))
DIMENSIONS = 48
MAX_RAW_CHARACTERS = 24_000_000  # Only this much raw text is read.
_MAX_WORDS = 100_000
_CONTEXT_WORDS = 2000  # A neighbour outside the commonest words is represented by its shape.
_MAX_SHAPES = 200
_CONTEXT_SMOOTHING = 0.75
_CLUSTERED_WORDS = 10_000  # The clusters are fitted to this many of the commonest words.
_PASSAGE_CHARACTERS, _MIN_GOLD_PASSAGES = 2000, 5
_CAPITALISATION_BINS = (0.01, 0.25, 0.6, 0.95)
_HEADLINE_LOWER_SHARE = 0.25  # In a headline, no more of the words than this are in lower case.


@dataclass(frozen=True, eq=False)
class WordStatistics:
    """The features of a text's words, commonest first. Index 0 is for unknown words."""

    keys: Hashes  # These are the hashes of the words in lower case.
    values: Ints  # Its shape is (attributes, words).
    vectors: Floats  # Its shape is (words, dimensions).
    recurring: Bools | None = None  # Whether `without_singletons` keeps each key. None keeps all.

    def without_singletons(self) -> "WordStatistics":
        """Drop the words that occurred once, so that they teach a tagger about unknown words."""
        if self.recurring is None:
            return self
        rows = np.append(True, self.recurring)
        return WordStatistics(self.keys[self.recurring], self.values[:, rows], self.vectors[rows])

    @cached_property
    def _table(self) -> Hashes:
        return build_table(self.keys)

    def rows(self, lower_case: Hashes) -> Ints:
        return find_all(self._table, lower_case) + 1

    def state(self) -> State:
        return {
            "keys": self.keys,
            "values": self.values,
            "vectors": self.vectors.astype(np.float16),
        }

    @classmethod
    def restore(cls, state: State) -> "WordStatistics":
        keys, values, vectors = state["keys"], state["values"], state["vectors"]
        require_valid(
            keys.ndim == 1 and values.shape == (len(DISTRIBUTIONAL_ATTRIBUTES), len(keys) + 1)
        )
        require_valid(vectors.ndim == 2 and len(vectors) == len(keys) + 1)
        return cls(keys.astype(np.uint64), values.astype(np.uint16), vectors.astype(np.float32))


@progress("Learning word features")
@progress("Learning word features")
def learn_word_statistics(tokens: Tokens, seed: int = 0, gold_documents: int = 0) -> WordStatistics:
    """Learn from a text, of which the first `gold_documents` are those that a tagger trains on."""
    from threadpoolctl import threadpool_limits

    spelling = spelling_attributes(tokens.vocabulary)
    ids, first = number_keys(spelling[LOWER_CASE])
    counts = np.bincount(ids, tokens.vocabulary.counts)
    order = np.argsort(-counts, kind="stable")
    rank = np.minimum(np.argsort(order), _MAX_WORDS)  # The rarest words share one rank.
    word = rank[ids][tokens.vocabulary.ids]
    kept = min(len(order), _MAX_WORDS)
    shape = number_keys(spelling[SPELLING_ATTRIBUTES.index("shape")])[0][tokens.vocabulary.ids]
    with threadpool_limits(1):  # One thread sums in the same order on any machine.
        vectors = _ppmi_vectors(_context_counts(tokens, word, shape)[:kept], seed)
        sample = vectors[:_CLUSTERED_WORDS]
        clusters = [cluster(vectors, sample, count, seed) + 2 for count in CLUSTER_COUNTS]
    values = np.array([_capitalisation(tokens, word)[:kept], *clusters])
    return WordStatistics(
        spelling[LOWER_CASE, first[order[:kept]]],
        np.pad(values, ((0, 0), (1, 0)), constant_values=1).astype(np.uint16),
        np.pad(vectors, ((1, 0), (0, 0))).astype(np.float16).astype(np.float32),
        _recurs(tokens, word, gold_documents)[:kept],
    )


def _recurs(tokens: Tokens, word: Ints, gold_documents: int) -> Bools:
    """Return whether each word occurs twice outside the gold, or in several of its passages.

    If being in the gold were enough, its rare names would all have statistics, unlike those of new
    text, and a tagger would learn that a word without any is no name. For the same reason, the
    raw text's copies of gold sentences do not count.
    """
    base, bounds, size = tokens.corpus.base, tokens.sentence_bounds, int(word.max()) + 1
    in_gold = tokens.start < base[gold_documents]
    sentence = np.add.reduceat(tokens.vocabulary.hashes[tokens.vocabulary.ids], bounds[:-1])
    is_copy = np.repeat(np.isin(sentence, sentence[in_gold[bounds[:-1]]]), np.diff(bounds))
    passage = tokens.start[in_gold].astype(np.int64) // _PASSAGE_CHARACTERS
    passages = np.bincount(np.unique(passage * size + word[in_gold]) % size, minlength=size)
    return (np.bincount(word[~is_copy], minlength=size) > 1) | (passages >= _MIN_GOLD_PASSAGES)


def _capitalisation(tokens: Tokens, word: Ints) -> Ints:
    """Bin each word by how often it is capitalised within a sentence, and by its frequency."""
    initial = tokens.corpus.kinds[tokens.start]
    bounds = tokens.sentence_bounds
    lower_share = np.add.reduceat(initial == LOWER, bounds[:-1], dtype=np.int64) / np.diff(bounds)
    informative = ~tokens.opens & np.repeat(lower_share > _HEADLINE_LOWER_SHARE, np.diff(bounds))
    size = word.max() + 1
    capital = np.bincount(word[informative & (initial == UPPER)], minlength=size)
    cases = capital + np.bincount(word[initial == LOWER], minlength=size)
    share = np.digitize(capital / np.maximum(cases, 1), _CAPITALISATION_BINS)
    return np.where(cases == 0, 1, 2 + 2 * share + (cases > 2))


def _context_counts(tokens: Tokens, word: Ints, shape: Ints) -> Any:
    """Count each word's neighbours at each offset, as words and as shapes, with weights."""
    from scipy import sparse

    shapes = min(int(shape.max()) + 1, _MAX_SHAPES)
    by_shape = _CONTEXT_WORDS + np.minimum(shape, shapes - 1)
    edge = _CONTEXT_WORDS + shapes
    position = np.arange(len(word)) + 2 * np.cumsum(tokens.opens)
    blocks = []
    for context, offsets in (
        (np.where(word < _CONTEXT_WORDS, word, by_shape), {-2: 0.5, -1: 1, 1: 1, 2: 0.5}),
        (by_shape, {-1: 1, 0: 0.3, 1: 1}),
    ):
        padded = np.full(position[-1] + 3, edge, np.int32)
        padded[position] = context
        for offset, weight in offsets.items():
            cells = (np.full(len(word), weight, np.float32), (word, padded[position + offset]))
            blocks.append(sparse.csr_array(cells, shape=(word.max() + 1, edge + 1)))
    return sparse.hstack(blocks, format="csr")


def _ppmi_vectors(counts: Any, seed: int) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    smoothed = np.asarray(counts.sum(axis=0)) ** _CONTEXT_SMOOTHING
    expected = (
        np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        * smoothed[counts.indices]
        / smoothed.sum()
    )
    counts.data = np.maximum(np.log(np.maximum(counts.data, 1e-9) / expected), 0).astype(np.float32)
    left, singular, _ = randomized_svd(
        counts, min(DIMENSIONS, *counts.shape), n_iter=3, random_state=seed
    )
    return unit_length(left * np.sqrt(singular))
