"""`SpanTable`, which holds spans, tokens, sentences or regions as columns of NumPy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from vermeil.arrays import Bools, Floats, Ints, ranges
from vermeil.compiled import kernel
from vermeil.corpus.document import Span

NO_LABEL = -1


@dataclass(frozen=True, eq=False)
class EncodedExtras:
    """The `extras` of spans that take their fields from one long list, such as that of the rules.

    It acts as an array of dictionaries, but holds them as JSON, which a writer need only copy.

    Attributes:
        encoded: The JSON of each entry of the list, as bytes.
        entry: The index of each span's entry.
    """

    encoded: NDArray[np.object_]
    entry: Ints

    @classmethod
    def of(cls, values: Sequence[dict[str, Any] | None]) -> "EncodedExtras":
        """Encode fields whose names are none of a span's own."""
        items: list[Any] = [orjson.Fragment(b"\n")] * (2 * len(values) - 1)
        items[::2] = values  # One call is far quicker than many, and line breaks divide its result.
        encoded = orjson.dumps(items)[1:-1].split(b",\n,")
        return cls(np.fromiter(encoded, object, len(values)), np.arange(len(values)))

    def to_json(self) -> bytes:
        return b"[%s]" % b",".join(self.encoded[self.entry].tolist())

    def __len__(self) -> int:
        return len(self.entry)

    def __getitem__(self, rows: Any) -> Any:
        entry = self.entry[rows]
        return replace(self, entry=entry) if entry.ndim else orjson.loads(self.encoded[entry])

    def __iter__(self) -> Iterator[Any]:
        return iter(orjson.loads(self.to_json()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[np.object_]:
        return np.fromiter(self, object, len(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)  # without the whole list


@dataclass(frozen=True, eq=False)
class SpanTable:
    """Spans as parallel arrays, with one row for each span and the rows in order of document.

    Indexing with a slice, a mask or an array of rows gives a table.

    Attributes:
        doc: The index of each span's document in its corpus.
        start: The offset of its first character, counted from the start of its document.
        end: The offset just after its last character.
        label: The index of its label in `labels`, or `NO_LABEL`.
        labels: The names of the labels. Some may be unused.
        score: Its score, or NaN if it has none.
        extras: A dictionary of other fields, or None, for each span. It is None if none has any.

    Example:
        >>> table = SpanTable.build([0, 0], [0, 9], [3, 14], [1, 0], ["LOC", "PER"])
    """

    doc: Ints
    start: Ints
    end: Ints
    label: Ints
    labels: tuple[str, ...]
    score: Floats
    extras: NDArray[np.object_] | EncodedExtras | None = None

    @classmethod
    def build(
        cls,
        doc: ArrayLike = (),
        start: ArrayLike = (),
        end: ArrayLike = (),
        label: ArrayLike | None = None,
        labels: Iterable[str] = (),
        score: ArrayLike | None = None,
        extras: Sequence[Any] | None = None,
    ) -> "SpanTable":
        """Make a table from columns. If they are not in order of document, call `sorted` next."""
        docs = np.asarray(doc, np.int64)
        return cls(
            docs,
            np.asarray(start, np.int64),
            np.asarray(end, np.int64),
            np.full(len(docs), NO_LABEL) if label is None else np.asarray(label, np.int64),
            tuple(labels),
            np.broadcast_to(np.nan, len(docs)) if score is None else np.asarray(score, np.float64),
            np.fromiter(extras, object, len(docs)) if extras is not None and any(extras) else None,
        )

    @classmethod
    def concat(cls, tables: Sequence["SpanTable"], shifts: Iterable[int]) -> "SpanTable":
        """Join tables, adding each one's shift to its document numbers."""
        labels = sorted({label for table in tables for label in table.labels})
        extras = None
        if any(table.extras is not None for table in tables):
            extras = np.concatenate(
                [np.full(len(t), None) if t.extras is None else t.extras for t in tables]
            )
        return cls(
            np.concatenate([t.doc + shift for t, shift in zip(tables, shifts, strict=False)]),
            np.concatenate([t.start for t in tables]),
            np.concatenate([t.end for t in tables]),
            np.concatenate([t.label_indices(labels) for t in tables]),
            tuple(labels),
            np.concatenate([t.score for t in tables]),
            extras,
        )

    def __len__(self) -> int:
        return len(self.doc)

    def __getitem__(self, rows: Ints | Bools | slice) -> "SpanTable":
        return SpanTable(
            self.doc[rows],
            self.start[rows],
            self.end[rows],
            self.label[rows],
            self.labels,
            self.score[rows],
            None if self.extras is None else self.extras[rows],
        )

    def to_spans(self, texts: Sequence[str]) -> list[Span]:
        """Return the rows as `Span`s, each with the text that it covers."""
        columns = (self.doc, self.start, self.end, self.label, self.score)
        extras = [None] * len(self) if self.extras is None else self.extras
        rows = zip(*(column.tolist() for column in columns), extras, strict=True)
        return [
            Span(a, b, self.labels[label], None if score != score else score, own, texts[doc][a:b])
            for doc, a, b, label, score, own in rows
        ]

    def bounds(self, documents: int) -> Ints:
        """Return the rows of each document: `d` owns those from `bounds[d]` to `bounds[d + 1]`."""
        return np.searchsorted(self.doc, np.arange(documents + 1))

    def take_documents(self, docs: Ints) -> "SpanTable":
        """Return the rows of `docs`, with each document renumbered by its index in `docs`."""
        first, last = np.searchsorted(self.doc, docs), np.searchsorted(self.doc, docs + 1)
        return replace(self[ranges(first, last)], doc=np.repeat(np.arange(len(docs)), last - first))

    def label_indices(self, labels: Sequence[str]) -> Ints:
        """Return the index of each row's label in `labels`, or `NO_LABEL` if it is not there."""
        position = {label: i for i, label in enumerate(labels)}
        renumbered = [position.get(name, NO_LABEL) for name in self.labels]
        return np.array([*renumbered, NO_LABEL])[self.label]  # NO_LABEL indexes the last item

    def label_counts(self) -> dict[str, int]:
        """Return the number of rows for each label in use, in alphabetical order."""
        counts = np.bincount(self.label[self.label >= 0], minlength=len(self.labels)).tolist()
        return {name: n for name, n in sorted(zip(self.labels, counts, strict=True)) if n}

    def sorted(self) -> "SpanTable":
        """Return the rows sorted by document, start, end and the label's name."""
        by_name = self.label_indices(sorted(self.labels))
        return self[np.lexsort((by_name, self.end, self.start, self.doc))]

    def distinct(self) -> "SpanTable":
        """Return the rows sorted, without any that repeat a document, start, end and label."""
        table = self.sorted()
        repeated = np.zeros(len(table), bool)
        columns = (table.doc, table.start, table.end, table.label)
        repeated[1:] = np.logical_and.reduce([column[1:] == column[:-1] for column in columns])
        return table[~repeated]

    def flattened(self, priority: Floats | None = None) -> "SpanTable":
        """Return the rows sorted, with overlaps removed.

        Of spans that overlap, the one with the highest priority stays, then the longest, then the
        earliest, then the one whose label comes first in the alphabet.
        """
        keys = [self.label_indices(sorted(self.labels)), self.start, self.start - self.end]
        if priority is not None:
            keys.append(-priority)
        order = np.lexsort([*keys, self.doc])
        return self[_keep_greedily(order, self.doc, self.start, self.end)].sorted()


@kernel
def _keep_greedily(order: Ints, doc: Ints, start: Ints, end: Ints) -> Bools:
    """Visit the rows in `order`, and keep each that overlaps none of those already kept."""
    kept = np.zeros(len(order), np.bool_)
    longest = 0
    for row in order:
        longest = max(longest, end[row])
    taken_in = np.full(longest, -1)  # the last document in which each offset was taken
    for row in order:
        position = start[row]
        while position < end[row] and taken_in[position] != doc[row]:
            position += 1
        if position == end[row]:
            kept[row] = True
            for position in range(start[row], end[row]):
                taken_in[position] = doc[row]
    return kept


EMPTY = SpanTable.build()
