"""What a tagger stands to learn from each unit.

This is A-optimal design with a diagonal information matrix. A feature's *need* is the tagger's
doubt summed over all the tokens that have it, and annotating one of them lessens the error on all.
So a batch covers many words and contexts, and the common ones more than once.
"""

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled.hashing import number_keys
from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.tokens import Tokens
from vermeil.feedback import muted
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.features.templates import (
    Conjunctions,
    atoms_of,
    conjunction_keys,
    pad_sentences,
    padded_positions,
)
from vermeil.workflows.selection.greedy import Lessons

_TEMPLATES = {  # and how much each counts
    "word[0]": 1,
    "lower[0]": 1,
    "pattern[0]": 1,
    "prefix3[0] shape[0]": 1,
    "suffix3[0] shape[0]": 1,
    "cluster256[0] shape[0]": 1,
    "lower[-1] shape[0]": 1,
    "shape[0] lower[1]": 1,
    "shape[-1] shape[0] shape[1]": 1,
    "cluster64[-1] shape[0] cluster64[1]": 1,
    "lower[-1] lower[0]": 0.5,
    "lower[0] lower[1]": 0.5,
}
_KNOWN_AT_FIRST = 2.0
_REHEARSAL_EPOCHS = 5


def doubt_in(marginals: Floats) -> Floats:
    """Per token. The root makes up for a tagger with little gold being too sure of itself."""
    return np.sqrt(np.maximum(1 - marginals.max(axis=1), 0))


class Syllabus:
    """The lessons in `candidates`, each document of which is one unit.

    `stands_for` says how many units of the pool each one represents.
    """

    def __init__(self, crf: CRF, gold: Corpus, candidates: Corpus, stands_for: Floats):
        self._crf, self._gold, self._candidates = crf, gold, candidates
        self._batches = [crf.segment(batch) for batch in candidates.batches()]
        tokens = self._batches[0] if len(self._batches) == 1 else crf.segment(candidates)
        self._bounds = tokens.doc_bounds
        self._stands_for = np.repeat(stands_for, np.diff(self._bounds))
        self._features, self._counts = _numbered_features(crf, tokens)

    def lessons(self, taken: Ints) -> Lessons:
        """What is left to learn once the units `taken` are annotated."""
        crf = self._rehearsed(taken) if len(taken) else self._crf
        doubt = np.concatenate([doubt_in(crf.marginals(tokens)) for tokens in self._batches])
        ledger = np.full((sum(self._counts), 2), _KNOWN_AT_FIRST)
        first, weighted = 0, doubt * self._stands_for
        for own, count, weight in zip(
            self._features.T, self._counts, _TEMPLATES.values(), strict=True
        ):
            ledger[first : first + count, 0] = weight * np.bincount(own - first, weighted, count)
            first += count
        return Lessons(self._bounds, self._features, doubt.astype(np.float32), ledger)

    def _rehearsed(self, taken: Ints) -> CRF:
        """A tagger trained as if annotators had agreed with its guesses. Its doubt falls on all
        that is like the text taken, in ways that single features cannot show."""
        guessed = self._crf.tag(self._candidates[taken])
        student = CRF(
            self._crf.seed + len(taken), _REHEARSAL_EPOCHS, word_features=self._crf.word_features
        )
        with muted():
            return student.fit(TrainingData(Corpus.concat([self._gold, guessed])))


def _numbered_features(crf: CRF, tokens: Tokens) -> tuple[Ints, list[int]]:
    """Each token's feature under each template, and how many features each template has."""
    word_features, place = crf.features_.word_features, padded_positions(tokens)
    attributes = word_features.describe(tokens.vocabulary)[0]
    features = np.empty((len(tokens), len(_TEMPLATES)), np.int32)
    counts: list[int] = []
    for column, template in enumerate(_TEMPLATES):
        names = sorted({name for name, _ in atoms_of(template)})
        rows = attributes[[word_features.names.index(name) for name in names]]
        values = pad_sentences(rows[:, tokens.vocabulary.ids], place)
        numbers, first = number_keys(
            conjunction_keys(values, place, Conjunctions.of([template], names), 0)
        )
        features[:, column] = numbers + sum(counts)
        counts.append(len(first))
    return features, counts
