"""The recall promise, by conformal calibration (Vovk, Gammerman and Shafer 2005).

If a new entity-bearing unit is exchangeable with the gold's n, it is equally likely to take any
rank among their held-out scores. So with the k-th lowest as the threshold, recall averages
1 - k / (n + 1) over draws of the gold, and follows a Beta(n + 1 - k, k) distribution.

Units of one document are not exchangeable with those of another. If d of them are worth one
independent unit, a new document adds d to the count and not 1, so recall is taken to average
1 - (k - 1 + d) / (n + d).
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.taggers.model_state import State, require_valid

CONFIDENCE = 0.95
MIN_DOCUMENTS = 5  # that hold a span
_MIN_CORRELATION = 0.15  # within a document, since a few documents often show less than there is
# The margin gives up a share of the saving: _MARGIN / the effective sample size, up to _MAX_MARGIN.
_MARGIN, _MAX_MARGIN = 2.0, 0.3
_SHIFT_SIGNIFICANCE = 0.005  # the false alarm rate of the test that gold and raw text are alike
_TOLERATED_SHIFT = 0.02  # Without a tolerance, a large gold would detect harmless differences.
_ROUNDING = 1e-9


class RecallPromise(NamedTuple):
    """A threshold, with the recall to expect from it."""

    threshold: float  # -inf keeps everything
    recall: float  # expected; NaN where the gold cannot say
    interval: tuple[float, float]  # likewise
    empty_skipped: float  # the share of the gold's entity-free units that fall below the threshold

    def without_estimate(self) -> "RecallPromise":
        """Return the promise without its recall, unless it skips nothing and so is certain."""
        if self.threshold == -math.inf:
            return self
        return self._replace(recall=math.nan, interval=(math.nan, math.nan))


class ShiftTest(NamedTuple):
    """A two-sample Kolmogorov-Smirnov test of the gold's scores against the raw text's."""

    distance: float
    p_value: float
    found: bool
    raw_is_lower: bool


def _design_effect(scores: Floats, groups: Ints) -> float:
    """Return how many units are worth one independent unit (Kish's design effect), by rank."""
    ordered, count = np.sort(scores), len(np.unique(groups))
    rank = np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")
    centred = rank - float(len(scores))
    ratio = (np.bincount(groups, centred) ** 2).sum() / max((centred**2).sum(), 1)
    # Centring hides a part of the variance, and more of it among few groups than among many units.
    correction = count * (len(scores) - 1) / max((count - 1) * len(scores), 1)
    return max(1.0, round(float(ratio) * correction, 6))


@dataclass(frozen=True, eq=False)
class Calibration:
    """The held-out scores of the random part of the gold for one target, in rising order."""

    scores: Floats
    answers: Bools
    clustering: float  # the design effect of all the units
    design_effect: float = 1.0  # that of the entity-bearing units
    documents: int | None = None  # the independent ones with a span; older files do not say
    is_narrow: bool = False  # the folds are much more like each other than like the raw text
    raw_quantiles: Floats | None = None  # at the ranks of `scores`, if the raw text scores lower

    @classmethod
    def of(
        cls, scores: Floats, answers: Bools, groups: Ints, is_narrow: bool = False
    ) -> "Calibration":
        order, sizes = np.argsort(scores, kind="stable"), np.bincount(groups[answers])
        typical_size = float(sizes @ sizes / max(sizes.sum(), 1))
        effect = max(
            _design_effect(scores[answers], groups[answers]),
            1 + _MIN_CORRELATION * (typical_size - 1),
        )
        clustering, documents = _design_effect(scores, groups), int(np.count_nonzero(sizes))
        return cls(scores[order], answers[order], clustering, effect, documents, is_narrow)

    def adjust_for_shift(self, raw_scores: Floats, tests: int) -> "Calibration":
        """Return a calibration that is safe for raw text that scores lower than the gold.

        Its spans may score lower too, so no threshold may skip more of it than of the gold.
        `tests` is the number of targets, for the Bonferroni correction.
        """
        shift = self.shift(self.histogram(raw_scores), tests)
        if not (shift.found and shift.raw_is_lower):
            return self
        ranks = np.arange(len(self.scores)) * len(raw_scores) // len(self.scores)
        return replace(self, raw_quantiles=np.sort(raw_scores)[ranks])

    @cached_property
    def positives(self) -> Floats:
        return self.scores[self.answers]

    @property
    def has_few_documents(self) -> bool:
        return self.documents is not None and self.documents < MIN_DOCUMENTS

    @property
    def supports_estimate(self) -> bool:
        return len(self.positives) > 0 and not (self.has_few_documents or self.is_narrow)

    def positives_needed(self, recall: float) -> int:
        """Return the fewest units with a span that allow anything to be skipped at `recall` < 1."""
        return math.ceil(self.design_effect * recall / (1 - recall) - _ROUNDING)

    def _conformal_threshold(self, recall: float) -> float:
        n, effect = len(self.positives), self.design_effect
        rank = math.floor((1 - recall) * (n + effect) + 1 - effect + _ROUNDING)
        if rank < 1 or not self.supports_estimate:
            return -math.inf
        return float(self.positives[min(rank, n) - 1])

    def _with_margin(self, thresholds: Any) -> Any:
        """Return the position among `scores` of a slightly lower threshold.

        A small gold differs from the text in ways that no test can show. Giving up a fixed share
        of the saving buys the most recall where recall is cheap, and less as the gold grows.
        """
        share = min(_MARGIN * self.design_effect / max(len(self.positives), 1), _MAX_MARGIN)
        kept = 1 if self.documents is None else 1 - share  # older files keep their thresholds
        return (np.searchsorted(self.scores, thresholds) * kept).astype(int)

    def threshold(self, recall: float) -> float:
        """Return the lowest score to keep for `recall`, or minus infinity to keep everything."""
        if (conformal := self._conformal_threshold(recall)) == -math.inf:
            return conformal
        scores = self.scores
        if self.raw_quantiles is not None:
            scores = np.minimum(scores, self.raw_quantiles)
        return float(scores[self._with_margin(conformal)])

    def promise_for(self, recall: float) -> RecallPromise:
        """Return the promise of `threshold(recall)`, whose recall does not count the margin."""
        floor = self.promise(self._conformal_threshold(recall))
        applied = self.promise(self.threshold(recall))
        return applied._replace(
            recall=floor.recall, interval=(floor.interval[0], applied.interval[1])
        )

    def _expected_recall(self, rank: Any) -> Any:
        n = len(self.positives)
        return 1 - (rank - 1 + self.design_effect) / (n + self.design_effect)

    def promise(self, threshold: float) -> RecallPromise:
        """Return the recall to expect from any threshold, with its interval."""
        from scipy.special import betaincinv, ndtri, stdtrit

        if threshold == -math.inf:
            return RecallPromise(threshold, 1.0, (1.0, 1.0), 0.0)
        empty, n = self.scores[~self.answers], len(self.positives)
        skipped = float((empty < threshold).mean()) if len(empty) else math.nan
        if not self.supports_estimate:
            return RecallPromise(threshold, math.nan, (math.nan, math.nan), skipped)
        recall = self._expected_recall(min(int(np.searchsorted(self.positives, threshold)) + 1, n))
        tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
        size = (n + self.design_effect) / max(self.design_effect, self.clustering)
        if self.documents is not None:  # the design effect is itself estimated from them
            size *= (ndtri(tails[1]) / stdtrit(self.documents - 1, tails[1])) ** 2
        low, high = betaincinv(size * recall, size * (1 - recall), tails).tolist()
        return RecallPromise(threshold, recall, (low, high), skipped)

    def histogram(self, scores: Floats) -> Ints:
        """Count the `scores` below the gold's lowest, between each pair, and above its highest."""
        bins = np.searchsorted(self.scores, scores, "right")
        return np.bincount(bins, minlength=len(self.scores) + 1)

    def shares_below(self, histogram: Ints) -> Floats:
        """Return the share of a histogram's scores that are below each of the gold's."""
        return np.cumsum(histogram)[:-1] / max(histogram.sum(), 1)

    def shift(self, histogram: Ints, tests: int = 1) -> ShiftTest:
        """Test whether the raw scores in `histogram` are distributed like the gold's."""
        from scipy.special import kolmogorov

        n, m = len(self.scores), int(histogram.sum())
        if not n or not m or self.has_few_documents or self.is_narrow:
            return ShiftTest(0.0, 1.0, False, False)
        gaps = self.shares_below(histogram) - np.searchsorted(self.scores, self.scores) / n
        widest = float(gaps[abs(gaps).argmax()])
        size = n * m / (n + m) / self.clustering
        p_value = float(kolmogorov(math.sqrt(size) * max(abs(widest) - _TOLERATED_SHIFT, 0)))
        return ShiftTest(abs(widest), p_value, p_value < _SHIFT_SIGNIFICANCE / tests, widest > 0)

    def curve(self, histogram: Ints, points: int = 200) -> list[tuple[float, float]]:
        """Return pairs of expected recall, falling, and the share of raw units skipped."""
        n = len(self.positives)
        recall = self._expected_recall(np.searchsorted(self.positives, self.positives) + 1)
        skipped = self.shares_below(histogram)[self._with_margin(self.positives)]
        points = points if self.supports_estimate else 0
        # The points are denser at high recall, where users choose.
        shown = np.unique((np.linspace(0, 1, points) ** 2 * (n - 1)).astype(int))
        return [(1.0, 0.0), *zip(recall[shown].tolist(), skipped[shown].tolist(), strict=True)]

    def state(self) -> State:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def restore(cls, state: State) -> "Calibration":
        scores, answers, quantiles = state["scores"], state["answers"], state.get("raw_quantiles")
        require_valid(scores.shape == answers.shape == (len(scores),))
        require_valid(quantiles is None or quantiles.shape == scores.shape)
        clustering, effect = float(state["clustering"]), float(state.get("design_effect", 1))
        require_valid(clustering >= 1 and 1 <= effect < math.inf)
        documents = int(state["documents"]) if "documents" in state else None
        is_narrow = bool(state.get("is_narrow"))
        return cls(
            scores, answers.astype(bool), clustering, effect, documents, is_narrow, quantiles
        )
