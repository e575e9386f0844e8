"""The fields of a document that annotation tools carry along without looking at them."""

from collections.abc import Container

from vermeil.corpus import Document, Span
from vermeil.formats import native
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.sheets import passing_name
from vermeil.formats.shared.standoff import SpanResolver


def fields_of(document: Document) -> Record:
    """The id, the text, and whatever else a tool has no field of its own for."""
    fields: Record = {"id": document.id} if document.id else {}
    fields["text"] = document.text
    if document.annotator:
        fields["annotator"] = document.annotator
    if document.asked is not None:
        fields["asked"] = list(map(native.region_record, document.asked))
    return {**fields, **(document.extras or {}), **fields}


def text_of(fields: Record, placing: SpanResolver) -> str:
    name = placing.option("text_field") or "text"
    text = fields.get(name, fields.get("text"))
    if not isinstance(text, str):
        raise ValueError(f'there is no "{name}" among {", ".join(fields)}; see --text-field')
    return text


def id_in(fields: Record, placing: SpanResolver) -> str | None:
    identifier = fields.get(placing.option("id_field") or "id")
    return None if identifier in (None, "") else str(identifier)


def document_of(
    fields: Record,
    spans: list[Span] | None,
    annotator: object,
    placing: SpanResolver,
    used: Container[str] = (),
) -> Document:
    """The inverse of `fields_of`. `used` are the tool's own fields."""
    taken = ("id", "text", "annotator", "asked", placing.option("text_field"))
    name = annotator or fields.get("annotator")
    return Document(
        text_of(fields, placing),
        spans,
        id_in(fields, placing),
        str(name) if name else None,
        native.regions_of(fields.get("asked"), placing.where),
        extras={passing_name(k): v for k, v in fields.items() if k not in taken and k not in used},
    )
