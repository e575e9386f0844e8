"""What there is to ask in a selection: its sentences or documents, with their context."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vermeil.arrays import Ints, ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import align
from vermeil.corpus.asked import region_table
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.errors import InputError
from vermeil.workflows.costing import is_budget_field
from vermeil.workflows.tasks.batch import Mark, Marks, Task, marks_within

DISPUTES = "disputes"
_CONTEXT_CHARACTERS = 300


class Passages:
    """A corpus in the pieces that a worker is given: sentences, or whole documents."""

    def __init__(self, corpus: Corpus, whole_documents: bool, conventions: Conventions):
        self.corpus, self.whole_documents, self.conventions = corpus, whole_documents, conventions

    @cached_property
    def table(self) -> SpanTable:
        if not self.whole_documents:
            return segment(self.corpus, self.conventions).sentence_table()
        docs = np.flatnonzero([bool(text.strip()) for text in self.corpus.texts])
        return SpanTable.build(docs, np.zeros_like(docs), self.corpus.lengths[docs])

    def tasks_in(self, regions: SpanTable) -> list[Task]:
        """A task for each part of a sentence in `regions`, or each document that they touch."""
        own_start, own_end = self.corpus.positions(self.table)
        start, end = _without_overlaps(*self.corpus.positions(regions))
        first = np.searchsorted(own_end, start, side="right")
        last = np.maximum(np.searchsorted(own_start, end), first)
        rows = ranges(first, last)
        if self.whole_documents:
            return self.tasks_at(self.table[np.unique(rows)])
        start = np.maximum(own_start[rows], np.repeat(start, last - first))
        end = np.minimum(own_end[rows], np.repeat(end, last - first))
        tasks = self.tasks_at(self.corpus.table_at(start, end))
        return [task for task in tasks if task.text.strip()]

    def tasks_at(self, parts: SpanTable) -> list[Task]:
        """Context runs to the far end of the neighbouring sentences."""
        table, texts = self.table, self.corpus.texts
        own_start, own_end = self.corpus.positions(table)
        start, end = self.corpus.positions(parts)
        base = self.corpus.base[parts.doc]
        opening = np.append(own_start, 0)[np.searchsorted(own_start, start) - 1] - base
        closing = np.append(own_end, self.corpus.base[-1])[np.searchsorted(own_end, end, "right")]
        columns = (parts.doc, np.maximum(opening, 0), parts.start, parts.end, closing - base)
        return [
            Task(
                texts[doc][b:c],
                as_context(texts[doc][a:b], leading=True),
                as_context(texts[doc][c:d], leading=False),
                doc,
                b,
            )
            for doc, a, b, c, d in zip(*(column.tolist() for column in columns), strict=True)
        ]


def as_context(text: str, leading: bool) -> str:
    text = text.strip()
    if len(text) <= _CONTEXT_CHARACTERS:
        return text
    return "…" + text[-_CONTEXT_CHARACTERS:] if leading else text[:_CONTEXT_CHARACTERS] + "…"


def _without_overlaps(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    opens = np.append(True, start[1:] >= reach[:-1])[: len(start)]
    return start[opens], reach[np.roll(opens, -1)]


def spans_of(tasks: Sequence[Task], spans: SpanTable, labels: Sequence[str]) -> list[Marks]:
    """For each task, the spans of its document that lie inside it."""
    spans = spans[spans.label_in(labels) != NO_LABEL].sorted()
    stride = int(spans.end.max(initial=0)) + 1
    edges = [
        (task.doc or 0) * stride + min(offset, stride)
        for task in tasks
        for offset in (task.start, task.start + len(task.text))
    ]
    rows = np.searchsorted(spans.doc * stride + spans.start, edges).reshape(-1, 2).tolist()
    names = [spans.labels[label] for label in spans.label.tolist()]
    marks = list(map(Mark, spans.start.tolist(), spans.end.tolist(), names))
    return [
        marks_within(marks[first:last], task.start, task.start + len(task.text), labels)
        for task, (first, last) in zip(tasks, rows, strict=True)
    ]


class Selection:
    """The input to an export, with each document once."""

    def __init__(self, corpus: Corpus, whole_documents: bool, conventions: Conventions):
        lines, index, documents = _each_once(corpus)
        self.name = corpus.name
        self.documents = replace(documents, extras=_joined_extras(lines, index))
        self.passages = Passages(self.documents, whole_documents, conventions)
        self.regions, self.spans = (
            replace(table, doc=index[table.doc]).sorted()
            for table in (region_table(lines, answered=False), lines.spans)
        )
        self.disputes = [
            (doc, extras[DISPUTES])
            for doc, extras in zip(index.tolist(), lines.extras, strict=True)
            if extras and isinstance(extras.get(DISPUTES), list)
        ]

    def tasks_for(self, labels: Sequence[str]) -> list[Task]:
        asked = (self.regions.label == NO_LABEL) | (self.regions.label_in(labels) != NO_LABEL)
        return self.passages.tasks_in(self.regions[asked])

    def pool_size(self, tasks: Sequence[Task]) -> int:
        """The passages that would have been asked about without pre-empting."""
        drawn = (own.get("drawn") for own in self.documents.extras if own)
        records = [r for own in drawn if type(own) is list for r in own if type(r) is dict]
        if records and not any(record.get("how") == "preempt" for record in records):
            return len({(task.doc, task.start) for task in tasks})  # a budget left out the rest
        sentences = sum(r["out_of"] for r in records if type(r.get("out_of")) is int)
        return max(len(self.passages.table), 0 if self.passages.whole_documents else sentences)

    def disputed(self) -> list[Task]:
        """A task for each disputed sentence, the most doubtful first."""
        found = [row for doc, listed in self.disputes for row in self._disputes_in(doc, listed)]
        found.sort(key=lambda row: -row[0])
        found = list({row[1:4]: row for row in found}.values())  # one for each (doc, start, end)
        _, docs, starts, ends, merged, choices = zip(*found, strict=True) if found else [()] * 6
        tasks = self.passages.tasks_at(SpanTable.build(docs, starts, ends))
        return [
            replace(task, suggested=suggested, choices=own)
            for task, suggested, own in zip(tasks, merged, choices, strict=True)
        ]

    def labels_asked(self, task: Task) -> set[str] | None:
        """The labels that the regions around a task name, or None for every label."""
        first, last = np.searchsorted(self.regions.doc, [task.doc or 0, (task.doc or 0) + 1])
        own = self.regions[first:last]
        own = own[(own.start < task.start + len(task.text)) & (own.end > task.start)]
        return None if NO_LABEL in own.label else set(own.label_counts())

    def _disputes_in(self, doc: int, listed: list[Any]) -> Iterator[tuple[Any, ...]]:
        def marks(spans: list[Any], start: int, end: int) -> Marks:
            given = [Mark(span["start"], span["end"], span["label"]) for span in spans]
            return marks_within(given, start, end, [mark.label for mark in given])

        try:
            for dispute in listed:
                start, end = dispute["start"], dispute["end"]
                if not 0 <= start < end <= len(self.documents.texts[doc]):
                    raise ValueError(f"{start} to {end} is not in the text")
                answers = {n: marks(own, start, end) for n, own in dispute["answers"].items()}
                merged = marks(dispute.get("merged", []), start, end)
                yield float(dispute.get("doubt", 0)), doc, start, end, merged, answers
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f'{self.documents.describe(doc)}: "{DISPUTES}" is malformed ({error}). '
                "Use the file that `vermeil merge --disputes` wrote, or rename the field."
            ) from None


def _each_once(corpus: Corpus) -> tuple[Corpus, Ints, Corpus]:
    """The lines on their documents' texts, each line's document, and the documents."""
    if not any(extras and DISPUTES in extras for extras in corpus.extras):
        aligned = align([corpus])
        return aligned.layers[0], aligned.index[0], aligned.documents
    # Each dispute repeats its document, which without an id of its own would count as another.
    ids = corpus.written_ids()
    aligned = align([replace(corpus, ids=[f"{name} " for name in ids])])
    firsts = np.unique(aligned.index[0], return_index=True)[1].tolist()
    documents = replace(aligned.documents, ids=[ids[line] for line in firsts])
    return aligned.layers[0], aligned.index[0], documents


def _joined_extras(lines: Corpus, index: Ints) -> list[Any]:
    """Each document's other fields, with every line's record of how it was drawn."""
    extras: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for doc, own in zip(index.tolist(), lines.extras, strict=True):
        fields = extras[doc]
        for name, value in (own or {}).items():
            if name == "drawn" and type(value) is type(fields.get(name)) is list:
                fields[name] = fields[name] + [item for item in value if item not in fields[name]]
            elif not (
                name in ("checks", "skipped")
                or is_budget_field(name, value)
                or (name == DISPUTES and type(value) is list)
            ):
                fields.setdefault(name, value)
    return [extras[doc] or None for doc in range(len(extras))]
