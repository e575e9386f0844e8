"""What each annotator has in the place of each span that anyone marked."""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Bools, Ints, ranges, run_bounds
from vermeil.corpus.layers import AlignedLayers
from vermeil.corpus.span_array import SpanArray
from vermeil.feedback import track
from vermeil.scoring.matching import MatchKind, find_overlapping, match_spans


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A row for each distinct span and each annotator who was asked about it.

    A span is compared once however many annotators marked it, so the cost follows the number of
    judgments and not the number of pairs.

    Attributes:
        spans: The distinct spans.
        span_of_mark: The row in `spans` of each of the layers' spans.
        kind: The `MatchKind` of what the judge has there.
        overlaps: Whether the judge has an overlapping span with the same label.
        given_label: The label of the judge's span, or the number of labels if it has none.
        is_own: Whether the judge is among those who marked the span.
    """

    spans: SpanArray
    span_of_mark: Ints
    span: Ints
    judge: Ints
    kind: Ints
    overlaps: Bools
    given_label: Ints
    is_own: Bools

    @classmethod
    def of(cls, layers: AlignedLayers) -> "Comparisons":
        """Compare layers that are normalised."""
        spans, span_of_mark, owner = _distinct_spans(layers)
        documents, table = layers.documents, layers.table(spans)
        bounds, who = table.bounds(len(documents)), layers.spans.annotator
        by_annotator = np.argsort(who, kind="stable")
        mark_bounds = run_bounds(np.bincount(who, minlength=len(layers.annotators)))
        columns = []
        judges = track(layers.regions_by_annotator, "Comparing spans", len(layers.annotators))
        for judge, regions in enumerate(judges):
            docs = layers.answered_documents(judge)
            rows = ranges(bounds[docs], bounds[docs + 1])
            rows = rows[regions.asks_about(spans[rows])]
            marks = by_annotator[mark_bounds[judge] : mark_bounds[judge + 1]]
            marks = marks[regions.asks_about(layers.spans[marks])]
            asked, own = table[rows], layers.span_table[marks]
            kind, partner = match_spans(documents, asked, own, owner[rows])
            overlaps = find_overlapping(documents, asked, own, same_label=True) >= 0
            given_label = np.append(own.label, len(layers.labels))[partner]
            is_own = np.isin(rows, span_of_mark[marks])
            columns.append((rows, np.full(len(rows), judge), kind, overlaps, given_label, is_own))
        return cls(spans, span_of_mark, *map(np.concatenate, zip(*columns, strict=True)))


def _distinct_spans(layers: AlignedLayers) -> tuple[SpanArray, Ints, Ints]:
    """Return the sorted spans to compare, the row of each mark, and `match_spans`'s owners.

    How a span is matched depends on any other that its annotator nested in it, so those spans stay
    apart for each annotator. Each of the others is its own owner.
    """
    marks, annotators = layers.spans, len(layers.annotators)
    apart = marks.separate_annotators()
    order = np.argsort(apart.start, kind="stable")
    nested = np.zeros(len(marks), bool)
    nested[order[apart[order].overlapping_pairs()[0]]] = True
    key = marks.distinct()[1] * (annotators + 1) + nested * (marks.annotator + 1)
    _, first, span_of_mark = np.unique(key, return_index=True, return_inverse=True)
    owner = np.where(nested[first], marks.annotator[first], annotators + np.arange(len(first)))
    return marks[first], span_of_mark, owner


def count_dissent(layers: AlignedLayers) -> tuple[Ints, Ints]:
    """Return how many other annotators lack each span, and how many were asked about it."""
    compared = Comparisons.of(layers)
    against, judges = (
        np.bincount(span, minlength=len(compared.spans))[compared.span_of_mark]
        for span in (compared.span[compared.kind != MatchKind.EXACT], compared.span)
    )
    return against, judges - layers.asked.separate_annotators().asks_about(
        layers.spans.separate_annotators()
    )
