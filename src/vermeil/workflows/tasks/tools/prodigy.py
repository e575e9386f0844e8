"""Prodigy: a source for `ner.manual`, and the output of `db-out`."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial

from vermeil.corpus import Document, Span
from vermeil.files.source import Source
from vermeil.formats import prodigy
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.workflows.tasks.answers import PLACING, Answer, Status
from vermeil.workflows.tasks.batch import Batch, Project, Task, as_json
from vermeil.workflows.tasks.instructions import in_plain_text, notes_on
from vermeil.workflows.tasks.tools import KEY, by_workers
from vermeil.workflows.tasks.words import Words, words_of

_STATUS = {"accept": Status.ANSWERED, "ignore": Status.SKIPPED, "reject": Status.SKIPPED}


def files(project: Project, batch: Batch) -> dict[str, bytes]:
    def line(task: Task, words: Words) -> bytes:
        # Prodigy shows a text once, unless it comes with hashes that differ.
        own = zlib.crc32(task.key.encode()) - 2**31
        fields = {KEY: task.key, "meta": notes_on(task, project)}
        spans = [Span(*mark) for mark in task.suggested]
        document = Document(task.text, spans, tokens=[(a, b) for a, b in words], extras=fields)
        record = prodigy.record_of(document, accepted=False)
        return as_json(record | {"_input_hash": own, "_task_hash": own})

    return {
        name: b"".join(map(line, tasks, words_of(tasks, batch.conventions)))
        for name, tasks in by_workers(project, batch, ".jsonl").items()
    } | {"instructions.txt": in_plain_text(project).encode()}


def answers(sources: Sequence[Source]) -> Iterator[Answer]:
    for source in sources:
        for line, record in json_records.records(source):
            yield Answer(
                record.get(KEY),
                str(record.get("_annotator_id") or record.get("_session_id") or source.name),
                f"{source.name}, line {line}" if line else source.name,
                _STATUS.get(str(record.get("answer")), Status.DRAFT),
                partial(_spans, record),
                record.get("text"),
                time=str(record.get("_timestamp", "")),
            )


def _spans(record: Record, task: Task) -> Sequence[Span]:
    return prodigy.document_of(record, PLACING).spans or ()
