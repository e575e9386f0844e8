"""The pairs of annotators who share a document, and sums over what each pair has in common."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vermeil.arrays import Floats, Ints
from vermeil.corpus.layers import AlignedLayers

SparseMatrix = Any  # with a row for each annotator

_DENSE_SPEED_UP = 50  # A dense product does about this many multiplications for one sparse one.
_MIN_DENSE_WORK = 1_000_000  # Fewer multiplications than this are quick either way.


def row_products(left: SparseMatrix, right: SparseMatrix) -> sparse.csr_array:
    """Return `left @ right.T`, with sorted indices.

    Where a crowd all judged the same text, the rows have most columns in common, and a dense product
    is much quicker.
    """
    left, right = sparse.csc_array(left), sparse.csc_array(right)
    work = np.diff(left.indptr).astype(np.int64) * np.diff(right.indptr)
    used = np.flatnonzero(work)
    dense_work = left.shape[0] * right.shape[0] * len(used)
    if work.sum() > max(_MIN_DENSE_WORK, dense_work / _DENSE_SPEED_UP):
        return sparse.csr_array(left[:, used].toarray() @ right[:, used].toarray().T)
    return sparse.csr_array(left @ right.T).sorted_indices()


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
        first, second = (
            side.astype(np.int64) for side in sparse.triu(row_products(saw, saw), 1).coords
        )
        order = np.lexsort((second, first))
        return cls(first[order], second[order], len(docs), int((saw.sum(0) > 1).sum()))

    def __len__(self) -> int:
        return len(self.first)

    def products(self, left: SparseMatrix, right: SparseMatrix) -> Floats:
        """Return the dot products of each pair's rows, with shape (2, pairs).

        In row 0 the first annotator is taken from `left`, and in row 1 the second is.
        """
        table = row_products(left, right)
        return np.stack([table[self.first, self.second], table[self.second, self.first]])

    def by_annotator(self, values: Floats) -> Floats:
        """Sum the pairs' rows of `values` for each annotator."""
        totals = np.zeros((self.annotators, values.shape[1]), values.dtype)
        for side in (self.first, self.second):
            np.add.at(totals, side, values)
        return totals
