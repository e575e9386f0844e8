"""Builds selections, and reads their record of how the text was drawn.

The record is a document's `drawn` field: `[{"how": "random", "start": 0, "end": 15}, ...]`. An
entry with no offsets applies to the text that the other entries leave. Only a `random` entry makes
text count as a random sample, so joining records or losing entries never passes other text off as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.excerpts import cut
from vermeil.errors import InputError
from vermeil.workflows.units import TextUnits

FIELD = "drawn"
RANDOM, SELECT, PREEMPT, PREDICTED_EMPTY = "random", "select", "preempt", "predicted-empty"


@dataclass(frozen=True, eq=False)
class ChosenUnits:
    """The units of one batch that annotators will be asked about, in order.

    Attributes:
        parts: The offsets of the units.
        wanted: Per unit and label, what to ask. Without `labels`, one column stands for all.
        how: How most of the units were drawn.
        exceptions: Which units were drawn as `other_how` says instead.
        out_of: How many raw units each one accounts for, from which the work saved follows.
    """

    parts: SpanTable
    wanted: Bools
    labels: Sequence[str]
    how: str
    exceptions: Bools
    other_how: str
    out_of: Ints | None = None


def as_selection(corpus: Corpus, units: ChosenUnits, cut_out: bool = False) -> Corpus:
    """Return the documents that hold the units, with `asked`, the record and no spans.

    With `cut_out`, each unit is a document of its own.
    """
    parts = units.parts
    if cut_out:
        chosen = cut(corpus.unannotated(), parts)
        parts = SpanTable.build(np.arange(len(parts)), np.zeros(len(parts)), chosen.lengths)
    else:
        docs, renumbered = np.unique(parts.doc, return_inverse=True)
        chosen, parts = corpus[docs].unannotated(), replace(parts, doc=renumbered)
    regions = _regions(parts, units)
    asked: list[Sequence[Region] | None] = [
        regions[first:last] for first, last in pairwise(parts.bounds(len(chosen)).tolist())
    ]
    return replace(chosen, asked=asked, extras=_extras_with_record(chosen, parts, units))


def _regions(parts: SpanTable, units: ChosenUnits) -> tuple[Region, ...]:
    """Return a region for each unit. Equal ones, common in short documents, are shared."""
    columns = [parts.start.tolist(), parts.end.tolist()]
    if units.labels:
        columns += units.wanted.T.tolist()
    rows = list(zip(*columns, strict=True))
    distinct = {
        row: Region(
            row[0], row[1], [n for n, on in zip(units.labels, row[2:], strict=True) if on] or None
        )
        for row in set(rows)
    }
    return tuple(map(distinct.__getitem__, rows))


def _extras_with_record(chosen: Corpus, parts: SpanTable, units: ChosenUnits) -> list[Any]:
    if units.out_of is None:
        extras: list[Any] = [{FIELD: [{"how": units.how}]}] * len(chosen)
    else:
        totals = np.bincount(parts.doc, units.out_of).astype(np.int64).tolist()
        distinct = {n: {FIELD: [{"how": units.how, "out_of": n}]} for n in set(totals)}
        extras = list(map(distinct.__getitem__, totals))
    listed: dict[int, list[dict[str, Any]]] = {}
    exceptions = parts[units.exceptions]
    for doc, start, end in zip(
        exceptions.doc.tolist(), exceptions.start.tolist(), exceptions.end.tolist(), strict=True
    ):
        listed.setdefault(doc, []).append({"how": units.other_how, "start": start, "end": end})
    sizes = np.bincount(parts.doc)
    for doc, entries in listed.items():
        has_others = sizes[doc] > len(entries) or units.out_of is not None
        extras[doc] = {FIELD: entries + extras[doc][FIELD] if has_others else entries}
    if not any(chosen.extras):
        return extras
    return [{**(own or {}), **record} for own, record in zip(chosen.extras, extras, strict=True)]


def lost_record_warning(output: object) -> str:
    return (
        f"{output} cannot record that this text is not a random sample, nor which labels to ask. "
        "Write .jsonl if its annotation will serve as gold for a recall promise."
    )


def drawn_at_random(units: TextUnits) -> Bools:
    """Return whether each unit is part of a random sample. A document with no record is."""
    corpus = units.corpus
    regions = (
        [_random_regions(corpus, doc) for doc in range(len(corpus))] if any(corpus.extras) else []
    )
    if regions.count(None) == len(regions):
        return np.ones(len(units), bool)
    sample = replace(corpus, asked=regions)
    return asked_mask(sample, units.start, units.end, [""], answered=False)[:, 0]


def _random_regions(corpus: Corpus, doc: int) -> Sequence[Region] | None:
    record = (corpus.extras[doc] or {}).get(FIELD)
    if not (isinstance(record, list) and all(isinstance(e, dict) and "how" in e for e in record)):
        return None  # The user has a field of the same name.
    length = len(corpus.texts[doc])
    bounds = [(e.get("start", 0), e.get("end", length)) for e in record if e["how"] == RANDOM]
    if not all(isinstance(offset, int) and offset >= 0 for pair in bounds for offset in pair):
        raise InputError(
            f'{corpus.describe(doc)}: an offset in "{FIELD}" is not a whole number. '
            "Correct it, or remove the entry."
        )
    return [Region(start, end) for start, end in bounds if start < end <= length]
