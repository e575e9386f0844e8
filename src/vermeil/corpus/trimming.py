"""Trims stopwords and punctuation from the edges of spans, as Kang et al. (2012) do to score."""

from dataclasses import replace

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import kernel
from vermeil.compiled.hashing import build_table, find, hash_strings
from vermeil.corpus.characters import FOLDED, PUNCTUATION, is_space
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.segmentation.conventions import PUBMED_STOPWORDS
from vermeil.corpus.segmentation.tokeniser import folded_hash
from vermeil.corpus.table import SpanTable


def trim_spans(corpus: Corpus, spans: SpanTable, stopwords: bool = True) -> SpanTable:
    """Return each span without PubMed's stopwords, punctuation and white space at its edges.

    Words are divided by white space, so `in` stays in `in-frame`. A span of nothing else, such as
    `it`, comes back empty (`start == end`). With `stopwords=False`, only white space is trimmed.
    """
    words = build_table(hash_strings(PUBMED_STOPWORDS if stopwords else ()))
    start, end = corpus.positions(spans)
    _trim(corpus.codes, corpus.kinds, FOLDED, words, stopwords, start, end)
    base = corpus.base[spans.doc]
    return replace(spans, start=start - base, end=end - base)


@kernel
def _trim(
    codes: Ints, kinds: Ints, folded: Ints, words: Hashes, punctuation: bool, start: Ints, end: Ints
) -> None:
    """Move `start` and `end` inwards, in place, a character or a stopword at a time."""
    for row in range(len(start)):
        edges = [start[row], end[row] - 1]
        for side, step in ((0, 1), (1, -1)):
            while edges[0] <= edges[1]:
                edge = edges[side]
                if is_space(kinds[edge]) or (punctuation and kinds[edge] == PUNCTUATION):
                    edges[side] += step
                    continue
                inner = edge
                while inner != edges[1 - side] and not is_space(kinds[inner + step]):
                    inner += step
                while inner != edge and kinds[inner] == PUNCTUATION:
                    inner -= step
                word = folded_hash(codes, folded, min(edge, inner), max(edge, inner) + 1)
                if find(words, word) < 0:
                    break
                edges[side] = inner + step
        start[row], end[row] = edges[0], max(edges[0], edges[1] + 1)
