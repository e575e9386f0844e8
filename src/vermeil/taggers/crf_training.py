"""Stochastic training of a linear-chain CRF.

The loss is the softmax margin (Gimpel and Smith 2010): likelihood with a cost added to wrong
states. Where the annotation is partial, the likelihood sums over every path that it allows.
Features drop out at random, so that spelling and context learn to do without the word itself.
"""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.compiled import inlined, inner_kernel
from vermeil.compiled.hashing import Hash, mix
from vermeil.compiled.simd import (
    LANES,
    exp,
    largest,
    load,
    maximum,
    padded,
    prefetch,
    splat,
    store,
    total,
)
from vermeil.corpus.schemes import BEGIN, END, OUTSIDE, SINGLE
from vermeil.feedback import track
from vermeil.taggers.descent import Parameters, adagrad_step, sum_rows
from vermeil.taggers.examples import CERTAIN, Examples
from vermeil.taggers.features import Features, list_features
from vermeil.taggers.lattice import (
    Lattice,
    backward,
    count_transitions,
    forward,
    new_lattice,
    real_states,
    set_potentials,
)
from vermeil.taggers.states import legal_chain, roles_and_labels

_TRAINING_FLOOR = 1e-5
_NEGLIGIBLE = 0.01  # a token whose gradient is smaller is not worth an update


class Settings(NamedTuple):
    rate: float
    margin: float
    dropout: float
    damping: float


class Targets(NamedTuple):
    evidence: Ints
    soft: Bools
    weight: Floats


class Model(NamedTuple):
    """A weight row has a column per state and then one per group of states, such as all those of
    a label. A state's score includes its groups', so what is learnt of `B-PER` helps `S-PER`."""

    emissions: Parameters
    groups: Floats  # per group, 1 for each of its states
    transitions: Parameters
    legal: Floats
    chain: Floats  # legal * exp(transitions)


class Scratch(NamedTuple):
    rows: Ints
    values: Floats
    bounds: Ints
    scores: Floats
    gradient: Floats
    counts: Floats
    real: Floats  # one row: 1 for each state, 0 for padding
    target: Lattice
    free: Lattice


def weight_columns(labels: int) -> int:
    return padded(5 * labels + 4)


def new_model(rows: int, labels: int) -> Model:
    role, label = roles_and_labels(labels)
    groups = [role != OUTSIDE, np.isin(role, (BEGIN, SINGLE)), np.isin(role, (END, SINGLE))]
    groups += [label == i for i in range(labels)]
    legal = legal_chain(role, label)
    members = np.zeros((len(groups), legal.shape[1]), np.float32)
    members[:, : len(role)] = groups
    return Model(
        Parameters.zeros(rows, weight_columns(labels)),
        members,
        Parameters.zeros(*legal.shape),
        legal,
        legal.copy(),
    )


def new_scratch(model: Model, features: Features) -> Scratch:
    longest = int(np.diff(features.sentence_bounds).max())
    most = longest * (features.word_rows.shape[1] + len(features.token_rows)) + 1
    width = model.legal.shape[1]
    scores, gradient = np.zeros((2, longest, model.emissions.weights.shape[1]), np.float32)
    return Scratch(
        np.zeros(most, np.int32),
        np.zeros(most, np.float32),
        np.zeros(longest + 1, np.int64),
        scores,
        gradient,
        np.zeros_like(model.legal),
        real_states(len(model.legal) - 2, width),
        new_lattice(features.sentence_bounds, width),
        new_lattice(features.sentence_bounds, width),
    )


def train(
    features: Features, rows: int, examples: Examples, settings: Settings, epochs: int, seed: int
) -> tuple[Floats, Floats, Floats]:
    """A weight row per feature with a column per state, each row's range, and the chain."""
    model = new_model(rows, len(examples.labels))
    scratch = new_scratch(model, features)
    targets = Targets(examples.evidence, examples.soft, examples.weight)
    random = np.random.default_rng(seed)
    for epoch in track(range(epochs), "Training", epochs):
        cooled = settings._replace(rate=settings.rate * min(1, 2 * (epochs - epoch - 0.5) / epochs))
        _epoch(
            model,
            features,
            targets,
            cooled,
            scratch,
            random.permutation(len(targets.soft)),
            int(random.integers(1 << 62)),
        )
    states, width = len(model.legal) - 2, model.legal.shape[1]
    learnt = model.emissions.weights
    weights = np.zeros((rows, width), np.float32)
    spread = np.empty(rows, np.float32)
    _fold_groups(learnt, model.groups, states, scratch.real, weights, spread)
    return weights, spread, model.chain


@inlined
def _add_groups(
    scores: Floats, t: int, groups: Floats, states: int, real: Floats, out: Floats
) -> None:
    for k in range(0, groups.shape[1], LANES):
        score = load(scores, t, k) * load(real, 0, k)
        for group in range(len(groups)):
            score += scores[t, states + group] * load(groups, group, k)
        store(out, t, k, score)


@inner_kernel
def _fold_groups(
    learnt: Floats, groups: Floats, states: int, real: Floats, weights: Floats, spread: Floats
) -> None:
    for row in range(len(learnt)):
        _add_groups(learnt, row, groups, states, real, weights)
        above = below = splat(0)
        for k in range(0, weights.shape[1], LANES):
            above, below = (
                maximum(above, load(weights, row, k)),
                maximum(below, 0 - load(weights, row, k)),
            )
        spread[row] = largest(above) + largest(below)


@inner_kernel
def sentence_gradient(
    model: Model,
    features: Features,
    targets: Targets,
    settings: Settings,
    scratch: Scratch,
    sentence: int,
    noise: Hash,
) -> int:
    """Fill `scratch` with the sentence's features and gradients. Returns its length, or 0 if its
    annotation allows no path."""
    rows, values, bounds, scores, gradient, counts, real, target, free = scratch
    first = features.sentence_bounds[sentence]
    length = features.sentence_bounds[sentence + 1] - first
    states, width = len(model.legal) - 2, model.legal.shape[1]
    soft, weight = targets.soft[sentence], targets.weight[sentence]
    state_scores = free.marginal  # free until the backward pass
    random, dropped_below = noise, np.uint64(settings.dropout * 256)
    for t in range(length):
        kept = bounds[t]
        for i in range(kept, list_features(features, first + t, rows, values, kept)):
            random = mix(random, i) if (i - bounds[t]) % 8 == 0 else random >> np.uint64(8)
            rows[np.uint64(kept)], values[np.uint64(kept)] = (
                rows[np.uint64(i)],
                values[np.uint64(i)],
            )
            kept += random & np.uint64(255) >= dropped_below
            prefetch(model.emissions.weights, rows[np.uint64(i)], 0)
            prefetch(model.emissions.weights, rows[np.uint64(i)], 2 * LANES)
        bounds[t + 1] = kept
        random = mix(noise, t)
    for t in range(length):
        sum_rows(model.emissions.weights, rows, values, bounds[t], bounds[t + 1], scores, t)
        _add_groups(scores, t, model.groups, states, real, state_scores)
        if soft:
            for k in range(0, width, LANES):
                store(target.potential, t, k, load(targets.evidence, first + t, k))
        else:
            set_potentials(target.potential, t, state_scores, t, targets.evidence, first + t)
    target_chain = model.legal if soft else model.chain
    if not forward(target, target_chain, length, _TRAINING_FLOOR * soft):
        return 0
    backward(target, target_chain, length)
    for t in range(length):
        for k in range(0, width, LANES):
            right = (
                load(target.marginal, t, k)
                if soft
                else load(targets.evidence, first + t, k) * (1 / CERTAIN)
            )
            store(state_scores, t, k, load(state_scores, t, k) - settings.margin * right)
        set_potentials(free.potential, t, state_scores, t, real, 0)
    if not forward(free, model.chain, length, _TRAINING_FLOOR):
        return 0
    backward(free, model.chain, length)
    count_transitions(free, model.chain, length, weight, counts)
    count_transitions(target, target_chain, length, -weight, counts)
    for t in range(length):
        for k in range(0, width, LANES):
            difference = weight * (load(free.marginal, t, k) - load(target.marginal, t, k))
            store(free.marginal, t, k, difference)
            store(gradient, t, k, difference)
        for group in range(len(model.groups)):
            summed = splat(0)
            for k in range(0, width, LANES):
                summed += load(free.marginal, t, k) * load(model.groups, group, k)
            gradient[t, states + group] = total(summed)
    return length


@inner_kernel
def _epoch(
    model: Model,
    features: Features,
    targets: Targets,
    settings: Settings,
    scratch: Scratch,
    order: Ints,
    seed: int,
) -> None:
    rows, values, bounds, _, gradient, counts, _, _, _ = scratch
    rate, damping, width = settings.rate, settings.damping, counts.shape[1]
    for sentence in order:
        noise = mix(np.uint64(seed), sentence)
        updated = False
        for t in range(
            sentence_gradient(model, features, targets, settings, scratch, sentence, noise)
        ):
            steepest = splat(0)
            for k in range(0, gradient.shape[1], LANES):
                steepest = maximum(steepest, 0 - load(gradient, t, k))
            if largest(steepest) > _NEGLIGIBLE * targets.weight[sentence]:
                updated = True
                for i in range(bounds[t], bounds[t + 1]):
                    prefetch(model.emissions.squares, rows[i], 0)
                    prefetch(model.emissions.squares, rows[i], 2 * LANES)
                for i in range(bounds[t], bounds[t + 1]):
                    adagrad_step(model.emissions, rows[i], gradient, t, values[i], rate, damping)
        for row in range(len(counts) if updated else 0):
            adagrad_step(model.transitions, row, counts, row, 1.0, rate, damping)
            for k in range(0, width, LANES):
                store(
                    model.chain,
                    row,
                    k,
                    load(model.legal, row, k) * exp(load(model.transitions.weights, row, k)),
                )
                store(counts, row, k, 0)
