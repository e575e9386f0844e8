"""Documents divided into passages, for members that can read only so much at once."""

from dataclasses import replace

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.segmentation.tokens import segment


def passages_of(corpus: Corpus, characters: int) -> SpanTable:
    """Runs of whole sentences of up to `characters`. A longer sentence is divided between tokens."""
    tokens = segment(corpus)
    sentence_starts = tokens.sentence_bounds
    firsts = []
    for first, last in zip(
        tokens.doc_bounds[:-1].tolist(), tokens.doc_bounds[1:].tolist(), strict=True
    ):
        while first < last:
            firsts.append(first)
            reach = int(tokens.end.searchsorted(tokens.start[first] + characters, side="right"))
            if reach >= last:
                break
            whole = int(sentence_starts[sentence_starts.searchsorted(reach, side="right") - 1])
            first = whole if whole > first else max(reach, first + 1)
    bounds = np.array([*firsts, len(tokens)])
    return tokens.span_table(bounds[:-1], bounds[1:])


def spans_in_documents(spans: SpanTable, passages: SpanTable) -> SpanTable:
    """Spans whose documents are `passages`, moved to the documents that those came from."""
    shift = passages.start[spans.doc]
    return replace(
        spans, doc=passages.doc[spans.doc], start=spans.start + shift, end=spans.end + shift
    )
