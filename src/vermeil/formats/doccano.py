"""doccano's JSON Lines, which count UTF-16 units. In an export, each member has a file."""

from collections.abc import Iterable, Iterator
from typing import Any

from vermeil.corpus import Corpus, Document, Span
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared import document_fields as carried
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.standoff import (
    ANYWHERE,
    UTF16,
    Mention,
    SpanResolver,
    mention,
    offsets_in,
)
from vermeil.settings.files import WriteOptions

HOLDS = Holds(annotators=True, fields=True, unannotated=True, partial=True)
_SPAN_FIELDS = ("label", "labels", "entities", "annotations")
_OWN = (*_SPAN_FIELDS, "relations", "Comments", "annotated", "data")


def _marks(record: Record) -> list[Any]:
    return next((record[name] for name in _SPAN_FIELDS if record.get(name)), [])


def _mention(mark: Any) -> Mention:
    if isinstance(mark, dict):
        return mention(mark["start_offset"], mark["end_offset"], str(mark["label"]))
    start, end, label = mark
    return mention(start, end, label)


def _with_text(record: Record) -> Record:
    return {"text": record.get("data"), **record}  # some releases call the text `data`


def spans_of(record: Record, placing: SpanResolver = ANYWHERE) -> list[Span]:
    text = carried.text_of(_with_text(record), placing)
    return placing.spans(text, list(map(_mention, _marks(record))), UTF16)


def member_of(source: Source) -> str | None:
    """Whose work a file of an export is."""
    return source.path.stem if source.archive and source.path.stem != "all" else None


def documents_of(
    record: Record, placing: SpanResolver = ANYWHERE, member: str | None = None
) -> Iterator[Document]:
    """Exports include texts that nobody read, so one with no span is not annotated."""
    record = _with_text(record)
    placing = placing.within(carried.id_in(record, placing))
    placing.note("Left out {}", "relation", len(record.get("relations") or ()))
    by_user: dict[Any, list[Any]] = {}
    for mark in _marks(record):
        by_user.setdefault(mark.get("user") if isinstance(mark, dict) else None, []).append(mark)
    for user, marks in (by_user or {None: []}).items():
        spans = spans_of({**record, "label": marks}, placing)
        judged = record.get("annotated") is True or bool(record.get("annotation_approver"))
        yield carried.document_of(
            record, placing.unless_unread(spans, judged), user or member, placing, _OWN
        )


def read(source: Source) -> Iterator[Document]:
    for line, record in json_records.records(source):
        with source.expecting("doccano", line):
            yield from documents_of(
                record, SpanResolver.for_source(source, line), member_of(source)
            )


def record_of(document: Document) -> Record:
    places = offsets_in(document.text, UTF16)
    marks = [[places[span.start], places[span.end], span.label] for span in document.spans or ()]
    fields = {f"source_{k}" if k in _OWN else k: v for k, v in carried.fields_of(document).items()}
    return {**fields, "label": marks}


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        for batch in batches:
            for document in batch:
                mark = {"annotated": True} if document.spans == () else {}
                stream.write(json_records.dumps(record_of(document) | mark))
