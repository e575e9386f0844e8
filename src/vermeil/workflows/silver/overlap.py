"""The raw text that still needs labelling: what is not already gold, or kept for testing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from vermeil.arrays import Bools, Hashes
from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.asked import asked_mask, regions_by_document
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import NO_LABEL


@dataclass(frozen=True, eq=False)
class OpenText:
    corpus: (
        Corpus  # a selection: `asked` leaves out what is taken, and wholly taken documents are gone
    )
    gold_sentences: int
    test_sentences: int


@dataclass(frozen=True, eq=False)
class Taken:
    """A raw sentence is taken if it, or its whole document, has the text of a gold or test sentence
    or document. Where the gold was asked about some labels only, the others stay open."""

    labels: list[str]
    conventions: Conventions
    texts: list[list[Hashes]]  # for the gold and the test set, the fingerprints for each label

    @classmethod
    def by(cls, gold: Corpus, test: Corpus, labels: list[str], conventions: Conventions) -> "Taken":
        names, whole_test = labels or [""], test.with_spans(test.spans)
        return cls(
            names, conventions, [_judged_texts(c, names, conventions) for c in (gold, whole_test)]
        )

    def remove_from(self, raw: Corpus) -> OpenText:
        marked = self._mark(raw)
        return replace(marked, corpus=_still_asked(marked.corpus))

    def remove_from_annotated(self, source: Corpus) -> OpenText:
        marked = self._mark(source)
        return replace(marked, corpus=_still_asked(within(source, marked.corpus, source.labels)))

    def _mark(self, raw: Corpus) -> OpenText:
        parts, counts = [], np.zeros(2, np.int64)
        for batch in raw.unannotated().batches():
            sentences = segment(batch, self.conventions).sentence_table()
            own, whole = batch.fingerprints_of(sentences), batch.fingerprints[sentences.doc]
            found = np.array(
                [
                    [np.isin(own, texts) | np.isin(whole, texts) for texts in by_label]
                    for by_label in self.texts
                ]
            )
            counts += found.any(axis=1).sum(axis=1)
            left = _without(batch, sentences, (found[0] | found[1]).T, self.labels)
            parts.append(replace(left))  # a copy, without the arrays cached for segmenting
        return OpenText(Corpus.concat(parts), *counts.tolist())


def _judged_texts(corpus: Corpus, labels: list[str], conventions: Conventions) -> list[Hashes]:
    """Per label, the fingerprints of the documents and sentences that were asked about it."""
    unsegmented = replace(corpus, tokens=corpus.tokens[:0], sentences=corpus.sentences[:0])
    everything = SpanTable.build(np.arange(len(corpus)), np.zeros(len(corpus)), corpus.lengths)
    # Sentences both as given and as raw text would be divided.
    tables = [everything, corpus.sentences, segment(unsegmented, conventions).sentence_table()]
    stretches = SpanTable.concat(tables, [0, 0, 0])
    asked, fingerprints = (
        asked_mask(corpus, *corpus.positions(stretches), labels),
        corpus.fingerprints_of(stretches),
    )
    return [fingerprints[column] for column in asked.T]


def _without(batch: Corpus, sentences: SpanTable, taken: Bools, labels: list[str]) -> Corpus:
    touched = np.zeros(len(batch), bool)
    in_part = np.asarray(taken.any(axis=1))
    touched[sentences.doc[in_part]] = True
    if not touched.any():
        return batch
    free = np.flatnonzero(touched[sentences.doc] & ~in_part)
    partly, label = np.nonzero(~taken & in_part[:, None])
    regions = replace(
        sentences[np.concatenate([free, partly])],
        label=np.concatenate([np.full(len(free), NO_LABEL), label]),
        labels=tuple(labels),
    )
    asked = [
        own if changed else None
        for own, changed in zip(regions_by_document(regions, batch.lengths), touched, strict=True)
    ]
    return replace(batch, asked=asked)


def _still_asked(corpus: Corpus) -> Corpus:
    return corpus[np.array([own != () for own in corpus.asked])] if () in corpus.asked else corpus


def within(layer: Corpus, selection: Corpus, labels: list[str]) -> Corpus:
    """A layer over the selection's documents, limited to `labels` and to what the selection asks."""
    spans = layer.spans[layer.spans.label_in(labels) >= 0]
    if selection.asked.count(None) == len(selection):
        return replace(layer, spans=spans)
    mask = asked_mask(selection, *layer.positions(spans), labels, answered=False)
    asked = [
        own if limit is None else tuple(_common(own, limit, len(text)))
        for own, limit, text in zip(layer.asked, selection.asked, layer.texts, strict=True)
    ]
    return replace(
        layer, spans=spans[mask[np.arange(len(spans)), spans.label_in(labels)]], asked=asked
    )


def _common(own: Sequence[Region] | None, limit: Sequence[Region], length: int) -> Iterator[Region]:
    for first, second in product((Region(),) if own is None else own, limit):
        (a, b), (c, d) = first.bounds(length), second.bounds(length)
        named = [set(region.labels) for region in (first, second) if region.labels is not None]
        labels = sorted(set.intersection(*named)) if named else None
        if max(a, c) < min(b, d) and labels != []:
            yield Region(max(a, c), min(b, d), labels)
