"""Writes a dataset, labels and instructions for doccano, and reads doccano's export."""

from collections.abc import Iterator, Sequence
from functools import partial

from vermeil.corpus import Document, Span
from vermeil.feedback import log
from vermeil.files.source import Source
from vermeil.formats import doccano
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.workflows.tasks.answers import SPAN_RESOLVER, AnswerStatus, WorkerAnswer
from vermeil.workflows.tasks.batch import Project, Task, TaskBatch, json_line
from vermeil.workflows.tasks.instructions import format_instructions, task_notes
from vermeil.workflows.tasks.tools import KEY_FIELD, group_by_workers


def project_files(project: Project, batch: TaskBatch) -> dict[str, bytes]:
    blank_notes = {name: "" for task in project.tasks for name in task_notes(task, project)}

    def line(task: Task) -> bytes:
        fields = {KEY_FIELD: task.key, **blank_notes, **task_notes(task, project)}
        spans = [Span(*span) for span in task.suggested]
        return json_line(doccano.to_record(Document(task.text, spans, extras=fields)))

    uploads = group_by_workers(project, batch, ".jsonl")
    return {name: b"".join(map(line, tasks)) for name, tasks in uploads.items()} | {
        "labels.json": json_line([{"text": label} for label in project.labels]),
        "instructions.txt": format_instructions(project).encode(),
    }


def read_answers(sources: Sequence[Source]) -> Iterator[WorkerAnswer]:
    """Read an export. It has a file for each member, which also lists the texts they never read.

    The suggestions come back as the spans of the member who uploaded them, and are no answers.
    """
    for source in sources:
        if len(sources) > 1 and source.path.stem != "all" and doccano.is_untouched_upload(source):
            log.warning(f"{source.name}: left out, since it holds only the uploaded suggestions.")
            continue
        member = source.name if source.path.stem == "all" else source.path.stem
        for line, record in json_records.read_records(source):
            yield WorkerAnswer(
                record.get(KEY_FIELD),
                member,
                f"{source.name}, line {line}" if line else source.name,
                AnswerStatus.UNCONFIRMED,
                partial(_read_spans, record),
                record.get("text", record.get("data")),
                str(record.get("id", "")),
            )


def _read_spans(record: Record, task: Task) -> list[Span]:
    return doccano.parse_spans(record, SPAN_RESOLVER)
