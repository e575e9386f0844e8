"""Aliases for array types, index arithmetic for ragged arrays, and the logistic function.

A ragged array is stored as one flat array of consecutive runs, and their *bounds*: run `i` is
`flat[bounds[i] : bounds[i + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Element widths vary, and NumPy's stubs narrow them unhelpfully, so these only document the intent.
Ints = NDArray[Any]
Floats = NDArray[Any]
Bools = NDArray[Any]
Hashes = NDArray[np.uint64]


def run_bounds(lengths: Ints) -> Ints:
    """Return the bounds of runs with these lengths: `[2, 3]` gives `[0, 2, 5]`."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=bounds[1:])
    return bounds


def run_numbers(bounds: Ints) -> Ints:
    """Return the number of the run that holds each item: `[0, 2, 3]` gives `[0, 0, 1]`."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def ranges(start: Ints, end: Ints) -> Ints:
    """Return the concatenation of `range(start[i], end[i])` for every `i`."""
    bounds = run_bounds(end - start)
    return np.arange(bounds[-1]) + np.repeat(start - bounds[:-1], end - start)


def expit(log_odds: Floats) -> Floats:
    """Return the probabilities. Importing SciPy's version takes longer than a small merge."""
    return np.exp(-np.logaddexp(0, -log_odds))


def logit(probability: Floats) -> Floats:
    """Return the log odds of probabilities that lie strictly between 0 and 1."""
    return np.log(probability / (1 - probability))
