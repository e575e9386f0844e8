"""GATE XML. Annotations point to nodes that stand in the text, so no unit has to be guessed."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from lxml import etree

from vermeil.corpus import Corpus, Document
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.formats.gate import documents
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.document_files import documents_in, write_each
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.safe_xml import Element, add
from vermeil.formats.shared.standoff import CODE_POINTS, UTF16, offsets_in, ruler
from vermeil.settings.files import WriteOptions

HOLDS = documents.HOLDS
_NUMBERS = {
    "java.lang.Double": float,
    "java.lang.Float": float,
    "java.lang.Integer": int,
    "java.lang.Long": int,
}


def _features(holder: Element) -> Record:
    def value(element: Element) -> Any:
        return _NUMBERS.get(element.get("className"), str)(element.text or "")

    return {f.findtext("Name", ""): value(f.find("Value")) for f in holder.iterfind("Feature")}


def read(source: Source) -> Iterator[Document]:
    root = safe_xml.root_of(source, "GateDocument")
    content = root.find("TextWithNodes")
    pieces, nodes = [content.text or ""], {}
    length = len(pieces[0])
    for node in content:
        nodes[node.get("id")] = length
        pieces.append(node.tail or "")
        length += len(pieces[-1])
    sets: dict[str, Record] = {}
    for own in root.iterfind("AnnotationSet"):
        sets.setdefault(own.get("Name", ""), {"annotations": []})["annotations"] += [
            {
                "type": annotation.get("Type"),
                "start": nodes.get(annotation.get("StartNode"), -1),
                "end": nodes.get(annotation.get("EndNode"), -1),
                "features": _features(annotation),
            }
            for annotation in own.iterfind("Annotation")
        ]
    about = root.find("GateDocumentFeatures")
    text, features = "".join(pieces), {} if about is None else _features(about)
    record = {"text": text, "features": features, "annotation_sets": sets}
    yield from documents.documents_of(record, ruler(text, CODE_POINTS), source)


def _add_features(holder: Element, features: Record) -> None:
    for name, value in features.items():
        feature = add(holder, "Feature")
        kind = {float: "Double", int: "Long"}.get(type(value), "String")
        add(feature, "Name", name, className="java.lang.String")
        add(feature, "Value", value, className=f"java.lang.{kind}")


def _element(record: Record, tally: DataNotes) -> Element:
    text, sets = safe_xml.legal(record["text"], tally), record["annotation_sets"]
    places = offsets_in(text, UTF16)  # GATE's own node ids are offsets as Java counts them
    root = etree.Element("GateDocument", version="3")
    _add_features(add(root, "GateDocumentFeatures"), record["features"])
    content = add(root, "TextWithNodes", "")
    edges = {
        a[edge] for own in sets.values() for a in own["annotations"] for edge in ("start", "end")
    }
    for start, end in pairwise([*sorted({0, *edges}), len(text)]):
        add(content, "Node", id=places[start]).tail = text[start:end]
    for name, own in sets.items():
        holder = add(root, "AnnotationSet", **({"Name": name} if name else {}))
        for a in own["annotations"]:
            nodes = {"StartNode": places[a["start"]], "EndNode": places[a["end"]]}
            _add_features(
                add(holder, "Annotation", Id=a["id"], Type=a["type"], **nodes), a["features"]
            )
    return root


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    def render(document: Document) -> dict[str, bytes]:
        root = _element(documents.record_of(document), tally)
        return {
            ".xml": etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
        }

    write_each(documents_in(batches), render, output, tally)
