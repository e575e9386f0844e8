"""Names for the array types, and the index arithmetic that columnar code keeps needing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Widths vary (and NumPy's stubs narrow them unhelpfully), so these say only what is meant.
Ints = NDArray[Any]
Floats = NDArray[Any]
Bools = NDArray[Any]
Hashes = NDArray[np.uint64]


def bounds_of(lengths: Ints) -> Ints:
    """Where each of some consecutive runs starts, followed by where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=bounds[1:])
    return bounds


def run_numbers(bounds: Ints) -> Ints:
    """For each item of some consecutive runs, the number of its run."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def ranges(start: Ints, end: Ints) -> Ints:
    """All of `range(start[i], end[i])`, one after another."""
    bounds = bounds_of(end - start)
    return np.arange(bounds[-1]) + np.repeat(start - bounds[:-1], end - start)
