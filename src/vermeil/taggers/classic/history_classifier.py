"""History-based tagging (Ratnaparkhi 1996): a classifier that sees its two previous decisions.

The `maxent` and `svm` chunkers and the POS tagger use it, each with its own templates, loss and
beam width. In a template, the atoms `class[-1]` and `class[-2]` are the previous decisions. They
must come last, and in that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import inner_kernel, kernel
from vermeil.compiled.hashing import find, mix
from vermeil.compiled.simd import LANES, largest, load, maximum, padded, splat, store, total
from vermeil.corpus.tokens import Tokens
from vermeil.feedback import progress
from vermeil.taggers.adagrad import AdaGradWeights, in_steps, list_features, sum_rows, update_rows
from vermeil.taggers.decoding.lattice import set_potentials, state_mask
from vermeil.taggers.features.feature_set import FeatureSet, TrainingFeatures, attribute_values
from vermeil.taggers.features.scorer import (
    Scorer,
    WeightTable,
    WordScores,
    new_score_buffer,
    score_sentence,
)
from vermeil.taggers.features.templates import (
    PADDING,
    Columns,
    Conjunctions,
    atoms_of,
    conjunction_keys,
)
from vermeil.taggers.model_state import State, require_valid

CLASS = "class"
TOKENS_PER_STEP = 30_000  # The progress bar moves after this many.
_BEAM_MARGIN = 15.0  # A hypothesis is dropped if its score is this far below the best one.
_RATE, _DAMPING = 0.1, 0.01  # These are AdaGrad's learning rate and epsilon.
_MIN_GRADIENT = 0.005  # A token with a smaller gradient is not worth an update.
# The number of epochs is _EPOCH_SCALE / sqrt(tokens), kept within _EPOCH_RANGE.
_EPOCH_SCALE, _EPOCH_RANGE = 2000, (4, 15)


@dataclass(frozen=True, eq=False)
class HistoryClassifier:
    """A linear classifier over tokens and previous classes, decoded by beam search."""

    features: FeatureSet
    weights: Floats
    legal: Floats  # This is a transition matrix of ones and zeros.

    @classmethod
    def pruned(
        cls, features: FeatureSet, weights: Floats, legal: Floats, min_weight: float
    ) -> "HistoryClassifier":
        kept = np.maximum(weights.max(axis=1), -weights.min(axis=1)) > min_weight
        kept[0] = True
        return cls(features.subset(kept), weights[kept], legal)

    @cached_property
    def _history_templates(self) -> tuple[Ints, Ints]:
        """The token templates that read the history, and which of its two classes each reads."""
        reads = np.array(
            [
                [(CLASS, offset) in atoms_of(t) for offset in (-1, -2)]
                for t in self.features.token_templates
            ]
        ).reshape(-1, 2)
        return np.flatnonzero(reads.any(axis=1)), reads[reads.any(axis=1)]

    @cached_property
    def _weights(self) -> WeightTable:
        return WeightTable.of(self.features, self.weights)

    def decode(
        self, tokens: Tokens, columns: Columns, beam: int, softmax: bool
    ) -> tuple[Ints, Floats]:
        """Return each token's class on the best path, and its log probability or raw score."""
        features = self.features
        vocabulary = tokens.vocabulary
        (dynamic, reads) = self._history_templates
        words = WordScores.allocate(len(vocabulary), features, self._weights)
        words.add(vocabulary, 0, features, self._weights)
        undecided = {**columns, CLASS: np.uint64(0)}
        batch = features.pad_tokens(tokens, undecided, vocabulary.ids, len(vocabulary))
        atoms, seeds = features.conjunctions
        static = Conjunctions(np.delete(atoms, dynamic, axis=0), np.delete(seeds, dynamic))
        # Hash each key up to its history atoms now. The beam search adds those.
        partial = Conjunctions(
            np.where(atoms[:, :, :1] == features.column_row(CLASS), -1, atoms), seeds
        )
        values = attribute_values(words.attributes, batch)
        partial_keys = np.array(
            [conjunction_keys(values, batch.position, partial, i) for i in dynamic.tolist()]
        )
        scorer = Scorer(self._weights, static, words, batch)
        shape, width = (np.diff(tokens.sentence_bounds).max(initial=0), beam), self.legal.shape[1]
        hypotheses = _Beam(
            np.zeros(shape, np.int64),
            np.zeros(shape, np.int64),
            np.zeros(shape),
            np.zeros((2, width), np.float32),
            state_mask(len(self.legal) - 2, width),
        )
        decided, confidence = np.zeros(len(tokens), np.int64), np.zeros(len(tokens), np.float32)
        history = _History(partial_keys, reads, self.legal, softmax)
        _beam_search(scorer, history, hypotheses, decided, confidence)
        return decided, confidence

    def state(self) -> State:
        return {"features": self.features.state(), "weights": self.weights}

    @classmethod
    def restore(cls, state: State, legal: Floats, columns: Sequence[str]) -> "HistoryClassifier":
        features = FeatureSet.restore(state["features"], [*columns, CLASS])
        weights = state["weights"]
        require_valid(
            len(weights) and weights.shape == (len(features.keys), padded(len(legal) - 2))
        )
        return cls(features, weights.astype(np.float32), legal)


class _Beam(NamedTuple):
    """Each token has a row of hypotheses, best first, with a class, a parent and a score for each."""

    choice: Ints
    parent: Ints
    score: Floats
    rows: Floats  # Row 0 holds one token's potentials, and row 1 its scores.
    is_state: Floats


class _History(NamedTuple):
    """What the beam search needs to score a token, given the classes before it."""

    partial_keys: Hashes
    reads: Ints
    legal: Floats
    softmax: bool


@kernel
def _beam_search(
    scorer: Scorer, history: _History, beam: _Beam, decided: Ints, confidence: Floats
) -> None:
    bounds, buffer = scorer.batch.sentence_bounds, new_score_buffer(scorer, beam.rows.shape[1])
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        scores = buffer.scores[score_sentence(scorer, buffer, sentence) :]
        _search_sentence(scores, scorer.weights, history, first, length, beam, decided, confidence)


@inner_kernel
def _search_sentence(
    static_scores: Floats,
    weight_table: WeightTable,
    history: _History,
    first: int,
    length: int,
    hypothesis_rows: _Beam,
    decided: Ints,
    confidence: Floats,
) -> None:
    table, weights = weight_table.table, weight_table.matrix
    partial_keys, reads, legal, softmax = history
    choice, parent, score, rows, is_state = hypothesis_rows
    classes, width, beam, hypotheses = len(legal) - 2, legal.shape[1], score.shape[1], 1
    for t in range(length):
        kept = 0
        for h in range(hypotheses):
            last = np.uint64(choice[t - 1, h]) if t > 0 else PADDING
            second_last = np.uint64(choice[t - 2, parent[t - 1, h]]) if t > 1 else PADDING
            for k in range(0, width, LANES):
                store(rows, 1, k, load(static_scores, t, k))
            for template in range(len(partial_keys)):
                key = partial_keys[template, first + t]
                key = mix(key, last) if reads[template, 0] else key
                row = find(table, mix(key, second_last) if reads[template, 1] else key)
                for k in range(0, width if row >= 0 else 0, LANES):
                    store(rows, 1, k, load(rows, 1, k) + load(weights, row, k))
            path_score = score[t - 1, h] if t else 0.0
            if softmax:
                set_potentials(rows, 0, rows, 1, is_state, 0)
                mass, peak = splat(0), rows[1, 0]
                for k in range(0, width, LANES):
                    mass += load(rows, 0, k)
                for next_class in range(classes):
                    peak = max(peak, rows[1, next_class])
                path_score -= peak + np.log(total(mass))
            for next_class in range(classes):
                value = path_score + rows[1, next_class]
                if not legal[choice[t - 1, h] if t else classes, next_class]:
                    continue
                if kept and value <= (
                    score[t, kept - 1] if kept == beam else score[t, 0] - _BEAM_MARGIN
                ):
                    continue
                kept = min(kept + 1, beam)
                i = kept - 1
                while i and score[t, i - 1] < value:
                    choice[t, i] = choice[t, i - 1]
                    parent[t, i] = parent[t, i - 1]
                    score[t, i] = score[t, i - 1]
                    i -= 1
                choice[t, i], parent[t, i], score[t, i] = next_class, h, value
        hypotheses = kept
        while hypotheses > 1 and score[t, hypotheses - 1] < score[t, 0] - _BEAM_MARGIN:
            hypotheses -= 1
    h = 0
    for t in range(length - 1, -1, -1):
        decided[first + t] = choice[t, h]
        confidence[first + t] = score[t, h] - (score[t - 1, parent[t, h]] if t else 0)
        h = parent[t, h]


def train_maxent(
    features: TrainingFeatures, rows: int, classes: int, allowed: Ints, weight: Floats, seed: int
) -> Floats:
    """Train a maximum-entropy classifier by AdaGrad, and return its weights.

    Each token is an example whose history is the true classes. `allowed` is nonzero for each class
    that the annotation allows at a token, and the likelihood sums over those classes.
    """
    parameters = AdaGradWeights.zeros(rows, allowed.shape[1])
    random = np.random.default_rng(seed)
    epochs = int(np.clip(_EPOCH_SCALE / np.sqrt(len(weight)), *_EPOCH_RANGE))
    examples, width = np.flatnonzero(weight), allowed.shape[1]
    max_features = features.word_rows.shape[1] + len(features.token_rows) + 1
    listed = np.zeros(max_features, np.int32), np.zeros(max_features, np.float32)
    is_state, work = state_mask(classes, width), np.zeros((3, width), np.float32)
    with progress("Training", epochs * len(examples)) as advance:
        for _ in range(epochs):
            for part in in_steps(random.permutation(examples), TOKENS_PER_STEP, advance):
                _maxent_steps(parameters, features, is_state, allowed, weight, part, *listed, work)
    return parameters.weights


@inner_kernel
def _maxent_steps(
    parameters: AdaGradWeights,
    features: TrainingFeatures,
    is_state: Floats,
    allowed: Ints,
    weight: Floats,
    order: Ints,
    rows: Ints,
    values: Floats,
    work: Floats,
) -> None:
    # Row 0 of `work` holds the scores and later the gradient. Rows 1 and 2 hold the potentials of
    # all the classes and of the allowed ones.
    width = is_state.shape[1]
    for t in order:
        count = list_features(features, t, rows, values, 0)
        sum_rows(parameters.weights, rows, values, 0, count, work, 0)
        set_potentials(work, 1, work, 0, is_state, 0)
        set_potentials(work, 2, work, 0, allowed, t)
        all_mass, allowed_mass, largest_gradient = splat(0), splat(0), splat(0)
        for k in range(0, width, LANES):
            all_mass, allowed_mass = all_mass + load(work, 1, k), allowed_mass + load(work, 2, k)
        for k in range(0, width, LANES):
            derivative = load(work, 1, k) / total(all_mass) - load(work, 2, k) / total(allowed_mass)
            store(work, 0, k, weight[t] * derivative)
            largest_gradient = maximum(largest_gradient, 0 - derivative)
        if largest(largest_gradient) > _MIN_GRADIENT:
            update_rows(parameters, rows, values, 0, count, work, 0.0, _RATE, _DAMPING)
