"""A hidden Markov model chunker in the manner of LingPipe's."""

from typing import Self

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import kernel
from vermeil.compiled.hashing import build_table
from vermeil.corpus import schemes
from vermeil.corpus.schemes import BEGIN, END, INSIDE, OUTSIDE, SINGLE
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.examples import TrainingData
from vermeil.taggers.lattice import (
    Lattice,
    backward,
    chain_of,
    forward,
    new_lattice,
    real_states,
    set_potentials,
    viterbi,
)
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.spelling_model import SpellingModels
from vermeil.taggers.states import Found, roles_and_labels

_FLOOR = 1e-12
_UNSEEN_TRANSITION = 0.1
_AFTER, _BEFORE, _BETWEEN = range(3)  # what an outside token is to its neighbouring chunks


class HMM(TokenTagger):
    """First order, over begin, middle, end and whole states for each label. An outside token's
    state tells which chunk it follows, precedes, or (lying between two) precedes directly after
    another. Each state spells its words with a character 6-gram model; POS tags are not used.

    A span's score is the lowest posterior probability among its tokens' states.
    """

    name = "hmm"
    chain_: Floats
    spelling_: SpellingModels
    _table: Hashes

    def fit(self, data: TrainingData) -> Self:
        self.labels, self.conventions = data.labels, data.conventions
        examples = data.examples
        tokens, bounds = examples.tokens, examples.tokens.sentence_bounds
        # Counting needs every state, so a sentence with a label unasked cannot be used.
        complete = np.logical_and.reduceat(examples.is_known, bounds[:-1])
        if not complete.any():
            cause = "the hmm needs sentences that were judged for every label, and there are none"
            raise InputError.at(
                tokens.corpus.name,
                None,
                cause,
                "Use the crf, which learns from partial annotation.",
            )
        weight = np.repeat(examples.weight * complete, np.diff(bounds))
        state, legal = (
            _with_outside_states(examples.state, tokens.opens, len(self.labels)),
            _legal(len(self.labels)),
        )
        counts = _UNSEEN_TRANSITION * legal[:-1, : len(legal) - 2].astype(np.float64)
        np.add.at(counts, (np.where(tokens.opens, -1, np.roll(state, 1)), state), weight)
        seen_last = np.bincount(state[bounds[1:] - 1], weight[bounds[1:] - 1], len(legal) - 2)
        ends = seen_last + _UNSEEN_TRANSITION * legal[-1, : len(seen_last)]
        leaving = counts.sum(axis=1) + np.append(ends, 0)
        self.chain_ = chain_of(
            counts[:-1] / leaving[:-1, None], counts[-1] / leaving[-1], ends / leaving[:-1]
        )
        used = weight > 0
        counted = Tokens(tokens.corpus, tokens.start[used], tokens.end[used], tokens.opens[used])
        self.spelling_ = SpellingModels.fit(counted, state[used], weight[used])
        self._table = build_table(self.spelling_.keys)
        return self

    def find_in(self, tokens: Tokens) -> Found:
        states, width = len(self.chain_) - 2, self.chain_.shape[1]
        scores = self.spelling_.log_probabilities(self._table, tokens, states, width)
        lattice = new_lattice(tokens.sentence_bounds, width)
        path, posterior = _decode(
            scores, tokens.vocabulary.ids, tokens.sentence_bounds, self.chain_, lattice
        )
        role, label = _roles_and_labels(len(self.labels))
        first, last, label = schemes.decode(role[path], label[path], tokens.opens)
        lowest = np.minimum.reduceat(
            np.append(posterior, 0), np.column_stack([first, last]).ravel()
        )[::2]
        return Found(first, last, label, np.minimum(lowest, 1))

    def state(self) -> State:
        return {**super().state(), "chain": self.chain_, "spelling": self.spelling_._asdict()}

    def _restore_learnt(self, state: State) -> None:
        self.chain_, self.spelling_ = (
            state["chain"].astype(np.float32),
            SpellingModels.restore(state["spelling"]),
        )
        require_valid(np.array_equal(self.chain_ > 0, _legal(len(self.labels)) > 0))
        self._table = build_table(self.spelling_.keys)


def _roles_and_labels(labels: int) -> tuple[Ints, Ints]:
    """The usual states, then three outside states per label."""
    role, label = roles_and_labels(labels)
    return np.append(role, [OUTSIDE] * 3 * labels), np.append(
        label, np.repeat(np.arange(labels), 3)
    )


def _with_outside_states(state: Ints, opens: np.ndarray, labels: int) -> Ints:
    label = (state - 1) // 4
    previous = np.where(opens, -1, np.roll(label, 1))
    following = np.where(np.roll(opens, -1), -1, np.roll(label, -1))
    kind = np.where(following < 0, _AFTER, np.where(previous < 0, _BEFORE, _BETWEEN))
    neighbour = np.where(following < 0, previous, following)
    return np.where((state == 0) & (neighbour >= 0), 1 + 4 * labels + 3 * neighbour + kind, state)


def _legal(labels: int) -> Floats:
    role, label = _roles_and_labels(labels)
    kind = np.append([-1] * (1 + 4 * labels), np.tile(np.arange(3), labels))
    same = label == label[:, None]
    starts, continues = np.isin(role, (BEGIN, SINGLE)), np.isin(role, (INSIDE, END))
    is_open, has_closed = np.isin(role, (BEGIN, INSIDE)), np.isin(role, (END, SINGLE))
    is_plain = (role == OUTSIDE) & (kind < 0)
    legal = np.select(
        [is_open[:, None], has_closed[:, None], np.isin(kind, (_BEFORE, _BETWEEN))[:, None]],
        [continues & same, starts | (kind == _BETWEEN) | ((kind == _AFTER) & same), starts & same],
        is_plain | (kind == _BEFORE),
    )
    return chain_of(
        legal, starts | is_plain | (kind == _BEFORE), has_closed | is_plain | (kind == _AFTER)
    )


@kernel
def _decode(
    scores: Floats, word: Ints, bounds: Ints, chain: Floats, lattice: Lattice
) -> tuple[Ints, Floats]:
    path, posterior = np.zeros(len(word), np.int64), np.zeros(len(word), np.float32)
    real = real_states(len(chain) - 2, chain.shape[1])
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        for t in range(length):
            set_potentials(lattice.potential, t, scores, word[first + t], real, 0)
        if forward(lattice, chain, length, _FLOOR):
            backward(lattice, chain, length)
            viterbi(lattice, chain, length, path[first:])
            for t in range(length):
                posterior[first + t] = lattice.marginal[t, path[first + t]]
    return path, posterior
