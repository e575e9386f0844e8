"""Marginal probabilities over all the ways to choose spans that do not overlap."""

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import kernel
from vermeil.corpus.span_array import SpanArray


class SpanLattice:
    """A semi-Markov lattice whose only edges are the candidates, which are sorted by start."""

    def __init__(self, candidates: SpanArray):
        start, end = candidates.start, candidates.end
        self._by_end = np.argsort(end, kind="stable")
        self._ended_before = np.searchsorted(end[self._by_end], start, side="right")
        self._started_after = len(start) - np.searchsorted(start, end)

    def probabilities(self, log_odds: Floats) -> Floats:
        """Return each candidate's marginal. A choice weighs the product of its spans' odds."""
        before = _log_totals(log_odds[self._by_end], self._ended_before[self._by_end])
        after = _log_totals(log_odds[::-1].copy(), self._started_after[::-1].copy())
        through = before[self._ended_before] + log_odds + after[self._started_after]
        return np.exp(np.minimum(through - before[-1], 0))


@kernel
def _log_totals(log_odds: Floats, compatible: Ints) -> Floats:
    """Return the log weight of all choices among the first `n` spans, for each `n`.

    Of the spans before it, span `i` can be chosen with the first `compatible[i]`.
    """
    totals = np.zeros(len(log_odds) + 1)
    for i in range(len(log_odds)):
        totals[i + 1] = np.logaddexp(totals[i], totals[compatible[i]] + log_odds[i])
    return totals
