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
    splat,
    store,
    where_above,
)
from vermeil.taggers.model_state import State, require_valid

_MIN_WEIGHT = 0.015  # A smaller weight becomes 0.
_MIN_ROW = 0.045  # A feature is dropped if none of its weights is larger.


def prune(weights: Floats, scale: float) -> tuple[Bools, Floats]:
    """Scale the weights and drop the small ones. Return which rows are kept, and those rows."""
    kept = np.empty(len(weights), bool)
    _scale_and_prune(weights, scale, kept)
    kept[0] = True  # The kernels need at least one row.
    rows = np.flatnonzero(kept)
    return kept, weights.take(rows, 0, aligned_empty(len(rows), weights.shape[1]), "clip")


@inner_kernel
def _scale_and_prune(weights: Floats, scale: float, kept: Bools) -> None:
    for row in range(len(weights)):
        peak = splat(0)
        for k in range(0, weights.shape[1], LANES):
            weight = scale * load(weights, row, k)
            size = maximum(weight, 0 - weight)
            store(weights, row, k, where_above(size, _MIN_WEIGHT, weight, 0))
            peak = maximum(peak, size)
        kept[row] = largest(peak) > _MIN_ROW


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
