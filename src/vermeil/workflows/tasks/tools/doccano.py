"""doccano: a dataset, its labels and a guideline, and the zip that it exports."""

from collections.abc import Iterator, Sequence
from functools import partial

from vermeil.corpus import Document, Span
from vermeil.files.source import Source
from vermeil.formats import doccano
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.workflows.tasks.answers import PLACING, Answer, Status
from vermeil.workflows.tasks.batch import Batch, Project, Task, as_json
from vermeil.workflows.tasks.instructions import in_plain_text, notes_on
from vermeil.workflows.tasks.tools import KEY, by_workers


def files(project: Project, batch: Batch) -> dict[str, bytes]:
    def line(task: Task) -> bytes:
        fields = {KEY: task.key, **notes_on(task, project)}
        spans = [Span(*mark) for mark in task.suggested]
        return as_json(doccano.record_of(Document(task.text, spans, extras=fields)))

    uploads = by_workers(project, batch, ".jsonl")
    return {name: b"".join(map(line, tasks)) for name, tasks in uploads.items()} | {
        "labels.json": as_json([{"text": label} for label in project.labels]),
        "instructions.txt": in_plain_text(project).encode(),
    }


def answers(sources: Sequence[Source]) -> Iterator[Answer]:
    """An export has a file for each member, and it lists the texts that they never opened too."""
    for source in sources:
        member = source.name if source.path.stem == "all" else source.path.stem
        for line, record in json_records.records(source):
            yield Answer(
                record.get(KEY),
                member,
                f"{source.name}, line {line}" if line else source.name,
                Status.UNCONFIRMED,
                partial(_spans, record),
                record.get("text", record.get("data")),
                str(record.get("id", "")),
            )


def _spans(record: Record, task: Task) -> list[Span]:
    return doccano.spans_of(record, PLACING)
