"""Trains a linear-chain CRF by stochastic gradient descent with AdaGrad.

The loss is the softmax-margin (Gimpel and Smith 2010), which is the likelihood with a cost added to
wrong states. Where the annotation is partial, the likelihood sums over every path that it allows
(Tsuboi et al. 2008). Feature dropout makes the model learn from spelling and context as well as
from the word itself.

Most tokens are soon learnt. A token that was right by a wide margin when it was last scored is
usually *fixed* to its state, which spares the reading of its features.
"""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.compiled import inlined, inner_kernel
from vermeil.compiled.hashing import mix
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
)
from vermeil.feedback import progress
from vermeil.taggers.adagrad import (
    AdaGradWeights,
    adagrad_step,
    in_steps,
    list_features,
    sum_rows,
    update_rows,
)
from vermeil.taggers.crf.state_groups import group_gradient, grouped_width, score_row
from vermeil.taggers.decoding.lattice import (
    END,
    START,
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
_MIN_COLUMN_GRADIENT = 0.001  # Nor are eight columns of its rows, if theirs are all smaller.
_PRUNING_THRESHOLD = 1e-4  # A gradient needs less precision than a span's score does.
_SAMPLED_STATES = 32  # Beyond this many plausible states at a token, the gradient is estimated.
_SAMPLED_TARGET_STATES = 128  # The annotation may need an improbable state, so more are kept.
_MAX_FIXED_ERROR = 0.002  # A token may be fixed if its other states had less probability than this.
_FIXED_SHARE = 0.8  # Such a token is fixed in this share of the epochs.
_SENTENCES_PER_STEP = 2048  # The progress bar moves after this many.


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
    """The fields of `Examples` that the kernels read, and how well each token is learnt."""

    state: Ints
    row: Ints
    by_state: Ints
    soft: Bools
    weight: Floats
    error: Floats  # The probability of a token's other states, when it was last scored.

    @classmethod
    def of(cls, examples: Examples) -> "CRFTargets":
        error = np.ones(len(examples.state), np.float32)
        given = examples.state, examples.target_row, examples.targets
        return cls(*given, examples.soft, examples.weight, error)


class CRFParameters(NamedTuple):
    """The weights during training.

    An emission row is a grouped row, as in `state_groups`. A column for each state may follow.
    """

    emissions: AdaGradWeights
    state_columns: int  # The column of state 0, or 0 if the states have no columns.
    transition_weights: AdaGradWeights
    legal: Floats
    transitions: Floats  # This is kept equal to `legal * exp(transition_weights)`.


class Sentence(NamedTuple):
    """The tokens of the current sentence, where a run of fixed outside tokens counts as one."""

    tokens: Ints
    fixed: Bools
    bounds: Ints  # These divide the features among the tokens.
    rows: Ints
    values: Floats


class GradientBuffer(NamedTuple):
    """Working memory for the gradient of one sentence."""

    sentence: Sentence
    summed: Floats  # One emission row, for a token's scores or its gradient.
    counts: Floats  # The gradient of the transitions since their last update.
    is_state: Floats
    target: Lattice  # The paths that the annotation allows.
    predicted: Lattice  # All the paths.


def weight_columns(labels: int, grouped: bool) -> int:
    return grouped_width(labels) + (0 if grouped else padded(state_count(labels)))


def new_parameters(rows: int, labels: int, grouped: bool) -> CRFParameters:
    legal = legal_transitions(*roles_and_labels(labels))
    return CRFParameters(
        AdaGradWeights.zeros(rows, weight_columns(labels, grouped)),
        0 if grouped else grouped_width(labels),
        AdaGradWeights.zeros(*legal.shape),
        legal,
        legal.copy(),
    )


def new_gradient_buffer(model: CRFParameters, features: TrainingFeatures) -> GradientBuffer:
    longest = int(np.diff(features.sentence_bounds).max())
    max_features = longest * (features.word_rows.shape[1] + len(features.token_rows)) + 1
    width = model.legal.shape[1]
    sentence = Sentence(
        np.zeros(longest, np.int64),
        np.zeros(longest, bool),
        np.zeros(longest + 1, np.int64),
        np.zeros(max_features, np.int32),
        np.zeros(max_features, np.float32),
    )
    return GradientBuffer(
        sentence,
        np.zeros((1, model.emissions.weights.shape[1]), np.float32),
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
    grouped: bool,
) -> tuple[Floats, Floats]:
    """Return the emission rows and the transitions. Unless `grouped`, states get columns too."""
    model = new_parameters(rows, len(examples.labels), grouped)
    buffer, targets = new_gradient_buffer(model, features), CRFTargets.of(examples)
    random, sentences = np.random.default_rng(seed), len(examples.soft)
    with progress("Training", epochs * sentences) as advance:
        for epoch in range(epochs):
            rate = settings.rate * min(1, 2 * (epochs - epoch - 0.5) / epochs)
            decayed = TrainingSettings(*map(float, settings._replace(rate=rate)))
            order, epoch_seed = random.permutation(sentences), int(random.integers(1 << 62))
            for part in in_steps(order, _SENTENCES_PER_STEP, advance):
                train_on(model, features, targets, decayed, buffer, part, epoch_seed)
    return model.emissions.weights, model.transitions


@inner_kernel
def _read_sentence(
    features: TrainingFeatures,
    number: int,
    state: Ints,
    error: Floats,
    dropout: float,
    seed: int,
    weights: Floats,
    sentence: Sentence,
) -> int:
    """Fill `sentence` with the features that dropout leaves, and return its length."""
    tokens, fixed, bounds, rows, values = sentence
    length, in_run, dropped_below = 0, False, np.uint64(dropout * 256)
    for token in range(features.sentence_bounds[number], features.sentence_bounds[number + 1]):
        # Each 64-bit hash gives eight random bytes, and one byte makes one decision.
        random = mix(mix(np.uint64(seed), token), 0)
        is_fixed = (error[token] < _MAX_FIXED_ERROR) & (
            random >> np.uint64(56) < _FIXED_SHARE * 256
        )
        was_in_run, in_run = in_run, is_fixed & (state[token] == 0)
        if in_run & was_in_run:
            continue
        first = kept = bounds[length]
        for i in range(
            first, first if is_fixed else list_features(features, token, rows, values, first)
        ):
            random = mix(random, i) if (i - first) % 8 == 0 else random >> np.uint64(8)
            row = rows[np.uint64(i)]
            rows[np.uint64(kept)], values[np.uint64(kept)] = row, values[np.uint64(i)]
            kept += random & np.uint64(255) >= dropped_below
            prefetch(weights, row, 0)
        tokens[length], fixed[length], bounds[length + 1] = token, is_fixed, kept
        length += 1
    return length


@inner_kernel
def train_on(
    model: CRFParameters,
    features: TrainingFeatures,
    targets: CRFTargets,
    settings: TrainingSettings,
    buffer: GradientBuffer,
    order: Ints,
    seed: int,
) -> None:
    """Take a gradient step on each of the sentences in `order`."""
    emissions, state_columns, transition_weights, legal, transitions = model
    state, target_row, by_state, is_soft, weights, error = targets
    sentence, summed, counts, is_state, target, predicted = buffer
    tokens, fixed, bounds, rows, values = sentence
    rate, margin, dropout, damping = settings
    scores, wanted = predicted.beta, target.marginal  # `beta` is unused until the backward pass.
    states, width, updates = len(legal) - 2, legal.shape[1], 0
    for number in order:
        soft, weight, certain = is_soft[number], weights[number], True
        length = _read_sentence(
            features, number, state, error, dropout, seed, emissions.weights, sentence
        )

        for t in range(length):
            if not fixed[t]:
                sum_rows(emissions.weights, rows, values, bounds[t], bounds[t + 1], summed, 0)
                score_row(summed, 0, state_columns, scores, t)
            row = target_row[tokens[t]]
            if fixed[t] or row < 0:
                _set_certain(target.potential, t, state[tokens[t]])
                _set_certain(wanted, t, state[tokens[t]])
                continue
            certain = False
            if soft:
                for k in range(0, width, LANES):
                    store(target.potential, t, k, load(by_state, row, k))
            else:
                set_potentials(target.potential, t, scores, t, by_state, row)
        target_transitions = legal if soft else transitions
        if not certain:
            threshold = _PRUNING_THRESHOLD * soft
            if not forward(target, target_transitions, length, threshold, _SAMPLED_TARGET_STATES):
                continue
            backward(target, target_transitions, length)

        for t in range(length):
            if fixed[t]:
                _set_certain(predicted.potential, t, state[tokens[t]])
                continue
            row = target_row[tokens[t]]
            for k in range(0, width, LANES):
                correct = load(wanted, t, k)
                if row >= 0 and not soft:
                    correct = load(by_state, row, k) * (1 / CERTAIN)
                store(scores, t, k, load(scores, t, k) - margin * correct)
            set_potentials(predicted.potential, t, scores, t, is_state, 0)
        if not forward(predicted, transitions, length, _PRUNING_THRESHOLD, _SAMPLED_STATES):
            continue
        backward(predicted, transitions, length)

        count_transitions(predicted, transitions, length, weight, counts)
        if certain:
            _count_path(state, tokens, length, -weight, counts)
        else:
            count_transitions(target, target_transitions, length, -weight, counts)
        for t in range(length):
            if fixed[t]:
                continue
            token, gradient = tokens[t], predicted.marginal
            error[token] = 1 - min(wanted[t, state[token]], gradient[t, state[token]])
            shortfall = splat(0)
            for k in range(0, width, LANES):
                difference = load(gradient, t, k) - load(wanted, t, k)
                shortfall = maximum(shortfall, 0 - difference)
                store(gradient, t, k, weight * difference)
            if largest(shortfall) > _MIN_GRADIENT:
                updates += 1
                group_gradient(gradient[t], states // 4, summed[0])
                for k in range(0, width if state_columns else 0, LANES):
                    store(summed, 0, state_columns + k, load(gradient, t, k))
                first, last, least = bounds[t], bounds[t + 1], _MIN_COLUMN_GRADIENT * weight
                update_rows(emissions, rows, values, first, last, summed, least, rate, damping)

        # The matrix grows with the square of the states, so a larger one is updated less often.
        if 2 * updates > states:
            _update_transitions(transition_weights, counts, legal, rate, damping, transitions)
            updates = 0
    _update_transitions(transition_weights, counts, legal, rate, damping, transitions)


@inlined
def _set_certain(matrix: Floats, t: int, state: int) -> None:
    for k in range(0, matrix.shape[1], LANES):
        store(matrix, t, k, 0)
    matrix[t, state] = 1


@inlined
def _count_path(state: Ints, tokens: Ints, length: int, weight: float, counts: Floats) -> None:
    previous = len(counts) + START
    for t in range(length):
        counts[previous, state[tokens[t]]] += weight
        previous = state[tokens[t]]
    counts[END, previous] += weight


@inner_kernel
def _update_transitions(
    parameters: AdaGradWeights,
    counts: Floats,
    legal: Floats,
    rate: float,
    damping: float,
    transitions: Floats,
) -> None:
    for row in range(len(counts)):
        for k in range(0, counts.shape[1], LANES):
            weight = adagrad_step(parameters, row, k, load(counts, row, k), rate, damping)
            store(transitions, row, k, load(legal, row, k) * exp(weight))
            store(counts, row, k, 0)
