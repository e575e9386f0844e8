"""Spans and regions as columns of positions in the joined text of a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from vermeil.arrays import Bools, Floats, Ints, ranges
from vermeil.corpus.table import NO_LABEL, SpanTable

_REGIONS_AT_ONCE = 1 << 18  # bounds the memory of `asked_annotators`
_LABEL_BITS, _POSITION_BITS = 24, 40  # for packing two columns into one sort key


@dataclass(frozen=True, eq=False)
class SpanArray:
    """Spans or asked regions, each with its annotator and score.

    Unlike a `SpanTable`, it holds positions in `Corpus.codes`, so rows of different documents can
    be compared directly. In a region, the label NO_LABEL stands for every label.
    """

    start: Ints
    end: Ints
    label: Ints
    annotator: Ints
    score: Floats

    @classmethod
    def of(
        cls,
        start: Ints,
        end: Ints,
        label: Ints,
        annotator: Ints | int = 0,
        score: Floats | float = np.nan,
    ) -> "SpanArray":
        """Build an array from columns. A single annotator or score applies to every row."""
        who = np.broadcast_to(np.asarray(annotator, np.int32), len(start))
        return cls(start, end, label.astype(np.int32), who, np.broadcast_to(score, len(start)))

    @classmethod
    def concat(cls, parts: Sequence["SpanArray"]) -> "SpanArray":
        parts = parts or [NO_SPANS]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints | Bools | slice) -> "SpanArray":
        return SpanArray(*(getattr(self, field.name)[rows] for field in fields(self)))

    def distinct(self) -> tuple["SpanArray", Ints]:
        """Return the sorted, distinct (start, end, label) rows, and the new row of each old one."""
        start, rest = self.start, ((self.end - self.start) << _LABEL_BITS) + self.label
        order = np.lexsort((rest, start))
        opens = run_starts(start[order], rest[order])
        place = np.empty(len(self), np.int64)
        place[order] = np.cumsum(opens) - 1
        return self[order[opens]], place

    def find(self, wanted: "SpanArray") -> Ints:
        """Return a row with the same start, end and label as each of `wanted`, or -1."""
        if not (len(self) and len(wanted)):
            return np.full(len(wanted), -1)
        both, place = SpanArray.concat([self, wanted]).distinct()
        row = np.full(len(both), -1)
        row[place[: len(self)]] = np.arange(len(self))
        return row[place[len(self) :]]

    def pairs_within(self, spans: "SpanArray") -> tuple[Ints, Ints]:
        """Return each (region, span) pair in which the region contains the sorted `spans`."""
        first, last = (
            np.searchsorted(spans.start, self.start),
            np.searchsorted(spans.start, self.end),
        )
        region, span = np.repeat(np.arange(len(self)), last - first), ranges(first, last)
        label = self.label[region]
        inside = spans.end[span] <= self.end[region]
        inside &= (label == NO_LABEL) | (label == spans.label[span])
        return region[inside], span[inside]

    def asks_about(self, spans: "SpanArray") -> Bools:
        """Return whether any of these regions asks about each span.

        A region asks about a span if it covers the span's label and shares a character with it.
        One character is enough, so that a span cannot escape judgment by running out of a region.
        """
        regions = self[self.start < self.end]
        asked = np.zeros(len(spans), bool)
        for label in np.unique(regions.label).tolist():
            own = np.flatnonzero(regions.label == label)
            own = own[np.argsort(regions.start[own], kind="stable")]
            rows = slice(None) if label == NO_LABEL else np.flatnonzero(spans.label == label)
            reach = np.append(-1, np.maximum.accumulate(regions.end[own]))
            started = np.searchsorted(regions.start[own], spans.end[rows])
            asked[rows] |= reach[started] > spans.start[rows]
        return asked

    def asked_annotators(self, spans: "SpanArray") -> tuple[Ints, Ints]:
        """Return each (span, annotator) pair in which one of the annotator's regions asks about it.

        The rule is that of `asks_about`. `spans` must be sorted by start, and the pairs are sorted.
        """
        count = int(self.annotator.max(initial=0)) + 1
        reach = np.maximum.accumulate(spans.end)
        keys = [np.zeros(0, np.int64)]
        for offset in range(0, len(self), _REGIONS_AT_ONCE):
            part = self[offset : offset + _REGIONS_AT_ONCE]
            part = part[part.start < part.end]
            first = np.searchsorted(reach, part.start, side="right")
            last = np.maximum(np.searchsorted(spans.start, part.end), first)
            region, span = np.repeat(np.arange(len(part)), last - first), ranges(first, last)
            label = part.label[region]
            asked = spans.end[span] > part.start[region]
            asked &= (label == NO_LABEL) | (label == spans.label[span])
            keys.append(span[asked] * count + part.annotator[region[asked]])
        pairs = np.sort(np.concatenate(keys))
        pairs = pairs[run_starts(pairs)]
        span, annotator = np.divmod(pairs, count)
        return span.astype(np.int32), annotator.astype(np.int32)

    def overlapping_pairs(self) -> tuple[Ints, Ints]:
        """Return each pair of rows that overlap, both ways round. Rows must be sorted by start."""
        later = np.arange(1, len(self) + 1)
        stop = np.maximum(np.searchsorted(self.start, self.end), later)
        left, right = np.repeat(later - 1, stop - later), ranges(later, stop)
        return np.concatenate([left, right]), np.concatenate([right, left])

    def select_disjoint(self, priority: Floats | None = None) -> Ints:
        """Return the rows that `SpanTable.flattened` would keep. Rows must be sorted by start."""
        reach = np.maximum.accumulate(self.end)
        opens = np.append(True, self.start[1:] >= reach[:-1])[: len(self)]
        place, origin = np.cumsum(opens), np.maximum.accumulate(self.start * opens)
        rows = np.arange(len(self))
        table = SpanTable.build(place, self.start - origin, self.end - origin, score=rows)
        return np.sort(table.flattened(priority).score.astype(np.int64))

    def separate_annotators(self) -> "SpanArray":
        """Return the rows shifted so that those of different annotators never overlap."""
        shift = self.annotator.astype(np.int64) << _POSITION_BITS
        return replace(self, start=self.start + shift, end=self.end + shift)

    def scored(self, score: Floats | float) -> "SpanArray":
        """Return the same rows with new scores."""
        return replace(self, score=np.broadcast_to(score, len(self)))


NO_SPANS = SpanArray.of(*[np.zeros(0, np.int64)] * 3)


def run_starts(*columns: Ints) -> Bools:
    """Return whether each row differs from the previous one in any column."""
    opens = np.ones(len(columns[0]), bool)
    opens[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return opens
