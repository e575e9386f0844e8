"""Confidence intervals for F1, and the paired significance test of two systems.

Units with equal counts are interchangeable, so each round draws how many of each kind it takes.
That gives the same distribution as drawing the units, at a cost that hardly grows with their number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vermeil.arrays import Floats, Ints
from vermeil.errors import InputError
from vermeil.scoring.scores import GOLD, Scores, f1_from_counts
from vermeil.scoring.units import effective_number

CONFIDENCE = 0.95
BOOTSTRAP_ROUNDS = 1_000
SHUFFLES = 9_999
_MIN_BOOTSTRAP_UNITS = 50
_ROUNDS_AT_ONCE = 250  # bounds the memory
_TIE_TOLERANCE = 1e-12

# `Scores`, or rows of (correct, predicted, gold) such as several folds' `by_unit` joined.
ScoresOrCounts = Scores | Ints


class Interval(NamedTuple):
    """The ends of a 95% confidence interval."""

    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """The first system's F1 minus the second's, with its interval and two-sided p-value."""

    f1: float
    interval: Interval
    p_value: float

    def to_json(self) -> dict[str, Any]:
        return {"f1": self.f1, "interval": list(self.interval), "p_value": self.p_value}


def interval(scores: ScoresOrCounts, seed: int = 0) -> Interval:
    """Return the 95% confidence interval of F1.

    Args:
        scores: The result of `score`, or a row of (correct, predicted, gold) for each unit.
        seed: The seed of the bootstrap.

    Example:
        >>> low, high = interval(score(gold, predicted))
    """
    return _confidence_interval(
        f1_from_counts, _unit_counts(scores), np.random.default_rng(seed), lower_limit=0
    )


def difference(first: ScoresOrCounts, second: ScoresOrCounts, seed: int = 0) -> Difference:
    """Compare two systems that were scored on the same gold.

    The interval is paired. The p-value is two-sided, from the approximate randomisation
    test of Yeh (2000), "More accurate tests for the statistical significance of result differences".

    Args:
        first: The result of `score`, or a row of (correct, predicted, gold) for each unit.
        second: The same for the other system.
        seed: The seed of the resampling.

    Example:
        >>> difference(score(gold, found), score(gold, other)).p_value
    """
    a, b = _unit_counts(first), _unit_counts(second)
    if not np.array_equal(a[:, GOLD], b[:, GOLD]):
        raise InputError(
            "The two systems were scored on different gold spans, so they cannot be paired. "
            "Score both on the same gold, with `strict=True` if they were asked different things."
        )
    random = np.random.default_rng(seed)
    paired = _confidence_interval(_f1_difference, np.hstack([a, b]), random, lower_limit=-1)
    observed = float(f1_from_counts(a.sum(0)) - f1_from_counts(b.sum(0)))
    changes, counts = _distinct_rows(b - a)
    swapped = np.concatenate(
        [random.binomial(counts, 0.5, (n, len(counts))) @ changes for n in _batch_sizes(SHUFFLES)]
    )
    shuffled = f1_from_counts(a.sum(0) + swapped) - f1_from_counts(b.sum(0) - swapped)
    as_large = int((np.abs(shuffled) >= abs(observed) - _TIE_TOLERANCE).sum())
    return Difference(observed, paired, (as_large + 1) / (SHUFFLES + 1))


def jackknife_variance(replicates: Floats) -> float:
    """Return a statistic's variance, from its value with each independent unit left out in turn."""
    return float((len(replicates) - 1) * np.var(replicates))


def t_interval(centre: float, variance: float, degrees_of_freedom: float) -> Interval:
    """Return Student's 95% interval. It suits a few units, for which the bootstrap is too narrow."""
    from scipy.special import stdtrit

    half = float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance))
    return Interval(centre - half, centre + half)


def _confidence_interval(
    statistic: Callable[[ArrayLike], Floats],
    rows: Ints,
    random: np.random.Generator,
    lower_limit: float,
) -> Interval:
    """Use the percentile bootstrap or, for few units, Student's interval on the jackknife variance."""
    units = effective_number(rows[:, GOLD])
    if units >= _MIN_BOOTSTRAP_UNITS or not units:
        return _percentile_interval(statistic(_resampled_totals(rows, random)))
    rows = rows[rows.any(axis=1)]
    if len(rows) == 1:
        return Interval(lower_limit, 1.0)
    total = rows.sum(axis=0)
    variance = jackknife_variance(statistic(total - rows))
    low, high = t_interval(float(statistic(total)), variance, max(units - 1, 1))
    return Interval(max(low, lower_limit), min(high, 1.0))


def _f1_difference(counts: ArrayLike) -> Floats:
    first, second = np.split(np.asarray(counts), 2, axis=-1)
    return f1_from_counts(first) - f1_from_counts(second)


def _unit_counts(scores: ScoresOrCounts) -> Ints:
    return scores.by_unit if isinstance(scores, Scores) else np.asarray(scores)


def _distinct_rows(rows: Ints) -> tuple[Floats, Ints]:
    """Return the distinct rows, and how often each occurs."""
    rows = rows[np.lexsort(rows.T)]
    firsts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(1)))
    return rows[firsts].astype(float), np.diff(firsts, append=len(rows))


def _resampled_totals(rows: Ints, random: np.random.Generator) -> Floats:
    kinds, counts = _distinct_rows(rows)
    shares = counts / len(rows)
    return np.concatenate(
        [random.multinomial(len(rows), shares, n) @ kinds for n in _batch_sizes(BOOTSTRAP_ROUNDS)]
    )


def _batch_sizes(rounds: int) -> list[int]:
    return [min(_ROUNDS_AT_ONCE, rounds - done) for done in range(0, rounds, _ROUNDS_AT_ONCE)]


def _percentile_interval(values: Floats) -> Interval:
    tail = (1 - CONFIDENCE) / 2
    return Interval(*np.quantile(values, [tail, 1 - tail]).tolist())
