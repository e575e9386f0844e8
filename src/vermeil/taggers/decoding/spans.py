"""The BIOES states of a span tagger, and the decoder from state potentials to spans.

State 0 is outside. Each label then has four states, whose roles are begin, inside, end and single.
A span's probability is the total probability of the paths that contain it, which is computed by the
constrained forward-backward algorithm (Culotta and McCallum 2004).
"""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import inner_kernel, kernel
from vermeil.compiled.simd import LANES, load, padded, store
from vermeil.corpus.schemes import BEGIN, END, INSIDE, OUTSIDE, SINGLE
from vermeil.taggers.decoding.lattice import (
    PRUNING_THRESHOLD,
    Lattice,
    backward,
    forward,
    new_lattice,
    transition_matrix,
)

MAX_LABELS = 500  # The transition matrix grows with the square of the number of labels.

_NO_MARGINALS = np.zeros((0, LANES), np.float32)


class TokenSpans(NamedTuple):
    """Spans as parallel arrays. Span `i` covers tokens `first[i]` to `last[i]`, exclusive."""

    first: Ints
    last: Ints
    label: Ints
    score: Floats

    @classmethod
    def allocate(cls, size: int) -> "TokenSpans":
        indices = np.empty((3, size), np.int64)
        return cls(indices[0], indices[1], indices[2], np.empty(size, np.float32))

    def head(self, count: int) -> "TokenSpans":
        """Return the first `count` spans. Only the labels are copied, since results keep them."""
        first, last, label, score = self
        return TokenSpans(first[:count], last[:count], label[:count].copy(), score[:count])


class DecoderOutput(NamedTuple):
    """The arrays that `decode_sentence` fills for a batch of sentences."""

    min_probability: float
    spans: TokenSpans
    span_count: Ints  # Its one element is the number of spans so far.
    marginals: Floats  # This has no rows unless marginals are wanted.

    @classmethod
    def allocate(
        cls, tokens: int, labels: int, min_probability: float, with_marginals: bool
    ) -> "DecoderOutput":
        # At most 1 / min_probability spans start at one token. Untouched memory costs nothing.
        spans = TokenSpans.allocate(int(tokens / min_probability) + 1)
        marginals = _NO_MARGINALS
        if with_marginals:
            marginals = np.zeros((tokens, padded(state_count(labels))), np.float32)
        return cls(float(min_probability), spans, np.zeros(1, np.int64), marginals)


def state_count(labels: int) -> int:
    return 1 + 4 * labels


def state_of(role: Ints, label: Ints) -> Ints:
    return np.where(role == OUTSIDE, 0, 4 * label + role)


def roles_and_labels(labels: int) -> tuple[Ints, Ints]:
    """Return the role and the label number of each state. Outside has the label -1."""
    states = np.arange(-1, 4 * labels)
    return np.where(states < 0, OUTSIDE, states % 4 + 1), states // 4


def legal_transitions(role: Ints, label: Ints) -> Floats:
    """Return a transition matrix with 1 for each transition that BIOES allows, and otherwise 0."""
    is_open, continues = np.isin(role, (BEGIN, INSIDE)), np.isin(role, (INSIDE, END))
    legal = np.where(is_open[:, None], continues & (label == label[:, None]), ~continues)
    return transition_matrix(legal, ~continues, ~is_open)


def start_probabilities(marginals: Floats) -> Floats:
    """Return the probability that a span starts, for each token and label.

    Summed over a sentence, these are the expected numbers of its spans.
    """
    return marginals[:, BEGIN::4] + marginals[:, SINGLE::4]


@inner_kernel
def decode_sentence(
    lattice: Lattice, transitions: Floats, first: int, length: int, output: DecoderOutput
) -> None:
    """Add the spans and marginals of the sentence that starts at token `first` to `output`.

    The caller fills `lattice.potential`. Decoding one sentence at a time lets it compute the
    potentials as it goes, so that they never leave the processor's cache.
    """
    if not forward(lattice, transitions, length, PRUNING_THRESHOLD, 0):
        return
    backward(lattice, transitions, length)
    output.span_count[0] = _append_spans(
        lattice,
        transitions,
        length,
        output.min_probability,
        first,
        output.spans,
        output.span_count[0],
    )
    for t in range(length if len(output.marginals) else 0):
        for k in range(0, transitions.shape[1], LANES):
            store(output.marginals, first + t, k, load(lattice.marginal, t, k))


@kernel
def decode_potentials(
    potentials: Floats, bounds: Ints, transitions: Floats, output: DecoderOutput
) -> None:
    """Decode all the sentences that `bounds` delimit, from potentials for each token and state."""
    lattice = new_lattice(bounds, transitions.shape[1])
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        for t in range(length):
            for state in range(potentials.shape[1]):
                lattice.potential[t, state] = potentials[first + t, state]
        decode_sentence(lattice, transitions, first, length, output)


@inner_kernel
def _append_spans(
    lattice: Lattice,
    transitions: Floats,
    length: int,
    min_probability: float,
    offset: int,
    spans: TokenSpans,
    count: int,
) -> int:
    """Append the probable spans in the order of their first tokens, and return the new count."""
    potential, alpha, beta, marginal, active, active_count = lattice
    for first in range(length):
        if marginal[first, 0] > 1 - min_probability:  # No other state can be probable enough.
            continue
        for n in range(active_count[first]):
            state = np.int64(active[first, n])
            label, role = (state - 1) >> 2, ((state - 1) & 3) + 1
            if state == 0 or marginal[first, state] <= min_probability or role in (INSIDE, END):
                continue
            inside, end = 4 * label + INSIDE, 4 * label + END
            prefix_weight, last = alpha[first, state], first + 1
            while True:
                if role == SINGLE:
                    probability = marginal[first, state]
                else:
                    last += 1
                    closing = prefix_weight * transitions[state, end] * potential[last - 1, end]
                    probability = closing * beta[last - 1, end] if alpha[last - 1, end] > 0 else 0
                if probability > min_probability and count < len(spans.first):
                    spans.first[count], spans.last[count] = offset + first, offset + last
                    spans.label[count], spans.score[count] = label, min(probability, 1)
                    count += 1
                if role == SINGLE or last >= length or alpha[last - 1, inside] == 0:
                    break
                prefix_weight *= transitions[state, inside] * potential[last - 1, inside]
                state = inside
                if prefix_weight * beta[last - 1, inside] <= min_probability:
                    break
    return count


@kernel
def drop_overlaps(first: Ints, last: Ints, label: Ints, score: Floats, count: int) -> int:
    """Keep the more probable of any two neighbours among the first `count` spans that overlap.

    This works in place, and returns the new count. It takes the columns of `TokenSpans`, because
    Numba is slow to dispatch on a named tuple.
    """
    kept = 0
    for i in range(count):
        if kept and first[i] < last[kept - 1]:
            if score[i] <= score[kept - 1]:
                continue
            kept -= 1
        first[kept], last[kept], label[kept], score[kept] = first[i], last[i], label[i], score[i]
        kept += 1
    return kept
