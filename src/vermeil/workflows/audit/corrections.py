"""Applies the answers to an audit's findings, and changes nothing else in the corpus."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from vermeil.arrays import Bools
from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.corpus.corpus import GENERATED_ID_PREFIX
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.results import Result


@dataclass(frozen=True, eq=False)
class Corrected(Result):
    """The corpus after its corrections, and how many spans they added and removed."""

    corpus: Corpus
    added: int
    removed: int

    def to_json(self) -> dict[str, Any]:
        return {"spans": len(self.corpus.spans), "added": self.added, "removed": self.removed}

    def summary(self) -> list[str]:
        return [
            f"Removed {count_noun(self.removed, 'span')} and added {self.added:,}. "
            f"The corpus now has {len(self.corpus.spans):,}."
        ]


def distinct_ids(corpus: Corpus) -> list[str]:
    """Return the ids as written. If an annotator repeats a text with no id, repeats are numbered."""
    counts: Counter[tuple[str, str | None]] = Counter()
    ids = []
    for id, annotator in zip(corpus.written_ids(), corpus.annotators, strict=True):
        counts[id, annotator] += id.startswith(GENERATED_ID_PREFIX)
        ids.append(f"{id}~{counts[id, annotator]}" if counts[id, annotator] > 1 else id)
    return ids


def outermost_spans(corpus: Corpus, doc: int, start: int, end: int) -> list[Span]:
    """Return the spans between `start` and `end`, without those nested in others."""
    table = corpus.spans[slice(*corpus.spans.doc.searchsorted([doc, doc + 1]))]
    table = table[(table.start >= start) & (table.end <= end) & (table.start < table.end)]
    table = table.flattened()
    names = (table.labels[label] for label in table.label.tolist())
    return list(map(Span, table.start.tolist(), table.end.tolist(), names))


def is_audit_line(lines: Corpus) -> Bools:
    """Return whether each line came from an audit, directly or through `tasks`."""
    fields = {"kind", "found", "suggested"}
    return np.array([own is not None and own.keys() >= fields for own in lines.extras], bool)


def apply_corrections(corpora: Sequence[Corpus], answers: Corpus) -> list[Corrected]:
    """Return each corpus with the changes that the annotated `answers` make to its documents."""
    answers = answers[answers.annotated]
    lines, placed, results = list(answers), set(), []
    for corpus in corpora:
        by_document = defaultdict(list)
        for row, doc, offset in _locate_answers(corpus, answers):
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


def _locate_answers(corpus: Corpus, answers: Corpus) -> Iterator[tuple[int, int, int]]:
    """Yield each answer's row, a document that has its text, and the text's offset there."""
    docs = defaultdict(list)
    for doc, id in enumerate(distinct_ids(corpus)):
        docs[id].append(doc)
    for row, (id, text) in enumerate(zip(answers.written_ids(), answers.texts, strict=True)):
        whole, _, start = id.rpartition("#")
        id, offset = (whole, int(start)) if id not in docs and start.isdecimal() else (id, 0)
        for doc in docs.get(id, ()):
            if corpus.annotated[doc] and corpus.texts[doc].startswith(text, offset):
                yield row, doc, offset


def _corrected_spans(corpus: Corpus, doc: int, answers: list[tuple[Document, int]]) -> list[Span]:
    """Return a document's spans after its answers, each of which comes with its offset.

    An answer removes the spans that it was shown and does not repeat, and adds its new ones. A new
    span also displaces any other that it overlaps and that the answer does not repeat.
    """
    document = corpus[doc]
    text = document.text

    def trim(span: Span) -> Span:
        """Annotation tools drop the white space at a span's edges, which is no correction."""
        words = text[span.start : span.end]
        start = span.end - len(words.lstrip())
        return Span(start, start + len(words.strip()), span.label)

    present = {trim(span): span for span in document.spans or ()}
    outermost = list(map(trim, outermost_spans(corpus, doc, 0, len(text))))
    moved = [
        [replace(span, start=span.start + at, end=span.end + at) for span in answer.spans or ()]
        for answer, at in answers
    ]
    added = sorted(dict.fromkeys(s for spans in moved for s in spans if trim(s) not in present))
    new = list(map(trim, added))
    removed: set[Span] = set()
    confirmed: set[Span] = set()
    clashes: list[Span] = []
    for (answer, offset), spans in zip(answers, moved, strict=True):
        given = set(map(trim, spans))
        if (found := _shown_spans(answer, offset)) is not None:
            shown = set(map(trim, found))
        else:
            shown = _asked_spans(answer, offset, outermost)
            clashes += _asked_spans(answer, offset, new) - given
        confirmed |= shown & given
        for span in given - present.keys():
            shown.update(_overlapping(outermost, span.start, span.end))
            clashes += set(_overlapping(new, span.start, span.end)) - given
        removed |= shown - given
    if clashes := sorted([*clashes, *removed & confirmed]):
        cause = f"the answers differ about {text[clashes[0].start : clashes[0].end]!r}"
        remedy = "Keep one of them, or merge several workers' answers first."
        raise InputError.at(corpus.describe(doc), None, cause, remedy)
    gone = sorted(removed & present.keys())

    def inherit_fields(span: Span) -> Span:
        """A relabelled or resized span keeps the other fields of the one that it replaces."""
        replaced = _overlapping(gone, span.start, span.end)
        if span.extras or len(replaced) != 1:
            return span
        return replace(span, extras=present[replaced[0]].extras)

    kept = (span for span in document.spans or () if trim(span) not in removed)
    return sorted([*kept, *map(inherit_fields, added)])


def _overlapping(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return those of the sorted, disjoint `spans` that overlap `start` to `end`."""
    first = bisect_right(spans, start, key=attrgetter("end"))
    return spans[first : bisect_left(spans, end, key=attrgetter("start"))]


def _shown_spans(answer: Document, offset: int) -> list[Span] | None:
    """Return the spans that a finding's line showed, or None if it showed all that it asks."""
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


def _asked_spans(answer: Document, offset: int, spans: list[Span]) -> set[Span]:
    inside = set()
    for region in answer.asked or [Region()]:
        start, end = (offset + edge for edge in region.bounds(len(answer.text)))
        for span in _overlapping(spans, start, end):
            has_label = region.labels is None or span.label in region.labels
            if has_label and start <= span.start and span.end <= end:
                inside.add(span)
    return inside
