"""Dependence between annotators: who repeats whom, and who covers other ground."""

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints
from vermeil.merging.responses import LONGER, Responses
from vermeil.scoring.pairs import row_products

_INDEPENDENT_SIMILARITY, _COPY_SIMILARITY = 0.62, 0.85  # between these, a pair is partly a copy
_ENCLOSING_CREDIT = 0.6  # how far a longer span with the same label confirms a mark
_CHANCE_CONFIRMATION = 0.4  # an annotator that is confirmed no more often than this may be guessing
_RANDOM_WEIGHT = 0.1  # the vote of an annotator who marks at random
_COVERAGE_PRIOR_SPANS = 20  # the strength of the prior that one annotator covers all others alike
_FULL_COVERAGE = 0.8  # of an annotator's usual coverage: from here up, its misses count in full
_CONFIRMATION_RANGE = 0.25  # this far above chance, an annotator is fully reliable


class AnnotatorDependence:
    """Weights that correct for annotators who are not independent, learnt from their marks alone.

    A *source* is one annotator on one label. Near-copies share one vote, and the misses of a
    source that covers other ground are discounted.

    Attributes:
        copy_of: For each near-copy, the annotator that it repeats.
        excused_share: The share of all responses that are such discounted misses. It is near 0
            for people and trained taggers, and high for dictionaries that complement each other.
    """

    def __init__(self, responses: Responses, is_random: Bools, labels: int):
        """`is_random` says of each annotator whether it marks words at random."""
        annotators = len(is_random)
        self._trust = np.where(is_random, _RANDOM_WEIGHT, 1).astype(np.float32)
        self._labels, self._sources = labels, annotators * labels
        marked = self._matrix(responses, responses.agrees)

        def on_marks(values: Floats | Bools) -> sparse.csr_array:
            """Sum the second source's `values` over the marks of the first, for each two."""
            return row_products(marked.T, self._matrix(responses, values).T)

        seen = sparse.coo_array(on_marks(np.ones_like(responses.agrees)))
        self._one, self._other = (source[seen.row != seen.col] for source in (seen.row, seen.col))
        # For each pair of sources: of the first one's marks, how many the other was asked about,
        # touched, and made too.
        asked, reverse = self._per_pair(seen), self._per_pair(seen.T)
        touched = self._per_pair(on_marks(responses.responded))
        same = self._per_pair(on_marks(responses.agrees))
        around = (responses.boundary == LONGER) & (responses.given_label == responses.label)
        confirmations = same + _ENCLOSING_CREDIT * self._per_pair(on_marks(around))

        # Good annotators agree too. What shows a copy is agreeing where the others do not.
        not_random = ~is_random[responses.annotator]
        dissent = responses.total(not_random & ~responses.agrees)
        rarity = dissent / np.maximum(responses.total(not_random) - 2, 1)
        rare_agreement = self._per_pair(on_marks(responses.agrees * rarity[responses.candidate]))
        copy = self._copy_degree(asked + reverse - 2 * same, rare_agreement, reverse)
        self._copies = self._sparse(copy, self._one // labels, annotators)
        independence = 1 - copy
        complementary = independence * self._complementarity(
            asked * independence, touched * independence, confirmations * independence
        )
        complementary *= ~is_random[self._one // labels]
        self._complementary = self._sparse(complementary, self._one, self._sources)
        self.excused_share = float(1 - self.silence_weights(responses).mean())
        volume = np.bincount(responses.annotator[responses.agrees], minlength=annotators)
        self.copy_of = _find_originals(
            self._one[copy > 0.5] // labels, self._other[copy > 0.5] // labels, volume
        )

    def _copy_degree(self, differing: Floats, rare_agreement: Floats, reverse: Floats) -> Floats:
        """Return how far each pair is a copy, from 0 to 1, on the labels that both use."""
        one, other = self._one // self._labels, self._other // self._labels
        pair = np.unique(one.astype(np.int64) * self._sources + other, return_inverse=True)[1]
        both_use = self._per_source(self._other, reverse) > 0
        shared = 2 * np.bincount(pair, rare_agreement)
        spans = shared + np.bincount(pair, differing * both_use) + 1
        similarity = (shared / spans - 1 / np.sqrt(spans))[pair]
        degree = (similarity - _INDEPENDENT_SIMILARITY) / (
            _COPY_SIMILARITY - _INDEPENDENT_SIMILARITY
        )
        return degree.clip(0, 1) * both_use

    def _complementarity(self, asked: Floats, touched: Floats, confirmations: Floats) -> Floats:
        """Return, from 0 to 1 for each pair, how far the other's misses say nothing about the first.

        It says nothing where the other seldom reaches the first one's marks, although the first
        is reliable: mostly confirmed where anyone does reach them. A spammer is not.
        """
        one, other = self._one, self._other
        usual = (self._per_source(other, touched) + 1) / (self._per_source(other, asked) + 2)
        reach = (touched + _COVERAGE_PRIOR_SPANS * usual) / (asked + _COVERAGE_PRIOR_SPANS) / usual
        # The prior is four confirmations in five marks.
        confirmed, reached = self._per_source(one, confirmations), self._per_source(one, touched)
        reliability = ((confirmed + 4) / (reached + 5) - _CHANCE_CONFIRMATION) / _CONFIRMATION_RANGE
        return (1 - reach / _FULL_COVERAGE).clip(0, 1) * reliability.clip(0, 1)

    def weights(self, responses: Responses) -> Floats:
        """Return how much each response counts, from 0 to 1."""
        weight = self.silence_weights(responses) * self._trust[responses.annotator]
        if self._copies.nnz:
            everyone = responses.matrix(
                responses.annotator, self._copies.shape[0], np.ones_like(weight)
            )
            source = responses.annotator * self._labels + responses.subject
            copies, group = (
                _lookup(everyone @ table, responses.candidate, source)
                for table in (self._copies, self._copies.sign())
            )
            # Beside a single outsider, two good annotators look just like a copy and its original.
            outsiders = np.bincount(responses.candidate)[responses.candidate] - group - 1
            weight /= 1 + copies * (outsiders != 1)
        return weight

    def silence_weights(self, responses: Responses) -> Floats:
        """Return 1 for each response, or less for a miss by a source that covers other ground."""
        weight = np.ones(len(responses.boundary), np.float32)
        if self._complementary.nnz:
            candidate, silent = responses.candidate[~responses.responded], ~responses.responded
            source = responses.annotator * self._labels + responses.subject
            excused = _lookup(
                self._matrix(responses, responses.responded) @ self._complementary,
                candidate,
                source[silent],
            )
            weight[silent] -= (
                excused / np.maximum(responses.total(responses.responded), 1)[candidate]
            )
        return weight

    def _matrix(self, responses: Responses, values: Floats | Bools) -> sparse.csr_array:
        source = responses.annotator * self._labels + responses.label
        return responses.matrix(source, self._sources, values)

    def _per_pair(self, table: sparse.sparray) -> Floats:
        return _lookup(table, self._one, self._other)

    def _per_source(self, source: Ints, values: Floats) -> Floats:
        return np.bincount(source, values, self._sources)[source]

    def _sparse(self, values: Floats, row: Ints, rows: int) -> sparse.csr_array:
        own = values > 0
        cells = (values[own].astype(np.float32), (row[own], self._other[own]))
        return sparse.csr_array(cells, (rows, self._sources))


def _lookup(table: sparse.sparray, rows: Ints, columns: Ints) -> Floats:
    return sparse.csr_array(table)[rows, columns] if len(rows) else np.zeros(0)


def _find_originals(one: Ints, other: Ints, volume: Ints) -> dict[int, int]:
    """Map each near-copy to the annotator with the most spans among those that it resembles."""
    rank = np.argsort(np.argsort(-volume, kind="stable"))
    pairs = sorted(zip(one.tolist(), other.tolist(), strict=True), key=lambda pair: -rank[pair[1]])
    return {copy: original for copy, original in pairs if rank[original] < rank[copy]}
