"""Two losses for a stepwise classifier. Each token is an example, with the true tags before it.

`allowed` is `Examples.evidence` in shape: nonzero for each class that the annotation permits.
"""

from itertools import pairwise

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import kernel
from vermeil.compiled.simd import LANES, largest, load, maximum, splat, store, total, where_above
from vermeil.feedback import track
from vermeil.taggers.descent import Parameters, adagrad_step, sum_rows
from vermeil.taggers.features import Features, list_features
from vermeil.taggers.lattice import real_states, set_potentials
from vermeil.taggers.templates import WORD_REACH

_RATE, _DAMPING, _NEGLIGIBLE = 0.1, 0.01, 0.005
_SVM_TOLERANCE, _SVM_EPOCHS = 0.1, 20
_FULL_PASSES_AFTER = (1, 5, 12)
_TILE = 512  # tokens transposed at once, so that they stay in the cache


def train_softmax(
    features: Features, rows: int, classes: int, allowed: Ints, weight: Floats, seed: int
) -> Floats:
    """Maximum entropy, by AdaGrad. The likelihood sums over the allowed classes."""
    parameters = Parameters.zeros(rows, allowed.shape[1])
    random, epochs = np.random.default_rng(seed), int(np.clip(2000 / np.sqrt(len(weight)), 4, 15))
    for _ in track(range(epochs), "Training", epochs):
        order = random.permutation(np.flatnonzero(weight))
        _softmax_epoch(
            parameters, features, real_states(classes, allowed.shape[1]), allowed, weight, order
        )
    return parameters.weights


@kernel
def _softmax_epoch(
    parameters: Parameters,
    features: Features,
    real: Floats,
    allowed: Ints,
    weight: Floats,
    order: Ints,
) -> None:
    most, width = features.word_rows.shape[1] + len(features.token_rows) + 1, real.shape[1]
    rows, values = np.zeros(most, np.int32), np.zeros(most, np.float32)
    work = np.zeros((3, width), np.float32)  # scores, then the gradient; all classes; the allowed
    for t in order:
        count = list_features(features, t, rows, values, 0)
        sum_rows(parameters.weights, rows, values, 0, count, work, 0)
        set_potentials(work, 1, work, 0, real, 0)
        set_potentials(work, 2, work, 0, allowed, t)
        free, bound, steepest = splat(0), splat(0), splat(0)
        for k in range(0, width, LANES):
            free, bound = free + load(work, 1, k), bound + load(work, 2, k)
        for k in range(0, width, LANES):
            slope = load(work, 1, k) / total(free) - load(work, 2, k) / total(bound)
            store(work, 0, k, weight[t] * slope)
            steepest = maximum(steepest, 0 - slope)
        for i in range(count if largest(steepest) > _NEGLIGIBLE else 0):
            adagrad_step(parameters, rows[i], work, 0, values[i], _RATE, _DAMPING)


def train_hinge(
    features: Features,
    rows: int,
    classes: int,
    allowed: Ints,
    cost: Floats,
    squares: Floats,
    seed: int,
) -> Floats:
    """One SVM per class against the rest, by dual coordinate descent (Hsieh et al. 2008).

    `cost` is each token's C, and `squares` the squared value of each template's features, one-word
    templates first. The weights come back multiplied by those values, so that tagging only has to
    add rows.
    """
    listed = _by_token(features)
    weights = np.zeros((rows, allowed.shape[1]), np.float32)
    duals = np.zeros(allowed.shape, np.float32)
    random, everything = np.random.default_rng(seed), np.flatnonzero(cost)
    real, order = real_states(classes, allowed.shape[1]), everything
    for epoch in track(range(_SVM_EPOCHS), "Training"):
        violation = _hinge_epoch(
            weights, duals, listed, real, allowed, cost, squares, random.permutation(order)
        )
        if violation < _SVM_TOLERANCE and order is everything:
            break
        # Most passes visit only the support vectors.
        order = (
            everything
            if epoch in _FULL_PASSES_AFTER or violation < _SVM_TOLERANCE
            else np.flatnonzero(duals.any(axis=1))
        )
    return weights


def _by_token(features: Features) -> Ints:
    """Each token's weight rows side by side, since training meets the tokens in random order."""
    own = features.word_rows.shape[1]
    listed = np.empty((len(features.place), own + len(features.token_rows)), np.int32)
    for slot, (first, last) in enumerate(pairwise(features.slot_bounds.tolist())):
        words = features.word_at[features.place + slot - WORD_REACH]
        listed[:, first:last] = features.word_rows[words, first:last]
    for first in range(0, len(listed), _TILE):
        listed[first : first + _TILE, own:] = features.token_rows[:, first : first + _TILE].T
    return listed


@kernel
def _hinge_epoch(
    weights: Floats,
    duals: Floats,
    listed: Ints,
    real: Floats,
    allowed: Ints,
    cost: Floats,
    squares: Floats,
    order: Ints,
) -> float:
    width, worst = real.shape[1], 0.0
    for t in order:
        options = splat(0)
        for k in range(0, width, LANES):
            options += where_above(load(allowed, t, k), 0, 1, 0)
        for k in range(0, width, LANES):
            score, norm = splat(0), np.float32(0)
            for i in range(len(squares)):
                if listed[t, i] >= 0:
                    score += load(weights, listed[t, i], k)
                    norm += squares[i]
            # Where several classes are allowed, the token is no example for any of them.
            sign = where_above(load(allowed, t, k), 0, total(options) == 1, -1) * load(real, 0, k)
            old = load(duals, t, k)
            new = maximum(old + (sign * sign - sign * score) / norm, splat(0))
            step = where_above(new, cost[t], cost[t], new) - old
            store(duals, t, k, old + step)
            moved = largest(maximum(step, 0 - step))
            worst = max(worst, moved * norm)
            for i in range(len(squares) if moved > 0 else 0):
                row = listed[t, i]
                if row >= 0:
                    store(weights, row, k, load(weights, row, k) + squares[i] * (step * sign))
    return worst
