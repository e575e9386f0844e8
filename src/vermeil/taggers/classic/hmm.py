"""A hidden Markov model chunker like LingPipe's (Carpenter 2007), and its emission model."""

from typing import NamedTuple, Self

import numpy as np

from vermeil.arrays import Floats, Hashes, Ints
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.hashing import SEED, Hash, build_table, find, mix, number_keys
from vermeil.corpus import schemes
from vermeil.corpus.schemes import BEGIN, END, INSIDE, OUTSIDE, SINGLE
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError
from vermeil.feedback import progress
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.decoding.lattice import (
    BestPaths,
    Lattice,
    backward,
    forward,
    new_lattice,
    set_potentials,
    state_mask,
    transition_matrix,
    viterbi,
)
from vermeil.taggers.decoding.spans import TokenSpans, roles_and_labels, state_count
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.training_data import TrainingData

NGRAM_ORDER = 6
_INTERPOLATION = float(NGRAM_ORDER)  # Each distinct continuation adds this much back-off mass.
_ALPHABET_SIZE = 256  # The shortest context backs off to a uniform choice among this many.
_WORD_BOUNDARY = 0x110000  # This is one past the last code point, so it is no character.
_PRUNING_THRESHOLD = 1e-12  # Emissions differ by many orders of magnitude, so prune little.
_TRANSITION_PSEUDOCOUNT = 0.1
_AFTER, _BEFORE, _BETWEEN = range(3)  # An outside token is after, before or between chunks.


class HMMChunker(TokenTagger):
    """A first-order HMM over BIOES states, in which each state emits words by a character model.

    The state of an outside token tells whether it follows a chunk, precedes one or lies between
    two, and gives that chunk's label. A span's score is the lowest posterior probability of its
    tokens' states. Training only counts, so `seed` has no effect.

    Example:
        >>> chunker = vermeil.train("gold.conll", tagger="hmm")
        >>> spans = chunker("The protein may bind the receptor.")
    """

    name = "hmm"
    transitions_: Floats
    emissions_: "CharacterModels"
    _table: Hashes

    @progress("Counting")
    def fit(self, data: TrainingData) -> Self:
        self._record_training_data(data)
        examples = data.examples
        tokens, bounds = examples.tokens, examples.tokens.sentence_bounds
        # Counting needs every state, so partly annotated sentences cannot be used.
        complete = np.logical_and.reduceat(examples.is_known, bounds[:-1])
        if not complete.any():
            cause = "the hmm needs sentences that were judged for every label, and there are none"
            remedy = "Use the crf, which learns from partial annotation."
            raise InputError.at(tokens.corpus.name, None, cause, remedy)
        weight = np.repeat(examples.weight * complete, np.diff(bounds))
        state = _with_outside_states(examples.state, tokens.opens, len(self.labels))
        legal = _legal_transitions(len(self.labels))
        counts = _TRANSITION_PSEUDOCOUNT * legal[:-1, : len(legal) - 2].astype(np.float64)
        np.add.at(counts, (np.where(tokens.opens, -1, np.roll(state, 1)), state), weight)
        seen_last = np.bincount(state[bounds[1:] - 1], weight[bounds[1:] - 1], len(legal) - 2)
        ends = seen_last + _TRANSITION_PSEUDOCOUNT * legal[-1, : len(seen_last)]
        leaving = counts.sum(axis=1) + np.append(ends, 0)
        self.transitions_ = transition_matrix(
            counts[:-1] / leaving[:-1, None], counts[-1] / leaving[-1], ends / leaving[:-1]
        )
        used = weight > 0
        counted = Tokens(tokens.corpus, tokens.start[used], tokens.end[used], tokens.opens[used])
        self.emissions_ = CharacterModels.fit(counted, state[used], weight[used])
        self._table = build_table(self.emissions_.keys)
        return self

    def find_token_spans(self, tokens: Tokens) -> TokenSpans:
        states, width = len(self.transitions_) - 2, self.transitions_.shape[1]
        scores = self.emissions_.log_probabilities(self._table, tokens, states, width)
        lattice = new_lattice(tokens.sentence_bounds, width)
        path, posterior = np.zeros(len(tokens), np.int64), np.zeros(len(tokens), np.float32)
        words, bounds = tokens.vocabulary.ids, tokens.sentence_bounds
        is_state, best_paths = state_mask(states, width), BestPaths.like(lattice)
        _decode(
            scores, words, bounds, self.transitions_, is_state, lattice, best_paths, path, posterior
        )
        role, label = _roles_and_labels(len(self.labels))
        first, last, label = schemes.decode(role[path], label[path], tokens.opens)
        lowest = np.minimum.reduceat(
            np.append(posterior, 0), np.column_stack([first, last]).ravel()
        )[::2]
        return TokenSpans(first, last, label, np.minimum(lowest, 1))

    def state(self) -> State:
        return {
            **super().state(),
            "chain": self.transitions_,
            "spelling": self.emissions_._asdict(),
        }

    def _load_state(self, state: State) -> None:
        self.transitions_ = state["chain"].astype(np.float32)
        self.emissions_ = CharacterModels.restore(state["spelling"])
        require_valid(
            np.array_equal(self.transitions_ > 0, _legal_transitions(len(self.labels)) > 0)
        )
        self._table = build_table(self.emissions_.keys)


def _roles_and_labels(labels: int) -> tuple[Ints, Ints]:
    """Describe the BIOES states, followed by three outside states for each label."""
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
    return np.where(
        (state == 0) & (neighbour >= 0), state_count(labels) + 3 * neighbour + kind, state
    )


def _legal_transitions(labels: int) -> Floats:
    role, label = _roles_and_labels(labels)
    kind = np.append([-1] * state_count(labels), np.tile(np.arange(3), labels))
    same = label == label[:, None]
    starts, continues = np.isin(role, (BEGIN, SINGLE)), np.isin(role, (INSIDE, END))
    is_open, has_closed = np.isin(role, (BEGIN, INSIDE)), np.isin(role, (END, SINGLE))
    is_plain = (role == OUTSIDE) & (kind < 0)
    legal = np.select(
        [is_open[:, None], has_closed[:, None], np.isin(kind, (_BEFORE, _BETWEEN))[:, None]],
        [continues & same, starts | (kind == _BETWEEN) | ((kind == _AFTER) & same), starts & same],
        is_plain | (kind == _BEFORE),
    )
    return transition_matrix(
        legal, starts | is_plain | (kind == _BEFORE), has_closed | is_plain | (kind == _AFTER)
    )


@inner_kernel
def _decode(
    scores: Floats,
    word: Ints,
    bounds: Ints,
    transitions: Floats,
    is_state: Floats,
    lattice: Lattice,
    best_paths: BestPaths,
    path: Ints,
    posterior: Floats,
) -> None:
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        for t in range(length):
            set_potentials(lattice.potential, t, scores, word[first + t], is_state, 0)
        if forward(lattice, transitions, length, _PRUNING_THRESHOLD, 0):
            backward(lattice, transitions, length)
            viterbi(lattice, transitions, length, best_paths, path[first:])
            for t in range(length):
                posterior[first + t] = lattice.marginal[t, path[first + t]]


class CharacterModels(NamedTuple):
    """A character n-gram model for each state, with Witten-Bell (1991) interpolation.

    A key stands for a state and a context, or for those and the next character (an event).
    """

    keys: Hashes
    counts: Floats
    continuations: Floats  # The number of different characters that followed each context.

    @classmethod
    def fit(cls, tokens: Tokens, state: Ints, weight: Floats) -> "CharacterModels":
        words = tokens.vocabulary
        pairs, first = number_keys((words.ids * (state.max() + 1) + state).astype(np.uint64))
        word = words.ids[first]
        contexts, events, owner = _ngrams(
            tokens.corpus.codes, words.start[word], words.end[word], state[first]
        )
        all_keys = np.concatenate([contexts, events])
        ids, first = number_keys(all_keys)
        counts = np.bincount(ids, np.tile(np.bincount(pairs, weight)[owner], 2))
        new_events = first[first >= len(contexts)] - len(contexts)
        continuations = np.bincount(ids[new_events], minlength=len(first))
        return cls(all_keys[first], counts.astype(np.float32), continuations.astype(np.float32))

    def log_probabilities(self, table: Hashes, tokens: Tokens, states: int, width: int) -> Floats:
        """Score each word type in each state. `table` must be `build_table(self.keys)`."""
        words = tokens.vocabulary
        return _log_probabilities(
            self, table, tokens.corpus.codes, words.start, words.end, states, width
        )

    @classmethod
    def restore(cls, state: State) -> "CharacterModels":
        models = cls(
            state["keys"].astype(np.uint64),
            state["counts"].astype(np.float32),
            state["continuations"].astype(np.float32),
        )
        require_valid(all(column.shape == (len(models.keys),) for column in models))
        return models


@inlined
def _character(codes: Ints, start: int, end: int, i: int) -> int:
    return int(codes[i]) if start <= i < end else _WORD_BOUNDARY


@inlined
def _event(context: Hash, character: int) -> Hash:
    return mix(~context, character)


@kernel
def _ngrams(codes: Ints, starts: Ints, ends: Ints, states: Ints) -> tuple[Hashes, Hashes, Ints]:
    size = 0
    for word in range(len(starts)):
        size += NGRAM_ORDER * (ends[word] - starts[word] + 1)
    contexts = np.empty(size, np.uint64)
    events = np.empty(size, np.uint64)
    owner = np.empty(size, np.int64)
    count = 0
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        for i in range(start, end + 1):
            context = mix(SEED, states[word])
            for back in range(1, min(NGRAM_ORDER, i - start + 2) + 1):
                contexts[count], owner[count] = context, word
                events[count] = _event(context, _character(codes, start, end, i))
                count += 1
                context = mix(context, _character(codes, start, end, i - back))
    return contexts[:count], events[:count], owner[:count]


@kernel
def _log_probabilities(
    models: CharacterModels,
    table: Hashes,
    codes: Ints,
    starts: Ints,
    ends: Ints,
    states: int,
    width: int,
) -> Floats:
    scores = np.zeros((len(starts), width), np.float32)
    for state in range(states):
        for word in range(len(starts)):
            start, end = starts[word], ends[word]
            for i in range(start, end + 1):
                context, probability = mix(SEED, state), 1 / _ALPHABET_SIZE
                for back in range(1, min(NGRAM_ORDER, i - start + 2) + 1):
                    context_row = find(table, context)
                    if context_row < 0:
                        break
                    event = find(table, _event(context, _character(codes, start, end, i)))
                    backoff_mass = _INTERPOLATION * models.continuations[context_row]
                    count = models.counts[event] if event >= 0 else 0
                    probability = (count + backoff_mass * probability) / (
                        models.counts[context_row] + backoff_mass
                    )
                    context = mix(context, _character(codes, start, end, i - back))
                scores[word, state] += np.log(probability)
    return scores
