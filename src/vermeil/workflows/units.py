"""Units: the pieces of text that are chosen or skipped, either sentences or whole documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import EMPTY
from vermeil.corpus.tokens import Tokens


@dataclass(frozen=True, eq=False)
class TextUnits:
    """The sentences or documents of a corpus, without the empty ones.

    Unit `u` holds tokens `bounds[u]` to `bounds[u + 1]`. `conventions` come from
    `learn_sentence_conventions`, as they do for task pages, so that what is counted here is what
    annotators get.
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
    ) -> "TextUnits":
        tokens = segment(corpus, conventions)
        bounds = np.unique(tokens.doc_bounds) if whole_documents else tokens.sentence_bounds
        return cls(tokens, bounds, conventions)

    def split_like_raw_text(self) -> "TextUnits":
        """Also split these units where the splitter would, as a given "sentence" may be a tweet."""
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
        return self.corpus.table_from_positions(self.start, self.end)

    def sum_tokens(self, tokens: Tokens, values: Floats) -> Floats:
        """Sum `values` within each unit. They have a row for each of `tokens`, which may be
        another tokenisation of the same text."""
        bounds = np.append(np.searchsorted(tokens.start, self.start), len(tokens))
        filled = np.diff(bounds) > 0
        sums = np.zeros((len(self), *values.shape[1:]))
        sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
        return sums

    def has_span(self, labels: Sequence[str]) -> Bools:
        """Return, per unit and label, whether a span lies in the unit, even in part."""
        spans = self.corpus.spans
        start, end = self.corpus.positions(spans)
        first, last = np.searchsorted(self.end, start, "right"), np.searchsorted(self.start, end)
        label = spans.label_indices(labels)
        wanted = (label >= 0) & (first < last)
        changes = np.zeros((len(self) + 1, len(labels)), np.int64)
        np.add.at(changes, (first[wanted], label[wanted]), 1)
        np.add.at(changes, (last[wanted], label[wanted]), -1)
        return changes.cumsum(axis=0)[:-1] > 0

    def is_judged(self, labels: Sequence[str]) -> Bools:
        """Return, per unit and label, whether an annotator was asked about the whole unit."""
        return asked_mask(self.corpus, self.start, self.end, labels)

    def is_available(self, labels: Sequence[str]) -> Bools:
        """Return, per unit and label, whether it may be chosen. In an earlier selection, only
        what that asks may be."""
        corpus = self.corpus
        if corpus.asked.count(None) == len(corpus):
            return np.ones((len(self), len(labels)), bool)
        asked = asked_mask(corpus, self.start, self.end, labels, answered=False)
        return asked | corpus.annotated[self.table.doc, None]

    def is_any_judged(self) -> Bools:
        """Return whether each unit was annotated for at least one label."""
        return np.asarray(self.is_judged(self._named_labels).any(axis=1))

    def is_any_available(self) -> Bools:
        """Return whether each unit may be chosen for at least one label."""
        return np.asarray(self.is_available(self._named_labels).any(axis=1))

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
