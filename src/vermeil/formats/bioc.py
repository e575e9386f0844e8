"""BioC XML and BioC JSON.

A BioC document is a list of passages, whose annotations have offsets into the whole document.
Both formats go through one intermediate record, which has the shape of BioC's JSON.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from lxml import etree

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared import json_records, safe_xml
from vermeil.formats.shared.document_files import documents_with_ids
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.safe_xml import Element, add_child
from vermeil.formats.shared.standoff import (
    GAP_MARK,
    UNITS,
    Mention,
    Pair,
    SpanResolver,
    clean_segments,
    extra_fields,
    mismatch_cost,
    offset_converter,
    offset_table,
    span_fragments,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(annotators=True, scores=True, fragments=True, span_fields=True)
_MAX_GAP = 100_000  # a larger gap between passages means that an offset is wrong
_JSON_OPENING = b'{"source":"Vermeil","date":"","key":"","infons":{},"documents":['
_XML_OPENING = b"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE collection SYSTEM "BioC.dtd">
<collection>
<source>Vermeil</source>
<date></date>
<key></key>
"""
_REPEATED_TAGS = ("passage", "sentence", "annotation", "location", "relation")


@dataclass(frozen=True)
class _Passage:
    """A passage, or one sentence of a passage."""

    offset: int
    text: str
    mentions: list[Mention]
    is_sentence: bool = False


@dataclass(frozen=True)
class _JoinedPassages:
    """The passages joined into one text, on the assumption that offsets count in `unit`."""

    unit: str
    text: str
    mentions: list[Mention]
    sentences: list[Pair]
    overlaps: int

    def cost(self) -> tuple[int, int, int]:
        """Return a sort key that is lowest for the unit that fits the file best."""
        return (
            mismatch_cost(self.text, self.mentions, offset_converter(self.text, self.unit)),
            self.overlaps,
            len(self.text),
        )


def _mentions(parent: Record) -> list[Mention]:
    """Return the annotations of a document, passage or sentence as mentions."""
    found = []
    for annotation in parent.get("annotations") or ():
        infons = dict(annotation.get("infons") or {})
        label = infons.pop(next((key for key in infons if key.lower() == "type"), ""), None)
        score = _float_or_none(infons.get("score"))
        parts = [
            (int(place["offset"]), int(place["offset"]) + int(place["length"]))
            for place in annotation.get("locations") or ()
        ]
        if score is not None:
            del infons["score"]
        if "identifier" in infons:
            infons["concept"] = infons.pop("identifier")
        infons = {
            f"source_{k}" if k in ("start", "end", "label", "text", "score") else k: v
            for k, v in infons.items()
        }
        found.append(
            Mention(parts, label or "ENTITY", annotation.get("text") or None, score, infons)
        )
    return found


def _float_or_none(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _passages(record: Record, resolver: SpanResolver) -> Iterator[_Passage]:
    """Yield a document's passages, or the sentences of those that have no text of their own."""
    for passage in record["passages"]:
        offset, sentences = int(passage["offset"]), passage.get("sentences") or []
        own = _mentions(passage)
        relations = sum(len(part.get("relations") or ()) for part in (passage, *sentences))
        resolver.note("Left out {}", "relation", relations)
        if sentences and not passage.get("text"):
            for sentence in sentences:
                mentions, own = own + _mentions(sentence), []
                yield _Passage(int(sentence["offset"]), sentence.get("text") or "", mentions, True)
            continue
        own += [mention for sentence in sentences for mention in _mentions(sentence)]
        text = passage.get("text") or _text_from_quotes(offset, own)
        if text and not passage.get("text"):
            resolver.note(
                "Found no text in {}, which hold only their annotations' words", "passage"
            )
        yield _Passage(offset, text, own)


def _text_from_quotes(offset: int, mentions: list[Mention]) -> str:
    """Rebuild a passage from its annotations, which are sometimes published without the text."""
    characters: list[str] = []
    for mention in mentions:
        rest = mention.quote or ""
        rest = GAP_MARK.sub(" ", rest) if len(mention.parts) > 1 else rest
        for start, end in mention.parts:
            if offset <= start <= end <= offset + _MAX_GAP:
                characters += " " * (end - offset - len(characters))
                characters[start - offset : end - offset] = rest[: end - start].ljust(end - start)
                rest = rest[end - start :].removeprefix(" ")
    return "".join(characters)


def _join_passages(passages: list[_Passage], unit: str, loose: list[Mention]) -> _JoinedPassages:
    """Put each passage at its offset, with white space in the gaps.

    A passage whose offset is impossible follows the one before it, and its annotations move too.
    `loose` holds the annotations that belong to no passage.
    """
    parts, mentions, sentences = [], list(loose), []
    units = length = overlaps = shift = 0
    for piece in passages:
        gap = piece.offset + shift - units
        if not 0 <= gap <= _MAX_GAP:
            overlaps += 1
            gap = int(units > 0)
            shift = units + gap - piece.offset
        breaks = int(gap > 0 and units > 0 and not piece.is_sentence)
        parts += ["\n" * breaks, " " * (gap - breaks), piece.text]
        length += gap + len(piece.text)
        units += gap + offset_table(piece.text, unit)[-1]
        if length > MAX_DOCUMENT_CHARACTERS:
            raise ValueError(f"a document is longer than {MAX_DOCUMENT_CHARACTERS:,} characters")
        if piece.is_sentence:
            sentences.append(
                (
                    length - len(piece.text.lstrip()),
                    length - len(piece.text) + len(piece.text.rstrip()),
                )
            )
        mentions += [
            replace(mention, parts=[(a + shift, b + shift) for a, b in mention.parts])
            for mention in piece.mentions
        ]
    return _JoinedPassages(unit, "".join(parts), mentions, sentences, overlaps)


def _parse_document(record: Record, resolver: SpanResolver, judged: bool) -> Document:
    """Convert a record to a document. `judged` says whether one with no spans is annotated."""
    identifier = str(record.get("id") or "").strip() or None
    resolver = resolver.within(identifier)
    resolver.note("Left out {}", "relation", len(record.get("relations") or ()))
    passages = [piece for piece in _passages(record, resolver) if piece.text or piece.mentions]
    units = UNITS[:1] if all(piece.text.isascii() for piece in passages) else UNITS
    layouts = [_join_passages(passages, unit, _mentions(record)) for unit in units]
    layout = min(layouts, key=_JoinedPassages.cost) if len(layouts) > 1 else layouts[0]
    spans = resolver.spans(layout.text, layout.mentions, layout.unit)
    infons = record.get("infons") or {}
    judged = (
        judged or bool(spans) or infons.get("annotated") == "true" or resolver.option("all_read")
    )
    by_sentence = all(piece.is_sentence for piece in passages)
    return Document(
        layout.text,
        spans if judged else None,
        identifier,
        str(infons.get("annotator") or "") or None,
        sentences=clean_segments(layout.sentences, layout.text) if by_sentence else None,
    )


def _to_record(document: Document) -> Record:
    """Return a document as one passage, with offsets in code points as PubTator counts them."""
    annotations = []
    for number, span in enumerate(document.spans or (), 1):
        parts = span_fragments(span)
        infons = {**extra_fields(span), "type": span.label, "score": span.score}
        infons["identifier"] = infons.pop("concept", infons.get("identifier"))
        annotations.append(
            {
                "id": str(number),
                "infons": _string_infons(infons),
                "text": " ".join(document.text[start:end] for start, end in parts),
                "locations": [{"offset": start, "length": end - start} for start, end in parts],
            }
        )
    passage = {"infons": {}, "offset": 0, "text": document.text, "sentences": []}
    infons = {
        "annotator": document.annotator,
        "annotated": "true" if document.spans == () else None,
    }
    return {
        "id": document.id,
        "infons": _string_infons(infons),
        "passages": [{**passage, "annotations": annotations, "relations": []}],
        "annotations": [],
        "relations": [],
    }


def _string_infons(infons: Record) -> dict[str, str]:
    return {key: str(value) for key, value in infons.items() if value is not None}


def read_json(source: Source) -> Iterator[Document]:
    """Read a collection, a list of collections, or a document on each line."""
    judged = source.contains(r'"locations"\s*:')
    for line, record in json_records.read_records(source):
        documents = (
            [record] if "passages" in record else record.get("PubTator3") or record["documents"]
        )
        for document in documents:
            yield _parse_document(document, SpanResolver.for_source(source, line), judged)


def write_json(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        records = map(_to_record, documents_with_ids(batches))
        json_records.write_list(records, stream, _JSON_OPENING, b"]}")


def _element_to_record(element: Element) -> Record:
    """Convert an XML element to the shape that BioC's JSON has."""
    record: Record = {**element.attrib, "infons": {}, "passages": []}
    for child in element:
        if child.tag == "infon":
            record["infons"][child.get("key", "")] = (child.text or "").strip()
        elif child.tag in _REPEATED_TAGS:
            record.setdefault(f"{child.tag}s", []).append(_element_to_record(child))
        else:
            record[child.tag] = safe_xml.inner_text(child)
    return record


def read_xml(source: Source) -> Iterator[Document]:
    """Read one document at a time."""
    if safe_xml.root_name(source) != "collection":
        raise ValueError("its root is not <collection>")
    has_annotations = any(
        element.find(".//annotation") is not None
        for element in safe_xml.iter_elements(source, "document")
    )
    for element in safe_xml.iter_elements(source, "document"):
        resolver = SpanResolver.for_source(source, element.sourceline)
        with source.expecting("BioC", element.sourceline):
            yield _parse_document(_element_to_record(element), resolver, has_annotations)


def _add_infons(parent: Element, record: Record) -> None:
    for key, value in record["infons"].items():
        add_child(parent, "infon", value, key=key)


def _record_to_element(record: Record, notes: DataNotes) -> Element:
    document = etree.Element("document")
    add_child(document, "id", record["id"])
    _add_infons(document, record)
    for own in record["passages"]:
        passage = add_child(document, "passage")
        add_child(passage, "offset", own["offset"])
        add_child(passage, "text", safe_xml.replace_illegal(own["text"], notes))
        for marked in own["annotations"]:
            annotation = add_child(passage, "annotation", id=marked["id"])
            _add_infons(annotation, marked)
            for place in marked["locations"]:
                add_child(annotation, "location", **place)
            add_child(annotation, "text", marked["text"])
    return document


def write_xml(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        stream.write(_XML_OPENING)
        for document in documents_with_ids(batches):
            element = _record_to_element(_to_record(document), notes)
            stream.write(etree.tostring(element, encoding="utf-8", pretty_print=True))
        stream.write(b"</collection>\n")
