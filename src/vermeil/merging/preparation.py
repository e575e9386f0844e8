"""Prepares the layers and the gold as the `Judgments` that a merge method receives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.alignment import Alignment, align
from vermeil.corpus.asked import merge_touching_ranges
from vermeil.corpus.layers import AlignedLayers, name_annotators, trim_edges
from vermeil.corpus.span_array import SpanArray, run_starts
from vermeil.corpus.table import NO_LABEL
from vermeil.errors import InputError, UsageError
from vermeil.feedback import progress
from vermeil.merging.extras import check_results, shared_extras, shared_span_fields
from vermeil.merging.gold_excerpts import place_gold_excerpts
from vermeil.merging.judgments import Judgments
from vermeil.settings.merging import Weights


@progress("Aligning")
def prepare_judgments(
    corpora: Sequence[Corpus],
    gold: Corpus | None = None,
    trim: bool = False,
    weights: Weights | None = None,
    seed: int = 0,
) -> tuple[Judgments, int]:
    """Return the judgments, and how many documents the layers hold. The rest are only in the gold."""
    if not any(corpus.annotated.any() for corpus in corpora):
        files = ", ".join(corpus.name for corpus in corpora) or "the input"
        raise InputError(f'There is nothing to merge in {files}. Give documents that have "spans".')
    alignment = align([*corpora, gold] if gold is not None and len(gold) else corpora)
    extras = shared_extras(alignment[: len(corpora)])
    alignment = replace(alignment, documents=replace(alignment.documents, extras=extras))
    own, labels = alignment[: len(corpora)], alignment.labels
    names, row_annotators = _sorted_annotators(own)
    layers = AlignedLayers.from_alignment(own, names, row_annotators, labels).drop_unasked()
    reference = AlignedLayers.from_alignment(alignment[len(corpora) :], ["gold"], labels=labels)
    reference = reference.drop_unasked("the gold")

    documents = alignment.documents
    document_count = max(int(rows.max(initial=-1)) for rows in own.index) + 1
    gold_spans, gold_asked = reference.spans, _join_regions(documents, reference.asked, len(labels))
    if document_count < len(documents):
        gold_spans, gold_asked = place_gold_excerpts(
            documents, document_count, gold_spans, gold_asked
        )
        gold_asked = _join_regions(documents, gold_asked, len(labels))
    judgments = Judgments(
        documents=documents,
        annotators=names,
        labels=labels,
        spans=_unify_variants(documents, layers.spans, gold_spans) if trim else layers.spans,
        asked=_join_regions(documents, layers.asked, len(labels)),
        span_extras=None,
        gold=gold_spans,
        gold_asked=gold_asked,
        checks=check_results(own.layers, row_annotators, len(names)),
        weights=None if weights is None else _weight_table(weights, names, labels),
        seed=seed,
        span_fields=shared_span_fields([layers, reference]),
    )
    return judgments, document_count


def _sorted_annotators(alignment: Alignment) -> tuple[list[str], list[Ints]]:
    """Name the annotators who answered anything, sorted so that the order of files is irrelevant."""
    names, row_annotators = name_annotators(alignment)
    answered = [
        rows[corpus.annotated]
        for rows, corpus in zip(row_annotators, alignment.layers, strict=True)
    ]
    kept = sorted(names[annotator] for annotator in np.unique(np.concatenate(answered)).tolist())
    position = {name: i for i, name in enumerate(kept)}
    number = np.array([position.get(name, -1) for name in names], np.int32)
    return kept, [number[rows] for rows in row_annotators]


def _join_regions(documents: Corpus, asked: SpanArray, labels: int) -> SpanArray:
    """Join the regions that touch or overlap, for each annotator and label."""
    if not len(asked):
        return asked
    general = asked.label == NO_LABEL
    mixed = general & np.isin(asked.annotator, asked.annotator[~general])
    per_label = (
        replace(asked[mixed], label=np.full(mixed.sum(), n, np.int32)) for n in range(labels)
    )
    asked = SpanArray.concat([asked[~mixed], *per_label])
    asked = asked[np.lexsort((asked.start, asked.label, asked.annotator))]
    cuts = [*np.flatnonzero(run_starts(asked.annotator, asked.label)).tolist(), len(asked)]
    parts = []
    for first, last in pairwise(cuts):
        start, end = merge_touching_ranges(
            documents, asked.start[first:last], asked.end[first:last]
        )
        label = np.full(len(start), asked.label[first])
        parts.append(SpanArray.of(start, end, label, asked.annotator[first]))
    return SpanArray.concat(parts)


def _unify_variants(documents: Corpus, marks: SpanArray, gold: SpanArray) -> SpanArray:
    """Among spans that trim to the same, replace each by the gold's variant or the commonest."""
    variants, variant = SpanArray.concat([marks, gold]).distinct()
    trimmed = trim_edges(documents, variants, stopwords=True)
    empty = trimmed.start == trimmed.end
    trimmed.start[empty], trimmed.end[empty] = variants.start[empty], variants.end[empty]
    group = trimmed.distinct()[1]
    support = np.bincount(variant, minlength=len(variants))
    support[variant[len(marks) :]] += len(marks)
    order = np.lexsort((variants.start - variants.end, -support, group))
    chosen = order[run_starts(group[order])][group[variant[: len(marks)]]]
    return replace(marks, start=variants.start[chosen], end=variants.end[chosen])


def _weight_table(weights: Weights, names: list[str], labels: list[str]) -> Floats:
    table = np.ones((len(names), len(labels)))
    for name, given in weights.items():
        if name not in names:
            raise UsageError.unknown("annotator", name, names)
        per_label = given if isinstance(given, Mapping) else dict.fromkeys(labels, given)
        table[names.index(name)] = [per_label.get(label, 1.0) for label in labels]
    if not (np.isfinite(table) & (table >= 0)).all():
        raise UsageError("A weight is negative or not a number. Give weights of 0 or more.")
    return table
