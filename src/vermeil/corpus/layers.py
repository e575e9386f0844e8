"""Several annotators' layers over one text, which scoring, merging and viewing all start from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vermeil.arrays import Bools, Ints, run_bounds
from vermeil.corpus.alignment import Alignment, align
from vermeil.corpus.asked import region_table
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.span_array import SpanArray, run_starts
from vermeil.corpus.table import NO_LABEL, SpanTable
from vermeil.corpus.trimming import trim_spans
from vermeil.feedback import count_noun, log


@dataclass(frozen=True, eq=False)
class AlignedLayers:
    """The spans and asked regions of several annotators, as positions in the same documents.

    `align` matches the documents, `name_annotators` decides who the annotators are, and
    `SpanArray.asks_about` decides what each of them was asked.

    Attributes:
        documents: Each document once.
        annotators: The names that the `annotator` columns index.
        labels: The sorted names that the `label` columns index.
        spans: Every annotator's spans. None is empty or has white space at an edge.
        asked: The regions and labels that each annotator answered for.
        span_extras: The other fields of each span, or None if no span has any.
    """

    documents: Corpus
    annotators: list[str]
    labels: list[str]
    spans: SpanArray
    asked: SpanArray
    span_extras: NDArray[np.object_] | None

    @staticmethod
    def from_corpora(corpora: Sequence[Corpus]) -> "AlignedLayers":
        """Align some corpora, with a layer for each annotator in order of appearance."""
        alignment = align(corpora)
        return AlignedLayers.from_alignment(alignment, *name_annotators(alignment))

    @staticmethod
    def from_alignment(
        alignment: Alignment,
        annotators: list[str],
        row_annotators: Sequence[Ints] | None = None,
        labels: list[str] | None = None,
    ) -> "AlignedLayers":
        """Collect the layers of corpora that are already aligned.

        `row_annotators` gives the annotator of each row of each corpus. By default, each corpus
        is one annotator.
        """
        documents, corpora = alignment.documents, alignment.layers
        names = alignment.labels if labels is None else labels

        def collect(tables: list[SpanTable]) -> SpanArray:
            parts = []
            for i, table in enumerate(tables):
                start, end = documents.positions(replace(table, doc=alignment.index[i][table.doc]))
                annotator = i if row_annotators is None else row_annotators[i][table.doc]
                label = table.label_indices(names)
                parts.append(SpanArray.of(start, end, label, annotator, table.score))
            return SpanArray.concat(parts)

        tables = [corpus.spans for corpus in corpora]
        spans = trim_edges(documents, collect(tables), stopwords=False)
        extras = None
        if any(table.extras is not None for table in tables):
            extras = np.concatenate(
                [np.full(len(t), None) if t.extras is None else t.extras for t in tables]
            )
        asked = collect([region_table(corpus) for corpus in corpora])
        layers = AlignedLayers(documents, annotators, names, spans, asked, extras)
        has_text = spans.start < spans.end
        if not has_text.all():
            log.warning(f"Left out {count_noun(int((~has_text).sum()), 'span')} with no text.")
            return layers._keep_spans(has_text)
        return layers

    def _keep_spans(self, rows: Ints | Bools) -> "AlignedLayers":
        extras = None if self.span_extras is None else self.span_extras[rows]
        return replace(self, spans=self.spans[rows], span_extras=extras)

    def drop_unasked(self, source: str = "the layers") -> "AlignedLayers":
        """Drop the spans that their own annotator was not asked about, with a warning."""
        inside = self.asked.separate_annotators().asks_about(self.spans.separate_annotators())
        if inside.all():
            return self
        outside = count_noun(int((~inside).sum()), "span")
        log.warning(f'Left out of {source}: {outside} outside what was "asked".')
        return self._keep_spans(inside)

    def normalise(self, trim: bool = False) -> "AlignedLayers":
        """Prepare the layers for counting, by dropping repeated spans and unused labels.

        The spans are sorted by document, annotator and position. With `trim`, they lose the
        stopwords and punctuation at their edges, and a span of nothing else is dropped.
        """
        used = np.flatnonzero(np.bincount(self.spans.label, minlength=len(self.labels)))
        new_label = np.full(len(self.labels) + 1, NO_LABEL, np.int32)
        new_label[used] = np.arange(len(used))
        regions = self.asked
        regions = regions[np.isin(regions.label, [*used, NO_LABEL]) & (regions.start < regions.end)]
        spans = trim_edges(self.documents, self.spans, stopwords=True) if trim else self.spans
        doc = np.searchsorted(self.documents.base, spans.start, side="right")
        columns = (spans.label, spans.end, spans.start, spans.annotator, doc)
        rows = np.lexsort(columns)
        rows = rows[run_starts(*(column[rows] for column in columns))]
        return replace(
            self,
            labels=[self.labels[label] for label in used.tolist()],
            spans=replace(spans, label=new_label[spans.label]),
            asked=replace(regions, label=new_label[regions.label]),
        )._keep_spans(rows[spans.start[rows] < spans.end[rows]])

    def select(self, annotators: Sequence[int], names: list[str]) -> "AlignedLayers":
        """Return the layers of some annotators, in the given order and under new names."""
        number = np.full(len(self.annotators), -1, np.int32)
        number[list(annotators)] = np.arange(len(annotators))
        spans, asked = (replace(a, annotator=number[a.annotator]) for a in (self.spans, self.asked))
        layers = replace(self, annotators=names, spans=spans, asked=asked[asked.annotator >= 0])
        return layers._keep_spans(spans.annotator >= 0)

    def table(self, spans: SpanArray) -> SpanTable:
        """Convert positions to documents and offsets, row for row."""
        label = spans.label
        return self.documents.table_from_positions(
            spans.start, spans.end, label, self.labels, spans.score
        )

    @cached_property
    def span_table(self) -> SpanTable:
        """The rows of `spans` as a table, with their other fields."""
        return replace(self.table(self.spans), extras=self.span_extras)

    @cached_property
    def regions_by_annotator(self) -> list[SpanArray]:
        """The rows of `asked`, divided by annotator."""
        asked = self.asked[np.argsort(self.asked.annotator, kind="stable")]
        bounds = run_bounds(np.bincount(asked.annotator, minlength=len(self.annotators)))
        return [asked[bounds[i] : bounds[i + 1]] for i in range(len(self.annotators))]

    def answered_documents(self, annotator: int) -> Ints:
        """Return the sorted numbers of the documents in which an annotator was asked anything."""
        start = self.regions_by_annotator[annotator].start
        return np.unique(np.searchsorted(self.documents.base, start, side="right") - 1)


def trim_edges(documents: Corpus, spans: SpanArray, stopwords: bool) -> SpanArray:
    """Apply `trim_spans` to an array of spans, row for row."""
    if not len(spans):
        return spans
    table = trim_spans(documents, documents.table_from_positions(spans.start, spans.end), stopwords)
    start, end = documents.positions(table)
    return replace(spans, start=start, end=end)


def name_annotators(alignment: Alignment) -> tuple[list[str], list[Ints]]:
    """Return the annotators' names in order of appearance, and the annotator of each row.

    A row belongs to its `annotator` or else to its file. One name in several files is one
    annotator, unless the files answer for the same label on the same text. The later file's
    annotator is then called `NAME (FILE)`. Any other clash is resolved with `#2`, `#3` and so on.
    """
    given = [dict.fromkeys(corpus.annotators) for corpus in alignment.layers]
    file_counts = Counter(name for names in given for name in names if name is not None)
    taken = set(file_counts)
    labels = alignment.labels if max(file_counts.values(), default=0) > 1 else []
    answered: dict[str, list[SpanArray]] = {}
    numbers: dict[str, int] = {}
    row_annotators = []
    for corpus, docs, names in zip(alignment.layers, alignment.index, given, strict=True):
        local = {name: i for i, name in enumerate(names)}
        rows = np.fromiter(map(local.__getitem__, corpus.annotators), np.int32, len(corpus))
        regions = None
        final_names = []
        for name in names:
            if name is None:
                final_names.append(_claim_name(corpus.name, taken))
                continue
            if file_counts[name] > 1:
                if regions is None:
                    table = region_table(corpus)
                    start, end = alignment.documents.positions(replace(table, doc=docs[table.doc]))
                    regions = SpanArray.of(start, end, table.label_indices(labels), rows[table.doc])
                own, earlier = (
                    regions[regions.annotator == local[name]],
                    answered.setdefault(name, []),
                )
                if _regions_overlap(SpanArray.concat(earlier), own):
                    new = _claim_name(f"{name} ({corpus.name})", taken)
                    log.warning(
                        f"Two files have {name!r} judging the same text; one is now {new!r}."
                    )
                    final_names.append(new)
                    continue
                earlier.append(own)
            final_names.append(name)
        final = [numbers.setdefault(name, len(numbers)) for name in final_names]
        row_annotators.append(np.array(final, np.int32)[rows])
    return list(numbers), row_annotators


def _regions_overlap(first: SpanArray, second: SpanArray) -> bool:
    # Both directions are needed, because only the asking side treats NO_LABEL as every label.
    return bool(first.asks_about(second).any() or second.asks_about(first).any())


def _claim_name(wanted: str, taken: set[str]) -> str:
    """Add `wanted`, or a numbered form of it that is still free, to `taken` and return it."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted} #{number}"
    taken.add(name)
    return name
