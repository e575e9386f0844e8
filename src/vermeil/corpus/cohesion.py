"""Recovers the articles of a file that was saved one sentence a line, by lexical cohesion."""

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints, bounds_of, run_numbers
from vermeil.compiled import kernel
from vermeil.compiled.hashing import number_keys

_WINDOWS = (1, 3, 8, 20)  # The test for cohesion looks for repeated words within so many lines.
_MIN_Z_SCORE = 3.0  # With less evidence of cohesion, the lines count as independent.
_MAX_RUN = 200  # An article has at most this many lines.
_CONCENTRATION = 2000.0  # The Dirichlet prior, in words. The lower, the more an article repeats.
_BOUNDARY_COST = 6.0  # Each new article must gain this much log-likelihood.


def cohesive_runs(words: Hashes, bounds: Ints) -> Ints:
    """Return an article number for each line. Line `i` has `words[bounds[i] : bounds[i + 1]]`.

    If neighbours share no more words than shuffled lines would, each line is an article. Otherwise
    the lines are divided by Bayesian topic segmentation (Eisenstein and Barzilay 2008).
    """
    lines = len(bounds) - 1
    if lines < 2 or not len(words):
        return np.arange(lines)
    occurrences = number_keys(words)[0].astype(np.int64) * lines + run_numbers(bounds)
    word, line = np.divmod(np.unique(occurrences), lines)
    windows = (window for window in _WINDOWS if window <= max(lines // 6, 1))
    if all(_cohesion_z_score(word, line, lines, window) < _MIN_Z_SCORE for window in windows):
        return np.arange(lines)
    by_line = word[np.argsort(line, kind="stable")]
    line_bounds = bounds_of(np.bincount(line, minlength=lines))
    concentration = min(_CONCENTRATION, len(word) / 2)
    prior = concentration * np.bincount(word) / len(word)
    return np.cumsum(_run_starts(by_line, line_bounds, prior, concentration, _BOUNDARY_COST)) - 1


def _cohesion_z_score(word: Ints, line: Ints, lines: int, window: int) -> float:
    """Return the z-score of how often words recur within `window` lines, against shuffled lines.

    `word` and `line` list the occurrences, sorted by word and then by line.
    """
    frequency = np.bincount(word)
    recurs = (np.diff(word) == 0) & (np.diff(line) <= window)
    observed = np.bincount(word[1:][recurs], minlength=len(frequency))
    missed = np.prod([np.maximum(1 - frequency / (lines - i), 0) for i in range(window)], axis=0)
    expected, variance = (frequency - 1) * (1 - missed), (frequency - 1) * (1 - missed) * missed
    weight = np.log(lines / frequency) ** 2
    # Two lines that share one word often share several, which doubles the variance or so.
    spread = np.sqrt(2 * weight**2 @ variance)
    return float(weight @ (observed - expected) / spread) if spread else 0.0


@kernel
def _run_starts(
    words: Ints, bounds: Ints, prior: Floats, concentration: float, boundary_cost: float
) -> Ints:
    """Return 1 for each line that starts an article in the most likely segmentation.

    The words of an article follow a Dirichlet-multinomial, and dynamic programming finds the best
    boundaries.
    """
    lines = len(bounds) - 1
    best, previous = np.full(lines + 1, -np.inf), np.zeros(lines + 1, np.int64)
    best[0] = 0.0
    counts = np.zeros(len(prior), np.int64)
    for first in range(lines):
        score, last = best[first] - boundary_cost, min(first + _MAX_RUN, lines)
        for line in range(first, last):
            for i in range(bounds[line], bounds[line + 1]):
                seen = i - bounds[first]
                score += np.log((counts[words[i]] + prior[words[i]]) / (seen + concentration))
                counts[words[i]] += 1
            if score > best[line + 1]:
                best[line + 1], previous[line + 1] = score, first
        for i in range(bounds[first], bounds[last]):
            counts[words[i]] = 0
    starts = np.zeros(lines, np.int64)
    while lines > 0:
        lines = previous[lines]
        starts[lines] = 1
    return starts
