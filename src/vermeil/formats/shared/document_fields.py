"""Stores a document's own fields in the records of annotation tools, which pass them through."""

from collections.abc import Container

from vermeil.corpus import Document, Span
from vermeil.formats import native
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.sheets import unreserved_name
from vermeil.formats.shared.standoff import SpanResolver


def to_record(document: Document) -> Record:
    """Return a document's id, text, annotator, asked regions and extra fields as a record."""
    fields: Record = {"id": document.id} if document.id else {}
    fields["text"] = document.text
    if document.annotator:
        fields["annotator"] = document.annotator
    if document.asked is not None:
        fields["asked"] = list(map(native.region_record, document.asked))
    return {**fields, **(document.extras or {}), **fields}


def get_text(fields: Record, resolver: SpanResolver) -> str:
    """Return the text of a record."""
    name = resolver.option("text_field") or "text"
    text = fields.get(name, fields.get("text"))
    if not isinstance(text, str):
        raise ValueError(f'there is no "{name}" among {", ".join(fields)}; see `text_field=...`')
    return text


def get_id(fields: Record, resolver: SpanResolver) -> str | None:
    """Return the id of a record, or None."""
    identifier = fields.get(resolver.option("id_field") or "id")
    return None if identifier in (None, "") else str(identifier)


def to_document(
    fields: Record,
    spans: list[Span] | None,
    annotator: object,
    resolver: SpanResolver,
    tool_fields: Container[str] = (),
) -> Document:
    """Build a document from a record. Fields become its extra fields unless they are in `tool_fields`."""
    reserved = ("id", "text", "annotator", "asked", resolver.option("text_field"))
    name = annotator or fields.get("annotator")
    return Document(
        get_text(fields, resolver),
        spans,
        get_id(fields, resolver),
        str(name) if name else None,
        native.parse_regions(fields.get("asked"), resolver.where),
        extras={
            unreserved_name(k): v
            for k, v in fields.items()
            if k not in reserved and k not in tool_fields
        },
    )
