"""What every merge method takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from vermeil.arrays import Bools, Floats, Ints, bounds_of
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.asked import joined, regions_by_document
from vermeil.corpus.table import NO_LABEL
from vermeil.merging.stretches import Stretches

# For each annotator's name, a weight, or a weight for each label.
Weights = Mapping[str, float | Mapping[str, float]]
# For a span's start, end and label, the other fields that the annotators gave it.
SpanFields = Mapping[tuple[int, int, int], Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Ballots:
    """One row for each candidate span and each annotator who was asked about it, in that order."""

    candidates: Stretches  # what anyone marked, each once, sorted
    candidate: Ints
    annotator: Ints
    marked: Bools
    score: Floats  # the annotator's own, or NaN

    @cached_property
    def bounds(self) -> Ints:
        return bounds_of(np.bincount(self.candidate, minlength=len(self.candidates)))

    @cached_property
    def label(self) -> Ints:
        return self.candidates.label[self.candidate]

    @property
    def judges(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def votes(self) -> Ints:
        return np.bincount(self.candidate[self.marked], minlength=len(self.candidates))

    def total(self, values: Floats) -> Floats:
        """The sum of `values` over each candidate's rows."""
        return np.bincount(self.candidate, values, len(self.candidates))


@dataclass(frozen=True, eq=False)
class Panel:
    """All the judgments, as positions in `documents`. Annotators and labels are sorted by name."""

    documents: Corpus
    annotators: list[str]
    labels: list[str]
    marks: Stretches
    asked: Stretches
    gold: Stretches
    gold_asked: Stretches
    checks: Ints  # per annotator: check questions answered rightly, and in all
    weights: Floats | None  # per annotator and label, if the user gave any
    seed: int = 0
    span_fields: SpanFields | None = None

    @cached_property
    def ballots(self) -> Ballots:
        candidates, place = self.marks.distinct()
        candidate, annotator = self.asked.judges_of(candidates)
        count = np.int64(len(self.annotators))
        rows = np.searchsorted(candidate * count + annotator, place * count + self.marks.annotator)
        marked, score = np.zeros(len(candidate), bool), np.full(len(candidate), np.nan, np.float32)
        marked[rows] = True
        scored = np.flatnonzero(~np.isnan(self.marks.score))
        np.fmax.at(score, rows[scored], self.marks.score[scored].astype(np.float32))
        return Ballots(candidates, candidate, annotator, marked, score)

    @cached_property
    def flat_marks(self) -> tuple[Stretches, Bools]:
        """The marks, sorted, without those that overlap a longer one by the same annotator; and
        for each candidate, whether any of its marks was left out."""
        ballots = self.ballots
        candidate, annotator = ballots.candidate[ballots.marked], ballots.annotator[ballots.marked]
        marks = replace(ballots.candidates[candidate], annotator=annotator)
        order = np.argsort(annotator, kind="stable")
        apart, kept = marks[order].apart_by_annotator(), np.ones(len(marks), bool)
        if (apart.start[1:] < apart.end[:-1]).any():
            kept[:] = False
            kept[order[apart.best_apart()]] = True
        return marks[kept], np.bincount(candidate[~kept], minlength=len(ballots.candidates)) > 0

    @cached_property
    def judged(self) -> Corpus:
        """The documents with no spans, and as `asked` the regions and labels that anyone judged."""
        asked = Stretches.concat([self.asked, self.gold_asked])
        asked = asked[np.argsort(asked.start, kind="stable")]
        parts: list[Stretches] = []
        for label in np.unique(asked.label).tolist():
            own = asked.label == label
            start, end = joined(self.documents, asked.start[own], asked.end[own])
            part = Stretches.of(start, end, np.full(len(start), label))
            has_general = parts and NO_LABEL in parts[0].label
            parts.append(part[~parts[0].holds(part)] if has_general else part)
        regions = regions_by_document(self.table(Stretches.concat(parts)), self.documents.lengths)
        annotated = np.array([own != () for own in regions], bool)
        return replace(self.documents, asked=[own or None for own in regions], annotated=annotated)

    def table(self, spans: Stretches) -> SpanTable:
        return self.documents.table_at(
            spans.start, spans.end, spans.label, self.labels, spans.score
        )

    @cached_property
    def truth(self) -> Floats:
        """For each candidate: 1 if the gold has it, 0 if it does not, NaN where it was not asked."""
        return self.truth_of(self.ballots.candidates)

    def truth_of(self, spans: Stretches) -> Floats:
        if not len(self.gold_asked):
            return np.full(len(spans), np.nan)
        return np.where(self.gold_asked.holds(spans), self.gold.find(spans) >= 0, np.nan)


@dataclass(frozen=True, eq=False)
class Verdict:
    """The spans that a method considered, each with a score from 0 to 1, and those it keeps."""

    spans: Stretches
    kept: Bools
    flattened: int = 0  # the annotators' spans that the method left out because they overlapped
    copies: Mapping[int, int] | None = None  # annotators that nearly repeat another


class Method(Protocol):
    def decide(self, panel: Panel) -> Verdict: ...
