"""What each annotator did at each span that might be true."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, bounds_of
from vermeil.compiled import kernel
from vermeil.merging.stretches import Stretches

EXACT, SHORTER, LONGER, PIECES, CROSSING, SILENT = range(6)


@dataclass(frozen=True, eq=False)
class Responses:
    """One row for each candidate and each annotator who was asked about it, in that order."""

    candidates: Stretches
    candidate: Ints
    annotator: Ints
    fit: Ints  # how the annotator's marks lie over the candidate
    said: Ints  # the label of the mark that overlaps it most
    explained: Floats  # how many marks the candidate accounts for; part of one that sticks out
    covered: Floats  # the share of the candidate that is marked

    @cached_property
    def label(self) -> Ints:
        return self.candidates.label[self.candidate]

    @cached_property
    def spoke(self) -> Bools:
        return self.fit != SILENT

    @cached_property
    def agrees(self) -> Bools:
        return (self.fit == EXACT) & (self.said == self.label)

    @property
    def subject(self) -> Ints:
        """The label that was said or, after silence, withheld. A response is weighed by this, so
        that it weighs the same for all the candidates that compete to explain it."""
        return np.where(self.spoke, self.said, self.label)

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.candidate, values, len(self.candidates))

    def matrix(self, column: Ints, columns: int, values: Floats) -> sparse.csr_array:
        """A row per candidate, with each response's value in its `column`."""
        bounds = bounds_of(np.bincount(self.candidate, minlength=len(self.candidates)))
        shape = (len(self.candidates), columns)
        table = sparse.csr_array(
            (values.astype(np.float32), column.astype(np.int32), bounds), shape
        )
        table.eliminate_zeros()
        return table


def responses_to(candidates: Stretches, marks: Stretches, asked: Stretches) -> Responses:
    """`candidates` and `marks` are sorted, and no annotator's marks overlap."""
    candidate, annotator = asked.judges_of(candidates)
    bounds = bounds_of(np.bincount(candidate, minlength=len(candidates)))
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
    fit, said = np.full(rows, SILENT, np.int8), np.zeros(rows, np.int32)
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
            if fit[row] != SILENT:
                fit[row] = PIECES
            elif own == 1:
                fit[row] = EXACT if whole == 1 else SHORTER
            else:
                fit[row] = LONGER if whole == 1 else CROSSING
            if whole > covered[row]:
                said[row] = mark_label[m]
            explained[row] += own
            covered[row] += whole
    return fit, said, explained, covered
