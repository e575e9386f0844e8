"""Turns parts of documents, such as sentences, into documents of their own."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import ranges
from vermeil.corpus.asked import region_table, regions_by_document
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.table import SpanTable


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
