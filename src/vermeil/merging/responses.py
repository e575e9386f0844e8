"""How each annotator responded at each candidate span: with which label and boundaries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, run_bounds
from vermeil.compiled import kernel
from vermeil.corpus.span_array import SpanArray

EXACT, SHORTER, LONGER, PIECES, CROSSING, SILENT = range(6)


@dataclass(frozen=True, eq=False)
class Responses:
    """One row for each candidate and each annotator who was asked about it, in that order."""

    candidates: SpanArray
    candidate: Ints
    annotator: Ints
    boundary: Ints  # how the annotator's marks lie over the candidate: EXACT, SHORTER, ...
    given_label: Ints  # the label of the mark that overlaps it most
    explained: Floats  # how many marks the candidate accounts for; part of one that sticks out
    covered: Floats  # the share of the candidate that is marked

    @cached_property
    def label(self) -> Ints:
        return self.candidates.label[self.candidate]

    @cached_property
    def responded(self) -> Bools:
        return self.boundary != SILENT

    @cached_property
    def agrees(self) -> Bools:
        return (self.boundary == EXACT) & (self.given_label == self.label)

    @property
    def subject(self) -> Ints:
        """The label that was given or, for a miss, the candidate's.

        A response is weighted by this label, so that it has the same weight for all the
        candidates that compete to explain it.
        """
        return np.where(self.responded, self.given_label, self.label)

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.candidate, values, len(self.candidates))

    def matrix(self, column: Ints, columns: int, values: Floats) -> sparse.csr_array:
        """Return a row for each candidate, with each response's value in its `column`."""
        bounds = run_bounds(np.bincount(self.candidate, minlength=len(self.candidates)))
        shape = (len(self.candidates), columns)
        table = sparse.csr_array(
            (values.astype(np.float32), column.astype(np.int32), bounds), shape
        )
        table.eliminate_zeros()
        return table


def collect_responses(candidates: SpanArray, marks: SpanArray, asked: SpanArray) -> Responses:
    """Compare sorted candidates with sorted marks, of which no two by one annotator overlap."""
    candidate, annotator = asked.asked_annotators(candidates)
    bounds = run_bounds(np.bincount(candidate, minlength=len(candidates)))
    first = np.searchsorted(np.maximum.accumulate(marks.end), candidates.start, side="right")
    found = _compare(
        candidates.start, candidates.end, bounds, annotator, first,
        marks.start, marks.end, marks.label, marks.annotator,
    )  # fmt: skip
    return Responses(candidates, candidate, annotator, *found)


@kernel
def _compare(
    start: Ints,
    end: Ints,
    bounds: Ints,
    annotator: Ints,
    first_mark: Ints,
    mark_start: Ints,
    mark_end: Ints,
    mark_label: Ints,
    mark_annotator: Ints,
) -> tuple[Ints, Ints, Floats, Floats]:
    rows = len(annotator)
    boundary, given_label = np.full(rows, SILENT, np.int8), np.zeros(rows, np.int32)
    explained, covered = np.zeros(rows, np.float32), np.zeros(rows, np.float32)
    for c in range(len(start)):
        for m in range(first_mark[c], len(mark_start)):
            if mark_start[m] >= end[c]:
                break
            shared = min(end[c], mark_end[m]) - max(start[c], mark_start[m])
            if shared <= 0:
                continue
            row, beyond = bounds[c], bounds[c + 1]
            while beyond - row > 1:
                middle = (row + beyond) // 2
                if annotator[middle] <= mark_annotator[m]:
                    row = middle
                else:
                    beyond = middle
            if row == beyond or annotator[row] != mark_annotator[m]:
                continue
            own, whole = shared / (mark_end[m] - mark_start[m]), shared / (end[c] - start[c])
            if boundary[row] != SILENT:
                boundary[row] = PIECES
            elif own == 1:
                boundary[row] = EXACT if whole == 1 else SHORTER
            else:
                boundary[row] = LONGER if whole == 1 else CROSSING
            if whole > covered[row]:
                given_label[row] = mark_label[m]
            explained[row] += own
            covered[row] += whole
    return boundary, given_label, explained, covered
