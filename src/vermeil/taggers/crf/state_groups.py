"""Scores the BIOES states from weights that groups of states share.

A *grouped* weight row has four columns for roles: any token of a span, its first token, its last,
and a span of one token. Then it has a column for each label. A state's score is the sum of its
groups' columns, and outside scores 0. So an example of `B-PER` also teaches `S-PER` and `B-LOC`,
and a label adds one weight to a row where its states would add four.
"""

import numpy as np

from vermeil.arrays import Floats
from vermeil.compiled import inlined
from vermeil.compiled.simd import LANES, Lanes, load, padded, splat, store
from vermeil.corpus.schemes import BEGIN, END, INSIDE, SINGLE

ROLE_COLUMNS = 4
LABEL_SCALE = 1.5  # A label's column counts for more, so that AdaGrad learns it as fast as roles.
# Vector `j` of states starts with the single state of label `2j - 1`. The four states of label `2j`
# follow, and then three of the next. These rows mark the lanes of each group, roles first.
_MEMBERS = np.array(
    [
        [1, 1, 1, 1, 1, 1, 1, 1],
        [1, 1, 0, 0, 1, 1, 0, 0],
        [1, 0, 0, 1, 1, 0, 0, 1],
        [1, 0, 0, 0, 1, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 0, 0],
        [0, 1, 1, 1, 1, 0, 0, 0],
        [0, 0, 0, 0, 0, 1, 1, 1],
    ],
    np.float32,
)
_MEMBERS[ROLE_COLUMNS:] *= LABEL_SCALE
_IN_SPAN = np.array([[0, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1]], np.float32)


def grouped_width(labels: int) -> int:
    return padded(ROLE_COLUMNS + labels)


@inlined
def role_scores(grouped: Floats, row: int) -> Lanes:
    """Return the share of the role columns in a vector of states, which is the same in each."""
    sums, roles = grouped[np.uint64(row)], splat(0)
    for i in range(ROLE_COLUMNS):
        roles += sums[i] * load(_MEMBERS, i, 0)
    return roles


@inlined
def score_states(grouped: Floats, row: int, scores: Floats, t: int) -> None:
    """Set `scores[t]` to each state's score under `grouped[row]`. Its padding is undefined."""
    sums, roles = grouped[np.uint64(row)], role_scores(grouped, row)
    for j in range(scores.shape[1] // LANES):
        score = roles
        for i in range(3):
            column = min(ROLE_COLUMNS + 2 * j - 1 + i, len(sums) - 1)
            score += sums[np.uint64(column)] * load(_MEMBERS, ROLE_COLUMNS + i, 0)
        store(scores, t, j * LANES, score * load(_IN_SPAN, j > 0, 0))


@inlined
def score_row(rows: Floats, row: int, state_columns: int, scores: Floats, t: int) -> None:
    """Like `score_states`, where the states' own columns follow if `state_columns` is not 0."""
    score_states(rows, row, scores, t)
    for k in range(0, scores.shape[1] if state_columns else 0, LANES):
        store(scores, t, k, load(scores, t, k) + load(rows, row, state_columns + k))


@inlined
def group_gradient(by_state: Floats, labels: int, grouped: Floats) -> None:
    """Turn a gradient with respect to the states' scores into one for a grouped row."""
    in_span = first = last = single = np.float32(0)
    for label in range(labels):
        own = by_state[4 * label :]
        total = own[BEGIN] + own[INSIDE] + own[END] + own[SINGLE]
        grouped[ROLE_COLUMNS + label] = LABEL_SCALE * total
        in_span, single = in_span + total, single + own[SINGLE]
        first, last = first + own[BEGIN], last + own[END]
    grouped[0], grouped[1], grouped[2], grouped[3] = in_span, first + single, last + single, single
