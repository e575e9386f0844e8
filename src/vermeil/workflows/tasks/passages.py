"""Divides the input of an export into passages, and makes a task of each.

A passage is the text of one task: a sentence, the asked part of one, or a whole document.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from vermeil.arrays import Ints, ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import align
from vermeil.corpus.asked import region_table
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.errors import InputError
from vermeil.workflows.costing import is_budget_field
from vermeil.workflows.tasks.batch import Task, TaskSpan, TaskSpans, spans_within

DISPUTES_FIELD = "disputes"
MAX_CONTEXT_LENGTH = 300  # characters on each side of a passage

WordOffsets = list[list[int]]  # [start, end] for each word of a task


class PassageSplitter:
    """Divides a corpus into sentences or whole documents, and makes tasks of them."""

    def __init__(self, corpus: Corpus, whole_documents: bool, conventions: Conventions):
        self.corpus, self.whole_documents, self.conventions = corpus, whole_documents, conventions

    @cached_property
    def table(self) -> SpanTable:
        """The position of every passage."""
        if not self.whole_documents:
            return segment(self.corpus, self.conventions).sentence_table()
        docs = np.flatnonzero([bool(text.strip()) for text in self.corpus.texts])
        return SpanTable.build(docs, np.zeros_like(docs), self.corpus.lengths[docs])

    def tasks_for_regions(self, regions: SpanTable) -> list[Task]:
        """Return a task for each part of a sentence in `regions`, or each document they touch."""
        passage_start, passage_end = self.corpus.positions(self.table)
        start, end = _merge_overlaps(*self.corpus.positions(regions))
        first = np.searchsorted(passage_end, start, side="right")
        last = np.maximum(np.searchsorted(passage_start, end), first)
        rows = ranges(first, last)
        if self.whole_documents:
            return self.tasks_with_context(self.table[np.unique(rows)])
        start = np.maximum(passage_start[rows], np.repeat(start, last - first))
        end = np.minimum(passage_end[rows], np.repeat(end, last - first))
        tasks = self.tasks_with_context(self.corpus.table_from_positions(start, end))
        return [task for task in tasks if task.text.strip()]

    def tasks_with_context(self, parts: SpanTable) -> list[Task]:
        """Return a task for each of `parts`. Its context covers the neighbouring sentences."""
        table, texts = self.table, self.corpus.texts
        passage_start, passage_end = self.corpus.positions(table)
        start, end = self.corpus.positions(parts)
        base = self.corpus.base[parts.doc]
        context_start = (
            np.append(passage_start, 0)[np.searchsorted(passage_start, start) - 1] - base
        )
        context_end = np.append(passage_end, self.corpus.base[-1])[
            np.searchsorted(passage_end, end, "right")
        ]
        columns = (
            parts.doc,
            np.maximum(context_start, 0),
            parts.start,
            parts.end,
            context_end - base,
        )
        rows = np.column_stack(columns).tolist()
        return [
            Task(
                text=texts[doc][text_start:text_end],
                before=shorten_context(texts[doc][before_start:text_start], leading=True),
                after=shorten_context(texts[doc][text_end:after_end], leading=False),
                doc=doc,
                start=text_start,
            )
            for doc, before_start, text_start, text_end, after_end in rows
        ]


def shorten_context(text: str, leading: bool) -> str:
    """Cut long context at its far end. `leading` is true for the context before a passage."""
    text = text.strip()
    if len(text) <= MAX_CONTEXT_LENGTH:
        return text
    return "…" + text[-MAX_CONTEXT_LENGTH:] if leading else text[:MAX_CONTEXT_LENGTH] + "…"


def _merge_overlaps(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Return the intervals in order, with those that overlap joined into one."""
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    opens = np.append(True, start[1:] >= reach[:-1])[: len(start)]
    return start[opens], reach[np.roll(opens, -1)]


def spans_by_task(
    tasks: Sequence[Task], spans: SpanTable, labels: Sequence[str]
) -> list[TaskSpans]:
    """Return, for each task, the spans with one of `labels` that lie inside it."""
    spans = spans[spans.label_indices(labels) != NO_LABEL].sorted()
    # A document and an offset make one sortable number, so one search finds every task's rows.
    stride = int(spans.end.max(initial=0)) + 1
    edges = [
        (task.doc or 0) * stride + min(offset, stride)
        for task in tasks
        for offset in (task.start, task.start + len(task.text))
    ]
    rows = np.searchsorted(spans.doc * stride + spans.start, edges).reshape(-1, 2).tolist()
    names = [spans.labels[label] for label in spans.label.tolist()]
    all_spans = list(map(TaskSpan, spans.start.tolist(), spans.end.tolist(), names))
    return [
        spans_within(all_spans[first:last], task.start, task.start + len(task.text), labels)
        for task, (first, last) in zip(tasks, rows, strict=True)
    ]


def word_offsets(tasks: Sequence[Task], conventions: Conventions) -> list[WordOffsets]:
    """Return the words of each task, for the tools in which a worker marks whole words.

    A word is divided wherever a suggested span or an annotator's span begins or ends inside it.
    """
    corpus = Corpus.of_texts([task.text for task in tasks])
    edges = [
        base + offset
        for base, task in zip(corpus.base.tolist(), tasks, strict=False)
        for span in chain(task.suggested, *task.choices.values())
        for offset in (span.start, span.end)
    ]
    tokens = segment(corpus, conventions).cut_at(np.array(edges, np.int64))
    table = corpus.table_from_positions(tokens.start, tokens.end)
    pairs = np.column_stack([table.start, table.end]).tolist()
    return [pairs[first:last] for first, last in pairwise(tokens.doc_bounds.tolist())]


class ExportInput:
    """The input of an export, which is a selection, a file of disputes or any other text.

    The input may repeat a document on several lines. `documents` has each one once, and `regions`
    (what is asked), `spans` and `disputes` refer to those documents.
    """

    def __init__(self, corpus: Corpus, whole_documents: bool, conventions: Conventions):
        lines, index, documents = _distinct_documents(corpus)
        self.name = corpus.name
        self.documents = replace(documents, extras=_merge_extras(lines, index))
        self.passages = PassageSplitter(self.documents, whole_documents, conventions)
        self.regions, self.spans = (
            replace(table, doc=index[table.doc]).sorted()
            for table in (region_table(lines, answered=False), lines.spans)
        )
        self.disputes = [
            (doc, extras[DISPUTES_FIELD])
            for doc, extras in zip(index.tolist(), lines.extras, strict=True)
            if extras and isinstance(extras.get(DISPUTES_FIELD), list)
        ]

    def tasks_for_labels(self, labels: Sequence[str]) -> list[Task]:
        """Return a task for each passage in which any of `labels` is asked."""
        asked = (self.regions.label == NO_LABEL) | (self.regions.label_indices(labels) != NO_LABEL)
        return self.passages.tasks_for_regions(self.regions[asked])

    def unfiltered_size(self, tasks: Sequence[Task]) -> int:
        """Count the passages that would have been asked about without pre-empting."""
        drawn = (own.get("drawn") for own in self.documents.extras if own)
        records = [r for own in drawn if type(own) is list for r in own if type(r) is dict]
        if records and not any(record.get("how") == "preempt" for record in records):
            return len({(task.doc, task.start) for task in tasks})  # The rest was over budget.
        sentences = sum(r["out_of"] for r in records if type(r.get("out_of")) is int)
        return max(len(self.passages.table), 0 if self.passages.whole_documents else sentences)

    def dispute_tasks(self) -> list[Task]:
        """Return a task for each disputed sentence, with the most uncertain first."""
        found = [row for doc, listed in self.disputes for row in self._read_disputes(doc, listed)]
        found.sort(key=lambda row: -row[0])
        disputes = list({(t.doc, t.start, t.text): t for _, t in found}.values())
        positions = SpanTable.build(
            [task.doc or 0 for task in disputes],
            [task.start for task in disputes],
            [task.start + len(task.text) for task in disputes],
        )
        return [
            replace(task, suggested=dispute.suggested, choices=dispute.choices)
            for task, dispute in zip(
                self.passages.tasks_with_context(positions), disputes, strict=True
            )
        ]

    def asked_labels(self, task: Task) -> set[str] | None:
        """Return the labels that are asked where a task lies, or None for every label."""
        first, last = np.searchsorted(self.regions.doc, [task.doc or 0, (task.doc or 0) + 1])
        regions = self.regions[first:last]
        regions = regions[
            (regions.start < task.start + len(task.text)) & (regions.end > task.start)
        ]
        return None if NO_LABEL in regions.label else set(regions.label_counts())

    def _read_disputes(self, doc: int, records: list[Any]) -> Iterator[tuple[float, Task]]:
        """Yield the uncertainty of each dispute in a document, and its task without context."""

        def read_spans(spans: list[Any], start: int, end: int) -> TaskSpans:
            given = [TaskSpan(span["start"], span["end"], span["label"]) for span in spans]
            return spans_within(given, start, end, [span.label for span in given])

        text = self.documents.texts[doc]
        try:
            for dispute in records:
                start, end = dispute["start"], dispute["end"]
                if not 0 <= start < end <= len(text):
                    raise ValueError(f"{start} to {end} is not in the text")
                task = Task(text[start:end], doc=doc, start=start)
                task.choices = {
                    annotator: read_spans(spans, start, end)
                    for annotator, spans in dispute["answers"].items()
                }
                task.suggested = read_spans(dispute.get("merged", []), start, end)
                yield float(dispute.get("doubt", 0)), task
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f'{self.documents.describe(doc)}: "{DISPUTES_FIELD}" is malformed ({error}). '
                "Use the file that `vermeil merge --disputes` wrote, or rename the field."
            ) from None


def _distinct_documents(corpus: Corpus) -> tuple[Corpus, Ints, Corpus]:
    """Return the aligned lines, the index of each line's document, and the distinct documents."""
    if not any(extras and DISPUTES_FIELD in extras for extras in corpus.extras):
        aligned = align([corpus])
        return aligned.layers[0], aligned.index[0], aligned.documents
    # Each dispute repeats its document, which without an id of its own would count as another.
    ids = corpus.written_ids()
    aligned = align([replace(corpus, ids=[f"{name} " for name in ids])])
    firsts = np.unique(aligned.index[0], return_index=True)[1].tolist()
    documents = replace(aligned.documents, ids=[ids[line] for line in firsts])
    return aligned.layers[0], aligned.index[0], documents


def _merge_extras(lines: Corpus, index: Ints) -> list[Any]:
    """Return the other fields of each document, with every line's record of how it was drawn.

    The fields that belong to an earlier round of annotation are dropped.
    """
    extras: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for doc, own in zip(index.tolist(), lines.extras, strict=True):
        fields = extras[doc]
        for name, value in (own or {}).items():
            if name == "drawn" and type(value) is type(fields.get(name)) is list:
                fields[name] = fields[name] + [item for item in value if item not in fields[name]]
            elif not (
                name in ("checks", "skipped")
                or is_budget_field(name, value)
                or (name == DISPUTES_FIELD and type(value) is list)
            ):
                fields.setdefault(name, value)
    return [extras[doc] or None for doc in range(len(extras))]
