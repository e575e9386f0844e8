"""Intervals and paired tests for scores that are averaged over repeats.

Two things make a score uncertain: which text was held out, and which training data was drawn.
Every measure here is a ratio of sums over the test units (groups of documents), so the first variance comes from the
delta method. The second is the spread between repeats. Welch's t combines them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from vermeil.arrays import Floats, Ints
from vermeil.scoring.significance import CONFIDENCE


class Measure(NamedTuple):
    """A ratio, as coefficients of each unit's (correct, predicted, gold, items)."""

    numerator: tuple[int, int, int, int]
    denominator: tuple[int, int, int, int]


F1 = Measure((2, 0, 0, 0), (0, 1, 1, 0))
PRECISION = Measure((1, 0, 0, 0), (0, 1, 0, 0))
RECALL = Measure((1, 0, 0, 0), (0, 0, 1, 0))
# Where each item is one yes-or-no question.
ACCURACY = Measure((2, -1, -1, 1), (0, 0, 0, 1))
BEARING = Measure((0, 0, 1, 0), (0, 0, 0, 1))
SKIPPED = Measure((0, -1, 0, 1), (0, 0, 0, 1))
EMPTY_SKIPPED = Measure((1, -1, -1, 1), (0, 0, -1, 1))


@dataclass(frozen=True)
class Estimate:
    """A share with its 95% interval. A difference also has a two-sided p-value."""

    value: float
    low: float
    high: float
    repeats: tuple[float, ...]  # the value in each
    p_value: float | None = None

    def to_json(self) -> dict[str, Any]:
        tested = {} if self.p_value is None else {"p_value": self.p_value}
        interval = [self.low, self.high]
        return {"value": self.value, "interval": interval, **tested, "repeats": list(self.repeats)}


def estimate(repeats: Sequence[Ints], measure: Measure = F1) -> Estimate | None:
    """The mean over `repeats`, each of which has (correct, predicted, gold, items) per test unit."""
    if not repeats:
        return None
    values, influence = _linearised(repeats, measure)
    mean, margin = float(values.mean()), _margin_and_p(values, influence)[0]
    return Estimate(mean, max(mean - margin, 0), min(mean + margin, 1), tuple(values.tolist()))


def gain(new: Sequence[Ints], old: Sequence[Ints], measure: Measure = F1) -> Estimate | None:
    """`new` less `old`, paired by test unit and by repeat, over the repeats that both have.

    A side that was run once, because it draws nothing, is not paired by repeat: give it once for
    each repeat of the other.
    """
    shared = min(len(new), len(old))
    if not shared:
        return None
    (a, of_a), (b, of_b) = (_linearised(side[:shared], measure) for side in (new, old))
    mean, (margin, p_value) = float((a - b).mean()), _margin_and_p(a - b, of_a - of_b)
    low, high = max(mean - margin, -1), min(mean + margin, 1)
    return Estimate(mean, low, high, tuple((a - b).tolist()), p_value)


def _linearised(repeats: Sequence[Ints], measure: Measure) -> tuple[Floats, Floats]:
    """Each repeat's value, and how much each unit moves their mean."""
    counts = np.stack(list(repeats)).astype(float)
    above, below = (counts @ np.array(side, float) for side in measure)
    totals = np.maximum(below.sum(axis=1), 1)
    values = above.sum(axis=1) / totals
    return values, ((above - values[:, None] * below) / totals[:, None]).mean(axis=0)


def _margin_and_p(values: Floats, influence: Floats) -> tuple[float, float]:
    units, repeats, mean = len(influence), len(values), values.mean()
    if units < 2:  # one document cannot show how documents vary
        return np.inf, 1.0
    parts = [((influence**2).sum() * units / (units - 1), units - 1)]
    if repeats > 1:
        parts.append((values.var(ddof=1) / repeats, repeats - 1))
    variance = sum(part for part, _ in parts)
    if variance < 1e-20:  # the units and repeats all agree, so a difference is one throughout
        return 0.0, 1.0 if abs(mean) < 1e-10 else min(2.0 ** (1 - units), 1)
    freedom = variance**2 / sum(part**2 / own for part, own in parts)
    error = variance**0.5
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
    return float(margin), float(2 * stdtr(freedom, -abs(mean) / error))
