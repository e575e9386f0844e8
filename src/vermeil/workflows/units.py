"""The pieces of text that are kept or skipped: sentences, or whole documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.tokens import Tokens, segment
from vermeil.corpus.table import EMPTY


@dataclass(frozen=True, eq=False)
class Units:
    """Unit `u` holds tokens `bounds[u]` to `bounds[u + 1]`. None is empty.

    `conventions` come from `learn_sentence_conventions`, as they do for task pages, so that what
    is counted here is what annotators get.
    """

    tokens: Tokens
    bounds: Ints
    conventions: Conventions = DEFAULT_CONVENTIONS

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        whole_documents: bool = False,
        conventions: Conventions = DEFAULT_CONVENTIONS,
    ) -> "Units":
        tokens = segment(corpus, conventions)
        bounds = np.unique(tokens.doc_bounds) if whole_documents else tokens.sentence_bounds
        return cls(tokens, bounds, conventions)

    def divided_like_raw_text(self) -> "Units":
        """These units, also divided where the splitter would: a given "sentence" may be a tweet."""
        found = segment(replace(self.corpus, sentences=EMPTY), self.conventions).sentence_bounds
        return replace(self, bounds=np.union1d(self.bounds, found))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def corpus(self) -> Corpus:
        return self.tokens.corpus

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def start(self) -> Ints:
        """Each unit's position in `corpus.codes`."""
        return self.tokens.start[self.bounds[:-1]]

    @cached_property
    def end(self) -> Ints:
        return self.tokens.end[self.bounds[1:] - 1]

    @cached_property
    def table(self) -> SpanTable:
        return self.corpus.table_at(self.start, self.end)

    def bounds_in(self, tokens: Tokens) -> Ints:
        """The bounds of the units among another division of the same text into tokens."""
        return np.append(np.searchsorted(tokens.start, self.start), len(tokens))

    def totals(self, tokens: Tokens, values: Floats) -> Floats:
        """Per unit, the sum of the rows of `values`, of which each of `tokens` has one."""
        bounds = self.bounds_in(tokens)
        filled = np.diff(bounds) > 0
        sums = np.zeros((len(self), *values.shape[1:]))
        sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
        return sums

    def holding(self, labels: Sequence[str]) -> Bools:
        """Per unit and label: whether a span lies in it, even in part."""
        spans = self.corpus.spans
        start, end = self.corpus.positions(spans)
        first, last = np.searchsorted(self.end, start, "right"), np.searchsorted(self.start, end)
        label = spans.label_in(labels)
        wanted = (label >= 0) & (first < last)
        changes = np.zeros((len(self) + 1, len(labels)), np.int64)
        np.add.at(changes, (first[wanted], label[wanted]), 1)
        np.add.at(changes, (last[wanted], label[wanted]), -1)
        return changes.cumsum(axis=0)[:-1] > 0

    def judged(self, labels: Sequence[str]) -> Bools:
        """Per unit and label: whether the annotation speaks for all of it."""
        return asked_mask(self.corpus, self.start, self.end, labels)

    def on_offer(self, labels: Sequence[str]) -> Bools:
        """Per unit and label: whether it may be sent out. A selection offers only what it asks."""
        corpus = self.corpus
        if corpus.asked.count(None) == len(corpus):
            return np.ones((len(self), len(labels)), bool)
        asked = asked_mask(corpus, self.start, self.end, labels, answered=False)
        return asked | corpus.annotated[self.table.doc, None]

    def judged_at_all(self) -> Bools:
        """Per unit: whether the annotation speaks for it, for some label."""
        return np.asarray(self.judged(self._named_labels).any(axis=1))

    def on_offer_at_all(self) -> Bools:
        return np.asarray(self.on_offer(self._named_labels).any(axis=1))

    @property
    def _named_labels(self) -> list[str]:
        regions = [region for own in filter(None, self.corpus.asked) for region in own]
        return sorted({label for region in regions for label in region.labels or ()}) or [""]

    def texts(self) -> list[str]:
        table, texts = self.table, self.corpus.texts
        rows = zip(table.doc.tolist(), table.start.tolist(), table.end.tolist(), strict=True)
        return [texts[doc][start:end] for doc, start, end in rows]


def unit_name(whole_documents: bool) -> str:
    return "document" if whole_documents else "sentence"
