"""BioC XML, read and written one document at a time."""

from collections.abc import Iterable, Iterator

from lxml import etree

from vermeil.corpus import Corpus, Document
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.bioc import documents
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.document_files import documents_in
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.safe_xml import Element, add
from vermeil.settings.files import WriteOptions

HOLDS = documents.HOLDS
_OPENING = b"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE collection SYSTEM "BioC.dtd">
<collection>
<source>Vermeil</source>
<date></date>
<key></key>
"""
_LISTED = ("passage", "sentence", "annotation", "location", "relation")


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


def read(source: Source) -> Iterator[Document]:
    if safe_xml.root_name(source) != "collection":
        raise ValueError("its root is not <collection>")
    has_annotations = any(
        element.find(".//annotation") is not None
        for element in safe_xml.elements(source, "document")
    )
    for element in safe_xml.elements(source, "document"):
        placing = source.placing(element.sourceline)
        with source.expecting("BioC", element.sourceline):
            yield documents.document_of(_record(element), placing, has_annotations)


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


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        stream.write(_OPENING)
        for document in documents_in(batches):
            element = _element(documents.record_of(document), tally)
            stream.write(etree.tostring(element, encoding="utf-8", pretty_print=True))
        stream.write(b"</collection>\n")
