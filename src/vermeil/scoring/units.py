"""The stretches of text that resampling treats as independent."""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.errors import UsageError

UNITS = ("document", "sentence", "passage")
_FEWEST_UNITS = 3
_LINE_CHARACTERS = 400
_PASSAGE_CHARACTERS = 2500
_MOST_PASSAGES = 200


@dataclass(frozen=True, eq=False)
class Units:
    kind: str
    start: Ints  # the position at which each unit starts; the first is 0

    def __len__(self) -> int:
        return len(self.start)

    def of(self, documents: Corpus, spans: SpanTable) -> Ints:
        """The unit in which each span starts."""
        return np.searchsorted(self.start, documents.positions(spans)[0], side="right") - 1


def effective_number(sizes: Ints) -> float:
    """Kish's number of units, in which one huge unit among many small ones counts as about one."""
    weights = sizes.astype(float)
    return float(weights.sum() ** 2 / max((weights**2).sum(), 1))


def units_of(documents: Corpus, gold: SpanTable, kind: str | None = None) -> Units:
    """Documents, since mistakes recur within one.

    Where the file does not show its documents (it is one or two long texts, or a sentence a line),
    passages as long as an article stand in for them. Only a very short file is divided further.
    """
    if kind not in (None, *UNITS):
        raise UsageError.unknown("unit", str(kind), UNITS)
    by_document = Units("document", documents.base[:-1])
    total = int(documents.base[-1])
    length = max(_PASSAGE_CHARACTERS, total // _MOST_PASSAGES)
    by_passage = Units("passage", np.arange(0, max(total, 1), length))
    if kind is None:
        are_lines = total < _LINE_CHARACTERS * len(documents)
        for units in (by_passage, by_document) if are_lines else (by_document, by_passage):
            if effective_number(np.bincount(units.of(documents, gold))) >= _FEWEST_UNITS:
                return units
    elif kind != "sentence":
        return by_document if kind == "document" else by_passage
    from vermeil.corpus.segmentation.tokens import segment

    tokens = segment(documents)
    return Units("sentence", np.append(0, tokens.start[tokens.opens][1:]))
