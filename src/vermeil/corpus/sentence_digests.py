"""Short hashes of sentences, by which a model records its training data without the text."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import SpanTable


def sentence_digests(corpus: Corpus) -> Ints:
    """Return the sorted 32-bit fingerprints of the annotated sentences, ignoring white space."""
    annotated = corpus[corpus.annotated]
    return (
        np.unique(_sentence_fingerprints(annotated)[1])
        if len(annotated)
        else np.zeros(0, np.uint32)
    )


def in_recorded_sentence(corpus: Corpus, digests: Ints) -> Bools:
    """Return whether each span starts in a sentence whose fingerprint is among `digests`."""
    sentences, own = _sentence_fingerprints(corpus)
    start, end = corpus.positions(sentences[np.isin(own, digests)])
    span_start = corpus.positions(corpus.spans)[0]
    opened, closed = (np.sort(edge).searchsorted(span_start, "right") for edge in (start, end))
    return opened > closed


def _sentence_fingerprints(corpus: Corpus) -> tuple[SpanTable, Ints]:
    """Hash the sentences both as given and as raw text is divided, so any file format matches."""
    plain = replace(corpus, tokens=corpus.tokens[:0], sentences=corpus.sentences[:0])
    sentences = SpanTable.concat([corpus.sentences, segment(plain).sentence_table()], [0, 0])
    return sentences, corpus.span_fingerprints(sentences).astype(np.uint32)
