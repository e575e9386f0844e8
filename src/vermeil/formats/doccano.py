"""doccano's JSON Lines, whose offsets count UTF-16 units."""

from collections.abc import Iterable, Iterator
from typing import Any

from vermeil.corpus import Corpus, Document, Span
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared import document_fields, json_records
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import (
    DEFAULT_RESOLVER,
    UTF16,
    Mention,
    SpanResolver,
    make_mention,
    offset_table,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(annotators=True, fields=True, unannotated=True, partial=True)
_SPAN_FIELDS = ("label", "labels", "entities", "annotations")
_TOOL_FIELDS = (*_SPAN_FIELDS, "relations", "Comments", "annotated", "data")


def _raw_spans(record: Record) -> list[Any]:
    """Return a record's spans, whichever field holds them."""
    return next((record[name] for name in _SPAN_FIELDS if record.get(name)), [])


def _mention(mark: Any) -> Mention:
    if isinstance(mark, dict):
        return make_mention(mark["start_offset"], mark["end_offset"], str(mark["label"]))
    start, end, label = mark
    return make_mention(start, end, label)


def _with_text(record: Record) -> Record:
    return {"text": record.get("data"), **record}  # some releases call the text `data`


def parse_spans(record: Record, resolver: SpanResolver = DEFAULT_RESOLVER) -> list[Span]:
    """Return the spans of a record, with offsets in code points."""
    text = document_fields.get_text(_with_text(record), resolver)
    return resolver.spans(text, list(map(_mention, _raw_spans(record))), UTF16)


def archive_annotator(source: Source) -> str | None:
    """Return the annotator that a file in an exported archive is named after."""
    return source.path.stem if source.archive and source.path.stem != "all" else None


def _parse_documents(
    record: Record, resolver: SpanResolver = DEFAULT_RESOLVER, annotator: str | None = None
) -> Iterator[Document]:
    """Yield a document for each annotator of a record.

    Exports include texts that nobody read, so a text with no span is not annotated.
    """
    record = _with_text(record)
    resolver = resolver.within(document_fields.get_id(record, resolver))
    resolver.note("Left out {}", "relation", len(record.get("relations") or ()))
    by_user: dict[Any, list[Any]] = {}
    for mark in _raw_spans(record):
        by_user.setdefault(mark.get("user") if isinstance(mark, dict) else None, []).append(mark)
    for user, raw_spans in (by_user or {None: []}).items():
        spans = parse_spans({**record, "label": raw_spans}, resolver)
        judged = record.get("annotated") is True or bool(record.get("annotation_approver"))
        yield document_fields.to_document(
            record,
            resolver.spans_if_annotated(spans, judged),
            user or annotator,
            resolver,
            _TOOL_FIELDS,
        )


def read(source: Source) -> Iterator[Document]:
    for line, record in json_records.read_records(source):
        with source.expecting("doccano", line):
            yield from _parse_documents(
                record, SpanResolver.for_source(source, line), archive_annotator(source)
            )


def to_record(document: Document) -> Record:
    """Convert a document to a record that doccano can import."""
    places = offset_table(document.text, UTF16)
    raw_spans = [
        [places[span.start], places[span.end], span.label] for span in document.spans or ()
    ]
    fields = {
        f"source_{k}" if k in _TOOL_FIELDS else k: v
        for k, v in document_fields.to_record(document).items()
    }
    return {**fields, "label": raw_spans}


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        for batch in batches:
            for document in batch:
                mark = {"annotated": True} if document.spans == () else {}
                stream.write(json_records.dumps(to_record(document) | mark))
