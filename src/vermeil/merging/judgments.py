"""What every merge method receives (`Judgments`) and returns (`Verdict`)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from vermeil.arrays import Bools, Floats, Ints, run_bounds
from vermeil.corpus import Corpus
from vermeil.corpus.asked import merge_touching_ranges, regions_by_document
from vermeil.corpus.layers import AlignedLayers
from vermeil.corpus.span_array import SpanArray
from vermeil.corpus.table import NO_LABEL
from vermeil.merging.spam import marks_inconsistently

# For a span's start, end and label, the other fields that the annotators gave it.
SpanFields = Mapping[tuple[int, int, int], Mapping[str, Any]]

_MIN_CONFIRMED_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class VoteTable:
    """One ballot for each candidate span and each annotator who was asked about it.

    Attributes:
        candidates: Every span that anyone marked, once and sorted.
        candidate: The candidate of each ballot. Ballots are sorted by it, then by annotator.
        annotator: The annotator of each ballot.
        marked: Whether the annotator marked exactly this span.
        score: The annotator's own score for the span, or NaN.
    """

    candidates: SpanArray
    candidate: Ints
    annotator: Ints
    marked: Bools
    score: Floats

    @cached_property
    def bounds(self) -> Ints:
        """Candidate `c` has the ballots from `bounds[c]` to `bounds[c + 1]`."""
        return run_bounds(np.bincount(self.candidate, minlength=len(self.candidates)))

    @cached_property
    def label(self) -> Ints:
        return self.candidates.label[self.candidate]

    @property
    def judges(self) -> Ints:
        """The number of annotators who were asked about each candidate."""
        return np.diff(self.bounds)

    @cached_property
    def votes(self) -> Ints:
        """The number of annotators who marked each candidate."""
        return np.bincount(self.candidate[self.marked], minlength=len(self.candidates))

    def total(self, values: Floats) -> Floats:
        """Sum `values` over each candidate's ballots."""
        return np.bincount(self.candidate, values, len(self.candidates))

    def is_seldom_confirmed(self, annotators: int) -> Bools:
        """Return whether few of each annotator's spans were marked by anyone else who was asked."""
        rows = self.marked & (self.judges > 1)[self.candidate]
        margin = (self.votes > 1)[self.candidate[rows]] - _MIN_CONFIRMED_SHARE
        return np.bincount(self.annotator[rows], margin, annotators) < 0


@dataclass(frozen=True, eq=False)
class Judgments(AlignedLayers):
    """The aligned layers to be merged, with any gold. Annotators are sorted by name."""

    gold: SpanArray
    gold_asked: SpanArray
    checks: Ints  # for each annotator, the check questions answered correctly and in all
    weights: Floats | None  # per annotator and label, if the user gave any
    seed: int = 0
    span_fields: SpanFields | None = None

    @cached_property
    def ballots(self) -> VoteTable:
        """Who was asked about each candidate span, and who marked it."""
        candidates, place = self.spans.distinct()
        candidate, annotator = self.asked.asked_annotators(candidates)
        count = np.int64(len(self.annotators))
        rows = np.searchsorted(candidate * count + annotator, place * count + self.spans.annotator)
        marked, score = np.zeros(len(candidate), bool), np.full(len(candidate), np.nan, np.float32)
        marked[rows] = True
        scored = np.flatnonzero(~np.isnan(self.spans.score))
        np.fmax.at(score, rows[scored], self.spans.score[scored].astype(np.float32))
        return VoteTable(candidates, candidate, annotator, marked, score)

    @cached_property
    def disjoint_spans(self) -> tuple[SpanArray, Bools]:
        """The sorted spans, without those that overlap a longer one by the same annotator.

        The second value says, for each candidate, whether any annotator's copy of it was left out.
        """
        ballots = self.ballots
        candidate, annotator = ballots.candidate[ballots.marked], ballots.annotator[ballots.marked]
        marks = replace(ballots.candidates[candidate], annotator=annotator)
        order = np.argsort(annotator, kind="stable")
        apart, kept = marks[order].separate_annotators(), np.ones(len(marks), bool)
        if (apart.start[1:] < apart.end[:-1]).any():
            kept[:] = False
            kept[order[apart.select_disjoint()]] = True
        return marks[kept], np.bincount(candidate[~kept], minlength=len(ballots.candidates)) > 0

    @cached_property
    def is_random(self) -> Bools:
        """Whether each annotator seems to mark words at random.

        Low agreement alone cannot tell it from a dictionary that covers other ground, nor
        inconsistency alone from someone who marks only the first mention of a name.
        """
        suspects = self.ballots.is_seldom_confirmed(len(self.annotators))
        return suspects & marks_inconsistently(self) if suspects.any() else suspects

    @cached_property
    def asked_corpus(self) -> Corpus:
        """The documents with no spans, and as `asked` the regions and labels that anyone judged."""
        asked = SpanArray.concat([self.asked, self.gold_asked])
        asked = asked[np.argsort(asked.start, kind="stable")]
        parts: list[SpanArray] = []
        for label in np.unique(asked.label).tolist():
            own = asked.label == label
            start, end = merge_touching_ranges(self.documents, asked.start[own], asked.end[own])
            part = SpanArray.of(start, end, np.full(len(start), label))
            has_general = parts and NO_LABEL in parts[0].label
            if has_general:  # a region inside one that asks about every label adds nothing
                part = part[~np.isin(np.arange(len(part)), parts[0].pairs_within(part)[1])]
            parts.append(part)
        regions = regions_by_document(self.table(SpanArray.concat(parts)), self.documents.lengths)
        annotated = np.array([own != () for own in regions], bool)
        return replace(self.documents, asked=[own or None for own in regions], annotated=annotated)

    @cached_property
    def truth(self) -> Floats:
        """For each candidate: 1 if the gold has it, 0 if it does not, NaN where it was not asked."""
        return self.gold_answers(self.ballots.candidates)

    def gold_answers(self, spans: SpanArray) -> Floats:
        """Return 1 for each span that the gold has, 0 if it lacks it, and NaN if it was not asked."""
        if not len(self.gold_asked):
            return np.full(len(spans), np.nan)
        return np.where(self.gold_asked.asks_about(spans), self.gold.find(spans) >= 0, np.nan)


@dataclass(frozen=True, eq=False)
class Verdict:
    """The decision of a merge method.

    Attributes:
        spans: The spans that the method considered, each with a score from 0 to 1.
        kept: Whether each of them goes into the merged corpus.
        flattened: How many of the annotators' spans were left out because they overlapped.
        copies: For each annotator that nearly repeats another, that other annotator.
    """

    spans: SpanArray
    kept: Bools
    flattened: int = 0
    copies: Mapping[int, int] | None = None


class Method(Protocol):
    """A merge method. It may also set these attributes to True.

    Attributes:
        gives_probabilities: Its scores estimate the probability that a span is correct, so a
            tagger can learn from the rejected candidates too.
        averages_span_scores: It averages the annotators' own scores, so their unlikely spans
            are useful input.
        uses_weights: It takes the annotators' weights into account.
    """

    def decide(self, judgments: Judgments, /) -> Verdict: ...
