"""Tagging left to right with a classifier that sees the two tags before.

`maxent`, `svm` and the POS tagger are this with their own templates, loss and beam. In a
template, `class[-1]` and `class[-2]` are the earlier decisions; they come last, in that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import kernel
from vermeil.compiled.hashing import find, mix
from vermeil.compiled.simd import LANES, load, padded, splat, store, total
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.features import FeatureSet, values_by_place
from vermeil.taggers.lattice import longest, real_states, set_potentials
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.scorer import Scorer, Weights, WordScores, new_run, score_sentence
from vermeil.taggers.templates import BEYOND, Columns, Conjunctions, atoms_of, conjunction_keys

CLASS = "class"
_HOPELESS = 15.0  # a hypothesis this far below the best, in log probability, is dropped


@dataclass(frozen=True, eq=False)
class Stepwise:
    features: FeatureSet
    weights: Floats
    legal: Floats  # a chain (see `lattice`) of ones and zeros

    @classmethod
    def pruned(
        cls, features: FeatureSet, weights: Floats, legal: Floats, smallest: float
    ) -> "Stepwise":
        matters = np.maximum(weights.max(axis=1), -weights.min(axis=1)) > smallest
        matters[0] = True
        return cls(features.keeping(matters), weights[matters], legal)

    @cached_property
    def _history(self) -> tuple[Ints, Ints]:
        """Which token templates read earlier decisions, and whether each reads the last or the one before."""
        reads = np.array(
            [
                [(CLASS, offset) in atoms_of(t) for offset in (-1, -2)]
                for t in self.features.token_templates
            ]
        ).reshape(-1, 2)
        return np.flatnonzero(reads.any(axis=1)), reads[reads.any(axis=1)]

    @cached_property
    def _weights(self) -> Weights:
        return Weights.of(self.features, self.weights)

    def decode(
        self, tokens: Tokens, columns: Columns, beam: int, softmax: bool
    ) -> tuple[Ints, Floats]:
        """Each token's class on the best legal path, and its log probability (or raw score)."""
        features, vocabulary, (dynamic, reads) = self.features, tokens.vocabulary, self._history
        words = WordScores.with_room(len(vocabulary), features, self._weights)
        words.learn(vocabulary, 0, features, self._weights)
        undecided = {**columns, CLASS: np.uint64(0)}
        layout = features.lay_out(tokens, undecided, vocabulary.ids, len(vocabulary))
        atoms, salts = features.conjunctions
        static = Conjunctions(np.delete(atoms, dynamic, axis=0), np.delete(salts, dynamic))
        # A stem is a key up to the atoms that read decisions.
        partial = Conjunctions(
            np.where(atoms[:, :, :1] == features.row_of(CLASS), -1, atoms), salts
        )
        values = values_by_place(words.attributes, layout)
        stems = np.array(
            [conjunction_keys(values, layout.place, partial, i) for i in dynamic.tolist()]
        )
        scorer = Scorer(self._weights, static, words, layout)
        return _beam_search(scorer, stems, reads, self.legal, beam, softmax)

    def state(self) -> State:
        return {"features": self.features.state(), "weights": self.weights}

    @classmethod
    def restore(cls, state: State, legal: Floats, columns: Sequence[str]) -> "Stepwise":
        features, weights = (
            FeatureSet.restore(state["features"], [*columns, CLASS]),
            state["weights"],
        )
        require_valid(
            len(weights) and weights.shape == (len(features.keys), padded(len(legal) - 2))
        )
        return cls(features, weights.astype(np.float32), legal)


@kernel
def _beam_search(
    scorer: Scorer,
    stems: Hashes,
    reads: Ints,
    legal: Floats,
    beam: int,
    softmax: bool,
) -> tuple[Ints, Floats]:
    bounds, (_, table, weights) = scorer.layout.sentence_bounds, scorer.weights
    classes, width = len(legal) - 2, legal.shape[1]
    decided, confidence = np.zeros(bounds[-1], np.int64), np.zeros(bounds[-1], np.float32)
    room = longest(bounds), beam
    # Per token and hypothesis, best first: its class, its hypothesis at the token before, its score.
    choice, parent = np.zeros(room, np.int64), np.zeros(room, np.int64)
    score = np.zeros(room)
    rows = np.zeros((2, width), np.float32)  # as potentials; as scores
    real, run = real_states(classes, width), new_run(scorer, width)
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        alive, scored = 1, score_sentence(scorer, run, sentence)
        for t in range(length):
            kept = 0
            for h in range(alive):
                last = np.uint64(choice[t - 1, h]) if t > 0 else BEYOND
                earlier = np.uint64(choice[t - 2, parent[t - 1, h]]) if t > 1 else BEYOND
                for k in range(0, width, LANES):
                    store(rows, 1, k, load(run.scores, scored + t, k))
                for template in range(len(stems)):
                    key = stems[template, first + t]
                    key = mix(key, last) if reads[template, 0] else key
                    row = find(table, mix(key, earlier) if reads[template, 1] else key)
                    for k in range(0, width if row >= 0 else 0, LANES):
                        store(rows, 1, k, load(rows, 1, k) + load(weights, row, k))
                so_far = score[t - 1, h] if t else 0.0
                if softmax:
                    set_potentials(rows, 0, rows, 1, real, 0)
                    mass, peak = splat(0), rows[1, 0]
                    for k in range(0, width, LANES):
                        mass += load(rows, 0, k)
                    for option in range(classes):
                        peak = max(peak, rows[1, option])
                    so_far -= peak + np.log(total(mass))
                for option in range(classes):
                    value = so_far + rows[1, option]
                    if not legal[choice[t - 1, h] if t else classes, option]:
                        continue
                    if kept and value <= (
                        score[t, kept - 1] if kept == beam else score[t, 0] - _HOPELESS
                    ):
                        continue
                    kept = min(kept + 1, beam)
                    i = kept - 1
                    while i and score[t, i - 1] < value:
                        choice[t, i], parent[t, i], score[t, i] = (
                            choice[t, i - 1],
                            parent[t, i - 1],
                            score[t, i - 1],
                        )
                        i -= 1
                    choice[t, i], parent[t, i], score[t, i] = option, h, value
            alive = kept
            while alive > 1 and score[t, alive - 1] < score[t, 0] - _HOPELESS:
                alive -= 1
        h = 0
        for t in range(length - 1, -1, -1):
            decided[first + t] = choice[t, h]
            confidence[first + t] = score[t, h] - (score[t - 1, parent[t, h]] if t else 0)
            h = parent[t, h]
    return decided, confidence
