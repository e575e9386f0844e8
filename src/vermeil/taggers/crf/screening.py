"""Finds the stretches of a sentence that can hold a probable span, so the lattice skips the rest.

Turning a span's tokens to outside gives another path, so a span's probability is at most
`odds / (1 + odds)`, where `odds` is the largest ratio between the weights of two such paths. Taking
the best label at each token bounds those odds for all spans at once, in a few additions a token.
A token that only negligible spans cover is outside, and the text on its two sides is independent.
"""

import math
from typing import Any

import numpy as np

from vermeil.arrays import Floats
from vermeil.compiled import inlined, inner_kernel
from vermeil.compiled.simd import LANES, largest, load, maximum, padded, splat, store
from vermeil.corpus.schemes import BEGIN, END, INSIDE, SINGLE
from vermeil.taggers.crf.state_groups import LABEL_SCALE, ROLE_COLUMNS, role_scores
from vermeil.taggers.decoding import lattice
from vermeil.taggers.decoding.spans import DecoderOutput

_NEGLIGIBLE_LOG_ODDS = math.log(2e-4)  # With this, a score moves by less than its last decimal.
_IMPOSSIBLE: Any = np.float32(-np.inf)
# The columns of a row of working memory. At first, column i is for role i, modulo 4.
_TO_CLOSE, _COVERING = 4, 5


def transition_gains(transitions: Floats, grouped: bool) -> Floats:
    """Return the most that transitions add to a span's log odds, for each column of the scores.

    It is minus infinity for a column that stands for neither a label nor a state of one.
    """
    states = len(transitions) - 2
    with np.errstate(divide="ignore"):
        logs = np.log(transitions[:, :states])
    incoming = logs[: lattice.END]
    outgoing = np.column_stack([logs[:states], logs[lattice.END]])
    before_outside, after_outside = incoming[:, 0] > -np.inf, outgoing[0] > -np.inf
    entering = (incoming[before_outside] - incoming[before_outside, :1]).max(axis=0)
    leaving = (outgoing[:, after_outside] - outgoing[0, after_outside]).max(axis=1)
    continuing = incoming.max(axis=0) - logs[0, 0]
    # Only a span's first state can be entered from outside, and only its last can be left.
    gain = np.where(entering > -np.inf, entering, continuing) + np.nan_to_num(leaving, neginf=0)
    if grouped:
        first, gain = ROLE_COLUMNS, gain[1:].reshape(-1, 4).max(axis=1) / LABEL_SCALE
    else:
        first, gain = 1, gain[1:]
    gains = np.full((1, padded(first + len(gain))), _IMPOSSIBLE)
    gains[0, first : first + len(gain)] = gain
    return gains


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # `max` also tests for NaN.


@inner_kernel
def bound_log_odds(scores: Floats, grouped: bool, length: int, gains: Floats, odds: Floats) -> None:
    """Bound the spans that cover each token of a sentence. `odds` is `LANES` wide."""
    for t in range(length):
        best = splat(_IMPOSSIBLE)
        for k in range(0, scores.shape[1], LANES):
            best = maximum(load(scores, t, k) + load(gains, 0, k), best)
        if grouped:
            store(odds, t, 0, role_scores(scores, t) + LABEL_SCALE * largest(best))
        else:
            store(odds, t, 0, best - scores[t, 0])
    to_close = _IMPOSSIBLE  # The best way to end a span that is open after this token.
    for t in range(length - 1, -1, -1):
        own = odds[np.uint64(t)]
        for role in range(4):
            own[role] = _larger(own[role], own[role + 4])
        own[_TO_CLOSE], to_close = to_close, _larger(own[END], own[INSIDE] + to_close)
    opened = _IMPOSSIBLE  # The best span that is open before this token.
    for t in range(length):
        own = odds[np.uint64(t)]
        ending = _larger(own[SINGLE % 4], opened + own[END])
        opened = _larger(own[BEGIN], opened + own[INSIDE])
        own[_COVERING] = _larger(ending, opened + own[_TO_CLOSE])


@inlined
def next_stretch(odds: Floats, start: int, length: int, output: DecoderOutput) -> tuple[int, int]:
    """Return the next range of tokens to decode from `start` on, which is empty if there is none.

    It has an outside token or an end of the sentence on each side. Call `bound_log_odds` first.
    """
    if len(output.marginals):
        return start, length
    min_odds = output.min_probability / max(1 - output.min_probability, 1e-9)
    t, min_log_odds = start, np.float32(math.log(min_odds))
    while t < length and odds[np.uint64(t), _COVERING] <= min_log_odds:
        t += 1
    if t == length:
        return t, t
    first = last = t
    negligible = min(_NEGLIGIBLE_LOG_ODDS, min_log_odds)
    while first > 0 and odds[np.uint64(first), _COVERING] > negligible:
        first -= 1
    while last < length - 1 and odds[np.uint64(last), _COVERING] > negligible:
        last += 1
    return first, last + 1
