"""The findings of an audit, as objects, as a table, and as lines for an annotator to answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from vermeil.arrays import Bools
from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.excerpts import passage_bounds
from vermeil.feedback import count_noun
from vermeil.results import Result, Table
from vermeil.workflows.audit.corrections import distinct_ids, outermost_spans

_MAX_SUMMARY_ROWS, _MAX_CELL_CHARACTERS = 15, 45


@dataclass(frozen=True)
class Finding:
    """A probable error in document number `doc`. All offsets count from the document's start."""

    id: str
    doc: int
    kind: str  # missing, spurious, label or boundary
    score: float
    start: int  # of everything that the fix touches
    end: int
    sentence: tuple[int, int]
    found: list[Span]  # the spans that the fix removes
    suggested: Span | None  # the span that it adds
    reason: str


@dataclass(frozen=True, eq=False)
class Audit(Result):
    """A corpus and its probable errors, the likeliest first."""

    corpus: Corpus
    findings: list[Finding]

    def fixed(self, least: float = 0.5) -> Corpus:
        """Return the corpus with every suggestion applied that scores at least `least`."""
        documents = list(self.corpus)
        for finding in (f for f in self.findings if f.score >= least):
            document = documents[finding.doc]
            spans = [s for s in document.spans or () if s not in finding.found]
            spans += [finding.suggested] if finding.suggested else []
            documents[finding.doc] = replace(document, spans=sorted(spans))
        return Corpus.of(documents, self.corpus.name)

    def record(self, finding: Finding) -> dict[str, Any]:
        """Return a finding as JSON."""
        text = self.corpus.texts[finding.doc]
        return asdict(replace(finding, found=[], suggested=None)) | {
            "sentence": text[slice(*finding.sentence)],
            "found": [_span_record(span, text) for span in finding.found],
            "suggested": finding.suggested and _span_record(finding.suggested, text),
        }

    def row(self, finding: Finding) -> dict[str, str]:
        """Return a finding as the cells of a table."""
        text = self.corpus.texts[finding.doc]
        found, suggested = (
            " ".join(f"[{text[s.start : s.end]}]{s.label}" for s in spans if s)
            for spans in (finding.found, [finding.suggested])
        )
        own = {key: str(value) for key, value in self.record(finding).items() if key != "doc"}
        return own | {"found": found, "suggested": suggested}

    def selection(self) -> Corpus:
        """Return a line for each finding, which an annotator answers and `correct` applies."""
        return _question_lines(self.corpus, self.findings)

    @property
    def kinds(self) -> dict[str, int]:
        """The number of findings of each kind, the commonest first."""
        return dict(Counter(finding.kind for finding in self.findings).most_common())

    def to_json(self) -> dict[str, Any]:
        return {
            "spans": len(self.corpus.spans),
            "kinds": self.kinds,
            "findings": list(map(self.record, self.findings)),
        }

    def summary(self) -> list[str | Table]:
        among = f"among {count_noun(len(self.corpus.spans), 'span')}"
        if not self.findings:
            return [f"Found no probable errors {among}."]
        columns = ["id", "kind", "found", "suggested", "score"]
        rows = [
            [" ".join(row[key].split())[:_MAX_CELL_CHARACTERS] for key in columns]
            for row in map(self.row, self.findings[:_MAX_SUMMARY_ROWS])
        ]
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items())
        return [
            f"Found {count_noun(len(self.findings), 'suspect')} {among}: {kinds}.",
            Table([name.title() for name in columns], rows, "The top findings", left=4),
        ]


def _question_lines(corpus: Corpus, findings: Sequence[Finding]) -> Corpus:
    """Return a line for each finding, which asks only about the text that its fix touches.

    A long document is cut to a passage, whose id is `ID#START`. The field `disputes` makes
    `tasks export` show the whole sentence with its present spans.
    """
    ids, labels = distinct_ids(corpus), corpus.labels
    places = np.array([(f.start, f.end) + corpus.base[f.doc] for f in findings], np.int64)
    starts, ends = places.reshape(-1, 2).T
    asked = asked_mask(corpus, starts, ends, labels)
    by_sentence = defaultdict(list)
    for finding in findings:
        by_sentence[finding.doc, finding.sentence].append(finding)

    def line(finding: Finding, is_asked: Bools) -> Document:
        text, (start, end) = corpus.texts[finding.doc], finding.sentence
        first, last = passage_bounds(text, start, end)

        def records(spans: Iterable[Span]) -> list[dict[str, Any]]:
            return [_span_record(span, text, first) for span in sorted(spans)]

        fixes = by_sentence[finding.doc, finding.sentence]
        present = outermost_spans(corpus, finding.doc, start, end)
        fixed = {s for s in present if not any(_overlap(s, own) for own in fixes)}
        fixed |= {own.suggested for own in fixes if own.suggested}
        dispute = {
            "start": start - first,
            "end": end - first,
            "doubt": max(own.score for own in fixes),
            "merged": records(present),
            "answers": {"annotated": records(present), "suggested": records(fixed)},
        }
        own_labels = [label for label, own in zip(labels, is_asked, strict=True) if own]
        return Document(
            text[first:last],
            id=ids[finding.doc] if last - first == len(text) else f"{ids[finding.doc]}#{first}",
            asked=[Region(finding.start - first, finding.end - first, own_labels or labels)],
            extras={
                "kind": finding.kind,
                "score": finding.score,
                "start": finding.start - first,
                "end": finding.end - first,
                "sentence": text[start:end],
                "found": records(finding.found),
                "suggested": records([finding.suggested])[0] if finding.suggested else None,
                "reason": finding.reason,
                "disputes": [dispute],
            },
        )

    return Corpus.of(map(line, findings, asked), corpus.name)


def _overlap(one: Span, other: Span | Finding) -> bool:
    return one.start < other.end and other.start < one.end


def _span_record(span: Span, text: str, offset: int = 0) -> dict[str, Any]:
    """Return a span of `text` as JSON, with its offsets counted from `offset`."""
    start, end = span.start - offset, span.end - offset
    return {"start": start, "end": end, "label": span.label, "text": text[span.start : span.end]}
