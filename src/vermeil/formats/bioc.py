"""BioC XML and BioC JSON.

A BioC document is a list of passages, whose annotations have offsets into the whole document.
Both formats go through one intermediate record, which has the shape of BioC's JSON.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from lxml import etree

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import LONGEST_DOCUMENT
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared import json_records, safe_xml
from vermeil.formats.shared.document_files import documents_in
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.safe_xml import Element, add
from vermeil.formats.shared.standoff import (
    UNITS,
    Mention,
    Pair,
    SpanResolver,
    as_segments,
    misfit,
    offsets_in,
    other_fields,
    parts_of,
    ruler,
)
from vermeil.settings.files import WriteOptions

HOLDS = Holds(annotators=True, scores=True, fragments=True, span_fields=True)
_LONGEST_GAP = 100_000
_JSON_OPENING = b'{"source":"Vermeil","date":"","key":"","infons":{},"documents":['
_XML_OPENING = b"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE collection SYSTEM "BioC.dtd">
<collection>
<source>Vermeil</source>
<date></date>
<key></key>
"""
_LISTED = ("passage", "sentence", "annotation", "location", "relation")


@dataclass(frozen=True)
class _Piece:
    """A passage, or one sentence of it."""

    offset: int
    text: str
    mentions: list[Mention]
    is_sentence: bool = False


@dataclass(frozen=True)
class _Layout:
    """The pieces as one text, supposing that offsets count in `unit`."""

    unit: str
    text: str
    mentions: list[Mention]
    sentences: list[Pair]
    overlaps: int

    def badness(self) -> tuple[int, int, int]:
        return (
            misfit(self.text, self.mentions, ruler(self.text, self.unit)),
            self.overlaps,
            len(self.text),
        )


def _mentions(holder: Record) -> list[Mention]:
    found = []
    for annotation in holder.get("annotations") or ():
        infons = dict(annotation.get("infons") or {})
        label = infons.pop(next((key for key in infons if key.lower() == "type"), ""), None)
        score = _number(infons.get("score"))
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


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _pieces(record: Record, placing: SpanResolver) -> Iterator[_Piece]:
    for passage in record["passages"]:
        offset, sentences = int(passage["offset"]), passage.get("sentences") or []
        own = _mentions(passage)
        relations = sum(len(part.get("relations") or ()) for part in (passage, *sentences))
        placing.note("Left out {}", "relation", relations)
        if sentences and not passage.get("text"):
            for sentence in sentences:
                mentions, own = own + _mentions(sentence), []
                yield _Piece(int(sentence["offset"]), sentence.get("text") or "", mentions, True)
            continue
        own += [mention for sentence in sentences for mention in _mentions(sentence)]
        text = passage.get("text") or _from_quotes(offset, own)
        if text and not passage.get("text"):
            placing.note("Found no text in {}, which hold only their annotations' words", "passage")
        yield _Piece(offset, text, own)


def _from_quotes(offset: int, mentions: list[Mention]) -> str:
    """Annotations are sometimes published without their text."""
    characters: list[str] = []
    for mention in mentions:
        rest = (mention.quote or "").replace(" [...] ", " ")
        for start, end in mention.parts:
            if offset <= start <= end <= offset + _LONGEST_GAP:
                characters += " " * (end - offset - len(characters))
                characters[start - offset : end - offset] = rest[: end - start].ljust(end - start)
                rest = rest[end - start :].removeprefix(" ")
    return "".join(characters)


def _laid_out(pieces: list[_Piece], unit: str, loose: list[Mention]) -> _Layout:
    parts, mentions, sentences = [], list(loose), []
    units = length = overlaps = shift = 0
    for piece in pieces:
        gap = piece.offset + shift - units
        if not 0 <= gap <= _LONGEST_GAP:  # its annotations move with it
            overlaps += 1
            gap = int(units > 0)
            shift = units + gap - piece.offset
        breaks = int(gap > 0 and units > 0 and not piece.is_sentence)
        parts += ["\n" * breaks, " " * (gap - breaks), piece.text]
        length += gap + len(piece.text)
        units += gap + offsets_in(piece.text, unit)[-1]
        if length > LONGEST_DOCUMENT:
            raise ValueError(f"a document is longer than {LONGEST_DOCUMENT:,} characters")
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
    return _Layout(unit, "".join(parts), mentions, sentences, overlaps)


def _parse_document(record: Record, placing: SpanResolver, judged: bool) -> Document:
    """`judged` says whether a document with no annotation counts as read."""
    identifier = str(record.get("id") or "").strip() or None
    placing = placing.within(identifier)
    placing.note("Left out {}", "relation", len(record.get("relations") or ()))
    pieces = [piece for piece in _pieces(record, placing) if piece.text or piece.mentions]
    units = UNITS[:1] if all(piece.text.isascii() for piece in pieces) else UNITS
    layouts = [_laid_out(pieces, unit, _mentions(record)) for unit in units]
    layout = min(layouts, key=_Layout.badness) if len(layouts) > 1 else layouts[0]
    spans = placing.spans(layout.text, layout.mentions, layout.unit)
    infons = record.get("infons") or {}
    judged = (
        judged or bool(spans) or infons.get("annotated") == "true" or placing.option("all_read")
    )
    by_sentence = all(piece.is_sentence for piece in pieces)
    return Document(
        layout.text,
        spans if judged else None,
        identifier,
        str(infons.get("annotator") or "") or None,
        sentences=as_segments(layout.sentences, layout.text) if by_sentence else None,
    )


def _to_record(document: Document) -> Record:
    """One passage, with offsets in code points, as PubTator and the `bioc` package count."""
    annotations = []
    for number, span in enumerate(document.spans or (), 1):
        parts = parts_of(span)
        infons = {**other_fields(span), "type": span.label, "score": span.score}
        infons["identifier"] = infons.pop("concept", infons.get("identifier"))
        annotations.append(
            {
                "id": str(number),
                "infons": _strings(infons),
                "text": " ".join(document.text[start:end] for start, end in parts),
                "locations": [{"offset": start, "length": end - start} for start, end in parts],
            }
        )
    passage = {"infons": {}, "offset": 0, "text": document.text, "sentences": []}
    about = {"annotator": document.annotator, "annotated": "true" if document.spans == () else None}
    return {
        "id": document.id,
        "infons": _strings(about),
        "passages": [{**passage, "annotations": annotations, "relations": []}],
        "annotations": [],
        "relations": [],
    }


def _strings(infons: Record) -> dict[str, str]:
    return {key: str(value) for key, value in infons.items() if value is not None}


def read_json(source: Source) -> Iterator[Document]:
    judged = source.contains(r'"locations"\s*:')
    for line, record in json_records.records(source):
        held = [record] if "passages" in record else record.get("PubTator3") or record["documents"]
        for document in held:
            yield _parse_document(document, SpanResolver.for_source(source, line), judged)


def write_json(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        records = map(_to_record, documents_in(batches))
        json_records.write_list(records, stream, _JSON_OPENING, b"]}")


def _record(element: Element) -> Record:
    """An element in the shape that BioC's JSON has."""
    record: Record = {**element.attrib, "infons": {}, "passages": []}
    for child in element:
        if child.tag == "infon":
            record["infons"][child.get("key", "")] = (child.text or "").strip()
        elif child.tag in _LISTED:
            record.setdefault(f"{child.tag}s", []).append(_record(child))
        else:
            record[child.tag] = safe_xml.text_in(child)
    return record


def read_xml(source: Source) -> Iterator[Document]:
    if safe_xml.root_name(source) != "collection":
        raise ValueError("its root is not <collection>")
    has_annotations = any(
        element.find(".//annotation") is not None
        for element in safe_xml.elements(source, "document")
    )
    for element in safe_xml.elements(source, "document"):
        placing = SpanResolver.for_source(source, element.sourceline)
        with source.expecting("BioC", element.sourceline):
            yield _parse_document(_record(element), placing, has_annotations)


def _add_infons(parent: Element, record: Record) -> None:
    for key, value in record["infons"].items():
        add(parent, "infon", value, key=key)


def _element(record: Record, tally: DataNotes) -> Element:
    document = etree.Element("document")
    add(document, "id", record["id"])
    _add_infons(document, record)
    for own in record["passages"]:
        passage = add(document, "passage")
        add(passage, "offset", own["offset"])
        add(passage, "text", safe_xml.legal(own["text"], tally))
        for marked in own["annotations"]:
            annotation = add(passage, "annotation", id=marked["id"])
            _add_infons(annotation, marked)
            for place in marked["locations"]:
                add(annotation, "location", **place)
            add(annotation, "text", marked["text"])
    return document


def write_xml(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        stream.write(_XML_OPENING)
        for document in documents_in(batches):
            element = _element(_to_record(document), tally)
            stream.write(etree.tostring(element, encoding="utf-8", pretty_print=True))
        stream.write(b"</collection>\n")
