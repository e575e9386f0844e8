"""The steps of training a linear model with AdaGrad (Duchi, Hazan and Singer 2011)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import inlined
from vermeil.compiled.simd import (
    LANES,
    Lanes,
    aligned_empty,
    largest,
    load,
    maximum,
    prefetch,
    splat,
    sqrt,
    store,
    three_blocks,
)
from vermeil.taggers.features.feature_set import TrainingFeatures
from vermeil.taggers.features.templates import MAX_WORD_OFFSET, WINDOW


class AdaGradWeights(NamedTuple):
    weights: Floats
    squares: Floats  # The running sum of each weight's squared gradients.

    @classmethod
    def zeros(cls, rows: int, width: int) -> "AdaGradWeights":
        weights, squares = aligned_empty(rows, width), aligned_empty(rows, width)
        weights[:] = squares[:] = 0
        return cls(weights, squares)


def in_steps(order: Ints, size: int, advance: Callable[[float], None]) -> Iterator[Ints]:
    """Yield an epoch's examples `size` at a time, so that progress shows and Ctrl-C is noticed."""
    for first in range(0, len(order), size):
        yield order[first : first + size]
        advance(min(size, len(order) - first))


@inlined
def list_features(
    features: TrainingFeatures, t: int, rows: Ints, values: Floats, count: int
) -> int:
    """Append the weight rows and values of token `t`'s features, and return the new count."""
    left = features.position[t] - MAX_WORD_OFFSET
    next_word = features.word_at[min(left + WINDOW + 1, len(features.word_at) - 1)]
    for feature in range(0, features.word_rows.shape[1], 2 * LANES):
        prefetch(features.word_rows, next_word, feature)
        prefetch(features.word_values, next_word, feature)
    for offset in range(WINDOW):
        word = np.uint64(features.word_at[left + offset])
        for feature in range(features.offset_bounds[offset], features.offset_bounds[offset + 1]):
            rows[np.uint64(count)] = features.word_rows[word, np.uint64(feature)]
            values[np.uint64(count)] = features.word_values[word, np.uint64(feature)]
            count += rows[np.uint64(count)] >= 0
    for template in range(len(features.token_rows)):
        rows[np.uint64(count)], values[np.uint64(count)] = features.token_rows[template, t], 1
        count += rows[np.uint64(count)] >= 0
    return count


@inlined
def sum_rows(
    weights: Floats, rows: Ints, values: Floats, first: int, last: int, scores: Floats, t: int
) -> None:
    """Set `scores[t]` to the sum of the listed weight rows, each times its feature's value."""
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
    parameters: AdaGradWeights, row: int, k: int, gradient: Lanes, rate: float, damping: float
) -> Lanes:
    """Update eight weights of a row, and return them. `damping` is AdaGrad's epsilon."""
    weights, squares = parameters
    summed = load(squares, row, k) + gradient * gradient
    updated = load(weights, row, k) - rate * gradient / sqrt(summed + damping)
    store(squares, row, k, summed)
    store(weights, row, k, updated)
    return updated


@inlined
def update_rows(
    parameters: AdaGradWeights,
    rows: Ints,
    values: Floats,
    first: int,
    last: int,
    gradient: Floats,
    min_gradient: float,
    rate: float,
    damping: float,
) -> None:
    """Update the listed rows, each by `gradient[0]` times its feature's value.

    Eight columns are skipped if none has a gradient above `min_gradient`. With many labels, that
    leaves the few that a token could plausibly take.
    """
    for k in range(0, gradient.shape[1], LANES):
        derivative = load(gradient, 0, k)
        if largest(maximum(derivative, 0 - derivative)) > min_gradient:
            for i in range(first, last):
                prefetch(parameters.squares, rows[np.uint64(i)], k)
            for i in range(first, last):
                row, value = rows[np.uint64(i)], values[np.uint64(i)]
                adagrad_step(parameters, row, k, value * derivative, rate, damping)
