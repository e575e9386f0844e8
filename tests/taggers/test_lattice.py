"""The kernels against brute force over every path, and the gradient against finite differences."""

from itertools import product

import numpy as np
import pytest

from vermeil import Corpus, Document, Region, Span
from vermeil.compiled.hashing import build_table, find_all, number_keys
from vermeil.corpus.schemes import BEGIN, END, SINGLE
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.training import (
    CRFTargets,
    TrainingSettings,
    new_gradient_buffer,
    new_parameters,
    train_on,
)
from vermeil.taggers.crf.weights import prune
from vermeil.taggers.decoding.lattice import (
    PRUNING_THRESHOLD,
    BestPaths,
    backward,
    count_transitions,
    forward,
    new_lattice,
    viterbi,
)
from vermeil.taggers.decoding.spans import (
    DecoderOutput,
    decode_potentials,
    legal_transitions,
    roles_and_labels,
)
from vermeil.taggers.features.feature_set import FeatureSet
from vermeil.taggers.features.word_features import WordFeatures


def all_paths(potential, transitions):
    count, length = len(transitions) - 2, len(potential)
    paths = np.array(list(product(range(count), repeat=length)))
    transitions = transitions.astype(float)
    weight = (
        transitions[-2, paths[:, 0]]
        * transitions[-1, paths[:, -1]]
        * potential[np.arange(length), paths].prod(axis=1)
    )
    return paths, weight * transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)


@pytest.mark.parametrize("length", [1, 2, 4])
def test_every_pass_agrees_with_brute_force(length):
    random = np.random.default_rng(length)
    legal = legal_transitions(*roles_and_labels(2))
    transitions = (legal * np.exp(random.normal(size=legal.shape))).astype(np.float32)
    potential = np.exp(2 * random.normal(size=(length, 9)))
    paths, weight = all_paths(potential, transitions)
    probability = weight / weight.sum()

    lattice = new_lattice(np.array([0, length]), transitions.shape[1])
    lattice.potential[:length, :9] = potential
    assert forward(lattice, transitions, length, 0.0, 0)
    backward(lattice, transitions, length)
    marginals = [np.bincount(paths[:, t], probability, 9) for t in range(length)]
    assert lattice.marginal[:length, :9] == pytest.approx(np.array(marginals), abs=1e-5)

    counts, expected = np.zeros_like(transitions), np.zeros(transitions.shape)
    count_transitions(lattice, transitions, length, np.float32(1), counts)
    edged = np.column_stack([np.full(len(paths), -2), paths])
    np.add.at(expected, (edged[:, :-1], paths), probability[:, None])
    np.add.at(expected[-1], paths[:, -1], probability)
    assert counts == pytest.approx(expected, abs=1e-5)

    best = np.zeros(length, np.int64)
    viterbi(lattice, transitions, length, BestPaths.like(lattice), best)
    assert best.tolist() == paths[weight.argmax()].tolist()

    output = DecoderOutput.allocate(length, 2, 0.02, with_marginals=True)
    decode_potentials(potential.astype(np.float32), np.array([0, length]), transitions, output)
    assert output.marginals[:, :9] == pytest.approx(np.array(marginals), abs=1e-4)
    found = output.spans.head(output.span_count[0])
    spans = {}
    for first, last, label in product(range(length), range(length + 1), range(2)):
        if first < last:
            roles = [4] if last - first == 1 else [1, *[2] * (last - first - 2), 3]
            spans[first, last, label] = probability[
                (paths[:, first:last] == 4 * label + np.array(roles)).all(axis=1)
            ].sum()
    reported = {(a, b, label): score for a, b, label, score in zip(*found, strict=True)}
    assert reported == pytest.approx({span: p for span, p in spans.items() if p > 0.02}, abs=1e-5)


def group_members(labels):
    """Return each state's weight in the four role columns and the label columns."""
    role, label = roles_and_labels(labels)
    roles = [role > 0, np.isin(role, (BEGIN, SINGLE)), np.isin(role, (END, SINGLE)), role == SINGLE]
    return np.array([*roles, *(1.5 * (label == i) for i in range(labels))])


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("asked", [None, [Region(labels=["PER"])], [Region(0, 7)]])
def test_the_gradient_is_that_of_the_likelihood_of_all_allowed_paths(asked, grouped):
    documents = [
        Document("Ada King left Leeds", [Span(0, 8, "PER")], asked=asked),
        Document("Rome", [Span(0, 4, "LOC")]),
    ]
    examples = TrainingData(Corpus.of(documents)).examples
    feature_set, features = FeatureSet.learn(["word[0]"], WordFeatures(), examples.tokens, 24, {})
    model, random = new_parameters(len(feature_set.keys), 2, grouped), np.random.default_rng(0)
    members = np.zeros((model.emissions.weights.shape[1], 9))
    members[:6] = group_members(2)
    members[8:17] = np.eye(9)[: len(members) - 8]
    model.emissions.weights[:] = random.normal(0, 0.5, model.emissions.weights.shape)
    model.emissions.weights[:] *= members.any(axis=1)
    model.transition_weights.weights[:] = random.normal(size=model.legal.shape)
    model.transitions[:] = model.legal * np.exp(model.transition_weights.weights)
    rows, allowed = features.word_rows[:4, 0], np.eye(9, dtype=bool)[examples.state[:4]]
    uncertain = examples.target_row[:4] >= 0
    allowed[uncertain] = examples.targets[examples.target_row[:4][uncertain], :9]
    assert allowed.sum() > 4 if asked else allowed.sum() == 4

    def parameters():
        chain = model.transition_weights.weights[model.legal > 0]
        return np.append(model.emissions.weights[rows], chain).astype(float)

    def loss(values):
        weights, chain = np.split(values, [4 * len(members)])
        scores, transitions = weights.reshape(4, -1) @ members, model.legal.astype(float)
        transitions[model.legal > 0] = np.exp(chain)
        free, bound = np.exp(scores + 1.5 * ~allowed), np.exp(scores) * allowed
        return np.log(
            all_paths(free, transitions)[1].sum() / all_paths(bound, transitions)[1].sum()
        )

    # With so much damping, AdaGrad's first step is the gradient itself.
    settings, before = (
        TrainingSettings(rate=1e4, margin=1.5, dropout=0.0, damping=1e8),
        parameters(),
    )
    buffer = new_gradient_buffer(model, features)
    train_on(model, features, CRFTargets.of(examples), settings, buffer, np.array([0]), 0)
    for direction in random.normal(size=(5, len(before))):
        slope = (loss(before + 1e-4 * direction) - loss(before - 1e-4 * direction)) / 2e-4
        assert (before - parameters()) @ direction == pytest.approx(slope, abs=5e-3)


@pytest.mark.parametrize("labels", [1, 4, 5, 12, 13])
def test_a_state_scores_the_sum_of_its_groups(labels):
    members, model = group_members(labels), new_parameters(3, labels, grouped=False)
    weights = np.random.default_rng(0).normal(size=model.emissions.weights.shape).astype(np.float32)
    states = members.shape[1]
    merged = prune(weights.copy(), labels, grouped=False, scale=1.0)[1]
    own = weights[:, model.state_columns :][:, :states]
    expected = weights[:, : len(members)] @ members + own
    np.testing.assert_allclose(merged[:, :states], expected, atol=1e-5)


def test_states_that_are_skipped_as_improbable_change_no_marginal():
    random, length, count = np.random.default_rng(0), 30, 121
    legal = legal_transitions(*roles_and_labels(30))
    transitions = (legal * np.exp(random.normal(0, 0.5, legal.shape))).astype(np.float32)
    potential = np.exp(random.normal(size=(length, count)))
    potential[2::3, 1:] *= np.logspace(-10, -1, 10)[:, None]
    marginals = []
    for threshold in (0.0, PRUNING_THRESHOLD):
        lattice = new_lattice(np.array([0, length]), transitions.shape[1])
        lattice.potential[:length, :count] = potential
        assert forward(lattice, transitions, length, threshold, 0)
        backward(lattice, transitions, length)
        marginals.append(lattice.marginal)
    np.testing.assert_allclose(*marginals, atol=2e-3)


@pytest.mark.parametrize("labels", [1, 4, 7, 13])
def test_marginals_over_many_states_are_those_of_plain_matrix_products(labels):
    random, length, count = np.random.default_rng(labels), 12, 1 + 4 * labels
    legal = legal_transitions(*roles_and_labels(labels))
    transitions = (legal * np.exp(random.normal(size=legal.shape))).astype(np.float32)
    potential = np.exp(2 * random.normal(size=(length, count)))
    potential[5, 1:] = 0  # The backward pass takes a short cut at a token with one state.
    steps, (start, end) = transitions[:count, :count].astype(float), transitions[count:, :count]
    alpha, beta = [start * potential[0]], [end]
    for t in range(1, length):
        alpha.append(alpha[-1] @ steps * potential[t])
        beta.insert(0, steps @ (potential[-t] * beta[0]))
    expected = np.multiply(alpha, beta) / (alpha[-1] @ end)

    lattice = new_lattice(np.array([0, length]), transitions.shape[1])
    lattice.potential[:length, :count] = potential
    assert forward(lattice, transitions, length, 0.0, 0)
    backward(lattice, transitions, length)
    np.testing.assert_allclose(lattice.marginal[:length, :count], expected, atol=1e-5)


def test_sampled_states_are_few_and_estimate_the_marginals_of_each_role():
    random, length, count = np.random.default_rng(0), 4, 401
    transitions, estimates = legal_transitions(*roles_and_labels(100)), []
    lattice = new_lattice(np.array([0, length]), transitions.shape[1])
    potential = np.append(100, np.tile([3.0, 20, 30, 1], 100))
    for sample in (0, *[32] * 200):
        lattice.potential[:length, :count] = potential * random.uniform(0.99, 1.01, (length, count))
        assert forward(lattice, transitions, length, 0.0, sample)
        backward(lattice, transitions, length)
        estimates.append(lattice.marginal[:length, 1:count].reshape(length, -1, 4).sum(axis=1))
        assert lattice.active_count.max() <= (sample + 1 if sample else count)
    np.testing.assert_allclose(np.mean(estimates[1:], axis=0), estimates[0], atol=0.03)


def test_keys_are_numbered_like_a_dictionary():
    keys = np.random.default_rng(0).integers(0, 50_000, 120_000).astype(np.uint64)
    numbers, first = number_keys(keys)
    expected = {}
    assert numbers.tolist() == [expected.setdefault(key, len(expected)) for key in keys.tolist()]
    probes = np.arange(60_000, dtype=np.uint64)
    assert find_all(build_table(keys[first]), probes).tolist() == [
        expected.get(key, -1) for key in range(60_000)
    ]
