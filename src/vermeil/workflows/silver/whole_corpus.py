"""Puts gold and silver together into one corpus that is annotated throughout.

Gold is recognised in the raw text as it is when silver is withheld from it: by a whole document or
a sentence that is the same apart from white space.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vermeil.corpus import Corpus, Document, Region, Span, SpanTable
from vermeil.corpus.alignment import non_space_positions
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.taggers import Tagger

ORIGIN = "origin"  # the span's field that says "gold" or "silver"

_Placed = tuple[list[Span], list[Region]]  # gold spans, and the regions that they speak for


def whole_corpus(
    raw: Corpus, silver: Corpus, gold: Corpus, model: Tagger, conventions: Conventions
) -> Iterator[Corpus]:
    """Yield, in batches, every raw document and then the gold documents that the raw text lacks.

    The gold is final wherever it was asked. Elsewhere the spans are the silver's, or the model's
    where no silver was made.
    """
    index, silver_rows = _GoldIndex(gold, conventions), _first_rows(silver.texts)

    def annotate(text: Corpus) -> Iterator[Corpus]:
        for batch in filter(len, text.unannotated().batches()):
            rows = [silver_rows.get(own) for own in batch.texts]
            voted = iter(silver[np.array([row for row in rows if row is not None], np.int64)])
            parts = zip(model.tag(batch), rows, index.place(batch), strict=True)
            yield Corpus.of(
                [
                    _combine(tagged, None if row is None else next(voted), *placed)
                    for tagged, row, placed in parts
                ]
            )

    yield from annotate(raw)
    yield from annotate(index.not_found())


def _first_rows(texts: Sequence[str]) -> dict[str, int]:
    return {text: row for row, text in reversed(list(enumerate(texts)))}


def _combine(
    tagged: Document, voted: Document | None, gold: list[Span], gold_regions: list[Region]
) -> Document:
    spans = list(tagged.spans or ())
    if voted is not None and voted.spans is not None:
        unvoted = [] if voted.asked is None else _outside(spans, voted.spans, voted.asked)
        spans = [*voted.spans, *unvoted]
    marked = [
        replace(span, extras={**(span.extras or {}), ORIGIN: origin})
        for origin, own in (("gold", gold), ("silver", _outside(spans, gold, gold_regions)))
        for span in own
    ]
    return replace(tagged, spans=sorted(marked), annotator=None, asked=None)


def _outside(spans: Iterable[Span], known: Sequence[Span], asked: Sequence[Region]) -> list[Span]:
    """Return the spans that touch no known span, and no region that was asked about their label."""
    taken = [*asked, *(Region(span.start, span.end) for span in known)]
    return [
        span
        for span in spans
        if not any(
            (own.start or 0) < span.end
            and (own.end is None or span.start < own.end)
            and (own.labels is None or span.label in own.labels)
            for own in taken
        )
    ]


class _GoldIndex:
    """The gold's documents and sentences by their fingerprints, and which of them were found."""

    def __init__(self, gold: Corpus, conventions: Conventions):
        self._gold, self._conventions = gold, conventions
        self._found: set[int] = set()
        self._pieces: dict[int, list[Document]] = {}
        # Sentences count both as they are given and as raw text would be divided.
        plain = replace(gold, tokens=gold.tokens[:0], sentences=gold.sentences[:0])
        self._divisions = [self._sentences(own) for own in (gold, plain)]
        for pieces in (gold, *(cut(gold, table) for table in self._divisions)):
            for fingerprint, piece in zip(pieces.fingerprints.tolist(), pieces, strict=True):
                self._pieces.setdefault(fingerprint, []).append(piece)

    def _sentences(self, corpus: Corpus) -> SpanTable:
        tokens = segment(corpus, self._conventions)
        return tokens.join_sentences_across(*tokens.token_ranges(corpus.spans)).sentence_table()

    def place(self, batch: Corpus) -> list[_Placed]:
        """Return the gold that lies in each document of a batch."""
        placed: list[_Placed] = [([], []) for _ in batch.texts]
        documents = SpanTable.build(np.arange(len(batch)), np.zeros(len(batch)), batch.lengths)
        for table in (documents, self._sentences(batch)):
            columns = (batch.span_fingerprints(table), table.doc, table.start, table.end)
            for fingerprint, doc, start, end in zip(*(c.tolist() for c in columns), strict=True):
                pieces = self._pieces.get(fingerprint, ())
                # Where the gold has a text twice, a document takes its own annotation first.
                for piece in sorted(pieces, key=lambda own: own.id != batch.ids[doc]):
                    self._found.add(fingerprint)
                    _add_piece(placed[doc], piece, batch.texts[doc], start, end)
        return placed

    def not_found(self) -> Corpus:
        """Return the gold documents that have not been placed, whole or sentence by sentence."""
        gold, found = self._gold, np.array(list(self._found), np.uint64)
        is_missing = ~np.isin(gold.fingerprints, found)
        for table in self._divisions:
            unplaced = table.doc[~np.isin(gold.span_fingerprints(table), found)]
            is_missing &= np.bincount(unplaced, minlength=len(gold)) > 0
        missing = gold[is_missing]
        # Gold from several rounds has a line for each, and all of them are placed on one copy.
        rows = {key: row for row, key in enumerate(zip(missing.ids, missing.texts, strict=True))}
        return missing[np.array(list(rows.values()), np.int64)]


def _add_piece(placed: _Placed, piece: Document, text: str, start: int, end: int) -> None:
    """Move a piece of gold onto `text[start:end]`, wherever no earlier piece has answered."""
    spans, regions = placed
    if any(own.labels is None and (own.start, own.end) == (start, end) for own in regions):
        return
    source, target = _compared_offsets(piece.text), _compared_offsets(text[start:end])
    is_same = piece.text == text[start:end]

    def moved(first: int, last: int) -> tuple[int, int] | None:
        if is_same:
            return start + first, start + last
        inside = target[slice(*np.searchsorted(source, [first, last]))]
        return (start + inside[0], start + inside[-1] + 1) if inside else None

    new = [
        replace(span, start=place[0], end=place[1])
        for span in piece.spans or ()
        if (place := moved(span.start, span.end))
    ]
    spans += [span for span in _outside(new, [], regions) if span not in spans]
    for region in (Region(),) if piece.asked is None else piece.asked:
        if place := moved(*region.bounds(len(piece.text))):
            regions.append(Region(*place, region.labels))


def _compared_offsets(text: str) -> list[int]:
    """Return the offsets of the characters that a fingerprint depends on."""
    return non_space_positions(Corpus.of_texts([text]), underscores=False).tolist()
