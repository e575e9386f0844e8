"""The steps that every trainer of a linear model shares."""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import inlined
from vermeil.compiled.simd import LANES, aligned_empty, load, splat, sqrt, store, three_blocks


class Parameters(NamedTuple):
    weights: Floats
    squares: Floats  # AdaGrad's running sum of squared gradients

    @classmethod
    def zeros(cls, rows: int, width: int) -> "Parameters":
        weights, squares = aligned_empty(rows, width), aligned_empty(rows, width)
        weights[:] = squares[:] = 0
        return cls(weights, squares)


@inlined
def sum_rows(
    weights: Floats, rows: Ints, values: Floats, first: int, last: int, scores: Floats, t: int
) -> None:
    """`scores[t]` becomes the sum of the listed weight rows, each times its value."""
    for k in range(0, weights.shape[1], 3 * LANES):
        a, b, c = three_blocks(weights, k)
        x = y = z = splat(0)
        for i in range(first, last):
            row, value = rows[np.uint64(i)], values[np.uint64(i)]
            x += value * load(weights, row, a)
            y += value * load(weights, row, b)
            z += value * load(weights, row, c)
        for column, score in ((a, x), (b, y), (c, z)):
            store(scores, t, column, score)


@inlined
def adagrad_step(
    parameters: Parameters,
    row: int,
    gradient: Floats,
    t: int,
    value: float,
    rate: float,
    damping: float,
) -> None:
    """Move one weight row against `value * gradient[t]`. `damping` shortens the first steps."""
    weights, squares = parameters
    for k in range(0, weights.shape[1], LANES):
        slope = value * load(gradient, t, k)
        summed = load(squares, row, k) + slope * slope
        store(squares, row, k, summed)
        store(weights, row, k, load(weights, row, k) - rate * slope / sqrt(summed + damping))
