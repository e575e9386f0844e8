"""Which gold each fold holds out."""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.splitting import assign_folds, document_groups, sections

_FOLDS, HOLD_OUT_PARTS = 3, 5
_MIN_SPANS, _SECTIONS = 10, 12
_ENOUGH_HELD_OUT_SPANS, _ENOUGH_DOCUMENTS = 3000, 100


@dataclass(frozen=True, eq=False)
class Folds:
    units: Corpus  # the gold's documents, or their sections if there are fewer than three
    groups: Ints  # for each unit, the independent document that it belongs to
    held_out: list[Bools]  # none if the gold is too small
    is_single: bool  # whether only one part of the gold is held out

    @property
    def documents(self) -> int:
        """How many independent documents the gold holds."""
        return int(self.groups.max(initial=-1)) + 1

    @classmethod
    def of(cls, gold: Corpus, once: bool, seed: int) -> "Folds":
        """Three folds, or with `once` a single fifth.

        One or two documents are too few for any estimate. Sections of them are still held out,
        because the members must be weighed on something.
        """
        groups = together = document_groups(gold, neighbours=True)
        if len(gold.spans) < _MIN_SPANS:
            return cls(gold, groups, [], once)
        if groups.max() + 1 < _FOLDS:
            characters = max(int(gold.lengths.sum()) // _SECTIONS, 1)
            gold, places = sections(gold, np.ones(len(gold), bool), characters)
            groups, together = groups[places.doc], document_groups(gold)
        parts = HOLD_OUT_PARTS if once else _FOLDS
        spans = np.bincount(gold.spans.doc, minlength=len(gold))
        fold = assign_folds(together, parts, seed, spans + 1.0)
        held_out = [fold == i for i in range(parts) if 0 < spans[fold == i].sum() < spans.sum()]
        # One fold of a large gold saves time, provided that it holds documents enough.
        is_large = (
            spans.sum() > parts * _ENOUGH_HELD_OUT_SPANS and groups.max() >= _ENOUGH_DOCUMENTS
        )
        if once or is_large:
            # A document that outweighs the rest fills a fold by itself, and makes a poor sample.
            held_out = sorted(held_out, key=lambda held: len(np.unique(together[held])))[-1:]
        return cls(gold, groups, held_out, once or is_large)
