"""Trains a linear-chain CRF by stochastic gradient descent with AdaGrad.

The loss is the softmax-margin (Gimpel and Smith 2010), which is the likelihood with a cost added to
wrong states. Where the annotation is partial, the likelihood sums over every path that it allows
(Tsuboi et al. 2008). Feature dropout makes the model learn from spelling and context as well as
from the word itself.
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
from vermeil.taggers.adagrad import AdaGradWeights, adagrad_step, list_features, sum_rows
from vermeil.taggers.decoding.lattice import (
    PRUNING_THRESHOLD,
    Lattice,
    backward,
    count_transitions,
    forward,
    new_lattice,
    set_potentials,
    state_mask,
)
from vermeil.taggers.decoding.spans import legal_transitions, roles_and_labels, state_count
from vermeil.taggers.features.feature_set import TrainingFeatures
from vermeil.taggers.training_data import CERTAIN, Examples

_MIN_GRADIENT = 0.01  # A token with a smaller gradient is not worth an update.
_SHARED_GROUPS = 3  # All labels share these groups: in a span, its first token and its last.


class TrainingSettings(NamedTuple):
    """The hyperparameters of CRF training.

    Attributes:
        rate: The learning rate. It decays linearly over the second half of training.
        margin: The cost of a wrong state. With 0, the loss is the plain likelihood.
        dropout: The probability that a feature is left out at a training token.
        damping: AdaGrad's epsilon. A larger one makes the first steps shorter.
    """

    rate: float
    margin: float
    dropout: float
    damping: float


class CRFTargets(NamedTuple):
    """The fields of `Examples` that the kernels read."""

    by_state: Ints
    soft: Bools
    weight: Floats


class CRFParameters(NamedTuple):
    """The weights during training.

    An emission row has a column for each state, and then one for each group of states, such as all
    the states of one label. A state's score includes the scores of its groups, so an example of
    `B-PER` also teaches `S-PER`.
    """

    emissions: AdaGradWeights
    groups: Floats  # Its shape is (groups, states), with 1 for a member.
    transition_weights: AdaGradWeights
    legal: Floats
    transitions: Floats  # This is kept equal to `legal * exp(transition_weights)`.


class GradientBuffer(NamedTuple):
    """Working memory for the features and the gradient of one sentence."""

    rows: Ints
    values: Floats
    bounds: Ints
    scores: Floats
    gradient: Floats
    counts: Floats
    is_state: Floats
    target: Lattice  # The paths that the annotation allows.
    predicted: Lattice  # All the paths.


def weight_columns(labels: int) -> int:
    return padded(state_count(labels) + _SHARED_GROUPS + labels)


def new_parameters(rows: int, labels: int) -> CRFParameters:
    role, label = roles_and_labels(labels)
    groups = [role != OUTSIDE, np.isin(role, (BEGIN, SINGLE)), np.isin(role, (END, SINGLE))]
    groups += [label == i for i in range(labels)]
    legal = legal_transitions(role, label)
    members = np.zeros((len(groups), legal.shape[1]), np.float32)
    members[:, : len(role)] = groups
    return CRFParameters(
        AdaGradWeights.zeros(rows, weight_columns(labels)),
        members,
        AdaGradWeights.zeros(*legal.shape),
        legal,
        legal.copy(),
    )


def new_gradient_buffer(model: CRFParameters, features: TrainingFeatures) -> GradientBuffer:
    longest = int(np.diff(features.sentence_bounds).max())
    max_features = longest * (features.word_rows.shape[1] + len(features.token_rows)) + 1
    width = model.legal.shape[1]
    scores, gradient = np.zeros((2, longest, model.emissions.weights.shape[1]), np.float32)
    return GradientBuffer(
        np.zeros(max_features, np.int32),
        np.zeros(max_features, np.float32),
        np.zeros(longest + 1, np.int64),
        scores,
        gradient,
        np.zeros_like(model.legal),
        state_mask(len(model.legal) - 2, width),
        new_lattice(features.sentence_bounds, width),
        new_lattice(features.sentence_bounds, width),
    )


def train_crf(
    features: TrainingFeatures,
    rows: int,
    examples: Examples,
    settings: TrainingSettings,
    epochs: int,
    seed: int,
) -> tuple[Floats, Floats, Floats]:
    """Return the weights by feature and state, the range of each row, and the transitions."""
    model = new_parameters(rows, len(examples.labels))
    buffer = new_gradient_buffer(model, features)
    targets = CRFTargets(examples.targets, examples.soft, examples.weight)
    random = np.random.default_rng(seed)
    for epoch in track(range(epochs), "Training", epochs):
        rate = settings.rate * min(1, 2 * (epochs - epoch - 0.5) / epochs)
        order, epoch_seed = random.permutation(len(targets.soft)), int(random.integers(1 << 62))
        _epoch(model, features, targets, settings._replace(rate=rate), buffer, order, epoch_seed)
    states, width = len(model.legal) - 2, model.legal.shape[1]
    grouped = model.emissions.weights
    weights = np.zeros((rows, width), np.float32)
    weight_range = np.empty(rows, np.float32)
    _merge_groups(grouped, model.groups, states, buffer.is_state, weights, weight_range)
    return weights, weight_range, model.transitions


@inlined
def _add_groups(
    scores: Floats, t: int, groups: Floats, states: int, is_state: Floats, out: Floats
) -> None:
    for k in range(0, groups.shape[1], LANES):
        score = load(scores, t, k) * load(is_state, 0, k)
        for group in range(len(groups)):
            score += scores[t, states + group] * load(groups, group, k)
        store(out, t, k, score)


@inner_kernel
def _merge_groups(
    grouped: Floats,
    groups: Floats,
    states: int,
    is_state: Floats,
    weights: Floats,
    weight_range: Floats,
) -> None:
    for row in range(len(grouped)):
        _add_groups(grouped, row, groups, states, is_state, weights)
        above = below = splat(0)
        for k in range(0, weights.shape[1], LANES):
            above = maximum(above, load(weights, row, k))
            below = maximum(below, 0 - load(weights, row, k))
        weight_range[row] = largest(above) + largest(below)


@inner_kernel
def sentence_gradient(
    model: CRFParameters,
    features: TrainingFeatures,
    targets: CRFTargets,
    settings: TrainingSettings,
    buffer: GradientBuffer,
    sentence: int,
    dropout_seed: Hash,
) -> int:
    """Fill `buffer` with a sentence's features and gradients.

    Return the sentence's length, or 0 if its annotation allows no path.
    """
    rows, values, bounds, scores, gradient, counts, is_state, target, predicted = buffer
    first = features.sentence_bounds[sentence]
    length = features.sentence_bounds[sentence + 1] - first
    states, width = len(model.legal) - 2, model.legal.shape[1]
    soft, weight = targets.soft[sentence], targets.weight[sentence]
    state_scores = predicted.marginal  # This array is unused until the backward pass.
    # Each 64-bit hash gives eight random bytes, and one byte decides whether to drop a feature.
    random, dropped_below = dropout_seed, np.uint64(settings.dropout * 256)
    for t in range(length):
        kept = bounds[t]
        for i in range(kept, list_features(features, first + t, rows, values, kept)):
            random = mix(random, i) if (i - bounds[t]) % 8 == 0 else random >> np.uint64(8)
            rows[np.uint64(kept)] = rows[np.uint64(i)]
            values[np.uint64(kept)] = values[np.uint64(i)]
            kept += random & np.uint64(255) >= dropped_below
            prefetch(model.emissions.weights, rows[np.uint64(i)], 0)
            prefetch(model.emissions.weights, rows[np.uint64(i)], 2 * LANES)
        bounds[t + 1] = kept
        random = mix(dropout_seed, t)
    for t in range(length):
        sum_rows(model.emissions.weights, rows, values, bounds[t], bounds[t + 1], scores, t)
        _add_groups(scores, t, model.groups, states, is_state, state_scores)
        if soft:
            for k in range(0, width, LANES):
                store(target.potential, t, k, load(targets.by_state, first + t, k))
        else:
            set_potentials(target.potential, t, state_scores, t, targets.by_state, first + t)
    target_transitions = model.legal if soft else model.transitions
    if not forward(target, target_transitions, length, PRUNING_THRESHOLD * soft):
        return 0
    backward(target, target_transitions, length)
    for t in range(length):
        for k in range(0, width, LANES):
            correct = (
                load(target.marginal, t, k)
                if soft
                else load(targets.by_state, first + t, k) * (1 / CERTAIN)
            )
            store(state_scores, t, k, load(state_scores, t, k) - settings.margin * correct)
        set_potentials(predicted.potential, t, state_scores, t, is_state, 0)
    if not forward(predicted, model.transitions, length, PRUNING_THRESHOLD):
        return 0
    backward(predicted, model.transitions, length)
    count_transitions(predicted, model.transitions, length, weight, counts)
    count_transitions(target, target_transitions, length, -weight, counts)
    for t in range(length):
        for k in range(0, width, LANES):
            difference = weight * (load(predicted.marginal, t, k) - load(target.marginal, t, k))
            store(predicted.marginal, t, k, difference)
            store(gradient, t, k, difference)
        for group in range(len(model.groups)):
            summed = splat(0)
            for k in range(0, width, LANES):
                summed += load(predicted.marginal, t, k) * load(model.groups, group, k)
            gradient[t, states + group] = total(summed)
    return length


@inner_kernel
def _epoch(
    model: CRFParameters,
    features: TrainingFeatures,
    targets: CRFTargets,
    settings: TrainingSettings,
    buffer: GradientBuffer,
    order: Ints,
    seed: int,
) -> None:
    rows, values, bounds, _, gradient, counts, _, _, _ = buffer
    rate, damping, width = settings.rate, settings.damping, counts.shape[1]
    for sentence in order:
        dropout_seed = mix(np.uint64(seed), sentence)
        updated = False
        for t in range(
            sentence_gradient(model, features, targets, settings, buffer, sentence, dropout_seed)
        ):
            largest_gradient = splat(0)
            for k in range(0, gradient.shape[1], LANES):
                largest_gradient = maximum(largest_gradient, 0 - load(gradient, t, k))
            if largest(largest_gradient) > _MIN_GRADIENT * targets.weight[sentence]:
                updated = True
                for i in range(bounds[t], bounds[t + 1]):
                    prefetch(model.emissions.squares, rows[i], 0)
                    prefetch(model.emissions.squares, rows[i], 2 * LANES)
                for i in range(bounds[t], bounds[t + 1]):
                    adagrad_step(model.emissions, rows[i], gradient, t, values[i], rate, damping)
        for row in range(len(counts) if updated else 0):
            adagrad_step(model.transition_weights, row, counts, row, 1.0, rate, damping)
            for k in range(0, width, LANES):
                store(
                    model.transitions,
                    row,
                    k,
                    load(model.legal, row, k) * exp(load(model.transition_weights.weights, row, k)),
                )
                store(counts, row, k, 0)
