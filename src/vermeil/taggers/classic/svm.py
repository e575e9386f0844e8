"""A support-vector chunker like YamCha (Kudo and Matsumoto 2001), and its training."""

from itertools import combinations, pairwise

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import inner_kernel
from vermeil.compiled.simd import LANES, largest, load, maximum, splat, store, total, where_above
from vermeil.feedback import progress
from vermeil.taggers.classic.history_chunker import HistoryChunker
from vermeil.taggers.classic.history_classifier import TOKENS_PER_STEP
from vermeil.taggers.decoding.lattice import state_mask
from vermeil.taggers.features.feature_set import FeatureSet, TrainingFeatures
from vermeil.taggers.features.templates import MAX_WORD_OFFSET, at, atoms_of

_INPUTS = (*at(range(-2, 3), "word", "pos"), "class[-1]", "class[-2]")
_C = 1.0
# Over binary inputs, (1 + x.y)^2 = 1 + 3 (shared inputs) + 2 (shared pairs of inputs).
_SQUARED_VALUE = {0: 1, 1: 3, 2: 2}
_TOLERANCE, _MAX_EPOCHS = 0.1, 20
_FULL_PASSES_AFTER = (1, 5, 12)  # The epochs after these visit every token.
_SHORT_PASS = 0.4  # A pass over the support vectors takes about this share of a full one's time.
_TILE = 512  # This many tokens are transposed at once, so that they stay in the cache.


class SVMChunker(HistoryChunker):
    """An SVM with a degree-2 polynomial kernel and C = 1, decoded greedily.

    Its inputs are the words and POS tags within two tokens, and the two previous classes. Listing
    all their pairs as features makes it linear. Margins are not probabilities, so spans have no
    score. See the base class for the parameters and an example.
    """

    name = "svm"
    templates = ("", *_INPUTS, *map(" ".join, combinations(_INPUTS, 2)))
    beam, softmax, min_weight = 1, False, 0.0

    def _train(
        self,
        feature_set: FeatureSet,
        features: TrainingFeatures,
        classes: int,
        allowed: Ints,
        weight: Floats,
    ) -> Floats:
        """Train one SVM for each class against the rest, by dual coordinate descent.

        The method is that of Hsieh et al. (2008). The weights are returned multiplied by their
        features' values, so that tagging only has to add rows.
        """
        templates = [*feature_set.word_templates, *feature_set.token_templates]
        squares = np.array([_SQUARED_VALUE[len(atoms_of(t))] for t in templates], np.float32)
        rows, cost = _rows_by_token(features), _C * weight
        weights = np.zeros((len(feature_set.keys), allowed.shape[1]), np.float32)
        duals, mask = np.zeros(allowed.shape, np.float32), state_mask(classes, allowed.shape[1])
        random = np.random.default_rng(self.seed)
        active = all_tokens = np.flatnonzero(cost)
        # The time left assumes that the passes do not converge early.
        full_passes = {0, *(epoch + 1 for epoch in _FULL_PASSES_AFTER)}
        work = [1 if epoch in full_passes else _SHORT_PASS for epoch in range(_MAX_EPOCHS)]
        with progress("Training", sum(work)) as advance:
            for epoch in range(_MAX_EPOCHS):
                order, violation = random.permutation(active), 0.0
                for part in np.array_split(order, len(order) // TOKENS_PER_STEP + 1):
                    worst = _svm_steps(weights, duals, rows, mask, allowed, cost, squares, part)
                    violation = max(violation, worst)
                    advance(work[epoch] * len(part) / max(len(order), 1))
                if violation < _TOLERANCE and active is all_tokens:
                    break
                # Most passes visit only the support vectors.
                is_full_pass = epoch in _FULL_PASSES_AFTER or violation < _TOLERANCE
                active = all_tokens if is_full_pass else np.flatnonzero(duals.any(axis=1))
        return weights


def _rows_by_token(features: TrainingFeatures) -> Ints:
    """Gather each token's weight rows, because training visits the tokens in random order."""
    count = features.word_rows.shape[1]
    rows = np.empty((len(features.position), count + len(features.token_rows)), np.int32)
    for offset, (first, last) in enumerate(pairwise(features.offset_bounds.tolist())):
        words = features.word_at[features.position + offset - MAX_WORD_OFFSET]
        rows[:, first:last] = features.word_rows[words, first:last]
    for first in range(0, len(rows), _TILE):
        rows[first : first + _TILE, count:] = features.token_rows[:, first : first + _TILE].T
    return rows


@inner_kernel
def _svm_steps(
    weights: Floats,
    duals: Floats,
    rows: Ints,
    mask: Floats,
    allowed: Ints,
    cost: Floats,
    squares: Floats,
    order: Ints,
) -> float:
    width, max_violation = mask.shape[1], 0.0
    for t in order:
        options = splat(0)
        for k in range(0, width, LANES):
            options += where_above(load(allowed, t, k), 0, 1, 0)
        for k in range(0, width, LANES):
            score, norm = splat(0), np.float32(0)
            for i in range(len(squares)):
                if rows[t, i] >= 0:
                    score += load(weights, rows[t, i], k)
                    norm += squares[i]
            # Where several classes are allowed, the token is no example for any of them.
            sign = where_above(load(allowed, t, k), 0, total(options) == 1, -1) * load(mask, 0, k)
            old = load(duals, t, k)
            new = maximum(old + (sign * sign - sign * score) / norm, splat(0))
            step = where_above(new, cost[t], cost[t], new) - old
            store(duals, t, k, old + step)
            moved = largest(maximum(step, 0 - step))
            max_violation = max(max_violation, moved * norm)
            for i in range(len(squares) if moved > 0 else 0):
                row = rows[t, i]
                if row >= 0:
                    store(weights, row, k, load(weights, row, k) + squares[i] * (step * sign))
    return max_violation
