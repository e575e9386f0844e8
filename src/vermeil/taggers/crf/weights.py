"""Prunes a CRF's trained weights, and stores them densely or sparsely, whichever is smaller."""

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.compiled import inner_kernel
from vermeil.compiled.simd import (
    LANES,
    aligned_empty,
    largest,
    load,
    maximum,
    padded,
    splat,
    store,
    where_above,
)
from vermeil.taggers.crf.state_groups import grouped_width, score_row
from vermeil.taggers.decoding.lattice import state_mask
from vermeil.taggers.decoding.spans import state_count
from vermeil.taggers.model_state import State, require_valid

_MIN_RANGE = 0.1  # A feature is pruned if its scores for the states differ by less.
_MIN_WEIGHT = 0.02  # Beyond a grouped row's first eight columns, a smaller weight becomes 0.


def prune(trained: Floats, labels: int, grouped: bool, scale: float) -> tuple[Bools, Floats]:
    """Return which features matter, and their weights times `scale`. This overwrites `trained`.

    The weights are grouped rows if `grouped` is set, and otherwise have a column for each state.
    """
    kept, states = np.empty(len(trained), bool), state_count(labels)
    is_state = state_mask(states, padded(states))
    state_columns = 0 if grouped else grouped_width(labels)
    count = _compact(trained, state_columns, scale, is_state, np.empty_like(is_state), kept)
    weights = aligned_empty(count, trained.shape[1] - state_columns)
    weights[:] = trained[:count, state_columns:]
    return kept, weights


@inner_kernel
def _compact(
    trained: Floats, state_columns: int, scale: float, is_state: Floats, scores: Floats, kept: Bools
) -> int:
    """Move the finished weights of the features that are kept to the top, and count them."""
    count = 0
    for row in range(len(trained)):
        score_row(trained, row, state_columns, scores, 0)
        above = below = splat(0)
        for k in range(0, scores.shape[1], LANES):
            score = scale * load(scores, 0, k) * load(is_state, 0, k)
            store(scores, 0, k, score)
            above, below = maximum(above, score), maximum(below, 0 - score)
        # The kernels that tag need at least one row.
        kept[row] = largest(above) + largest(below) > _MIN_RANGE or row == 0
        for k in range(0, (trained.shape[1] - state_columns) * kept[row], LANES):
            weight = load(scores, 0, k) if state_columns else scale * load(trained, row, k)
            if k and not state_columns:
                weight = where_above(maximum(weight, 0 - weight), _MIN_WEIGHT, weight, 0)
            store(trained, count, state_columns + k, weight)
        count += kept[row]
    return count


def weights_state(weights: Floats) -> Floats | State:
    """Return the matrix or, if most of it is 0 as with many labels, only the rest."""
    nonzero = weights.ravel() != 0
    if 3 * np.count_nonzero(nonzero) > weights.size:
        return weights
    cells = np.flatnonzero(nonzero)
    return {"cells": cells.astype(np.uint32), "values": weights.ravel()[cells]}


def restore_weights(state: Floats | State, rows: int, width: int) -> Floats:
    weights = aligned_empty(rows, width)
    if isinstance(state, dict):
        weights[:] = 0
        weights.ravel()[state["cells"]] = state["values"]
    else:
        require_valid(state.shape == weights.shape)
        weights[:] = state
    return weights
