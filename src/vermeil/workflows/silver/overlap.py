"""Keeps the gold and the test set out of the raw text, the source and each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from vermeil.arrays import Bools, Hashes
from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.asked import asked_mask, regions_by_document
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.corpus.table import NO_LABEL
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log, muted
from vermeil.scoring import score
from vermeil.taggers import TrainingData


@dataclass(frozen=True, eq=False)
class SilverInputs:
    """The corpora of a silver run, with their overlaps removed.

    Attributes:
        raw: The text to label. Its `asked` leaves out the gold and test sentences.
        overlap: The filter that made `raw`, which can be applied to more raw text.
        gold_is_partial: Whether any of the gold's tokens was not asked about every label.
    """

    raw: Corpus
    gold: Corpus
    source: Corpus
    test: Corpus
    overlap: "OverlapFilter"
    gold_is_partial: bool
    gold_sentences_in_raw: int
    test_sentences_in_raw: int

    @property
    def annotated(self) -> Corpus:
        """The corpus that defines the labels: the gold or, where there is none, the source."""
        return self.gold if len(self.gold) else self.source

    @classmethod
    def prepare(cls, raw: Corpus, gold: Corpus, source: Corpus, test: Corpus) -> "SilverInputs":
        """Remove the overlaps, say what was left out, and refuse a corpus with nothing left."""
        annotated = gold if len(gold) else source
        conventions = learn_conventions(annotated)
        overlap = OverlapFilter.build(gold, test, annotated.labels, conventions)
        source = _filter_source(source, overlap)
        annotated = gold if len(gold) else source
        gold_only = OverlapFilter.build(gold, test[:0], annotated.labels, conventions)
        test = _filter_test(test, gold_only)
        left = _filter_raw(raw, overlap)
        # Building the examples also warns, once, of the spans that do not fit their tokens.
        is_partial = len(annotated) > 0 and not TrainingData(annotated).examples.asked.all()
        counts = left.gold_sentences, left.test_sentences
        return cls(left.corpus, gold, source, test, overlap, is_partial and len(gold) > 0, *counts)


@dataclass(frozen=True, eq=False)
class FilteredText:
    """A corpus whose `asked` leaves out the overlap, and how many sentences were left out."""

    corpus: Corpus
    gold_sentences: int
    test_sentences: int


@dataclass(frozen=True, eq=False)
class OverlapFilter:
    """Leaves out the sentences that are in the gold or the test set.

    A sentence is left out if it, or its whole document, has the text of a gold or test sentence or
    document. Where the gold was asked about some labels only, the other labels are kept.
    """

    labels: list[str]
    conventions: Conventions
    fingerprints: list[list[Hashes]]  # Those of the gold and of the test set, for each label.

    @classmethod
    def build(
        cls, gold: Corpus, test: Corpus, labels: list[str], conventions: Conventions
    ) -> "OverlapFilter":
        labels, corpora = labels or [""], (gold, test.with_spans(test.spans))
        fingerprints = [_asked_fingerprints(corpus, labels, conventions) for corpus in corpora]
        return cls(labels, conventions, fingerprints)

    def filter_raw(self, raw: Corpus) -> FilteredText:
        """Return the raw text, unannotated and without the documents that are wholly left out."""
        marked = self._mark(raw)
        return replace(marked, corpus=_still_asked(marked.corpus))

    def filter_annotated(self, corpus: Corpus) -> FilteredText:
        """Do as `filter_raw` does, but keep the spans of the text that is left."""
        marked = self._mark(corpus)
        left = restrict_layer(corpus, corpus.labels, marked.corpus)
        return replace(marked, corpus=_still_asked(left))

    def _mark(self, raw: Corpus) -> FilteredText:
        parts, counts = [], np.zeros(2, np.int64)
        for batch in raw.unannotated().batches():
            sentences = segment(batch, self.conventions).sentence_table()
            own, whole = batch.span_fingerprints(sentences), batch.fingerprints[sentences.doc]
            found = np.array(
                [
                    [np.isin(own, texts) | np.isin(whole, texts) for texts in by_label]
                    for by_label in self.fingerprints
                ]
            )
            counts += found.any(axis=1).sum(axis=1)
            left = _ask_about_the_rest(batch, sentences, (found[0] | found[1]).T, self.labels)
            parts.append(replace(left))  # The copy drops the arrays cached for segmenting.
        return FilteredText(Corpus.concat(parts), *counts.tolist())


def _asked_fingerprints(
    corpus: Corpus, labels: list[str], conventions: Conventions
) -> list[Hashes]:
    """Return, per label, the fingerprints of the documents and sentences that were asked about it."""
    unsegmented = replace(corpus, tokens=corpus.tokens[:0], sentences=corpus.sentences[:0])
    everything = SpanTable.build(np.arange(len(corpus)), np.zeros(len(corpus)), corpus.lengths)
    # Sentences count both as they are given and as raw text would be divided.
    tables = [everything, corpus.sentences, segment(unsegmented, conventions).sentence_table()]
    ranges = SpanTable.concat(tables, [0, 0, 0])
    asked, fingerprints = (
        asked_mask(corpus, *corpus.positions(ranges), labels),
        corpus.span_fingerprints(ranges),
    )
    return [fingerprints[column] for column in asked.T]


def _ask_about_the_rest(
    batch: Corpus, sentences: SpanTable, excluded: Bools, labels: list[str]
) -> Corpus:
    """Set `asked` to all but the `excluded` pairs of a sentence (row) and a label (column)."""
    touched = np.zeros(len(batch), bool)
    in_part = np.asarray(excluded.any(axis=1))
    touched[sentences.doc[in_part]] = True
    if not touched.any():
        return batch
    free = np.flatnonzero(touched[sentences.doc] & ~in_part)
    partly, label = np.nonzero(~excluded & in_part[:, None])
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


def numbered(layer: Corpus) -> Corpus:
    """Use row numbers as ids, so that layers pair up row by row even where ids or texts recur."""
    return replace(layer, ids=list(map(str, range(len(layer)))))


def numbered_gold(gold: Corpus) -> Corpus:
    """Number the gold's rows and drop its annotators, so that it counts as a single layer."""
    return replace(numbered(gold), annotators=[None] * len(gold))


def restrict_layer(layer: Corpus, labels: list[str], selection: Corpus | None = None) -> Corpus:
    """Limit a layer to `labels`, and to what a `selection` of the same documents asks about."""
    spans = layer.spans[layer.spans.label_indices(labels) >= 0]
    if selection is None or selection.asked.count(None) == len(selection):
        return replace(layer, spans=spans)
    mask = asked_mask(selection, *layer.positions(spans), labels, answered=False)
    asked = [
        own if limit is None else tuple(_intersect_regions(own, limit, len(text)))
        for own, limit, text in zip(layer.asked, selection.asked, layer.texts, strict=True)
    ]
    return replace(
        layer, spans=spans[mask[np.arange(len(spans)), spans.label_indices(labels)]], asked=asked
    )


def _intersect_regions(
    own: Sequence[Region] | None, limit: Sequence[Region], length: int
) -> Iterator[Region]:
    for first, second in product((Region(),) if own is None else own, limit):
        starts, ends = zip(first.bounds(length), second.bounds(length), strict=True)
        named = [set(region.labels) for region in (first, second) if region.labels is not None]
        labels = sorted(set.intersection(*named)) if named else None
        if max(starts) < min(ends) and labels != []:
            yield Region(max(starts), min(ends), labels)


def _filter_source(source: Corpus, overlap: OverlapFilter) -> Corpus:
    """Remove the gold and the test set, or a model of the source would know their answers."""
    left = overlap.filter_annotated(source)
    if count := left.gold_sentences + left.test_sentences:
        log.info(
            f"{source.name}: left out {count_noun(count, 'sentence')} found in the gold or the test set."
        )
    if len(source) and not len(left.corpus.spans):
        raise InputError.at(
            source.name,
            None,
            "it has no spans beyond the gold and the test set",
            "Leave out `source=...`.",
        )
    return left.corpus


def _filter_test(test: Corpus, gold: OverlapFilter) -> Corpus:
    """Return the test set without the sentences that the models are trained on."""
    if not len(test):
        return test
    with muted():
        score(test, test)  # This refuses now what scoring would refuse after all the work.
    left = gold.filter_annotated(test)
    if not left.gold_sentences:
        return test
    if not len(left.corpus.spans):
        raise InputError.at(
            test.name, None, "it has no spans beyond the gold", "Test on other documents."
        )
    log.info(
        f"{test.name}: left out {count_noun(left.gold_sentences, 'sentence')} found in the gold."
    )
    return left.corpus


def _filter_raw(raw: Corpus, overlap: OverlapFilter) -> FilteredText:
    left = overlap.filter_raw(raw)
    if not any(map(str.strip, raw.texts)):
        raise InputError.at(raw.name, None, "it holds no text", "Give the raw text to label.")
    if not any(map(str.strip, left.corpus.texts)):
        raise InputError.at(
            raw.name,
            None,
            "it holds no text beyond the gold and the test set",
            "Give more raw text.",
        )
    for count, place in ((left.gold_sentences, "gold"), (left.test_sentences, "test set")):
        if count:
            log.info(
                f"No silver is made for {count_noun(count, 'raw sentence')} found in the {place}."
            )
    return left
