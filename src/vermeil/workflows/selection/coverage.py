"""Greedy selection by uncertainty-weighted feature coverage.

This is A-optimal design with a diagonal information matrix. A feature's demand is the tagger's
uncertainty summed over the tokens that have it, and its information grows with each such token
that is annotated. The loss is the sum over features of demand / information. Minimising it covers
many words and contexts, and covers the common ones more than once.
"""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import kernel
from vermeil.compiled.hashing import number_keys
from vermeil.corpus import Corpus
from vermeil.corpus.tokens import Tokens
from vermeil.taggers import ProbabilisticTagger
from vermeil.taggers.features.templates import (
    Conjunctions,
    atoms_of,
    conjunction_keys,
    pad_sentences,
    padded_positions,
)
from vermeil.taggers.features.word_features import WordFeatures

_TEMPLATE_WEIGHTS = {
    "word[0]": 1,
    "lower[0]": 1,
    "pattern[0]": 1,
    "prefix3[0] shape[0]": 1,
    "suffix3[0] shape[0]": 1,
    "cluster256[0] shape[0]": 1,
    "lower[-1] shape[0]": 1,
    "shape[0] lower[1]": 1,
    "shape[-1] shape[0] shape[1]": 1,
    "cluster64[-1] shape[0] cluster64[1]": 1,
    "lower[-1] lower[0]": 0.5,
    "lower[0] lower[1]": 0.5,
}
_PRIOR_INFORMATION = 2.0  # Every feature starts with this much.
_THRESHOLD_DECAY = 0.97  # A chosen unit gains at least this share of what the best one would.


def token_uncertainty(marginals: Floats) -> Floats:
    """Return the square root of the probability that each token's likeliest state is wrong.

    The root corrects for the overconfidence of a tagger that was trained on little gold.
    """
    return np.sqrt(np.maximum(1 - marginals.max(axis=1), 0))


class CoverageState(NamedTuple):
    """The arrays that define the loss. Unit `u` has tokens `bounds[u]` to `bounds[u + 1]`."""

    bounds: Ints
    features: Ints  # per token and template
    uncertainty: Floats  # per token
    totals: Floats  # per feature: demand and information, side by side to share a cache line


class Shortlist:
    """Candidate units with the coverage features of their tokens.

    Args:
        units: The number of each candidate in the pool.
        texts: One document for each candidate.
        weights: How many units of the pool each candidate represents.
        tagger: The tagger whose tokenisation is used.
        word_features: The word attributes, which must include clusters.
    """

    def __init__(
        self,
        units: Ints,
        texts: Corpus,
        weights: Floats,
        tagger: ProbabilisticTagger,
        word_features: WordFeatures,
    ):
        self.units, self.texts = units, texts
        self._batches = [tagger.segment(batch) for batch in texts.batches()]
        tokens = self._batches[0] if len(self._batches) == 1 else tagger.segment(texts)
        self._bounds = tokens.doc_bounds
        self._token_weights = np.repeat(weights, np.diff(self._bounds))
        self._features, self._feature_counts = _number_features(tokens, word_features)

    def coverage_state(self, tagger: ProbabilisticTagger) -> CoverageState:
        """Return the state before any unit is covered, under this tagger's uncertainty."""
        uncertainty = np.concatenate(
            [token_uncertainty(tagger.marginals(tokens)) for tokens in self._batches]
        )
        totals = np.full((sum(self._feature_counts), 2), _PRIOR_INFORMATION)
        first, weighted = 0, uncertainty * self._token_weights
        for features, count, weight in zip(
            self._features.T, self._feature_counts, _TEMPLATE_WEIGHTS.values(), strict=True
        ):
            totals[first : first + count, 0] = weight * np.bincount(
                features - first, weighted, count
            )
            first += count
        return CoverageState(self._bounds, self._features, uncertainty.astype(np.float32), totals)


def _number_features(tokens: Tokens, word_features: WordFeatures) -> tuple[Ints, list[int]]:
    """Return each token's feature under each template, and each template's number of features."""
    positions = padded_positions(tokens)
    attributes = word_features.describe(tokens.vocabulary)[0]
    features = np.empty((len(tokens), len(_TEMPLATE_WEIGHTS)), np.int32)
    counts: list[int] = []
    for column, template in enumerate(_TEMPLATE_WEIGHTS):
        names = sorted({name for name, _ in atoms_of(template)})
        rows = attributes[[word_features.names.index(name) for name in names]]
        values = pad_sentences(rows[:, tokens.vocabulary.ids], positions)
        numbers, first = number_keys(
            conjunction_keys(values, positions, Conjunctions.of([template], names), 0)
        )
        features[:, column] = numbers + sum(counts)
        counts.append(len(first))
    return features, counts


class GreedyCoverage:
    """Proposes the unit that lowers the loss most for its cost. None is proposed twice.

    Gains only fall as more is covered, so an old gain is an upper bound on the new one. This is
    the decreasing-threshold greedy algorithm of Badanidiyuru and Vondrák (2014), which needs no
    heap. Units with a cost of 0 are never proposed.
    """

    def __init__(self, state: CoverageState, cost: Ints):
        self._state, self._cost = state, cost
        self._upper_bound = np.where(cost > 0, np.inf, -1)
        self._threshold, self._position = np.inf, 0

    def propose(self, max_cost: int) -> int | None:
        """Return the next unit that costs at most `max_cost`, or None if there is none."""
        while True:
            self._position = _next_above_threshold(
                self._state,
                self._cost,
                max_cost,
                self._upper_bound,
                self._threshold,
                self._position,
            )
            if self._position < len(self._cost):
                self._upper_bound[self._position] = -1
                return self._position
            highest = self._upper_bound.max(initial=-1)
            if highest < 0:
                return None
            self._threshold, self._position = highest * _THRESHOLD_DECAY, 0

    def cover(self, unit: int) -> None:
        """Record that a unit will be annotated, which lowers the gain of similar ones."""
        _cover(self._state, unit, 1.0)


@kernel
def _cover(state: CoverageState, unit: int, sign: float) -> float:
    """Add a unit's information, or remove it if `sign` is -1. Return the fall in the loss."""
    bounds, features, uncertainty, totals = state
    gain = 0.0
    for token in range(bounds[unit], bounds[unit + 1]):
        step = sign * uncertainty[token]
        for template in range(features.shape[1]):
            feature = np.uint64(features[token, template])
            information = totals[feature, 1]
            gain += totals[feature, 0] * step / (information * (information + step))
            totals[feature, 1] = information + step
    return gain


@kernel
def _next_above_threshold(
    state: CoverageState, cost: Ints, max_cost: int, bound: Floats, threshold: float, first: int
) -> int:
    for unit in range(first, len(cost)):
        if cost[unit] > max_cost:
            bound[unit] = -1
        if bound[unit] >= threshold:
            bound[unit] = _cover(state, unit, 1.0) / cost[unit]
            _cover(state, unit, -1.0)
            if bound[unit] >= threshold:
                return unit
    return len(cost)
