"""Writes a source for Prodigy's `ner.manual`, and reads the output of `db-out`."""

from collections.abc import Iterator, Sequence
from functools import partial

from vermeil.corpus import Document, Span
from vermeil.files.source import Source
from vermeil.formats import prodigy
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.workflows.tasks.answers import SPAN_RESOLVER, AnswerStatus, WorkerAnswer
from vermeil.workflows.tasks.batch import Project, Task, TaskBatch, json_line
from vermeil.workflows.tasks.instructions import format_instructions, task_notes
from vermeil.workflows.tasks.passages import WordOffsets, word_offsets
from vermeil.workflows.tasks.tools import KEY_FIELD, group_by_workers

_STATUS = {
    "accept": AnswerStatus.ANSWERED,
    "ignore": AnswerStatus.SKIPPED,
    "reject": AnswerStatus.SKIPPED,
}


def project_files(project: Project, batch: TaskBatch) -> dict[str, bytes]:
    def line(task: Task, words: WordOffsets) -> bytes:
        fields = {KEY_FIELD: task.key, "meta": task_notes(task, project)}
        spans = [Span(*span) for span in task.suggested]
        document = Document(task.text, spans, tokens=[(a, b) for a, b in words], extras=fields)
        record = prodigy.to_task(document, accepted=False)
        return json_line(record | prodigy.task_hashes(task.key))

    return {
        name: b"".join(map(line, tasks, word_offsets(tasks, batch.conventions)))
        for name, tasks in group_by_workers(project, batch, ".jsonl").items()
    } | {"instructions.txt": format_instructions(project).encode()}


def read_answers(sources: Sequence[Source]) -> Iterator[WorkerAnswer]:
    for source in sources:
        for line, record in json_records.read_records(source):
            yield WorkerAnswer(
                record.get(KEY_FIELD),
                str(record.get("_annotator_id") or record.get("_session_id") or source.name),
                f"{source.name}, line {line}" if line else source.name,
                _STATUS.get(str(record.get("answer")), AnswerStatus.DRAFT),
                partial(_read_spans, record),
                record.get("text"),
                time=str(record.get("_timestamp", "")),
            )


def _read_spans(record: Record, task: Task) -> Sequence[Span]:
    return prodigy.parse_task(record, SPAN_RESOLVER).spans or ()
