"""A latent class model of the annotators' precision and recall, whatever method merged them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, expit, ranges, run_bounds
from vermeil.merging.judgments import Judgments
from vermeil.scoring.pairs import row_products

_ITERATIONS = 100
_DISTRACTORS_PER_SPAN = 10.0  # tempting places for each true span: false alarms coincide there
_LABEL_PRIOR_SPANS = 4.0  # after this many spans, a label's own rate outweighs the annotator's
_MIN_DETECTION_RATE = 0.2
_MIN_SHARED_SPANS = 20  # spans that two annotators share, observed and expected together


@dataclass(frozen=True, eq=False)
class VotePatterns:
    """The ballots, with candidates that have the same label, votes and gold answer counted once.

    `pattern`, `annotator` and `marked` have a row for each pattern and each of its judges.
    """

    shape: tuple[int, int]  # annotators, labels
    count: Ints
    label: Ints
    truth: Floats
    of_candidate: Ints
    pattern: Ints
    annotator: Ints
    marked: Bools

    @classmethod
    def of(cls, judgments: Judgments) -> "VotePatterns":
        ballots, shape = judgments.ballots, (len(judgments.annotators), len(judgments.labels))
        random, label = np.random.default_rng(0), ballots.candidates.label
        votes, answers = (random.integers(1 << 62, size=(n, 3)) for n in shape)
        keys = np.add.reduceat(votes[ballots.annotator, 1 * ballots.marked], ballots.bounds[:-1])
        keys += answers[label, np.nan_to_num(judgments.truth, nan=2).astype(np.int64)]
        _, first, inverse, count = np.unique(keys, True, True, True)
        rows = ranges(ballots.bounds[first], ballots.bounds[first + 1])
        pattern = np.repeat(np.arange(len(first)), ballots.judges[first])
        rows_of_patterns = pattern, ballots.annotator[rows], ballots.marked[rows]
        return cls(shape, count, label[first], judgments.truth[first], inverse, *rows_of_patterns)

    @cached_property
    def cell(self) -> Ints:
        """The place of each row in a flattened table of annotators by labels."""
        return self.annotator * self.shape[1] + self.label[self.pattern]

    def total(self, values: Floats | Bools) -> Floats:
        """Sum `values` over each pattern's judges."""
        return np.bincount(self.pattern, values, len(self.count))

    def table(self, values: Floats | Bools) -> Floats:
        """Sum `values` over all candidates, for each annotator and label."""
        sums = np.bincount(self.cell, values * self.count[self.pattern], np.prod(self.shape))
        return sums.reshape(self.shape)

    def incidence(self, rows: Bools) -> sparse.csr_array:
        """Return a matrix from patterns to cells, with 1 for each of the chosen rows."""
        entries = np.ones(rows.sum()), (self.pattern[rows], self.cell[rows])
        return sparse.csr_array(entries, (len(self.count), np.prod(self.shape)))

    def pairs(self, one: Floats | Bools, other: Floats | Bools) -> sparse.csr_array:
        """Sum the product of the values over all candidates, for each two annotators."""
        bounds = run_bounds(np.bincount(self.pattern, minlength=len(self.count)))
        left, right = (
            sparse.csr_array((1.0 * own, self.annotator, bounds), (len(self.count), self.shape[0]))
            for own in (one * self.count[self.pattern], other)
        )
        products = row_products(left.T, right.T)
        return sparse.csr_array(sparse.triu(products, 1) + sparse.tril(products, -1))


class ErrorRates:
    """Each annotator marks a true span with one probability and a false one with another, for each
    label and independently of the others. EM fits these, allowing for the spans that nobody marked.

    This is Dawid and Skene's (1979) model on whole spans, truncated as in capture-recapture. Only
    the `independent` annotators' votes are evidence.
    """

    def __init__(self, patterns: VotePatterns, independent: Bools):
        self.patterns = p = patterns
        counts, spans = independent[p.annotator], p.table(p.marked)
        marks, judged = p.incidence(p.marked).T, p.incidence(np.ones_like(p.marked)).T
        votes, voters = p.incidence(p.marked & counts), p.incidence(counts)
        posterior = np.where(p.total(p.marked & counts) > 1, 1.0, 0.5)
        detection_rate = np.ones(len(posterior))
        for _ in range(_ITERATIONS):
            true = np.where(np.isnan(p.truth), posterior, p.truth) * p.count
            right = (marks @ true).reshape(p.shape)
            expected = (judged @ (true / detection_rate)).reshape(p.shape)
            recall = _smoothed_rates(right, expected).ravel()
            false = _smoothed_rates(spans - right, expected).ravel() / _DISTRACTORS_PER_SPAN
            false = np.minimum(false, 0.5)
            if_missed = np.log((1 - recall) / (1 - false))
            evidence = voters @ if_missed + votes @ (np.log(recall / false) - if_missed)
            posterior = expit(evidence - np.log(_DISTRACTORS_PER_SPAN))
            detection_rate = 1 - np.exp(voters @ np.log(1 - recall))
            detection_rate = np.maximum(detection_rate, _MIN_DETECTION_RATE)
        self.posterior_ = posterior  # that each pattern is a true span, ignoring the gold
        # The chance that any of a pattern's judges marks a true span.
        self.detection_rate_ = detection_rate
        self._recall, self._counts = recall[p.cell], counts

    def lack_of_fit(self) -> float:
        """Return how far the spans that two annotators both mark differ from the expected number.

        It is the relative excess beyond chance, averaged over the pairs, and it is high where
        mistakes are not independent.
        """
        p = self.patterns
        true = np.where(np.isnan(p.truth), self.posterior_, p.truth)[p.pattern] * self._counts
        observed = p.pairs(p.marked * true, p.marked * self._counts)
        expected = p.pairs(
            self._recall * true / self.detection_rate_[p.pattern], self._recall * self._counts
        )
        both = sparse.coo_array(observed + expected)
        one, other, size = (
            own[both.data >= _MIN_SHARED_SPANS] for own in (both.row, both.col, both.data)
        )
        if not len(size):
            return 0.0
        excess = abs(observed - expected)[one, other] - 2 * np.sqrt(size)
        return float(np.mean(excess.clip(0) / size))


def _smoothed_rates(counts: Floats, expected: Floats) -> Floats:
    overall = (counts.sum(1, keepdims=True) + 0.5) / (expected.sum(1, keepdims=True) + 1)
    return (counts + _LABEL_PRIOR_SPANS * overall) / (expected + _LABEL_PRIOR_SPANS)
