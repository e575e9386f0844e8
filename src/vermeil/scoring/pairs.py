"""The pairs of annotators who share a document, and sums over what each pair has in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vermeil.arrays import Floats, Ints
from vermeil.corpus.layers import AlignedLayers

SparseMatrix = Any  # with a row for each annotator

_DENSE_SPEED_UP = 50  # A dense product does about this many multiplications for one sparse one.


@dataclass(frozen=True, eq=False)
class AnnotatorPairs:
    """The sorted pairs, in each of which `first` is the lower number."""

    first: Ints
    second: Ints
    annotators: int
    shared_documents: int

    @classmethod
    def of(cls, layers: AlignedLayers) -> "AnnotatorPairs":
        docs = [layers.answered_documents(i) for i in range(len(layers.annotators))]
        cells = (np.repeat(np.arange(len(docs)), [len(own) for own in docs]), np.concatenate(docs))
        saw = sparse.csr_array((np.ones(len(cells[0])), cells), (len(docs), len(layers.documents)))
        first, second = (side.astype(np.int64) for side in sparse.triu(saw @ saw.T, 1).coords)
        order = np.lexsort((second, first))
        return cls(first[order], second[order], len(docs), int((saw.sum(0) > 1).sum()))

    def __len__(self) -> int:
        return len(self.first)

    def products(self, left: SparseMatrix, right: SparseMatrix) -> Floats:
        """Return the dot products of each pair's rows, with shape (2, pairs).

        In row 0 the first annotator is taken from `left`, and in row 1 the second is.
        """
        work = np.prod([np.bincount(m.indices, minlength=m.shape[1]) for m in (left, right)], 0)
        used = np.flatnonzero(work)
        if self.annotators**2 * len(used) < _DENSE_SPEED_UP * work.sum():
            table = left[:, used].toarray() @ right[:, used].toarray().T
        else:
            table = (left @ right.T).sorted_indices()
        return np.stack([table[self.first, self.second], table[self.second, self.first]])

    def by_annotator(self, values: Floats) -> Floats:
        """Sum the pairs' rows of `values` for each annotator."""
        totals = np.zeros((self.annotators, values.shape[1]), values.dtype)
        for side in (self.first, self.second):
            np.add.at(totals, side, values)
        return totals
