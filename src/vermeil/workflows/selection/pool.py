"""The pool: the raw text to choose from, held in bounded memory and divided into units."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints, run_bounds
from vermeil.compiled.hashing import hash_ranges
from vermeil.corpus import Corpus, Document, SpanTable
from vermeil.corpus.excerpts import cut
from vermeil.corpus.sampling import Reservoir
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.feedback import count_noun, log, track
from vermeil.parallel import ordered_map
from vermeil.workflows.drawn import drawn_at_random
from vermeil.workflows.units import TextUnits

MAX_POOL_CHARACTERS = 250_000_000

# Returns each unit's uncertainty, and which labels it is worth asking about (True for all).
UnitScorer = Callable[[TextUnits], tuple[Floats, Bools | bool]]


def read_pool(
    batches: Iterable[Corpus], seed: int, max_characters: int = MAX_POOL_CHARACTERS
) -> Reservoir:
    """Return the documents without their spans, or a random sample if they are too many."""
    text = Reservoir(map(_as_raw_text, batches), max_characters, seed)
    if text.share < 1:
        total = count_noun(text.documents_seen, "document")
        log.info(f"Choosing among a random {text.documents:,} of the {total}.")
    return text


def _as_raw_text(batch: Corpus) -> Corpus:
    """An earlier selection offers only what it asks, but an annotated document offers it all."""
    pairs = zip(batch.annotated.tolist(), batch.asked, strict=True)
    asked = [None if is_annotated else regions for is_annotated, regions in pairs]
    return replace(batch.unannotated(), asked=asked)


class UnitPool:
    """The sentences or documents of a pool, numbered from 0. Each array has a row per unit.

    Attributes:
        sizes: The number of tokens.
        hashes: A hash of the text.
        is_random: False where an earlier selection chose the unit on purpose.
        available: Which of `labels` may be asked. Without labels, one column stands for all.
        worth_asking: Which of the available labels `scorer` kept.
        uncertainty: The sum over the tokens, from `scorer`. Without one, each token counts 1.
    """

    sizes: Ints
    hashes: Hashes
    is_random: Bools
    available: Bools
    worth_asking: Bools
    uncertainty: Floats

    def __init__(
        self,
        text: Reservoir,
        conventions: Conventions,
        whole_documents: bool = False,
        labels: Sequence[str] = (),
        scorer: UnitScorer | None = None,
        jobs: int | None = None,
    ):
        self.text, self.conventions = text, conventions
        self.whole_documents, self.labels = whole_documents, labels
        self._batches = list(text.batches())

        def index(batch: Corpus) -> tuple[SpanTable, tuple[np.ndarray, ...]]:
            units = TextUnits.of(batch, whole_documents, conventions)
            available = units.is_available(labels) if labels else units.is_any_available()[:, None]
            uncertainty, kept = (
                scorer(units) if scorer and len(units) else (1.0 * units.sizes, True)
            )
            hashes = hash_ranges(batch.codes, units.start, units.end)
            is_random = drawn_at_random(units)
            return units.table, (
                units.sizes,
                hashes,
                is_random,
                available,
                available & kept,
                uncertainty,
            )

        indexed = list(
            track(ordered_map(index, text.batches(), jobs), "Reading", len(self._batches))
        )
        self._tables = [table for table, _ in indexed]
        self._batch_bounds = run_bounds(np.array([len(table) for table in self._tables]))
        columns = zip(*(arrays for _, arrays in indexed), strict=True)
        (
            self.sizes,
            self.hashes,
            self.is_random,
            self.available,
            self.worth_asking,
            self.uncertainty,
        ) = map(np.concatenate, columns)

    def __len__(self) -> int:
        return len(self.sizes)

    def unit_text(self, unit: int) -> str:
        batch, doc, start, end = self._place(unit)
        return batch.texts[doc][start:end]

    def locate(self, unit: int) -> tuple[Document, int, int]:
        """Return a unit's document, with its written id, and the unit's start and end in it."""
        batch, doc, start, end = self._place(unit)
        one = batch[doc : doc + 1]
        return replace(one[0], id=one.written_ids()[0]), start, end

    def _place(self, unit: int) -> tuple[Corpus, int, int, int]:
        batch = int(self._batch_bounds.searchsorted(unit, "right")) - 1
        table, row = self._tables[batch], unit - self._batch_bounds[batch]
        return self._batches[batch], int(table.doc[row]), int(table.start[row]), int(table.end[row])

    def find(self, pattern: re.Pattern[str]) -> Iterator[int]:
        """Yield the units that match a pattern, in order."""
        for batch, table, first in zip(
            self._batches, self._tables, self._batch_bounds, strict=False
        ):
            bounds = table.bounds(len(batch))
            for doc, text in enumerate(batch.texts):
                if pattern.search(text):
                    for row in range(bounds[doc], bounds[doc + 1]):
                        if pattern.search(text, table.start[row], table.end[row]):
                            yield int(first) + row

    def group_by_batch(self, units: Ints) -> Iterator[tuple[Corpus, SpanTable, Ints]]:
        """Yield each batch that has some of the sorted `units`, their offsets and their numbers."""
        groups = np.split(units, np.searchsorted(units, self._batch_bounds[1:-1]))
        for number, group in enumerate(groups):
            if len(group):
                # The batch is copied, so that the arrays that get cached on it are freed.
                batch, rows = replace(self._batches[number]), group - self._batch_bounds[number]
                yield batch, self._tables[number][rows], group

    def excerpts(self, units: Ints) -> Corpus:
        """Return each of the sorted `units` as an unannotated document."""
        parts = (cut(batch, table) for batch, table, _ in self.group_by_batch(units))
        return Corpus.concat(parts).unannotated()
