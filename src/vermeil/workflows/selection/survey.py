"""One pass over the pool: its units, their labels, and how doubtful the tagger finds them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints, bounds_of
from vermeil.compiled.hashing import hash_ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.feedback import track
from vermeil.parallel import ordered_map
from vermeil.workflows.drawn import drawn_at_random
from vermeil.workflows.preempting import Preempter
from vermeil.workflows.preempting.marginals import Marginals, tokens_for
from vermeil.workflows.selection.lessons import doubt_in
from vermeil.workflows.selection.pool import Pool
from vermeil.workflows.units import Units


class Facts(NamedTuple):
    """A row per unit."""

    sizes: Ints
    hashes: Hashes
    is_sample: Bools  # false where an earlier selection chose it on purpose
    offered: Bools  # per label, or in one column for every label
    wanted: Bools  # ... and of those, what is worth asking
    doubt: Floats


class Survey:
    """Units are numbered through the whole pool."""

    def __init__(
        self,
        pool: Pool,
        labels: Sequence[str],
        preempter: Preempter | None,
        whole_documents: bool,
        conventions: Conventions,
        jobs: int | None,
    ):
        def survey(batch: Corpus) -> tuple[SpanTable, Facts]:
            units = Units.of(batch, whole_documents, conventions)
            return units.table, _facts(units, labels, preempter)

        found = list(track(ordered_map(survey, pool.batches(), jobs), "Reading", len(pool.held)))
        self._pool, self._tables = pool, [table for table, _ in found]
        self._bounds = bounds_of(np.array(list(map(len, self._tables))))
        self.facts = Facts(*map(np.concatenate, zip(*(facts for _, facts in found), strict=True)))

    def text_of(self, unit: int) -> str:
        batch = int(self._bounds.searchsorted(unit, "right")) - 1
        table, row = self._tables[batch], unit - self._bounds[batch]
        return self._pool.held[batch].texts[table.doc[row]][table.start[row] : table.end[row]]

    def by_batch(self, units: Ints) -> Iterator[tuple[Corpus, SpanTable, Ints]]:
        """For sorted `units`: each batch that has some, their stretches in it, and their numbers."""
        groups = np.split(units, np.searchsorted(units, self._bounds[1:-1]))
        for batch, table, first, own in zip(
            self._pool.batches(), self._tables, self._bounds, groups, strict=False
        ):
            if len(own):
                yield batch, table[own - first], own


def _facts(units: Units, labels: Sequence[str], preempter: Preempter | None) -> Facts:
    wanted = offered = units.on_offer(labels) if labels else units.on_offer_at_all()[:, None]
    doubt = np.zeros(len(units))
    if preempter and len(units):
        detector = preempter.detector
        assert isinstance(detector, Marginals) and detector.crf_
        tokens = tokens_for(detector.crf_, units)
        marginals = detector.crf_.marginals(tokens)
        doubt = units.totals(tokens, doubt_in(marginals))
        if labels:
            wanted = offered & (
                detector.score_from(units, tokens, marginals) >= preempter.thresholds
            )
    hashes = hash_ranges(units.corpus.codes, units.start, units.end)
    return Facts(units.sizes, hashes, drawn_at_random(units), offered, wanted, doubt)
