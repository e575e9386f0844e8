"""The parts of a corpus that resampling treats as independent."""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable

_MIN_UNITS = 3
_LINE_CHARACTERS = 400  # shorter documents, on average, are taken to be single sentences
_PASSAGE_CHARACTERS = 2500  # about the length of a news article
_MAX_PASSAGES = 200


@dataclass(frozen=True, eq=False)
class ResamplingUnits:
    """A division of a corpus into documents, passages or sentences."""

    kind: str
    start: Ints  # the position at which each unit starts; the first is 0

    def __len__(self) -> int:
        return len(self.start)

    def locate(self, documents: Corpus, spans: SpanTable) -> Ints:
        """Return the unit in which each span starts."""
        return np.searchsorted(self.start, documents.positions(spans)[0], side="right") - 1


def effective_number(sizes: Ints) -> float:
    """Return Kish's effective number of units. One huge unit among small ones counts as one."""
    weights = sizes.astype(float)
    return float(weights.sum() ** 2 / max((weights**2).sum(), 1))


def resampling_units(
    documents: Corpus, gold: SpanTable, kind: str | None = None
) -> ResamplingUnits:
    """Divide a corpus into units, by default into documents, since mistakes recur within one.

    Where the file does not show its documents (it is one or two long texts, or a sentence a line),
    passages as long as an article stand in for them. Only a very short file is divided further.
    """
    by_document = ResamplingUnits("document", documents.base[:-1])
    total = int(documents.base[-1])
    length = max(_PASSAGE_CHARACTERS, total // _MAX_PASSAGES)
    by_passage = ResamplingUnits("passage", np.arange(0, max(total, 1), length))
    if kind is None:
        are_lines = total < _LINE_CHARACTERS * len(documents)
        for units in (by_passage, by_document) if are_lines else (by_document, by_passage):
            if effective_number(np.bincount(units.locate(documents, gold))) >= _MIN_UNITS:
                return units
    elif kind != "sentence":
        return by_document if kind == "document" else by_passage
    from vermeil.corpus.segmentation.segmenter import segment  # slow to import, and seldom needed

    tokens = segment(documents)
    return ResamplingUnits("sentence", np.append(0, tokens.start[tokens.opens][1:]))
