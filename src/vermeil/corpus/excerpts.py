"""Turns parts of documents, such as sentences, into documents of their own."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import ranges
from vermeil.corpus.asked import region_table, regions_by_document
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.table import SpanTable

_MAX_WHOLE_DOCUMENT = 5000  # characters; a longer one is quoted in passages
_CONTEXT, _PASSAGE_STEP, _MAX_WORD = 300, 100, 50
_MIN_CONTEXT_AFTER = 100
_PASSAGE_LENGTH = 2 * (_CONTEXT + _PASSAGE_STEP) + _MIN_CONTEXT_AFTER


def passage_bounds(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the bounds of a short text, or else of a passage around the sentence `start` to `end`.

    Passages that start at the same place also end at the same place, so the id `DOCUMENT#START`
    always stands for one text.
    """
    if len(text) <= _MAX_WHOLE_DOCUMENT:
        return 0, len(text)
    first = max(start - _CONTEXT, 0) // _PASSAGE_STEP * _PASSAGE_STEP
    last = first + _PASSAGE_LENGTH
    if end > last - _MIN_CONTEXT_AFTER:
        # The sentence is so long that no other one's passage can start where it does.
        first, last = start, end + _CONTEXT
    elif first:
        first = text.find(" ", first, first + _MAX_WORD) + 1 or first
    if last >= len(text):
        return first, len(text)
    return first, space if (space := text.rfind(" ", last - _MAX_WORD, last)) >= 0 else last


def cut(corpus: Corpus, parts: SpanTable) -> Corpus:
    """Return one document for each row of `parts`, which are in order and do not overlap.

    Its id is `DOCUMENT#START`, unless it is the whole text. It keeps the spans and tokens that lie
    wholly inside it. Sentences and asked regions are clipped to fit.
    """
    start, end = corpus.positions(parts)

    def rows_inside(table: SpanTable, clip: bool) -> SpanTable:
        own_start, own_end = corpus.positions(table)
        first = np.searchsorted(end, own_start, side="right")
        last = np.maximum(np.searchsorted(start, own_end), first)
        part, row = ranges(first, last), np.repeat(np.arange(len(table)), last - first)
        kept = np.flatnonzero(
            clip | ((own_start[row] >= start[part]) & (own_end[row] <= end[part]))
        )
        kept = kept[np.argsort(part[kept], kind="stable")]
        part, row = part[kept], row[kept]
        return replace(
            table[row],
            doc=part,
            start=np.maximum(own_start[row] - start[part], 0),
            end=np.minimum(own_end[row], end[part]) - start[part],
        )

    rows = list(zip(parts.doc.tolist(), parts.start.tolist(), parts.end.tolist(), strict=True))
    ids = corpus.written_ids()
    asked = [corpus.asked[doc] for doc, _, _ in rows]
    if any(asked):
        regions = regions_by_document(
            rows_inside(region_table(corpus, answered=False), clip=True), end - start
        )
        asked = [None if old is None else new for old, new in zip(asked, regions, strict=True)]
    return Corpus(
        [corpus.texts[doc][a:b] for doc, a, b in rows],
        [
            corpus.ids[doc] if b - a == len(corpus.texts[doc]) else f"{ids[doc]}#{a}"
            for doc, a, b in rows
        ],
        [corpus.annotators[doc] for doc, _, _ in rows],
        corpus.annotated[parts.doc],
        asked,
        [corpus.extras[doc] for doc, _, _ in rows],
        rows_inside(corpus.spans, clip=False),
        rows_inside(corpus.tokens, clip=False),
        rows_inside(corpus.sentences, clip=True),
        corpus.name,
    )
