"""How annotators relate to each other: who repeats whom, and who covers other ground."""

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints
from vermeil.merging.responses import LONGER, Responses

_INDEPENDENT, _COPY = 0.62, 0.85  # the likeness below and above which there is no doubt
_ENCLOSED = 0.6  # how far a longer span with the same label confirms a mark
_CHANCE = 0.4  # an annotator that is confirmed no more often than this may be guessing
_GUESSER_WEIGHT = 0.1
_USUAL_STRENGTH = 20  # spans' worth of belief that one annotator covers another as it does the rest


class Dependence:
    """Learnt from the marks alone. A *voice* is one annotator on one label."""

    def __init__(self, responses: Responses, guessing: Bools, labels: int):
        """`guessing` says of each annotator whether it marks words at random."""
        annotators = len(guessing)
        self._trust = np.where(guessing, _GUESSER_WEIGHT, 1).astype(np.float32)
        self._labels, self._voices = labels, annotators * labels
        marked = self._matrix(responses, responses.agrees)
        seen = sparse.coo_array(marked.T @ self._matrix(responses, np.ones_like(responses.agrees)))
        self._one, self._other = (voice[seen.row != seen.col] for voice in (seen.row, seen.col))
        # For each pair of voices: of the first one's marks, how many the other was asked about,
        # touched, and made too.
        asked, reverse = self._per_pair(seen), self._per_pair(seen.T)
        touched = self._per_pair(marked.T @ self._matrix(responses, responses.spoke))
        same = self._per_pair(marked.T @ marked)
        around = (responses.fit == LONGER) & (responses.said == responses.label)
        backed = same + _ENCLOSED * self._per_pair(marked.T @ self._matrix(responses, around))

        # Good annotators agree too. What shows a copy is agreeing where the others do not.
        serious = ~guessing[responses.annotator]
        dissent = responses.total(serious & ~responses.agrees)
        rarity = dissent / np.maximum(responses.total(serious) - 2, 1)
        telling = self._per_pair(
            marked.T @ self._matrix(responses, responses.agrees * rarity[responses.candidate])
        )
        copy = self._copying(asked + reverse - 2 * same, telling, reverse)
        self._copies = self._sparse(copy, self._one // labels, annotators)
        apart = 1 - copy
        elsewhere = apart * self._other_ground(asked * apart, touched * apart, backed * apart)
        elsewhere *= ~guessing[self._one // labels]
        self._elsewhere = self._sparse(elsewhere, self._one, self._voices)
        volume = np.bincount(responses.annotator[responses.agrees], minlength=annotators)
        self.copy_of = _originals(
            self._one[copy > 0.5] // labels, self._other[copy > 0.5] // labels, volume
        )

    def _copying(self, differing: Floats, telling: Floats, reverse: Floats) -> Floats:
        """From 0 to 1 for each pair, judged on all the labels that both annotators use."""
        one, other = self._one // self._labels, self._other // self._labels
        pair = np.unique(one.astype(np.int64) * self._voices + other, return_inverse=True)[1]
        both_use = self._per_voice(self._other, reverse) > 0
        shared = 2 * np.bincount(pair, telling)
        spans = shared + np.bincount(pair, differing * both_use) + 1
        likeness = (shared / spans - 1 / np.sqrt(spans))[pair]
        return ((likeness - _INDEPENDENT) / (_COPY - _INDEPENDENT)).clip(0, 1) * both_use

    def _other_ground(self, asked: Floats, touched: Floats, backed: Floats) -> Floats:
        """From 0 to 1 for each pair: how far the other's silence says nothing about the first.

        It says nothing where the other seldom reaches the first one's marks, although the first
        is sound: mostly confirmed where anyone does reach them. A spammer is not.
        """
        one, other = self._one, self._other
        usual = (self._per_voice(other, touched) + 1) / (self._per_voice(other, asked) + 2)
        reach = (touched + _USUAL_STRENGTH * usual) / (asked + _USUAL_STRENGTH) / usual
        confirmed = (self._per_voice(one, backed) + 4) / (self._per_voice(one, touched) + 5)
        return (1 - reach / 0.8).clip(0, 1) * ((confirmed - _CHANCE) / 0.25).clip(0, 1)

    def weights(self, responses: Responses) -> Floats:
        """How much each response counts, from 0 to 1."""
        weight = self.silence_weights(responses) * self._trust[responses.annotator]
        if self._copies.nnz:
            everyone = responses.matrix(
                responses.annotator, self._copies.shape[0], np.ones_like(weight)
            )
            voice = responses.annotator * self._labels + responses.subject
            weight /= 1 + _at(everyone @ self._copies, responses.candidate, voice)
        return weight

    def silence_weights(self, responses: Responses) -> Floats:
        """1 for each response, or less for the silence of a source that covers other ground."""
        weight = np.ones(len(responses.fit), np.float32)
        if self._elsewhere.nnz:
            candidate, silent = responses.candidate[~responses.spoke], ~responses.spoke
            voice = responses.annotator * self._labels + responses.subject
            excused = _at(
                self._matrix(responses, responses.spoke) @ self._elsewhere, candidate, voice[silent]
            )
            weight[silent] -= excused / np.maximum(responses.total(responses.spoke), 1)[candidate]
        return weight

    def _matrix(self, responses: Responses, values: Floats | Bools) -> sparse.csr_array:
        voice = responses.annotator * self._labels + responses.label
        return responses.matrix(voice, self._voices, values)

    def _per_pair(self, table: sparse.sparray) -> Floats:
        return _at(table, self._one, self._other)

    def _per_voice(self, voice: Ints, values: Floats) -> Floats:
        return np.bincount(voice, values, self._voices)[voice]

    def _sparse(self, values: Floats, row: Ints, rows: int) -> sparse.csr_array:
        own = values > 0
        cells = (values[own].astype(np.float32), (row[own], self._other[own]))
        return sparse.csr_array(cells, (rows, self._voices))


def _at(table: sparse.sparray, rows: Ints, columns: Ints) -> Floats:
    return sparse.csr_array(table)[rows, columns] if len(rows) else np.zeros(0)


def _originals(one: Ints, other: Ints, volume: Ints) -> dict[int, int]:
    """For each annotator that has a near-copy with more spans, or first by name, the largest."""
    rank = np.argsort(np.argsort(-volume, kind="stable"))
    pairs = sorted(zip(one.tolist(), other.tolist(), strict=True), key=lambda pair: -rank[pair[1]])
    return {copy: original for copy, original in pairs if rank[original] < rank[copy]}
