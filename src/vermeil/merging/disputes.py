"""The sentences in which the merged result is most likely to be wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus, Region, Span, SpanTable
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.span_array import SpanArray
from vermeil.corpus.table import NO_LABEL
from vermeil.merging.judgments import Judgments, Verdict


@dataclass(frozen=True)
class Dispute:
    """A sentence of document number `doc`. Its spans' offsets count from the start of `text`."""

    id: str
    doc: int
    start: int
    end: int
    text: str
    doubt: float  # how many of the disputed decisions are expected to be wrong
    merged: list[Span]
    answers: dict[str, list[Span]]  # of everyone who was asked
    labels: list[str] | None  # those that anyone was asked about; None for all


def _expected_errors(judgments: Judgments, verdict: Verdict) -> tuple[SpanTable, Floats]:
    """Return the sentences, and the expected errors among each one's disagreements."""
    ballots, spans = judgments.ballots, verdict.spans
    candidate = ballots.candidates.find(spans)
    disputed = np.append(ballots.votes < ballots.judges, False)[candidate]
    disputed |= verdict.kept & (candidate < 0)
    disputed &= ~judgments.gold_asked.asks_about(spans)
    if not disputed.any():
        return SpanTable.build(), np.zeros(0)
    tokens = segment(judgments.documents)
    first, last = tokens.token_ranges(judgments.table(spans))
    sentences = tokens.join_sentences_across(first, last).sentence_table()
    start, end = judgments.documents.positions(sentences)
    sentence = np.searchsorted(end, spans.start, side="right").clip(max=len(end) - 1)
    wrong = np.where(verdict.kept, 1 - spans.score, spans.score)
    return sentences, np.bincount(sentence[disputed], np.maximum(wrong[disputed], 1e-4), len(start))


def count_disputes(judgments: Judgments, verdict: Verdict) -> int:
    """Return how many sentences have disagreements and no gold."""
    return int(np.count_nonzero(_expected_errors(judgments, verdict)[1]))


def worst_disputes(judgments: Judgments, verdict: Verdict, limit: int) -> list[Dispute]:
    """Return the sentences with disagreements and no gold, with the most expected errors first."""
    sentences, doubt = _expected_errors(judgments, verdict)
    if not doubt.any():
        return []
    spans, (start, end) = verdict.spans, judgments.documents.positions(sentences)
    worst = np.argsort(-doubt, kind="stable")[: min(limit, np.count_nonzero(doubt))]

    docs = sentences.doc[worst]
    kept, marks, asked = (
        _OverlapIndex(judgments, s, docs)
        for s in (spans[verdict.kept], judgments.spans, judgments.asked)
    )
    disputes = []
    for s, doc, id in zip(
        worst.tolist(), docs.tolist(), judgments.documents[docs].written_ids(), strict=True
    ):
        place = (doc, int(start[s]), int(end[s]))
        regions, own = asked.overlapping(*place), marks.overlapping(*place)
        bounds = int(sentences.start[s]), int(sentences.end[s])
        answers = {
            judgments.annotators[a]: _clipped_spans(judgments, own[own.annotator == a], *place[1:])
            for a in np.unique(regions.annotator).tolist()
        }
        labels = np.unique(regions.label).tolist()
        disputes.append(
            Dispute(
                id,
                doc,
                *bounds,
                judgments.documents.texts[doc][slice(*bounds)],
                round(float(doubt[s]), 3),
                _clipped_spans(judgments, kept.overlapping(*place), *place[1:]),
                answers,
                None if NO_LABEL in labels else [judgments.labels[label] for label in labels],
            )
        )
    return disputes


class _OverlapIndex:
    """Finds the spans that overlap a sentence of one of the given documents."""

    def __init__(self, judgments: Judgments, spans: SpanArray, docs: Ints):
        self._base = judgments.documents.base
        own = spans[np.isin(np.searchsorted(self._base, spans.start, "right") - 1, docs)]
        self._rows = own[np.argsort(own.start, kind="stable")]

    def overlapping(self, doc: int, start: int, end: int) -> SpanArray:
        rows = self._rows[slice(*np.searchsorted(self._rows.start, [self._base[doc], end]))]
        return rows[rows.end > start]


def _clipped_spans(judgments: Judgments, spans: SpanArray, start: int, end: int) -> list[Span]:
    columns = (
        spans.start.clip(start) - start,
        spans.end.clip(max=end) - start,
        spans.label,
        spans.score,
    )
    return sorted(
        {
            Span(first, last, judgments.labels[label], None if score != score else round(score, 4))
            for first, last, label, score in zip(*(c.tolist() for c in columns), strict=True)
        }
    )


def as_selection(documents: Corpus, disputes: Sequence[Dispute]) -> Corpus:
    """Return a line for each dispute: its document, asking about the sentence, with every answer."""

    def record(dispute: Dispute) -> dict[str, Any]:
        def listed(spans: Iterable[Span]) -> list[dict[str, Any]]:
            return [
                {"start": dispute.start + s.start, "end": dispute.start + s.end, "label": s.label}
                for s in spans
            ]

        return {
            "start": dispute.start,
            "end": dispute.end,
            "doubt": dispute.doubt,
            "merged": listed(dispute.merged),
            "answers": {name: listed(spans) for name, spans in dispute.answers.items()},
        }

    lines = documents[np.array([dispute.doc for dispute in disputes], np.int64)].unannotated()
    return replace(
        lines,
        asked=[(Region(d.start, d.end, d.labels),) for d in disputes],
        extras=[
            {**(own or {}), "disputes": [record(dispute)]}
            for own, dispute in zip(lines.extras, disputes, strict=True)
        ],
    )
