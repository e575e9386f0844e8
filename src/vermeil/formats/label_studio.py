"""Label Studio's JSON: tasks to import, and exports in the full and the minimal layout."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from vermeil.corpus import Corpus, Document, Span
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared import document_fields, json_records
from vermeil.formats.shared.annotation_fields import refuse_unread_fields
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import DEFAULT_RESOLVER, SpanResolver, make_mention
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(
    annotators=True, scores=True, fields=True, unannotated=True, partial=True
)
FROM_NAME, TO_NAME = "label", "text"  # as in Label Studio's own template for named entities
_BATCH_DOCUMENTS = 200
_MINIMAL_EXPORT_FIELDS = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")


@dataclass(frozen=True)
class TaskAnnotation:
    """One annotation of a task. An empty `result` that was not skipped means nothing was found."""

    worker: str | None
    skipped: bool
    result: list[Record]


def parse_annotations(task: Record, predictions: bool = False) -> list[TaskAnnotation]:
    """Return a task's annotations or, if asked, its predictions. Drafts are ignored."""
    if predictions:
        return [
            TaskAnnotation(p.get("model_version"), False, p["result"])
            for p in task.get("predictions") or ()
        ]
    answers = []
    for annotation in task.get("annotations") or task.get("completions") or ():
        worker = annotation.get("completed_by")
        worker = (worker.get("email") or worker.get("id")) if isinstance(worker, dict) else worker
        skipped = bool(annotation.get("was_cancelled") or annotation.get("skipped"))
        answers.append(
            TaskAnnotation(
                None if worker is None else str(worker), skipped, annotation.get("result") or []
            )
        )
    return answers


def parse_spans(
    result: Sequence[Record], text: str, resolver: SpanResolver = DEFAULT_RESOLVER
) -> list[Span]:
    """Return the spans of one annotation. The quoted text shows the unit of their offsets."""
    values = [(item, item["value"]) for item in result if "value" in item]
    labelled_ids = {item.get("id") for item, value in values if value.get("labels")} - {None}
    mentions, used = [], 0
    for item, value in values:
        if "start" not in value:
            continue
        # A taxonomy is the region's label, unless it only adds to a region that has one.
        paths = () if item.get("id") in labelled_ids else value.get("taxonomy") or ()
        labels: list[tuple[str, Record | None]] = [
            (label, None) for label in value.get("labels") or ()
        ]
        labels += [(path[-1], {"taxonomy": path} if len(path) > 1 else None) for path in paths]
        if value.keys() & {"hypertextlabels", "paragraphlabels", "startOffset"}:
            resolver.refuse_unread(
                "its spans lie in HTML or in paragraphs, and have no offsets into one text",
                "Vermeil reads projects whose text is shown by <Text>.",
            )
            continue
        used += bool(labels)
        mentions += [
            make_mention(
                value["start"],
                value["end"],
                label,
                quote=value.get("text") or None,
                score=item.get("score"),
                extras=extras,
            )
            for label, extras in labels
        ]
    resolver.note("Left out {} other than labelled spans", "result", len(result) - used)
    return resolver.spans(text, mentions)


def to_result(
    spans: Iterable[Span], text: str, from_name: str = FROM_NAME, to_name: str = TO_NAME
) -> list[Record]:
    """Convert spans to the `result` list of an annotation or a prediction."""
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


def _expand_minimal_row(row: Record) -> Record:
    """Convert a row of the minimal export, which holds one annotation, to a full task."""
    span_fields = [
        k
        for k, v in row.items()
        if type(v) is list
        and v
        and type(v[0]) is dict
        and "end" in v[0]
        and v[0].keys() & {"labels", "taxonomy"}
        and k != "asked"
    ]
    result = [{"value": value} for name in span_fields for value in row[name]]
    annotation = {"completed_by": row.get("annotator"), "result": result}
    data = {k: v for k, v in row.items() if k not in (*span_fields, *_MINIMAL_EXPORT_FIELDS)}
    return {
        "data": data,
        "annotations": [annotation] if span_fields or row.get("annotation_id") else [],
    }


def _parse_documents(task: Record, resolver: SpanResolver, has_spans: bool) -> Iterator[Document]:
    """Yield a document for each annotation of a task, or one that is not annotated.

    The document's id is the one in `data`, because the server numbers tasks itself. In an export
    without `has_spans`, answers about the whole text do not mean that no span was found.
    """
    task = task if isinstance(task.get("data"), dict) else _expand_minimal_row(task)
    data = task["data"]
    strings = [
        name
        for name, value in data.items()
        if isinstance(value, str) and name not in ("id", "annotator")
    ]
    if "text" not in data and len(strings) == 1:
        data = {"text" if name == strings[0] else name: value for name, value in data.items()}
    resolver = resolver.within(document_fields.get_id(data, resolver) or task.get("id"))
    wants_predictions = resolver.option("column") == "predictions"
    if not wants_predictions:
        message = "Left out {}, which `column='predictions'` reads"
        resolver.note(message, "prediction", len(task.get("predictions") or ()))
    answers = parse_annotations(task, wants_predictions)
    given = [answer for answer in answers if not answer.skipped]
    resolver.note("Left out {}", "skipped annotation", len(answers) - len(given))
    for answer in given:
        spans = parse_spans(answer.result, document_fields.get_text(data, resolver), resolver)
        judged = resolver.spans_if_annotated(spans, has_spans or not answer.result)
        yield document_fields.to_document(data, judged, answer.worker, resolver)
    if not given:
        yield document_fields.to_document(data, None, None, resolver)


def read(source: Source) -> Iterator[Corpus]:
    documents = _read_documents(source)
    while batch := list(islice(documents, _BATCH_DOCUMENTS)):
        corpus = Corpus.of(batch, source.name)
        remedy = 'To read it, save the objects under "data" as a JSON Lines file.'
        refuse_unread_fields(corpus, SpanResolver.for_source(source), remedy)
        yield corpus


def _read_documents(source: Source) -> Iterator[Document]:
    has_spans = source.contains(r'"start"\s*:')
    for line, task in json_records.read_records(source):
        with source.expecting("Label Studio JSON", line):
            yield from _parse_documents(task, SpanResolver.for_source(source, line), has_spans)


def _to_task(document: Document) -> Record:
    """Convert a document to a task that Label Studio can import."""
    task: Record = {"data": document_fields.to_record(document)}
    if document.spans is not None:
        task["annotations"] = [{"result": to_result(document.spans, document.text)}]
    return task


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        json_records.write_list((_to_task(doc) for batch in batches for doc in batch), stream)
