"""Reading, transforming and writing one output file, and the totals of doing so."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.io.corpora import write_batches
from vermeil.io.labels import Relabelling
from vermeil.io.reading import Part, read_with_shares
from vermeil.parallel import ordered_map
from vermeil.settings.files import ReadOptions, WriteOptions

Sums = dict[str, Ints]
Counts = Mapping[str, int | Ints]
Transform = Callable[[Corpus], Corpus | tuple[Corpus, Counts]]

_SKETCH_SIZE = 32  # hashes in the bottom-k MinHash sketch that recognises an edited input


@dataclass
class StreamTotals:
    """All that a summary needs, so that a finished shard need not be read again."""

    documents: int = 0
    spans: Counter[str] = field(default_factory=Counter)
    sums: Sums = field(default_factory=dict)
    labels_met: set[str] = field(default_factory=set)
    notes: DataNotes = field(default_factory=DataNotes)
    losses: DataNotes = field(default_factory=DataNotes)
    sketch: list[int] = field(default_factory=list)  # the smallest hashes of the input's texts

    def add_counts(self, counts: Counts) -> None:
        for name, count in counts.items():
            self.sums[name] = np.add(self.sums.get(name, 0), count)

    def to_json(self) -> dict[str, Any]:
        return {
            "documents": self.documents,
            "spans": dict(self.spans),
            "sums": {name: total.tolist() for name, total in self.sums.items()},
            "labels_met": sorted(self.labels_met),
            "notes": self.notes.rows(),
            "losses": self.losses.rows(),
        }

    @classmethod
    def from_receipts(cls, stored: Sequence[dict[str, Any]]) -> Self:
        """Add up several totals that were stored by `to_json`."""
        totals = cls()
        for shard in stored:
            totals.documents += shard["documents"]
            totals.spans.update(shard["spans"])
            totals.add_counts(shard["sums"])
            totals.labels_met.update(shard["labels_met"])
            for row in shard["notes"]:
                totals.notes.add(*row)
            for row in shard["losses"]:
                totals.losses.add(*row)
        return totals


@dataclass(frozen=True)
class StreamJob:
    """A transform, and the options for reading its input and writing its output."""

    transform: Transform
    reading: ReadOptions
    writing: WriteOptions

    def write(
        self,
        parts: list[Part],
        output: PathName,
        threads: int | None,
        advance: Callable[[float], None] = lambda amount: None,
        sketch: bool = False,
    ) -> StreamTotals:
        """Transform `parts` into one file, calling `advance` with each batch's share of `input_size`."""
        labels = Relabelling(self.reading)
        totals = StreamTotals(labels_met=labels.met)

        def add_to_sketch(batch: Corpus) -> Corpus:
            smallest = np.unique(batch.fingerprints)[:_SKETCH_SIZE].tolist()
            totals.sketch = sorted({*totals.sketch, *smallest})[:_SKETCH_SIZE]
            return batch

        def transform_batches() -> Iterator[Corpus]:
            shares: deque[int] = deque()  # Reading runs ahead of the work that progress stands for.
            batches = read_with_shares(parts, totals.notes, shares.append)
            batches = labels.relabel_batches(batches, totals.notes)
            batches = map(add_to_sketch, batches) if sketch else batches
            for result in ordered_map(self.transform, batches, threads):
                batch, counts = result if isinstance(result, tuple) else (result, {})
                totals.documents += len(batch)
                totals.spans.update(batch.spans.label_counts())
                totals.add_counts(counts)
                advance(shares.popleft())
                yield batch

        write_batches(transform_batches(), output, self.writing, totals.losses)
        return totals
