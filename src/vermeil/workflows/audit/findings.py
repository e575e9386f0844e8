"""What an audit found, for people, scripts and files."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus, Span
from vermeil.corpus.segmentation.tokens import Tokens
from vermeil.feedback import count_noun
from vermeil.merging.stretches import Stretches
from vermeil.results import Displayable
from vermeil.tables import text_table
from vermeil.workflows.audit.corrections import question_lines

_SHOWN = 15
_WIDEST = 45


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
    found: list[Span]  # the fix takes these away ...
    suggested: Span | None  # ... and puts this in
    reason: str


@dataclass(frozen=True, eq=False)
class Audit(Displayable):
    corpus: Corpus
    findings: list[Finding]  # worst first

    def fixed(self, least: float = 0.5) -> Corpus:
        """The corpus with the suggestions applied that score at least `least`."""
        documents = list(self.corpus)
        for finding in (f for f in self.findings if f.score >= least):
            document = documents[finding.doc]
            spans = [s for s in document.spans or () if s not in finding.found]
            spans += [finding.suggested] if finding.suggested else []
            documents[finding.doc] = replace(document, spans=sorted(spans))
        return Corpus.of(documents, self.corpus.name)

    def record(self, finding: Finding) -> dict[str, Any]:
        text = self.corpus.texts[finding.doc]

        def spelt_out(span: Span) -> dict[str, Any]:
            return {
                "start": span.start,
                "end": span.end,
                "label": span.label,
                "text": text[span.start : span.end],
            }

        return asdict(replace(finding, found=[], suggested=None)) | {
            "sentence": text[slice(*finding.sentence)],
            "found": list(map(spelt_out, finding.found)),
            "suggested": finding.suggested and spelt_out(finding.suggested),
        }

    def row(self, finding: Finding) -> dict[str, str]:
        text = self.corpus.texts[finding.doc]
        found, suggested = (
            " ".join(f"[{text[s.start : s.end]}]{s.label}" for s in spans if s)
            for spans in (finding.found, [finding.suggested])
        )
        own = {key: str(value) for key, value in self.record(finding).items() if key != "doc"}
        return own | {"found": found, "suggested": suggested}

    def selection(self) -> Corpus:
        """One line per finding, for an annotator to answer and `vermeil.correct` to apply."""
        return question_lines(self.corpus, self.findings)

    def to_json(self) -> dict[str, Any]:
        return {
            "spans": len(self.corpus.spans),
            "kinds": dict(Counter(finding.kind for finding in self.findings).most_common()),
            "findings": list(map(self.record, self.findings)),
        }

    def __str__(self) -> str:
        among = f"among {count_noun(len(self.corpus.spans), 'span')}"
        if not self.findings:
            return f"No probable errors {among}."
        header = ["id", "kind", "found", "suggested", "score"]
        rows = (
            [" ".join(row[key].split())[:_WIDEST] for key in header]
            for row in map(self.row, self.findings[:_SHOWN])
        )
        kinds = ", ".join(
            f"{count:,} {kind}"
            for kind, count in Counter(f.kind for f in self.findings).most_common()
        )
        total = count_noun(len(self.findings), "suspect")
        return f"{text_table(header, rows, left=4)}\n\n{total} {among}: {kinds}."


class Changes(NamedTuple):
    readings: Stretches
    removes: Bools  # whether the reading is a span to take away, rather than one to put in
    tagger: Floats  # the tagger's probability of the change
    usage: Ints  # in how many other places the phrase is annotated as suggested


def describe(
    tokens: Tokens, labels: list[str], spans: Stretches, changes: Changes, has_tagger: bool
) -> list[Finding]:
    corpus, readings = tokens.corpus, changes.readings
    docs = np.searchsorted(corpus.base, readings.start, side="right") - 1
    opening, closing = corpus.positions(tokens.sentence_table())
    findings = []
    for i, (doc, id) in enumerate(zip(docs.tolist(), corpus[docs].written_ids(), strict=True)):
        base, start, end = int(corpus.base[doc]), readings.start[i], readings.end[i]
        touched = spans[
            np.searchsorted(spans.end, start, side="right") : np.searchsorted(spans.start, end)
        ]
        reading, *found = (
            Span(int(own.start[row]) - base, int(own.end[row]) - base, labels[own.label[row]])
            for own in (readings[i : i + 1], touched)
            for row in range(len(own))
        )
        first, last = min(s.start for s in (reading, *found)), max(s.end for s in (reading, *found))
        suggested = None if changes.removes[i] else reading
        sentence = (
            int(opening[np.searchsorted(opening, base + first, side="right") - 1]) - base,
            int(closing[np.searchsorted(closing, base + last).clip(max=len(closing) - 1)]) - base,
        )
        reasons = [f"A tagger gives the fix {changes.tagger[i]:.0%}."] * has_tagger
        if changes.usage[i]:
            way = "unmarked" if suggested is None else suggested.label
            reasons.append(
                f"Elsewhere the phrase is {way} {count_noun(int(changes.usage[i]), 'time')}."
            )
        score = round(float(readings.score[i]), 4)
        findings.append(
            Finding(
                id,
                doc,
                _kind(found, suggested),
                score,
                first,
                last,
                sentence,
                found,
                suggested,
                " ".join(reasons),
            )
        )
    return findings


def _kind(found: list[Span], suggested: Span | None) -> str:
    if suggested is None:
        return "spurious"
    if not found:
        return "missing"
    return (
        "label"
        if (found[0].start, found[0].end) == (suggested.start, suggested.end)
        else "boundary"
    )
