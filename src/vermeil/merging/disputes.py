"""The sentences in which the merged result is most likely to be wrong."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints, ranges
from vermeil.corpus import Corpus, Region, Span, SpanTable
from vermeil.corpus.excerpts import passage_bounds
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

    docs, places = sentences.doc[worst], (start[worst], end[worst])
    kept = _by_sentence(spans[verdict.kept], *places)
    marks, asked = _by_sentence(judgments.spans, *places), _by_sentence(judgments.asked, *places)
    ids = judgments.documents.written_ids()
    disputes = []
    for number, (s, doc) in enumerate(zip(worst.tolist(), docs.tolist(), strict=True)):
        answers: dict[int, list[_Row]] = {row.annotator: [] for row in asked[number]}
        for row in marks[number]:
            answers.get(row.annotator, []).append(row)
        labels = sorted({row.label for row in asked[number]})
        bounds = int(sentences.start[s]), int(sentences.end[s])
        disputes.append(
            Dispute(
                ids[doc],
                doc,
                *bounds,
                judgments.documents.texts[doc][slice(*bounds)],
                round(float(doubt[s]), 3),
                _to_spans(judgments, kept[number]),
                {
                    judgments.annotators[a]: _to_spans(judgments, answers[a])
                    for a in sorted(answers)
                },
                None if NO_LABEL in labels else [judgments.labels[label] for label in labels],
            )
        )
    return disputes


class _Row(NamedTuple):
    """A row of a `SpanArray`, clipped to a sentence and counted from its start."""

    start: int
    end: int
    label: int
    annotator: int
    score: float


def _by_sentence(spans: SpanArray, start: Ints, end: Ints) -> list[list[_Row]]:
    """Return the rows that overlap each of some distinct sentences."""
    order = np.argsort(start)
    first = np.searchsorted(end[order], spans.start, side="right")
    last = np.maximum(np.searchsorted(start[order], spans.end), first)
    sentence, own = (
        order[ranges(first, last)],
        spans[np.repeat(np.arange(len(spans)), last - first)],
    )
    edges = (e.clip(start[sentence], end[sentence]) - start[sentence] for e in (own.start, own.end))
    columns = (column.tolist() for column in (*edges, own.label, own.annotator, own.score))
    found: list[list[_Row]] = [[] for _ in start]
    for number, row in zip(sentence.tolist(), map(_Row, *columns), strict=True):
        found[number].append(row)
    return found


def _to_spans(judgments: Judgments, rows: list[_Row]) -> list[Span]:
    return sorted(
        {
            Span(start, end, judgments.labels[label], None if score != score else round(score, 4))
            for start, end, label, _, score in rows
        }
    )


def as_selection(documents: Corpus, disputes: Sequence[Dispute]) -> Corpus:
    """Return a line for each dispute, which asks about its sentence and has every answer.

    A long document is cut to a passage, whose id is `ID#START`.
    """
    ids, texts, asked, extras = [], [], [], []
    for dispute in disputes:
        text = documents.texts[dispute.doc]
        first, last = passage_bounds(text, dispute.start, dispute.end)
        ids.append(
            documents.ids[dispute.doc] if last - first == len(text) else f"{dispute.id}#{first}"
        )
        texts.append(text[first:last])
        asked.append((Region(dispute.start - first, dispute.end - first, dispute.labels),))
        extras.append(
            {**(documents.extras[dispute.doc] or {}), "disputes": [_record(dispute, first)]}
        )
    docs = np.array([dispute.doc for dispute in disputes], np.int64)
    is_cut = np.zeros(len(documents), bool)
    is_cut[docs] = documents.lengths[docs] > np.fromiter(map(len, texts), np.int64)
    tokens, sentences = (
        table[~is_cut[table.doc]].take_documents(docs)
        for table in (documents.tokens, documents.sentences)
    )
    lines = Corpus.of_texts(texts, documents.name)
    return replace(
        lines, ids=ids, asked=[*asked], extras=[*extras], tokens=tokens, sentences=sentences
    )


def _record(dispute: Dispute, offset: int) -> dict[str, Any]:
    """Return a dispute as JSON, with its offsets counted from `offset` in its document."""
    start = dispute.start - offset

    def listed(spans: Iterable[Span]) -> list[dict[str, Any]]:
        return [{"start": start + s.start, "end": start + s.end, "label": s.label} for s in spans]

    return {
        "start": start,
        "end": dispute.end - offset,
        "doubt": dispute.doubt,
        "merged": listed(dispute.merged),
        "answers": {name: listed(spans) for name, spans in dispute.answers.items()},
    }
