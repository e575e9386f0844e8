"""Confidence intervals and paired tests for scores that are averaged over repeats.

A score varies with the test text and with the draw of training data. Every metric here is a ratio
of sums over test units (groups of documents), so the delta method gives the first variance. The
second is the variance between repeats. Welch's t, with Satterthwaite's degrees of freedom,
combines them.

The functions take one array for each repeat. It has a row for each test unit, and four columns:
the correct, predicted and gold counts, and the number of items.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from vermeil.arrays import Floats, Ints
from vermeil.scoring.significance import CONFIDENCE

_ROUNDING_ERROR = 1e-10


class RatioMetric(NamedTuple):
    """A ratio whose two sides are weighted sums of (correct, predicted, gold, items)."""

    numerator: tuple[int, int, int, int]
    denominator: tuple[int, int, int, int]


F1 = RatioMetric((2, 0, 0, 0), (0, 1, 1, 0))
PRECISION = RatioMetric((1, 0, 0, 0), (0, 1, 0, 0))
RECALL = RatioMetric((1, 0, 0, 0), (0, 0, 1, 0))
# These apply when each item is one yes-or-no question.
ACCURACY = RatioMetric((2, -1, -1, 1), (0, 0, 0, 1))
PREVALENCE = RatioMetric((0, 0, 1, 0), (0, 0, 0, 1))
SKIP_RATE = RatioMetric((0, -1, 0, 1), (0, 0, 0, 1))
SPECIFICITY = RatioMetric((1, -1, -1, 1), (0, 0, -1, 1))


@dataclass(frozen=True)
class IntervalEstimate:
    """A score from 0 to 1 with its 95% interval. A difference also has a two-sided p-value."""

    value: float
    low: float
    high: float
    repeats: tuple[float, ...]  # The value in each repeat.
    p_value: float | None = None

    def to_json(self) -> dict[str, Any]:
        test = {} if self.p_value is None else {"p_value": self.p_value}
        interval = [self.low, self.high]
        return {"value": self.value, "interval": interval, **test, "repeats": list(self.repeats)}


def estimate(repeats: Sequence[Ints], metric: RatioMetric = F1) -> IntervalEstimate | None:
    """Return the mean of the metric over the repeats, or None if there are none."""
    if not repeats:
        return None
    values, influence = _linearise(repeats, metric)
    mean, margin = float(values.mean()), _welch_test(values, influence)[0]
    low, high = max(mean - margin, 0), min(mean + margin, 1)
    return IntervalEstimate(mean, low, high, tuple(values.tolist()))


def estimate_each(
    repeats: Sequence[Ints], metrics: Mapping[str, RatioMetric]
) -> dict[str, IntervalEstimate | None]:
    return {name: estimate(repeats, metric) for name, metric in metrics.items()}


def gain(
    new: Sequence[Ints], old: Sequence[Ints], metric: RatioMetric = F1
) -> IntervalEstimate | None:
    """Return `new` minus `old`, paired by test unit and by repeat, over the repeats that both have.

    If one side involves no draw and ran only once, pass it once for each repeat of the other.
    """
    shared = min(len(new), len(old))
    if not shared:
        return None
    new_values, new_influence = _linearise(new[:shared], metric)
    old_values, old_influence = _linearise(old[:shared], metric)
    differences = new_values - old_values
    mean = float(differences.mean())
    margin, p_value = _welch_test(differences, new_influence - old_influence)
    low, high = max(mean - margin, -1), min(mean + margin, 1)
    return IntervalEstimate(mean, low, high, tuple(differences.tolist()), p_value)


def _linearise(repeats: Sequence[Ints], metric: RatioMetric) -> tuple[Floats, Floats]:
    """Return each repeat's value, and each test unit's first-order influence on their mean."""
    counts = np.stack(list(repeats)).astype(float)
    numerators, denominators = (counts @ np.array(weights, float) for weights in metric)
    totals = np.maximum(denominators.sum(axis=1), 1)
    values = numerators.sum(axis=1) / totals
    return values, ((numerators - values[:, None] * denominators) / totals[:, None]).mean(axis=0)


def _welch_test(values: Floats, influence: Floats) -> tuple[float, float]:
    """Return half the width of the mean's interval, and the p-value for a mean of zero."""
    units, repeats, mean = len(influence), len(values), values.mean()
    if units < 2:  # One document cannot show how documents vary.
        return np.inf, 1.0
    components = [((influence**2).sum() * units / (units - 1), units - 1)]
    if repeats > 1:
        components.append((values.var(ddof=1) / repeats, repeats - 1))
    variance = sum(part for part, _ in components)
    error = variance**0.5
    if error < _ROUNDING_ERROR:  # All units and repeats agree, so use the sign test.
        return 0.0, 1.0 if abs(mean) < _ROUNDING_ERROR else min(2.0 ** (1 - units), 1)
    degrees_of_freedom = variance**2 / sum(part**2 / degrees for part, degrees in components)
    margin = stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * error
    return float(margin), float(2 * stdtr(degrees_of_freedom, -abs(mean) / error))
