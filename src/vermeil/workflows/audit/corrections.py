"""Findings as lines for an annotator, and the answers applied to the corpus."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from vermeil.arrays import Bools
from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.corpus import MADE_ID_PREFIX
from vermeil.errors import InputError
from vermeil.feedback import count_noun

if TYPE_CHECKING:
    from vermeil.workflows.audit.findings import Finding

_LONGEST_WHOLE_DOCUMENT, _CONTEXT_CHARACTERS = 5000, 300


@dataclass(frozen=True, eq=False)
class Corrected:
    """The corpus after its corrections, and how many spans they added and removed."""

    corpus: Corpus
    added: int
    removed: int

    def to_json(self) -> dict[str, Any]:
        return {"spans": len(self.corpus.spans), "added": self.added, "removed": self.removed}

    def __str__(self) -> str:
        return (
            f"Removed {count_noun(self.removed, 'span')} and added {self.added:,}. "
            f"The corpus now has {len(self.corpus.spans):,}."
        )


def question_lines(corpus: Corpus, findings: Sequence["Finding"]) -> Corpus:
    """One line per finding, which asks only about the text that its fix touches.

    A long document is cut to a passage, whose id is `ID#START`. The field `disputes` makes
    `tasks export` show the whole sentence with its present spans.
    """
    ids, labels = _distinct_ids(corpus), corpus.labels
    places = np.array([(f.start, f.end) + corpus.base[f.doc] for f in findings], np.int64)
    starts, ends = places.reshape(-1, 2).T
    asked = asked_mask(corpus, starts, ends, labels)
    by_sentence = defaultdict(list)
    for finding in findings:
        by_sentence[finding.doc, finding.sentence].append(finding)

    def line(finding: "Finding", is_asked: Bools) -> Document:
        text, (start, end) = corpus.texts[finding.doc], finding.sentence
        first, last = _passage(text, start, end)

        def listed(spans: Iterable[Span]) -> list[dict[str, Any]]:
            return [
                {"start": s.start - first, "end": s.end - first, "label": s.label}
                | {"text": text[s.start : s.end]}
                for s in sorted(spans)
            ]

        fixes = by_sentence[finding.doc, finding.sentence]
        present = _outermost(corpus, finding.doc, start, end)
        fixed = {s for s in present if not any(_overlap(s, own) for own in fixes)}
        fixed |= {own.suggested for own in fixes if own.suggested}
        dispute = {
            "start": start - first,
            "end": end - first,
            "doubt": max(own.score for own in fixes),
            "merged": listed(present),
            "answers": {"annotated": listed(present), "suggested": listed(fixed)},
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
                "found": listed(finding.found),
                "suggested": listed([finding.suggested])[0] if finding.suggested else None,
                "reason": finding.reason,
                "disputes": [dispute],
            },
        )

    return Corpus.of(map(line, findings, asked), corpus.name)


def _passage(text: str, start: int, end: int) -> tuple[int, int]:
    """A short text whole, or else `start` to `end` with whole words of context."""
    if len(text) <= _LONGEST_WHOLE_DOCUMENT:
        return 0, len(text)
    first, last = max(start - _CONTEXT_CHARACTERS, 0), min(end + _CONTEXT_CHARACTERS, len(text))
    if first:
        first = text.find(" ", first, start) + 1 or start
    return first, last if last == len(text) else max(text.rfind(" ", end, last), end)


def _distinct_ids(corpus: Corpus) -> list[str]:
    """The written ids. Where an annotator repeats a text that has no id, the repeats are numbered."""
    met: Counter[tuple[str, str | None]] = Counter()
    ids = []
    for id, annotator in zip(corpus.written_ids(), corpus.annotators, strict=True):
        met[id, annotator] += id.startswith(MADE_ID_PREFIX)
        ids.append(f"{id}~{met[id, annotator]}" if met[id, annotator] > 1 else id)
    return ids


def _overlap(one: Span, other: "Span | Finding") -> bool:
    return one.start < other.end and other.start < one.end


def _outermost(corpus: Corpus, doc: int, start: int, end: int) -> list[Span]:
    """The spans that lie between `start` and `end`, without those nested in others."""
    table = corpus.spans[slice(*corpus.spans.doc.searchsorted([doc, doc + 1]))]
    table = table[(table.start >= start) & (table.end <= end) & (table.start < table.end)]
    table = table.flattened()
    names = (table.labels[label] for label in table.label.tolist())
    return list(map(Span, table.start.tolist(), table.end.tolist(), names))


def is_audit_line(lines: Corpus) -> Bools:
    """Whether each line came from an audit, directly or through `tasks`."""
    fields = {"kind", "found", "suggested"}
    return np.array([own is not None and own.keys() >= fields for own in lines.extras], bool)


def apply_corrections(corpora: Sequence[Corpus], answers: Corpus) -> list[Corrected]:
    """Each corpus with the changes that the annotated `answers` make to its documents."""
    answers = answers[answers.annotated]
    lines, placed, results = list(answers), set(), []
    for corpus in corpora:
        by_document = defaultdict(list)
        for row, doc, offset in _places(corpus, answers):
            by_document[doc].append((row, offset))
            placed.add(row)
        changed, added, removed = [], 0, 0
        for doc, own in by_document.items():
            before = corpus[doc]
            spans = _corrected_spans(corpus, doc, [(lines[row], at) for row, at in own])
            added += len({*spans} - set(before.spans or ()))
            removed += len(set(before.spans or ()) - {*spans})
            changed.append(replace(before, spans=spans))
        order = np.arange(len(corpus))
        order[list(by_document)] = len(corpus) + np.arange(len(changed))
        after = replace(Corpus.concat([corpus, Corpus.of(changed)])[order], name=corpus.name)
        results.append(Corrected(after, added, removed))
    if lost := sorted(set(range(len(lines))) - placed):
        cause = "the corpus has no annotated document with this id and text"
        remedy = 'Give the corpus that was audited, and leave "id" and "text" as they were.'
        raise InputError.at(answers.describe(lost[0]), None, cause, remedy)
    return results


def _places(corpus: Corpus, answers: Corpus) -> Iterator[tuple[int, int, int]]:
    """Each answer's row, a document that has its text, and where in that document the text starts."""
    docs = defaultdict(list)
    for doc, id in enumerate(_distinct_ids(corpus)):
        docs[id].append(doc)
    for row, (id, text) in enumerate(zip(answers.written_ids(), answers.texts, strict=True)):
        whole, _, start = id.rpartition("#")
        id, offset = (whole, int(start)) if id not in docs and start.isdecimal() else (id, 0)
        for doc in docs.get(id, ()):
            if corpus.annotated[doc] and corpus.texts[doc].startswith(text, offset):
                yield row, doc, offset


def _corrected_spans(corpus: Corpus, doc: int, answers: list[tuple[Document, int]]) -> list[Span]:
    """An answer removes the spans that it was shown and does not repeat, and adds its new ones.
    A new span also displaces any other that it overlaps and that the answer does not repeat."""
    document = corpus[doc]
    text = document.text

    def trimmed(span: Span) -> Span:
        """Annotation tools drop the white space at a span's edges, which is no correction."""
        words = text[span.start : span.end]
        start = span.end - len(words.lstrip())
        return Span(start, start + len(words.strip()), span.label)

    present = {trimmed(span): span for span in document.spans or ()}
    outermost = list(map(trimmed, _outermost(corpus, doc, 0, len(text))))
    moved = [
        [replace(span, start=span.start + at, end=span.end + at) for span in answer.spans or ()]
        for answer, at in answers
    ]
    added = sorted(dict.fromkeys(s for spans in moved for s in spans if trimmed(s) not in present))
    new = list(map(trimmed, added))
    removed: set[Span] = set()
    confirmed: set[Span] = set()
    clashes: list[Span] = []
    for (answer, offset), spans in zip(answers, moved, strict=True):
        given = set(map(trimmed, spans))
        if (found := _found(answer, offset)) is not None:
            shown = set(map(trimmed, found))
        else:
            shown = _asked_about(answer, offset, outermost)
            clashes += _asked_about(answer, offset, new) - given
        confirmed |= shown & given
        for span in given - present.keys():
            shown.update(_touching(outermost, span.start, span.end))
            clashes += set(_touching(new, span.start, span.end)) - given
        removed |= shown - given
    if clashes := sorted([*clashes, *removed & confirmed]):
        cause = f"the answers differ about {text[clashes[0].start : clashes[0].end]!r}"
        remedy = "Keep one of them, or merge several workers' answers first."
        raise InputError.at(corpus.describe(doc), None, cause, remedy)
    gone = sorted(removed & present.keys())

    def with_fields(span: Span) -> Span:
        """A relabelled or resized span keeps the other fields of the one that it replaces."""
        replaced = _touching(gone, span.start, span.end)
        if span.extras or len(replaced) != 1:
            return span
        return replace(span, extras=present[replaced[0]].extras)

    kept = (span for span in document.spans or () if trimmed(span) not in removed)
    return sorted([*kept, *map(with_fields, added)])


def _touching(spans: list[Span], start: int, end: int) -> list[Span]:
    """Of sorted spans that lie apart, those that overlap `start` to `end`."""
    first = bisect_right(spans, start, key=attrgetter("end"))
    return spans[first : bisect_left(spans, end, key=attrgetter("start"))]


def _found(answer: Document, offset: int) -> list[Span] | None:
    """The spans that a finding's line speaks for. None if it speaks for all that it was asked."""
    fields = answer.extras or {}
    # `tasks` asks about whole sentences by label, and drops the field `disputes`.
    from_tasks = "disputes" not in fields and any(region.labels for region in answer.asked or ())
    if "found" not in fields or from_tasks:
        return None
    try:
        return [Span(s["start"] + offset, s["end"] + offset, s["label"]) for s in fields["found"]]
    except (KeyError, TypeError):
        remedy = 'Write each of its spans as {"start": 0, "end": 3, "label": "PER"}.'
        raise InputError.at(answer.id or "", None, '"found" is malformed', remedy) from None


def _asked_about(answer: Document, offset: int, spans: list[Span]) -> set[Span]:
    inside = set()
    for region in answer.asked or [Region()]:
        start, end = (offset + edge for edge in region.bounds(len(answer.text)))
        for span in _touching(spans, start, end):
            has_label = region.labels is None or span.label in region.labels
            if has_label and start <= span.start and span.end <= end:
                inside.add(span)
    return inside
