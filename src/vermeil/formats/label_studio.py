"""Label Studio's JSON: tasks to import, and exports in the full and the minimal layout."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from vermeil.corpus import Corpus, Document, Span
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared import document_fields as carried
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.standoff import ANYWHERE, SpanResolver, mention
from vermeil.settings.files import WriteOptions

HOLDS = Holds(annotators=True, scores=True, fields=True, unannotated=True, partial=True)
FROM_NAME, TO_NAME = "label", "text"  # as in Label Studio's own template for named entities
_MINIMAL_OWN = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")


@dataclass(frozen=True)
class Answer:
    """One annotation of a task. An empty `result` that was not skipped means nothing was found."""

    worker: str | None
    skipped: bool
    result: list[Record]


def answers_of(task: Record, predictions: bool = False) -> list[Answer]:
    """Drafts are never answers, and predictions only when asked for."""
    if predictions:
        return [
            Answer(p.get("model_version"), False, p["result"])
            for p in task.get("predictions") or ()
        ]
    answers = []
    for annotation in task.get("annotations") or task.get("completions") or ():
        worker = annotation.get("completed_by")
        worker = (worker.get("email") or worker.get("id")) if isinstance(worker, dict) else worker
        skipped = bool(annotation.get("was_cancelled") or annotation.get("skipped"))
        answers.append(
            Answer(None if worker is None else str(worker), skipped, annotation.get("result") or [])
        )
    return answers


def spans_of(result: Sequence[Record], text: str, placing: SpanResolver = ANYWHERE) -> list[Span]:
    """The spans of one answer. The quoted text shows whether offsets are in UTF-16 units."""
    marked = [item for item in result if item.get("type", "labels") == "labels"]
    placing.note("Left out {} other than labelled spans", "result", len(result) - len(marked))
    mentions = [
        mention(
            value["start"],
            value["end"],
            label,
            quote=value.get("text") or None,
            score=item.get("score"),
        )
        for item in marked
        for value in [item["value"]]
        for label in value.get("labels") or ()
    ]
    return placing.spans(text, mentions)


def result_of(
    spans: Iterable[Span], text: str, from_name: str = FROM_NAME, to_name: str = TO_NAME
) -> list[Record]:
    return [
        {
            "id": f"s{number}",
            "from_name": from_name,
            "to_name": to_name,
            "type": "labels",
            "value": {
                "start": span.start,
                "end": span.end,
                "text": text[span.start : span.end],
                "labels": [span.label],
            },
            **({} if span.score is None else {"score": span.score}),
        }
        for number, span in enumerate(spans, 1)
    ]


def _in_full(row: Record) -> Record:
    """The minimal layout has a flat row for each annotation."""
    marks = [
        k
        for k, v in row.items()
        if type(v) is list
        and v
        and type(v[0]) is dict
        and {"labels", "end"} <= v[0].keys()
        and k != "asked"
    ]
    result = [{"value": value} for name in marks for value in row[name]]
    annotation = {"completed_by": row.get("annotator"), "result": result}
    data = {k: v for k, v in row.items() if k not in (*marks, *_MINIMAL_OWN)}
    return {"data": data, "annotations": [annotation] if marks or row.get("annotation_id") else []}


def documents_of(task: Record, placing: SpanResolver = ANYWHERE) -> Iterator[Document]:
    """A document for each answer, or one that is not annotated. Task ids are the server's own
    numbers, so the id is the one in `data`."""
    task = task if isinstance(task.get("data"), dict) else _in_full(task)
    data = task["data"]
    strings = [
        name
        for name, value in data.items()
        if isinstance(value, str) and name not in ("id", "annotator")
    ]
    if "text" not in data and len(strings) == 1:
        data = {"text" if name == strings[0] else name: value for name, value in data.items()}
    placing = placing.within(carried.id_in(data, placing) or task.get("id"))
    wants_predictions = placing.option("column") == "predictions"
    if not wants_predictions:
        message = "Left out {}, which --column predictions reads"
        placing.note(message, "prediction", len(task.get("predictions") or ()))
    answers = answers_of(task, wants_predictions)
    given = [answer for answer in answers if not answer.skipped]
    placing.note("Left out {}", "skipped annotation", len(answers) - len(given))
    for answer in given:
        spans = spans_of(answer.result, carried.text_of(data, placing), placing)
        yield carried.document_of(data, spans, answer.worker, placing)
    if not given:
        yield carried.document_of(data, None, None, placing)


def read(source: Source) -> Iterator[Document]:
    for line, task in json_records.records(source):
        with source.expecting("Label Studio JSON", line):
            yield from documents_of(task, SpanResolver.for_source(source, line))


def task_of(document: Document) -> Record:
    task: Record = {"data": carried.fields_of(document)}
    if document.spans is not None:
        task["annotations"] = [{"result": result_of(document.spans, document.text)}]
    return task


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        json_records.write_list((task_of(doc) for batch in batches for doc in batch), stream)
