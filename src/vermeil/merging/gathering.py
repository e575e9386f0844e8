"""From layers as they arrive to a panel: one text, named annotators, comparable spans."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import align
from vermeil.corpus.asked import joined, region_table
from vermeil.corpus.table import NO_LABEL
from vermeil.corpus.trimming import trim_spans
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.merging.fields import check_results, shared_extras, shared_span_fields
from vermeil.merging.gold_sentences import with_sentences_placed
from vermeil.merging.panel import Panel, Weights
from vermeil.merging.stretches import NOTHING, Stretches, opens_run


def gather(
    layers: Sequence[Corpus],
    gold: Corpus | None = None,
    trim: bool = False,
    weights: Weights | None = None,
    seed: int = 0,
) -> tuple[Panel, int]:
    """The panel, and how many of its documents the layers hold. The rest are only in the gold."""
    if not any(layer.annotated.any() for layer in layers):
        files = ", ".join(layer.name for layer in layers) or "the input"
        raise InputError(f'There is nothing to merge in {files}. Give documents that have "spans".')
    count = len(layers)
    aligned = align([*layers, gold] if gold is not None and len(gold) else layers)
    documents = replace(
        aligned.documents,
        extras=shared_extras(aligned.layers[:count], aligned.index[:count], len(aligned.documents)),
    )
    names, who = _name_annotators(aligned.layers[:count], aligned.index[:count])
    regions = [region_table(layer) for layer in aligned.layers]
    labels = sorted(
        {name for table in [*regions, *(c.spans for c in aligned.layers)] for name in table.labels}
    )

    def placed(table: SpanTable, layer: int) -> Stretches:
        start, end = documents.positions(replace(table, doc=aligned.index[layer][table.doc]))
        annotator = who[layer][table.doc] if layer < count else 0
        return Stretches.of(start, end, table.label_in(labels), annotator, table.score)

    def judgments(which: range, owner: str) -> tuple[Stretches, Stretches]:
        asked = Stretches.concat([placed(regions[i], i) for i in which])
        asked = _joined_per_annotator(documents, asked, len(labels))
        marks = Stretches.concat([placed(aligned.layers[i].spans, i) for i in which])
        return _usable(documents, marks, asked, owner), asked

    marks, asked = judgments(range(count), "the layers")
    gold_marks, gold_asked = judgments(range(count, len(aligned.layers)), "the gold")
    held = max(int(rows.max(initial=-1)) for rows in aligned.index[:count]) + 1
    if held < len(documents):
        gold_marks, gold_asked = with_sentences_placed(documents, held, gold_marks, gold_asked)
        gold_asked = _joined_per_annotator(documents, gold_asked, len(labels))
    if trim:
        marks = _commonest_variants(documents, marks, gold_marks)
    described = [(i, c.spans) for i, c in enumerate(aligned.layers) if c.spans.extras is not None]
    span_fields = shared_span_fields(
        Stretches.concat([placed(spans, i) for i, spans in described]),
        (own for _, spans in described for own in spans.extras),  # type: ignore[union-attr]
    )
    panel = Panel(
        documents,
        names,
        labels,
        marks,
        asked,
        gold_marks,
        gold_asked,
        check_results(aligned.layers[:count], who, len(names)),
        None if weights is None else _weight_table(weights, names, labels),
        seed,
        span_fields,
    )
    return panel, held


def _name_annotators(layers: list[Corpus], index: list[Ints]) -> tuple[list[str], list[Ints]]:
    """All the names, sorted, and each line's annotator.

    A name is one annotator across files, unless two files use it to answer the same question.
    """
    uses = Counter(name for layer in layers for name in set(layer.annotators) - {None})
    answered: dict[str, set[tuple[int, Any]]] = {}
    taken = set(uses)
    renamings: list[dict[str | None, str]] = []
    for layer, docs in zip(layers, index, strict=True):
        questions: dict[str | None, set[tuple[int, Any]]] = {
            n: set() for n in set(layer.annotators)
        }
        if any(uses[name] > 1 for name in questions if name is not None):
            for row in np.flatnonzero(layer.annotated).tolist():
                questions[layer.annotators[row]].add((int(docs[row]), layer.asked[row]))
        renamings.append({})
        for name, own in questions.items():
            if name is not None and answered.setdefault(name, set()).isdisjoint(own):
                answered[name] |= own
                renamings[-1][name] = name
                continue
            wanted = new = layer.name if name is None else f"{name} ({layer.name})"
            for number in range(2, len(taken) + 2):
                new = f"{wanted} #{number}" if new in taken else new
            if name is not None:
                log.warning(f"Two files have {name!r} judging the same text; one is now {new!r}.")
            taken.add(new)
            renamings[-1][name] = new
    names = sorted(
        {
            renaming[name]
            for layer, renaming in zip(layers, renamings, strict=True)
            for name in set(np.array(layer.annotators, object)[layer.annotated].tolist())
        }
    )
    position = {name: i for i, name in enumerate(names)}
    who = []
    for layer, renaming in zip(layers, renamings, strict=True):
        numbers = {old: position.get(new, -1) for old, new in renaming.items()}
        who.append(np.fromiter(map(numbers.__getitem__, layer.annotators), np.int32, len(layer)))
    return names, who


def _joined_per_annotator(documents: Corpus, asked: Stretches, labels: int) -> Stretches:
    """Regions that never overlap for one annotator and label."""
    if not len(asked):
        return asked
    general = asked.label == NO_LABEL
    mixed = general & np.isin(asked.annotator, asked.annotator[~general])
    spelt_out = (
        replace(asked[mixed], label=np.full(mixed.sum(), n, np.int32)) for n in range(labels)
    )
    asked = Stretches.concat([asked[~mixed], *spelt_out])
    asked = asked[np.lexsort((asked.start, asked.label, asked.annotator))]
    cuts = [*np.flatnonzero(opens_run(asked.annotator, asked.label)).tolist(), len(asked)]
    parts = []
    for first, last in pairwise(cuts):
        start, end = joined(documents, asked.start[first:last], asked.end[first:last])
        label = np.full(len(start), asked.label[first])
        parts.append(Stretches.of(start, end, label, asked.annotator[first]))
    return Stretches.concat(parts)


def _without_edges(documents: Corpus, spans: Stretches, stopwords: bool) -> Stretches:
    table = trim_spans(documents, documents.table_at(spans.start, spans.end), stopwords)
    start, end = documents.positions(table)
    return replace(spans, start=start, end=end)


def _usable(documents: Corpus, marks: Stretches, asked: Stretches, owner: str) -> Stretches:
    """The spans that hold text and answer their annotator's question, without edge white space."""
    if not len(marks):
        return NOTHING
    marks = _without_edges(documents, marks, stopwords=False)
    if blank := int((marks.start == marks.end).sum()):
        log.warning(f"Left out of {owner}: {count_noun(blank, 'span')} with no text.")
        marks = marks[marks.start < marks.end]
    inside = asked.apart_by_annotator().holds(marks.apart_by_annotator())
    if outside := int((~inside).sum()):
        log.warning(f'Left out of {owner}: {count_noun(outside, "span")} outside what was "asked".')
    return marks[inside]


def _commonest_variants(documents: Corpus, marks: Stretches, gold: Stretches) -> Stretches:
    """Each span as the gold's variant, or the commonest, of those that trim to the same."""
    variants, variant = Stretches.concat([marks, gold]).distinct()
    cores = _without_edges(documents, variants, stopwords=True)
    empty = cores.start == cores.end
    cores.start[empty], cores.end[empty] = variants.start[empty], variants.end[empty]
    group = cores.distinct()[1]
    support = np.bincount(variant, minlength=len(variants))
    support[variant[len(marks) :]] += len(marks)
    order = np.lexsort((variants.start - variants.end, -support, group))
    chosen = order[opens_run(group[order])][group[variant[: len(marks)]]]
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
