"""Finds each span's counterpart in another layer over the same documents."""

from enum import IntEnum

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable


class MatchKind(IntEnum):
    """What another layer has in the place of a span. The first kind that applies counts."""

    EXACT = 0
    LABEL = 1  # the same offsets with another label
    BOUNDARY = 2  # an overlapping span with the same label
    BOTH = 3  # an overlapping span with another label
    NOTHING = 4


def find_identical(
    documents: Corpus, spans: SpanTable, others: SpanTable, same_label: bool = True
) -> Ints:
    """Return a row of `others` with the same offsets as each span, or -1."""
    if not (len(spans) and len(others)):
        return np.full(len(spans), -1)
    tables = (others, spans)
    start = np.concatenate([documents.base[table.doc] + table.start for table in tables])
    length = np.concatenate([table.end - table.start for table in tables])
    rank = np.cumsum(np.bincount(length) > 0)  # numbers the lengths in use, to keep keys small
    keys = start * (rank[-1] + 1) + rank[length]
    if same_label:
        keys = keys * len(others.labels) + np.concatenate([table.label for table in tables])
    known, wanted = keys[: len(others)], keys[len(others) :]
    order = np.argsort(known, kind="stable")
    found = order[np.minimum(np.searchsorted(known[order], wanted), len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


def find_overlapping(
    documents: Corpus, spans: SpanTable, others: SpanTable, same_label: bool = False
) -> Ints:
    """Return a row of `others` that shares a character with each span, or -1."""
    if not len(others):
        return np.full(len(spans), -1)

    def shifted_positions(table: SpanTable) -> tuple[Ints, Ints]:
        start, end = documents.positions(table)
        # Each label gets its own copy of the text, so that different labels cannot overlap.
        shift = table.label * documents.base[-1] if same_label else 0
        return start + shift, end + shift

    (start, end), (other_start, other_end) = shifted_positions(spans), shifted_positions(others)
    order = np.argsort(other_start, kind="stable")
    reach = np.maximum.accumulate(other_end[order])
    first = np.minimum(np.searchsorted(reach, start, side="right"), len(order) - 1)
    return np.where((reach[first] > start) & (other_start[order[first]] < end), order[first], -1)


def match_spans(
    documents: Corpus, spans: SpanTable, others: SpanTable, owner: Ints | None = None
) -> tuple[Ints, Ints]:
    """Return each span's `MatchKind`, and the row of `others` that gave it (-1 for `NOTHING`).

    A row that one span matches exactly explains no other span of the same `owner`, so an inner
    phrase that is lacking counts as missed, not as confused with the outer one.
    """
    kinds, partner = _best_matches(documents, spans, others)
    owner = np.zeros(len(spans), np.int64) if owner is None else owner
    exact, claim = kinds == MatchKind.EXACT, owner * len(others) + partner
    conflicting = ~exact & (partner >= 0) & np.isin(claim, claim[exact])
    for one in np.unique(owner[conflicting]).tolist():
        rows = conflicting & (owner == one)
        free = np.delete(np.arange(len(others)), partner[exact & (owner == one)])
        kinds[rows], found = _best_matches(documents, spans[rows], others[free])
        partner[rows] = np.append(free, -1)[found]
    return kinds, partner


def _best_matches(documents: Corpus, spans: SpanTable, others: SpanTable) -> tuple[Ints, Ints]:
    kinds, partner = np.full(len(spans), MatchKind.NOTHING), np.full(len(spans), -1)
    left = np.arange(len(spans))
    for kind, search, same_label in (
        (MatchKind.EXACT, find_identical, True),
        (MatchKind.LABEL, find_identical, False),
        (MatchKind.BOUNDARY, find_overlapping, True),
        (MatchKind.BOTH, find_overlapping, False),
    ):
        found = search(documents, spans[left], others, same_label)
        kinds[left[found >= 0]], partner[left] = kind, found
        left = left[found < 0]
    return kinds, partner
