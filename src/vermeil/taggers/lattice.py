"""Forward-backward and Viterbi over one sentence, for any set of states.

A *chain* is a float32 matrix of transition potentials (not logarithms; 0 forbids a step) with
two more rows than states: `chain[START]` for the first token and `chain[END]` for the last.
Its rows, like all rows here, are padded with zeros to a multiple of eight.

The forward pass drops the states whose share of the probability is at most `floor`. The other
passes visit only the states that are left, which are a handful whatever the number of labels.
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
FLOOR = 1e-5
_LOWEST_SCORE = -40.0  # below the best; keeps products of potentials within float32
_LOWEST_TOTAL = 1e-36


class Lattice(NamedTuple):
    """Working memory, with a row per token. Reuse it from sentence to sentence."""

    potential: Floats  # in: each state's weight at each token. `forward` rescales each row.
    alpha: Floats
    beta: Floats
    marginal: Floats
    live: Ints  # the states that `forward` kept ...
    live_count: Ints  # ... and how many


@kernel
def new_lattice(bounds: Ints, width: int) -> Lattice:
    """With room for any of the sentences that `bounds` delimit."""
    shape = longest(bounds) + 1, width
    return Lattice(
        np.zeros(shape, np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape, np.uint16),
        np.zeros(shape[0], np.int64),
    )


@inlined
def longest(bounds: Ints) -> int:
    most = 0
    for i in range(len(bounds) - 1):
        most = max(most, bounds[i + 1] - bounds[i])
    return most


def chain_of(transitions: Floats, start: Floats, end: Floats) -> Floats:
    states = len(transitions)
    chain = np.zeros((states + 2, padded(states)), np.float32)
    chain[:, :states] = np.vstack([transitions, start, end])
    return chain


@kernel
def real_states(states: int, width: int) -> Floats:
    """A one-row mask for `set_potentials`: 1 for each state, 0 for padding."""
    real = np.zeros((1, width), np.float32)
    for state in range(states):
        real[0, state] = 1
    return real


@inlined
def set_potentials(
    potential: Floats, t: int, scores: Floats, row: int, mask: Floats, mask_row: int
) -> None:
    """Row `t` becomes `exp(scores[row]) * mask[mask_row]`, up to a constant factor."""
    width = potential.shape[1]
    peak = splat(-np.inf)
    for k in range(0, width, LANES):
        peak = maximum(where_above(load(mask, mask_row, k), 0, load(scores, row, k), peak), peak)
    best = largest(peak)
    for k in range(0, width, LANES):
        below = maximum(load(scores, row, k) - best, splat(_LOWEST_SCORE))
        store(potential, t, k, exp(where_above(below, 0, 0, below)) * load(mask, mask_row, k))


@inner_kernel
def forward(lattice: Lattice, chain: Floats, length: int, floor: float) -> bool:
    """Fill `alpha` and the live states. False if no path is possible."""
    potential, alpha, _, _, live, live_count = lattice
    states, width = chain.shape[0] - 2, chain.shape[1]
    for k in range(0, width, LANES):
        ending = load(potential, length - 1, k) * load(chain, states + 1, k)
        store(potential, length - 1, k, ending)
    count = 0
    for t in range(length):
        for k in range(0, width, 3 * LANES):
            a, b, c = three_blocks(chain, k)
            x = y = z = splat(0)
            if t == 0:
                x, y, z = load(chain, states, a), load(chain, states, b), load(chain, states, c)
            for n in range(count):
                state = live[np.uint64(t - 1), n]
                before = alpha[np.uint64(t - 1), state]
                x += before * load(chain, state, a)
                y += before * load(chain, state, b)
                z += before * load(chain, state, c)
            store(alpha, t, a, x * load(potential, t, a))
            store(alpha, t, b, y * load(potential, t, b))
            store(alpha, t, c, z * load(potential, t, c))
        lanes = splat(0)
        for k in range(0, width, LANES):
            lanes += load(alpha, t, k)
        mass = total(lanes)
        if not mass > _LOWEST_TOTAL:
            return False
        scale, least, count = np.float32(1) / mass, np.float32(floor) * mass, 0
        for k in range(0, width, LANES):
            arriving = load(alpha, t, k)
            count = list_above(live, t, count, k, arriving, least)
            store(alpha, t, k, where_above(arriving, least, arriving, 0) * scale)
            store(potential, t, k, load(potential, t, k) * scale)
        live_count[t] = count
    return True


@inner_kernel
def backward(lattice: Lattice, chain: Floats, length: int) -> None:
    """Fill `beta` and `marginal`, after `forward`."""
    potential, alpha, beta, marginal, live, live_count = lattice
    width = chain.shape[1]
    for k in range(0, width, LANES):
        store(beta, length - 1, k, where_above(load(alpha, length - 1, k), 0, 1, 0))
    for t in range(length - 2, -1, -1):
        here = np.uint64(t)
        for k in range(0, width, LANES):
            store(beta, t, k, 0)
        if live_count[here] == 1:  # it is certain, whatever follows
            state = live[here, 0]
            beta[here, state] = np.float32(1) / alpha[here, state]
            continue
        for k in range(0, width, 3 * LANES):
            a, b, c = three_blocks(chain, k)
            x = load(potential, t + 1, a) * load(beta, t + 1, a)
            y = load(potential, t + 1, b) * load(beta, t + 1, b) * np.float32(b > a)
            z = load(potential, t + 1, c) * load(beta, t + 1, c) * np.float32(c > b)
            for n in range(live_count[here]):
                state = live[here, n]
                beta[here, state] += total(
                    x * load(chain, state, a)
                    + y * load(chain, state, b)
                    + z * load(chain, state, c)
                )
    for t in range(length):
        for k in range(0, width, LANES):
            store(marginal, t, k, load(alpha, t, k) * load(beta, t, k))


@inner_kernel
def count_transitions(
    lattice: Lattice, chain: Floats, length: int, weight: float, counts: Floats
) -> None:
    """Add `weight` times the expected use of each transition to `counts`, which is shaped like a chain."""
    potential, alpha, beta, marginal, live, live_count = lattice
    for t in range(1, length):
        for m in range(live_count[t]):
            state = live[t, m]
            onward = np.float32(weight) * potential[t, state] * beta[t, state]
            for n in range(live_count[t - 1]):
                before = live[t - 1, n]
                counts[before, state] += alpha[t - 1, before] * chain[before, state] * onward
    for row, t in ((len(counts) + START, 0), (len(counts) + END, length - 1)):
        for k in range(0, chain.shape[1], LANES):
            store(counts, row, k, load(counts, row, k) + weight * load(marginal, t, k))


@kernel
def viterbi(lattice: Lattice, chain: Floats, length: int, path: Ints) -> None:
    """Write the most probable states to `path`, after `forward`."""
    potential, alpha, _, _, live, live_count = lattice
    best = np.zeros((length, chain.shape[1]))
    came_from = np.zeros((length, chain.shape[1]), np.uint16)
    state = 0
    for t in range(length):
        peak = 0.0
        for m in range(live_count[t]):
            current = live[t, m]
            for n in range(live_count[t - 1] if t else 0):
                before = live[t - 1, n]
                score = best[t - 1, before] * chain[before, current] * potential[t, current]
                if score > best[t, current]:
                    best[t, current], came_from[t, current] = score, before
            if t == 0:
                best[t, current] = alpha[t, current]
            if best[t, current] > peak:
                peak, state = best[t, current], current
        for m in range(live_count[t]):
            best[t, live[t, m]] /= peak
    for t in range(length - 1, -1, -1):
        path[t] = state
        state = came_from[t, state]
