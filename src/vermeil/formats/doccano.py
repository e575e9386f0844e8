"""doccano's JSON Lines, whose offsets count UTF-16 units, and CRLF as one.

doccano loads a file as one table and rejects the gaps in it, so every line that Vermeil writes has
the same keys. It gives uploaded spans to the user who uploads them, so each line also has their
digest, by which an untouched upload is known when it comes back.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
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
    fits_words,
    make_mention,
    offset_converter,
    offset_table,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(annotators=True, fields=True, unannotated=True, partial=True)
_SPAN_FIELDS = ("label", "labels", "entities", "annotations")
_DIGEST, _FIELDS = "uploaded", "fields"
_TOOL_FIELDS = (*_SPAN_FIELDS, "relations", "Comments", "annotated", "data", _DIGEST)


def _raw_spans(record: Record) -> list[Any]:
    """Return a record's spans, whichever field holds them."""
    return next((record[name] for name in _SPAN_FIELDS if record.get(name)), [])


def _mention(mark: Any) -> Mention:
    if isinstance(mark, dict):
        return make_mention(mark["start_offset"], mark["end_offset"], str(mark["label"]))
    start, end, label = mark
    return make_mention(start, end, label)


def _with_text(record: Record) -> Record:
    """Return the record with a `text`, which some releases call `data`, and with its own fields."""
    if _DIGEST in record and type(record.get(_FIELDS)) is dict:
        record = record[_FIELDS] | {name: own for name, own in record.items() if name != _FIELDS}
    return {"text": record.get("data"), **record}


def parse_spans(record: Record, resolver: SpanResolver = DEFAULT_RESOLVER) -> list[Span]:
    """Return the spans of a record, with offsets in code points."""
    text = document_fields.get_text(_with_text(record), resolver)
    mentions = list(map(_mention, _raw_spans(record)))
    converters = [offset_converter(text, UTF16, crlf_once=True)]
    if "\r\n" in text and _DIGEST not in record:  # spans that a script made count both characters
        converters.append(offset_converter(text, UTF16))
    parts = [part for mention in mentions for part in mention.parts] if converters[1:] else []
    best = max(converters, key=lambda to: sum(fits_words(text, to(a), to(b)) for a, b in parts))
    return resolver.spans(text, mentions, best)


def _digest(raw_spans: list[Any]) -> str:
    marks = sorted((mention.parts, mention.label) for mention in map(_mention, raw_spans))
    return f"{zlib.crc32(json_records.dumps(marks)):08x}"


def is_untouched_upload(source: Source) -> bool:
    """Return whether a file has spans, and on every line exactly those that Vermeil gave it."""
    has_spans = False
    for line, record in json_records.read_records(source):
        with source.expecting("doccano", line):
            if record.get(_DIGEST) != _digest(_raw_spans(record)):
                return False
        has_spans = has_spans or bool(_raw_spans(record))
    return has_spans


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
        # Every member's file repeats the uploaded mark, which says nothing of what they read.
        is_marked = record.get("annotated") is True and not annotator
        judged = is_marked or bool(record.get("annotation_approver"))
        yield document_fields.to_document(
            record,
            resolver.spans_if_annotated(spans, judged),
            user or annotator,
            resolver,
            _TOOL_FIELDS,
        )


def read(source: Source) -> Iterator[Document]:
    member = archive_annotator(source)
    is_upload = bool(member) and is_untouched_upload(source)
    source.note(
        "Took {} as the spans that were uploaded, and not as a member's work", "file", is_upload
    )
    for line, record in json_records.read_records(source):
        with source.expecting("doccano", line):
            resolver = SpanResolver.for_source(source, line)
            for document in _parse_documents(record, resolver, None if is_upload else member):
                is_unnamed = is_upload and not document.annotator
                yield replace(document, annotator="uploaded") if is_unnamed else document


def to_record(document: Document) -> Record:
    """Convert a document to a record that doccano can import."""
    places = offset_table(document.text, UTF16, crlf_once=True)
    raw_spans = [
        [places[span.start], places[span.end], span.label] for span in document.spans or ()
    ]
    fields = {
        f"source_{k}" if k in _TOOL_FIELDS else k: v
        for k, v in document_fields.to_record(document).items()
    }
    return {**fields, "label": raw_spans, _DIGEST: _digest(raw_spans)}


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        for batch in batches:
            for document in batch:
                fields = to_record(document)
                record = {name: fields.pop(name, "") for name in ("id", "text", "label", _DIGEST)}
                record |= {"annotated": document.spans == (), _FIELDS: fields}
                stream.write(json_records.dumps(record))
