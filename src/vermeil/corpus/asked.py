"""The regions and labels that an annotator was asked about.

Only there does the lack of a span mean that there is none. Code that reads spans uses these
functions so that it does not count, or learn from, false negatives.
"""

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
_TO_THE_END = -1  # stands for the length of the text


def is_fully_annotated(corpus: Corpus) -> bool:
    """Return whether the whole of every document is annotated, for every label."""
    return bool(corpus.annotated.all()) and corpus.asked.count(None) == len(corpus)


def without_tagger_limit(layer: Corpus) -> Corpus:
    """Return the layer without any `asked` that only lists the labels that a tagger knows."""
    asked = [None if own and own[0].tagger and own[0].end is None else own for own in layer.asked]
    return layer if asked.count(None) == layer.asked.count(None) else replace(layer, asked=asked)


def region_table(corpus: Corpus, answered: bool = True) -> SpanTable:
    """Return a row for each asked region and label. `NO_LABEL` stands for every label.

    A document with no `asked` gives one row for its whole text. Unannotated documents give no rows
    unless `answered` is false, which suits a selection that is yet to be annotated.
    """
    included = corpus.annotated if answered else np.ones(len(corpus), bool)
    # Most layers have the same regions in every document, so each distinct set is expanded once.
    distinct: dict[tuple[Region, ...], int] = {_EVERYTHING: 0}
    which = np.zeros(len(corpus), np.int64)
    if corpus.asked.count(None) < len(corpus):
        which[:] = [
            0 if regions is None else distinct.setdefault(tuple(regions), len(distinct))
            for regions in corpus.asked
        ]
    rows = [
        (number, *region.bounds(_TO_THE_END), label)
        for regions, number in distinct.items()
        for region in regions
        for label in ([None] if region.labels is None else region.labels)
    ]
    numbers, starts, ends, labels = zip(*rows, strict=True)
    docs = np.flatnonzero(included)
    table = SpanTable.build(numbers, starts, ends, *number_labels(labels))
    table = table.take_documents(which[docs])
    doc = docs[table.doc]
    end = np.where(table.end == _TO_THE_END, corpus.lengths[doc], table.end)
    table = replace(table, doc=doc, end=end)
    return table if len(distinct) == 1 else table.sorted()


def regions_by_document(table: SpanTable, lengths: Ints) -> list[Sequence[Region] | None]:
    """Return the `asked` column for a `region_table`. A document with no row gets no regions."""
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
    """Return whether each range of positions lies wholly in what was asked about each label.

    The result has a row for each range and a column for each label. Regions that touch, or that
    only white space divides, count as one.
    """
    mask = np.ones((len(start), len(labels)), bool)
    if is_fully_annotated(corpus):
        return mask
    regions = region_table(corpus, answered)
    region_label = regions.label_indices(labels)
    for column in range(len(labels)):
        chosen = regions[(regions.label == NO_LABEL) | (region_label == column)]
        first, last = merge_touching_ranges(corpus, *corpus.positions(chosen))
        holder = np.searchsorted(first, start, side="right") - 1
        mask[:, column] = end <= np.append(last, -1)[holder]
    return mask


def merge_touching_ranges(corpus: Corpus, start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Merge sorted ranges of positions wherever they touch or only white space divides them."""
    if not len(start):
        return start, end
    reach = np.maximum.accumulate(end)
    is_first = np.ones(len(start), bool)
    is_first[1:] = start[1:] > reach[:-1]
    gaps = np.flatnonzero(is_first[1:]) + 1
    gaps = gaps[corpus.base[np.searchsorted(corpus.base, start[gaps])] != start[gaps]]
    if len(gaps):
        edges = np.column_stack([reach[gaps - 1], start[gaps]]).ravel()
        is_first[gaps] = np.maximum.reduceat(corpus.kinds, edges)[::2] > NEWLINE
    return start[is_first], reach[np.append(is_first[1:], True)]
