"""Where silence means "nothing here": the regions and labels that a layer speaks for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus.characters import NEWLINE
from vermeil.corpus.corpus import Corpus, number_labels
from vermeil.corpus.document import Region
from vermeil.corpus.table import NO_LABEL, SpanTable

_EVERYTHING = (Region(),)
_TO_THE_END = -1


def is_fully_judged(corpus: Corpus) -> bool:
    return bool(corpus.annotated.all()) and corpus.asked.count(None) == len(corpus)


def without_tagger_limit(layer: Corpus) -> Corpus:
    """Return the layer without any `asked` that only lists the labels that a tagger knows."""
    asked = [None if own and own[0].tagger and own[0].end is None else own for own in layer.asked]
    return layer if asked.count(None) == layer.asked.count(None) else replace(layer, asked=asked)


def region_table(corpus: Corpus, answered: bool = True) -> SpanTable:
    """One row per asked region and label, with NO_LABEL for every label.

    A document with no `asked` gives one row for its whole text. Documents that are not annotated
    give none, unless `answered` is false, which suits a selection.
    """
    included = corpus.annotated if answered else np.ones(len(corpus), bool)
    # Most layers ask the same of every document, so each distinct question is spelt out once.
    questions: dict[tuple[Region, ...], int] = {_EVERYTHING: 0}
    question = np.zeros(len(corpus), np.int64)
    if corpus.asked.count(None) < len(corpus):
        question[:] = [
            0 if regions is None else questions.setdefault(tuple(regions), len(questions))
            for regions in corpus.asked
        ]
    rows = [
        (number, *region.bounds(_TO_THE_END), label)
        for regions, number in questions.items()
        for region in regions
        for label in ([None] if region.labels is None else region.labels)
    ]
    numbers, starts, ends, labels = zip(*rows, strict=True)
    docs = np.flatnonzero(included)
    table = SpanTable.build(numbers, starts, ends, *number_labels(labels))
    table = table.take_documents(question[docs])
    doc = docs[table.doc]
    end = np.where(table.end == _TO_THE_END, corpus.lengths[doc], table.end)
    table = replace(table, doc=doc, end=end)
    return table if len(questions) == 1 else table.sorted()


def regions_by_document(table: SpanTable, lengths: Ints) -> list[Sequence[Region] | None]:
    """The inverse of `region_table`: an `asked` column, empty for a document with no row."""
    whole = (table.start == 0) & (table.end == lengths[table.doc])
    complete = np.zeros(len(lengths), bool)
    complete[table.doc[whole & (table.label == NO_LABEL)]] = True
    partial = ~complete[table.doc]
    columns = (table.doc, table.start, np.where(whole, _TO_THE_END, table.end), table.label)
    rows = np.column_stack(columns)[partial]
    rows = rows[np.argsort(rows[:, 0], kind="stable")]

    @cache
    def regions(own: tuple[tuple[int, int, int], ...]) -> tuple[Region, ...]:
        grouped: dict[tuple[int, int], set[int]] = {}
        for start, end, label in own:
            grouped.setdefault((start, end), set()).add(label)
        return tuple(region(*bounds, labels) for bounds, labels in sorted(grouped.items()))

    def region(start: int, end: int, labels: set[int]) -> Region:
        names = None if NO_LABEL in labels else sorted(table.labels[label] for label in labels)
        return Region(labels=names) if end == _TO_THE_END else Region(start, end, names)

    listed = list(zip(*rows[:, 1:].T.tolist(), strict=True))
    bounds = pairwise(np.searchsorted(rows[:, 0], np.arange(len(lengths) + 1)).tolist())
    return [
        None if is_complete else regions(tuple(listed[first:last]))
        for is_complete, (first, last) in zip(complete.tolist(), bounds, strict=True)
    ]


def asked_mask(
    corpus: Corpus, start: Ints, end: Ints, labels: Sequence[str], answered: bool = True
) -> Bools:
    """Whether each stretch (in positions) lies wholly in what was asked, for each of `labels`.

    Regions that touch, or that only white space divides, count as one.
    """
    mask = np.ones((len(start), len(labels)), bool)
    if is_fully_judged(corpus):
        return mask
    regions = region_table(corpus, answered)
    region_label = regions.label_in(labels)
    for column in range(len(labels)):
        chosen = regions[(regions.label == NO_LABEL) | (region_label == column)]
        first, last = joined(corpus, *corpus.positions(chosen))
        holder = np.searchsorted(first, start, side="right") - 1
        mask[:, column] = end <= np.append(last, -1)[holder]
    return mask


def joined(corpus: Corpus, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Sorted stretches (in positions), joined where they touch or only white space divides them."""
    if not len(start):
        return start, end
    reach = np.maximum.accumulate(end)
    opens = np.ones(len(start), bool)
    opens[1:] = start[1:] > reach[:-1]
    gaps = np.flatnonzero(opens[1:]) + 1
    gaps = gaps[corpus.base[np.searchsorted(corpus.base, start[gaps])] != start[gaps]]
    if len(gaps):
        edges = np.column_stack([reach[gaps - 1], start[gaps]]).ravel()
        opens[gaps] = np.maximum.reduceat(corpus.kinds, edges)[::2] > NEWLINE
    return start[opens], reach[np.append(opens[1:], True)]
