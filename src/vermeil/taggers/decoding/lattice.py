"""The forward-backward and Viterbi algorithms (Rabiner 1989) for one sentence.

A transition matrix holds float32 potentials, not logarithms, and 0 forbids a transition. It has a
row for each state, then the row `START` for a sentence's first token and the row `END` for its
last. All rows are padded with zeros to a multiple of eight, for SIMD.

The forward pass prunes improbable states, like the sparse forward-backward of Pal, Sutton and
McCallum (2006). The other passes visit only the few states that stay active.
"""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.simd import (
    LANES,
    exp,
    largest,
    list_above,
    load,
    maximum,
    padded,
    splat,
    store,
    three_blocks,
    total,
    where_above,
)

START, END = -2, -1
PRUNING_THRESHOLD = 1e-5  # A state with less of a token's forward probability is pruned.
_MIN_RELATIVE_SCORE = -40.0  # This keeps products of potentials within the range of float32.
_MIN_COUNTED = 1e-6  # The transitions of a less probable state are not counted.
_MAX_TRANSITION = 20  # Trained transitions stay well below this potential.
_NOISE_SCALE = 2.0**20  # The low bits of a probability serve as a random number.
_MIN_MASS = 1e-36  # Below this, float32 is about to underflow.


class Lattice(NamedTuple):
    """Working memory with a row for each token, which is reused from sentence to sentence."""

    potential: Floats  # The input: each state's weight at each token. `forward` rescales it.
    alpha: Floats
    beta: Floats
    marginal: Floats
    active: Ints  # The states that `forward` did not prune.
    active_count: Ints


@kernel
def new_lattice(bounds: Ints, width: int) -> Lattice:
    """Allocate a lattice that fits the longest of the sentences that `bounds` delimit."""
    shape = max_sentence_length(bounds) + 1, width
    return Lattice(
        np.zeros(shape, np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.uint16),
        np.zeros(shape[0], np.int64),
    )


@inlined
def max_sentence_length(bounds: Ints) -> int:
    result = 0
    for i in range(len(bounds) - 1):
        result = max(result, bounds[i + 1] - bounds[i])
    return result


def transition_matrix(transitions: Floats, start: Floats, end: Floats) -> Floats:
    states = len(transitions)
    matrix = np.zeros((states + 2, padded(states)), np.float32)
    matrix[:, :states] = np.vstack([transitions, start, end])
    return matrix


@kernel
def state_mask(states: int, width: int) -> Floats:
    """Return a one-row mask for `set_potentials`, with 1 for each state and 0 for padding."""
    is_state = np.zeros((1, width), np.float32)
    for state in range(states):
        is_state[0, state] = 1
    return is_state


@inlined
def set_potentials(
    potential: Floats, t: int, scores: Floats, row: int, mask: Floats, mask_row: int
) -> None:
    """Set row `t` to `exp(scores[row]) * mask[mask_row]`, up to a constant factor."""
    width = potential.shape[1]
    peak = splat(-np.inf)
    for k in range(0, width, LANES):
        peak = maximum(where_above(load(mask, mask_row, k), 0, load(scores, row, k), peak), peak)
    best = largest(peak)
    for k in range(0, width, LANES):
        below = maximum(load(scores, row, k) - best, splat(_MIN_RELATIVE_SCORE))
        store(potential, t, k, exp(where_above(below, 0, 0, below)) * load(mask, mask_row, k))


@inner_kernel
def forward(
    lattice: Lattice, transitions: Floats, length: int, pruning_threshold: float, sample: int
) -> bool:
    """Fill `alpha` and the active states. Return False if no path is possible.

    Unless `sample` is 0, at most about that many states stay active, and the results are estimates.
    """
    potential, alpha, _, _, active, active_count = lattice
    states, width = transitions.shape[0] - 2, transitions.shape[1]
    for k in range(0, width, LANES):
        ending = load(potential, length - 1, k) * load(transitions, states + 1, k)
        store(potential, length - 1, k, ending)
    count = 0
    for t in range(length):
        for k in range(0, width, 3 * LANES):
            a, b, c = three_blocks(transitions, k)
            x = y = z = splat(0)
            # With many labels, most states are sure to be pruned because outside is far ahead.
            sources = count
            if k and count > LANES:
                best = largest(
                    load(potential, t, a) + load(potential, t, b) + load(potential, t, c)
                )
                sources *= best * _MAX_TRANSITION >= pruning_threshold * alpha[t, 0]
            if t == 0:
                x = load(transitions, states, a)
                y = load(transitions, states, b)
                z = load(transitions, states, c)
            for n in range(sources):
                state = active[np.uint64(t - 1), n]
                previous = alpha[np.uint64(t - 1), state]
                x += previous * load(transitions, state, a)
                y += previous * load(transitions, state, b)
                z += previous * load(transitions, state, c)
            store(alpha, t, a, x * load(potential, t, a))
            store(alpha, t, b, y * load(potential, t, b))
            store(alpha, t, c, z * load(potential, t, c))
        lanes = splat(0)
        for k in range(0, width, LANES):
            lanes += load(alpha, t, k)
        mass = total(lanes)
        if not mass > _MIN_MASS:
            return False
        scale, cutoff, count = np.float32(1) / mass, np.float32(pruning_threshold) * mass, 0
        for k in range(0, width, LANES):
            incoming = load(alpha, t, k)
            count = list_above(active, t, count, k, incoming, cutoff)
            store(alpha, t, k, where_above(incoming, cutoff, incoming, 0) * scale)
            store(potential, t, k, load(potential, t, k) * scale)
        if 0 < sample < count:
            count = _sample_states(potential[t], alpha[t], active[t], count, sample)
        active_count[t] = count
    return True


@inlined
def _sample_states(potential: Floats, alpha: Floats, active: Ints, count: int, size: int) -> int:
    """Keep the probable states and a sample of the rest, and return how many are kept.

    A state in the sample takes the weight of those that were dropped, as in the resampling of
    Fearnhead and Clifford (2003). Plain pruning would lose it where many labels are equally likely.
    """
    step, kept = np.float32(1 / size), 0
    noise = alpha[active[count - 1]] * _NOISE_SCALE
    dropped = step * (noise - np.floor(noise))
    for n in range(count):
        state = active[n]
        if alpha[state] < step:
            dropped += alpha[state]
            if dropped < step:
                alpha[state] = 0
                continue
            dropped -= step
            potential[state] *= step / alpha[state]
            alpha[state] = step
        active[kept] = state
        kept += 1
    return kept


@inner_kernel
def backward(lattice: Lattice, transitions: Floats, length: int) -> None:
    """Fill `beta` and `marginal`. Call `forward` first."""
    potential, alpha, beta, marginal, active, active_count = lattice
    width = transitions.shape[1]
    for k in range(0, width, LANES):
        store(beta, length - 1, k, where_above(load(alpha, length - 1, k), 0, 1, 0))
    for t in range(length - 2, -1, -1):
        here = np.uint64(t)
        for k in range(0, width, LANES):
            store(beta, t, k, 0)
        if active_count[here] == 1:  # The only active state has probability 1.
            state = active[here, 0]
            beta[here, state] = np.float32(1) / alpha[here, state]
            continue
        for k in range(0, width, 3 * LANES):
            a, b, c = three_blocks(transitions, k)
            x = load(potential, t + 1, a) * load(beta, t + 1, a)
            y = load(potential, t + 1, b) * load(beta, t + 1, b) * np.float32(b > a)
            z = load(potential, t + 1, c) * load(beta, t + 1, c) * np.float32(c > b)
            if k and largest(x + y + z) == 0:
                continue
            for n in range(active_count[here]):
                state = active[here, n]
                beta[here, state] += total(
                    x * load(transitions, state, a)
                    + y * load(transitions, state, b)
                    + z * load(transitions, state, c)
                )
    for t in range(length):
        for k in range(0, width, LANES):
            store(marginal, t, k, load(alpha, t, k) * load(beta, t, k))


@inner_kernel
def count_transitions(
    lattice: Lattice, transitions: Floats, length: int, weight: float, counts: Floats
) -> None:
    """Add `weight` times each transition's expected count to the matrix `counts`."""
    potential, alpha, beta, marginal, active, active_count = lattice
    for t in range(1, length):
        for k in range(0, transitions.shape[1], LANES):
            if largest(load(marginal, t, k)) < _MIN_COUNTED:
                continue
            suffix = weight * load(potential, t, k) * load(beta, t, k)
            for n in range(active_count[t - 1]):
                previous = active[t - 1, n]
                if marginal[t - 1, previous] >= _MIN_COUNTED:
                    paths = alpha[t - 1, previous] * load(transitions, previous, k) * suffix
                    store(counts, previous, k, load(counts, previous, k) + paths)
    for row, t in ((len(counts) + START, 0), (len(counts) + END, length - 1)):
        for k in range(0, transitions.shape[1], LANES):
            store(counts, row, k, load(counts, row, k) + weight * load(marginal, t, k))


class BestPaths(NamedTuple):
    """Working memory for `viterbi`, about the best path to each token and state."""

    weight: Floats
    backpointer: Ints

    @classmethod
    def like(cls, lattice: Lattice) -> "BestPaths":
        return cls(np.zeros(lattice.alpha.shape), np.zeros_like(lattice.active))


@inner_kernel
def viterbi(
    lattice: Lattice, transitions: Floats, length: int, paths: BestPaths, path: Ints
) -> None:
    """Write the most probable sequence of states to `path`. Call `forward` first."""
    (potential, alpha, _, _, active, active_count), (best, backpointer) = lattice, paths
    state = 0
    for t in range(length):
        peak = 0.0
        for m in range(active_count[t]):
            current = active[t, m]
            best[t, current] = backpointer[t, current] = 0
            for n in range(active_count[t - 1] if t else 0):
                previous = active[t - 1, n]
                score = (
                    best[t - 1, previous] * transitions[previous, current] * potential[t, current]
                )
                if score > best[t, current]:
                    best[t, current], backpointer[t, current] = score, previous
            if t == 0:
                best[t, current] = alpha[t, current]
            if best[t, current] > peak:
                peak, state = best[t, current], current
        for m in range(active_count[t]):
            best[t, active[t, m]] /= peak
    for t in range(length - 1, -1, -1):
        path[t] = state
        state = backpointer[t, state]
