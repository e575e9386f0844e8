"""Intervals for F1, and the paired test of two systems.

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
from vermeil.scoring.scores import GOLD, Scores, f1_of
from vermeil.scoring.units import effective_number

CONFIDENCE = 0.95
BOOTSTRAP_ROUNDS = 1_000
SHUFFLES = 9_999
_ENOUGH_FOR_BOOTSTRAP = 50
_ROUNDS_AT_ONCE = 250  # bounds the memory
_TIE = 1e-12

# `Scores`, or rows of (correct, predicted, gold) such as several folds' `by_unit` joined.
Counted = Scores | Ints


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """The first system's F1 less the second's."""

    f1: float
    interval: Interval
    p_value: float

    def to_json(self) -> dict[str, Any]:
        return {"f1": self.f1, "interval": list(self.interval), "p_value": self.p_value}


def interval(scores: Counted, seed: int = 0) -> Interval:
    """The 95% interval of F1."""
    return _interval_of(f1_of, _rows(scores), np.random.default_rng(seed), least=0)


def difference(first: Counted, second: Counted, seed: int = 0) -> Difference:
    """Compare two systems that were scored on the same gold.

    The interval is paired. The p-value is two-sided, from the approximate randomisation
    test of Yeh (2000), "More accurate tests for the statistical significance of result differences".
    """
    a, b = _rows(first), _rows(second)
    if not np.array_equal(a[:, GOLD], b[:, GOLD]):
        raise InputError(
            "The two systems were scored on different gold spans, so they cannot be paired. "
            "Score both on the same gold, with strict=True if they were asked different things."
        )
    random = np.random.default_rng(seed)
    paired = _interval_of(_f1_difference, np.hstack([a, b]), random, least=-1)
    observed = float(f1_of(a.sum(0)) - f1_of(b.sum(0)))
    changes, counts = _kinds(b - a)
    swapped = np.concatenate(
        [random.binomial(counts, 0.5, (n, len(counts))) @ changes for n in _batches(SHUFFLES)]
    )
    shuffled = f1_of(a.sum(0) + swapped) - f1_of(b.sum(0) - swapped)
    as_large = int((np.abs(shuffled) >= abs(observed) - _TIE).sum())
    return Difference(observed, paired, (as_large + 1) / (SHUFFLES + 1))


def jackknife_variance(replicates: Floats) -> float:
    """A statistic's variance, from its value with each independent unit left out in turn."""
    return float((len(replicates) - 1) * np.var(replicates))


def t_interval(centre: float, variance: float, degrees_of_freedom: float) -> Interval:
    """Student's 95% interval. It suits a few units, for which the bootstrap is too narrow."""
    from scipy.special import stdtrit

    half = float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance))
    return Interval(centre - half, centre + half)


def _interval_of(
    statistic: Callable[[ArrayLike], Floats], rows: Ints, random: np.random.Generator, least: float
) -> Interval:
    """A percentile bootstrap or, for few units, Student's interval on the jackknife variance."""
    units = effective_number(rows[:, GOLD])
    if units >= _ENOUGH_FOR_BOOTSTRAP or not units:
        return _middle(statistic(_resampled_totals(rows, random)))
    rows = rows[rows.any(axis=1)]
    if len(rows) == 1:
        return Interval(least, 1.0)
    total = rows.sum(axis=0)
    variance = jackknife_variance(statistic(total - rows))
    low, high = t_interval(float(statistic(total)), variance, max(units - 1, 1))
    return Interval(max(low, least), min(high, 1.0))


def _f1_difference(counts: ArrayLike) -> Floats:
    first, second = np.split(np.asarray(counts), 2, axis=-1)
    return f1_of(first) - f1_of(second)


def _rows(scores: Counted) -> Ints:
    return scores.by_unit if isinstance(scores, Scores) else np.asarray(scores)


def _kinds(rows: Ints) -> tuple[Floats, Ints]:
    """The distinct rows, and how often each occurs."""
    rows = rows[np.lexsort(rows.T)]
    firsts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(1)))
    return rows[firsts].astype(float), np.diff(firsts, append=len(rows))


def _resampled_totals(rows: Ints, random: np.random.Generator) -> Floats:
    kinds, counts = _kinds(rows)
    shares = counts / len(rows)
    return np.concatenate(
        [random.multinomial(len(rows), shares, n) @ kinds for n in _batches(BOOTSTRAP_ROUNDS)]
    )


def _batches(rounds: int) -> list[int]:
    return [min(_ROUNDS_AT_ONCE, rounds - done) for done in range(0, rounds, _ROUNDS_AT_ONCE)]


def _middle(values: Floats) -> Interval:
    tail = (1 - CONFIDENCE) / 2
    return Interval(*np.quantile(values, [tail, 1 - tail]).tolist())
