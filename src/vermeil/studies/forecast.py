"""Forecasts what doubling the training data adds to F1.

The log-odds of F1 are taken to rise in a straight line with the logarithm of the training size.
For a good tagger that is the usual power law of the error, and for a poor one it stays above zero.
`benchmarks/learning_curve.py` compares the forecasts with what doubling really brings.
"""

import numpy as np
from scipy.special import expit, logit

from vermeil.arrays import Floats, Ints
from vermeil.corpus.sampling import random_generator
from vermeil.studies.estimates import IntervalEstimate

_FITTED_SIZES = 3  # the largest ones, since the curve bends
_RESAMPLES = 200
_NORMAL_QUANTILE = 1.96
# These were set on the benchmark's development corpora.
_FLATTENING = 0.65  # the next doubling's slope, as a share of the fitted slope
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 0.3, 0.01  # standard deviations that resampling cannot show


def doubling_gain(sizes: Floats, counts: Ints, current: float, seed: int) -> IntervalEstimate:
    """Return the F1 to be gained by growing the training data from `current` to twice that.

    Args:
        sizes: The training sizes that were measured, in ascending order.
        counts: The correct, predicted and gold counts, by size, repeat and test unit.
        current: The size of the data now, which may be larger than any that was measured.
        seed: The seed for resampling the test units.
    """
    steps, counts = np.log2(sizes[-_FITTED_SIZES:] / current), counts[-_FITTED_SIZES:]
    repeats, units = counts.shape[1:3]
    by_unit, generator = counts.mean(axis=1), random_generator(seed, "forecast")
    gain = _gain(steps, by_unit.sum(axis=1))
    by_repeat = [_gain(steps, counts[:, repeat].sum(axis=1)) for repeat in range(repeats)]
    resampled = [
        _gain(steps, by_unit[:, generator.integers(units, size=units)].sum(axis=1))
        for _ in range(_RESAMPLES)
    ]
    variance = np.var(resampled) + np.var(by_repeat)
    variance += (_RELATIVE_ERROR * gain) ** 2 + _ABSOLUTE_ERROR**2
    margin = _NORMAL_QUANTILE * float(np.sqrt(variance))
    return IntervalEstimate(gain, gain - margin, gain + margin, tuple(by_repeat))


def _gain(steps: Floats, totals: Floats) -> float:
    """Extrapolate from the counts at each step, where step 0 is the current size and 1 is double."""
    correct, predicted, gold = totals.T[:3]
    log_odds = logit((2 * correct + 1) / (predicted + gold + 2))
    slope = _FLATTENING * max(np.polyfit(steps, log_odds, 1)[0], 0)
    now = log_odds[-1] - slope * steps[-1]
    return float(expit(now + slope) - expit(now))
