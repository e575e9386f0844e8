"""The kernels against brute force over every path, and the gradient against finite differences."""

from itertools import product

import numpy as np
import pytest

from vermeil import Corpus, Document, Region, Span
from vermeil.compiled.hashing import build_table, find_all, number_keys
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.training import (
    CRFTargets,
    TrainingSettings,
    new_gradient_buffer,
    new_parameters,
    sentence_gradient,
)
from vermeil.taggers.decoding.lattice import (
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
    assert forward(lattice, transitions, length, 0.0)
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
    viterbi(lattice, transitions, length, best)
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


@pytest.mark.parametrize("asked", [None, [Region(labels=["PER"])], [Region(0, 7)]])
def test_the_gradient_is_that_of_the_likelihood_of_all_allowed_paths(asked):
    documents = [
        Document("Ada King left Leeds", [Span(0, 8, "PER")], asked=asked),
        Document("Rome", [Span(0, 4, "LOC")]),
    ]
    examples = TrainingData(Corpus.of(documents)).examples
    feature_set, features = FeatureSet.learn(["word[0]"], WordFeatures(), examples.tokens, 16, {})
    model, random = new_parameters(len(feature_set.keys), 2), np.random.default_rng(0)
    model.emissions.weights[:, :14] = random.normal(size=(len(feature_set.keys), 14))
    model.transitions[:] = model.legal * np.exp(random.normal(size=model.legal.shape))
    rows, allowed = features.word_rows[:4, 0], examples.targets[:4, :9] > 0
    assert allowed.sum() > 4 if asked else allowed.sum() == 4

    def loss(weights):
        scores = weights[:, :9] + weights[:, 9:14] @ model.groups[:, :9]
        free, bound = np.exp(scores + 1.5 * ~allowed), np.exp(scores) * allowed
        return np.log(
            all_paths(free, model.transitions)[1].sum()
            / all_paths(bound, model.transitions)[1].sum()
        )

    buffer = new_gradient_buffer(model, features)
    targets = CRFTargets(examples.targets, examples.soft, examples.weight)
    settings = TrainingSettings(rate=0.1, margin=1.5, dropout=0.0, damping=0.1)
    assert sentence_gradient(model, features, targets, settings, buffer, 0, np.uint64(0)) == 4
    weights = model.emissions.weights[rows, :14].astype(float)
    steps = 1e-4 * np.eye(weights.size).reshape(-1, *weights.shape)
    numerical = np.array([(loss(weights + step) - loss(weights - step)) / 2e-4 for step in steps])
    assert buffer.gradient[:4, :14].ravel() == pytest.approx(numerical, abs=1e-3)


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
    assert forward(lattice, transitions, length, 0.0)
    backward(lattice, transitions, length)
    np.testing.assert_allclose(lattice.marginal[:length, :count], expected, atol=1e-5)


def test_keys_are_numbered_like_a_dictionary():
    keys = np.random.default_rng(0).integers(0, 50_000, 120_000).astype(np.uint64)
    numbers, first = number_keys(keys)
    expected = {}
    assert numbers.tolist() == [expected.setdefault(key, len(expected)) for key in keys.tolist()]
    probes = np.arange(60_000, dtype=np.uint64)
    assert find_all(build_table(keys[first]), probes).tolist() == [
        expected.get(key, -1) for key in range(60_000)
    ]
