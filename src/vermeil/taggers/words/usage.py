"""What raw text shows of a word: the company it keeps and how it is capitalised.

Vectors are a truncated SVD of positive pointwise mutual information between words and their
neighbours (Levy and Goldberg 2014). Clusters are k-means over the vectors, at several sizes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled.hashing import build_table, find_all, number_keys
from vermeil.corpus.characters import LOWER, UPPER
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.words import spelling

CLUSTER_COUNTS = (16, 64, 256)
NAMES = ("capitals", *(f"cluster{count}" for count in CLUSTER_COUNTS))
DIMENSIONS = 48
MOST_CHARACTERS = 24_000_000  # of raw text that is read
_MOST_WORDS, _CONTEXT_WORDS = 100_000, 2000
_FITTED_WORDS = 10_000


@dataclass(frozen=True, eq=False)
class Usage:
    """Row 0 of `values` and `vectors` stands for words that the text did not have."""

    keys: Hashes  # the words, in lower case
    values: Ints  # per attribute and word
    vectors: Floats  # per word
    recurring: int = 0  # how many words, from the first, occurred more than once

    def for_unseen_text(self) -> "Usage":
        """Without the words met only once. They then teach a tagger how to treat unknown words."""
        rows = self.recurring + 1
        return Usage(self.keys[: rows - 1], self.values[:, :rows], self.vectors[:rows], rows - 1)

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
    def restore(cls, state: State) -> "Usage":
        keys, values, vectors = state["keys"], state["values"], state["vectors"]
        require_valid(keys.ndim == 1 and values.shape == (len(NAMES), len(keys) + 1))
        require_valid(vectors.ndim == 2 and len(vectors) == len(keys) + 1)
        return cls(keys.astype(np.uint64), values.astype(np.uint16), vectors.astype(np.float32))


def learn_usage(tokens: Tokens, seed: int = 0) -> Usage:
    from threadpoolctl import threadpool_limits

    spelt = spelling.spelling(tokens.vocabulary)
    ids, first = number_keys(spelt[spelling.LOWER_CASE])
    counts = np.bincount(ids, tokens.vocabulary.counts)
    order = np.argsort(-counts, kind="stable")
    rank = np.minimum(np.argsort(order), _MOST_WORDS)  # the rarest all share one rank
    word = rank[ids][tokens.vocabulary.ids]
    kept = min(len(order), _MOST_WORDS)
    shape = number_keys(spelt[spelling.NAMES.index("shape")])[0][tokens.vocabulary.ids]
    with threadpool_limits(1):  # the same sums in the same order on any machine
        vectors = _vectors(_contexts(tokens, word, shape)[:kept], seed)
        clusters = [_clusters(vectors, count, seed) + 2 for count in CLUSTER_COUNTS]
    values = np.array([_capitals(tokens, word)[:kept], *clusters])
    return Usage(
        spelt[spelling.LOWER_CASE, first[order[:kept]]],
        np.pad(values, ((0, 0), (1, 0)), constant_values=1).astype(np.uint16),
        np.pad(vectors, ((1, 0), (0, 0))).astype(np.float16).astype(np.float32),
        int((counts[order[:kept]] > 1).sum()),
    )


def _capitals(tokens: Tokens, word: Ints) -> Ints:
    """How often, and on how much evidence, each word is capitalised where it need not be."""
    initial = tokens.corpus.kinds[tokens.start]
    bounds = tokens.sentence_bounds
    lower_share = np.add.reduceat(initial == LOWER, bounds[:-1], dtype=np.int64) / np.diff(bounds)
    telling = ~tokens.opens & np.repeat(lower_share > 0.25, np.diff(bounds))  # not a headline
    size = word.max() + 1
    capital = np.bincount(word[telling & (initial == UPPER)], minlength=size)
    cases = capital + np.bincount(word[initial == LOWER], minlength=size)
    share = np.digitize(capital / np.maximum(cases, 1), (0.01, 0.25, 0.6, 0.95))
    return np.where(cases == 0, 1, 2 + 2 * share + (cases > 2))


def _contexts(tokens: Tokens, word: Ints, shape: Ints) -> Any:
    """How often each word has each neighbour at each distance. Rare neighbours count by shape."""
    from scipy import sparse

    shapes = min(int(shape.max()) + 1, 200)
    by_shape = _CONTEXT_WORDS + np.minimum(shape, shapes - 1)
    edge = _CONTEXT_WORDS + shapes
    place = np.arange(len(word)) + 2 * np.cumsum(tokens.opens)
    views = []
    for seen, offsets in (
        (np.where(word < _CONTEXT_WORDS, word, by_shape), {-2: 0.5, -1: 1, 1: 1, 2: 0.5}),
        (by_shape, {-1: 1, 0: 0.3, 1: 1}),
    ):
        spaced = np.full(place[-1] + 3, edge, np.int32)
        spaced[place] = seen
        for offset, weight in offsets.items():
            cells = (np.full(len(word), weight, np.float32), (word, spaced[place + offset]))
            views.append(sparse.csr_array(cells, shape=(word.max() + 1, edge + 1)))
    return sparse.hstack(views, format="csr")


def _vectors(counts: Any, seed: int) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    smoothed = np.asarray(counts.sum(axis=0)) ** 0.75
    expected = (
        np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        * smoothed[counts.indices]
        / smoothed.sum()
    )
    counts.data = np.maximum(np.log(np.maximum(counts.data, 1e-9) / expected), 0).astype(np.float32)
    left, singular, _ = randomized_svd(
        counts, min(DIMENSIONS, *counts.shape), n_iter=3, random_state=seed
    )
    vectors = left * np.sqrt(singular)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _clusters(vectors: Floats, count: int, seed: int) -> Ints:
    """Spherical k-means on the commonest words; every word then joins the nearest centre."""
    fitted = vectors[:_FITTED_WORDS]
    centres = fitted[np.random.default_rng(seed).permutation(len(fitted))[:count]]
    for _ in range(10):
        nearest = (fitted @ centres.T).argmax(axis=1)
        np.add.at(centres, nearest, fitted)
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
    return (vectors @ centres.T).argmax(axis=1)
