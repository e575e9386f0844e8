"""Short digests of sentences, by which a model records its training data without keeping the text."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import SpanTable


def sentence_digests(corpus: Corpus) -> Ints:
    """The sorted 32-bit digests of the annotated sentences. White space does not count."""
    judged = corpus[corpus.annotated]
    return np.unique(_sentences(judged)[1]) if len(judged) else np.zeros(0, np.uint32)


def in_recorded_sentence(corpus: Corpus, digests: Ints) -> Bools:
    """For each span, whether it starts in a sentence that is among `digests`."""
    sentences, own = _sentences(corpus)
    start, end = corpus.positions(sentences[np.isin(own, digests)])
    span_start = corpus.positions(corpus.spans)[0]
    opened, closed = (np.sort(edge).searchsorted(span_start, "right") for edge in (start, end))
    return opened > closed


def _sentences(corpus: Corpus) -> tuple[SpanTable, Ints]:
    """Sentences both as given and as plain text is divided, so that any file format will match."""
    plain = replace(corpus, tokens=corpus.tokens[:0], sentences=corpus.sentences[:0])
    sentences = SpanTable.concat([corpus.sentences, segment(plain).sentence_table()], [0, 0])
    return sentences, corpus.fingerprints_of(sentences).astype(np.uint32)
