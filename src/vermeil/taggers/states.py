"""The states of a span tagger: outside, then begin, inside, end and single for each label."""

from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled import inner_kernel, kernel
from vermeil.corpus.schemes import BEGIN, END, INSIDE, OUTSIDE, SINGLE
from vermeil.taggers.lattice import Lattice, chain_of

MOST_LABELS = 500


class Found(NamedTuple):
    """Spans as token ranges (`last` exclusive)."""

    first: Ints
    last: Ints
    label: Ints
    score: Floats


@kernel
def new_found(tokens: int, least: float) -> Found:
    """Room for all the spans whose probability exceeds `least`. Untouched memory costs nothing."""
    room = int(tokens / least) + 1
    return Found(
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.float32),
    )


@kernel
def finished(found: Found, count: int, overlapping: bool) -> Found:
    n = count if overlapping else _keep_best_of_overlapping(found, count)
    first, last, label, score = found
    return Found(first[:n].copy(), last[:n].copy(), label[:n].copy(), score[:n].copy())


def state_of(role: Ints, label: Ints) -> Ints:
    return np.where(role == OUTSIDE, 0, 4 * label + role)


def roles_and_labels(labels: int) -> tuple[Ints, Ints]:
    """The role and the label of each state."""
    states = np.arange(-1, 4 * labels)
    return np.where(states < 0, OUTSIDE, states % 4 + 1), states // 4


def legal_chain(role: Ints, label: Ints) -> Floats:
    """1 where a state may follow another, start a sentence or end one; otherwise 0."""
    is_open, continues = np.isin(role, (BEGIN, INSIDE)), np.isin(role, (INSIDE, END))
    legal = np.where(is_open[:, None], continues & (label == label[:, None]), ~continues)
    return chain_of(legal, ~continues, ~is_open)


@inner_kernel
def probable_spans(
    lattice: Lattice,
    chain: Floats,
    length: int,
    least: float,
    offset: int,
    found: Found,
    count: int,
) -> int:
    """Append the spans whose probability exceeds `least`, after `backward`, and return the new count.

    They come in order of their first token, and at most `1 / least` start at any one.
    """
    potential, alpha, beta, marginal, live, live_count = lattice
    for first in range(length):
        if marginal[first, 0] > 1 - least:  # outside leaves too little for any other state
            continue
        for n in range(live_count[first]):
            state = np.int64(live[first, n])
            label, role = (state - 1) >> 2, ((state - 1) & 3) + 1
            if state == 0 or marginal[first, state] <= least or role in (INSIDE, END):
                continue
            inside, end = 4 * label + INSIDE, 4 * label + END
            so_far, last = alpha[first, state], first + 1
            while True:
                if role == SINGLE:
                    probability = marginal[first, state]
                else:
                    last += 1
                    closing = so_far * chain[state, end] * potential[last - 1, end]
                    probability = closing * beta[last - 1, end] if alpha[last - 1, end] > 0 else 0
                if probability > least and count < len(found.first):
                    found.first[count], found.last[count] = offset + first, offset + last
                    found.label[count], found.score[count] = label, min(probability, 1)
                    count += 1
                if role == SINGLE or last >= length or alpha[last - 1, inside] == 0:
                    break
                so_far *= chain[state, inside] * potential[last - 1, inside]
                state = inside
                if so_far * beta[last - 1, inside] <= least:
                    break
    return count


@inner_kernel
def _keep_best_of_overlapping(found: Found, count: int) -> int:
    """Of spans that overlap their neighbour, keep the more probable. Returns the new count."""
    first, last, label, score = found
    kept = 0
    for i in range(count):
        if kept and first[i] < last[kept - 1]:
            if score[i] <= score[kept - 1]:
                continue
            kept -= 1
        first[kept], last[kept], label[kept], score[kept] = first[i], last[i], label[i], score[i]
        kept += 1
    return kept
