"""GATE XML and GATE's JSON format, bdocjs.

Each annotation set is read as one annotator's layer. Both formats go through one intermediate
record, which has the shape of bdocjs.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from lxml import etree

from vermeil.corpus import Corpus, Document
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.formats.shared import json_records, safe_xml
from vermeil.formats.shared.document_files import (
    document_id,
    documents_with_ids,
    write_document_files,
)
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import FRAGMENTS, Capabilities
from vermeil.formats.shared.safe_xml import Element, add_child
from vermeil.formats.shared.standoff import (
    CODE_POINTS,
    UTF16,
    Mention,
    OffsetConverter,
    Pair,
    SpanResolver,
    clean_segments,
    extra_fields,
    make_mention,
    offset_converter,
    offset_table,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(
    annotators=True, scores=True, tokens=True, pos=True, span_fields=True, unannotated=True
)
_STRUCTURAL_TYPES = ("Token", "SpaceToken", "Sentence", "Split")
_MARKUP_SET = "Original markups"
_RESERVED_FIELDS = ("start", "end", "label", "text", "score", FRAGMENTS)
_IS_SPAN = "vermeil.span"  # marks a span whose label is one of GATE's structural types
_JAVA_NUMBER_TYPES = {
    "java.lang.Double": float,
    "java.lang.Float": float,
    "java.lang.Integer": int,
    "java.lang.Long": int,
}


def _is_span(annotation: Record) -> bool:
    return annotation["type"] not in _STRUCTURAL_TYPES or _IS_SPAN in (
        annotation.get("features") or ()
    )


def _mention(annotation: Record) -> Mention:
    features = annotation.get("features") or {}
    score = features.get("score") if type(features.get("score")) in (int, float) else None
    extras = {k: v for k, v in features.items() if k not in (*_RESERVED_FIELDS, _IS_SPAN)}
    return make_mention(
        annotation["start"], annotation["end"], annotation["type"], score=score, extras=extras
    )


def _segments(
    sets: dict[str, list[Record]], kind: str, convert: OffsetConverter
) -> dict[Pair, Record]:
    """Return the tokens or sentences, with their features, from the first set that has any."""
    for annotations in sets.values():
        own = [a for a in annotations if a["type"] == kind and not _is_span(a)]
        if own:
            return {(convert(a["start"]), convert(a["end"])): a.get("features") or {} for a in own}
    return {}


def _parse_documents(
    record: Record, convert: OffsetConverter, source: Source
) -> Iterator[Document]:
    """Yield a document for each annotation set that holds spans, or for the chosen set."""
    text, features, resolver = (
        record["text"],
        record.get("features") or {},
        SpanResolver.for_source(source),
    )
    sets = {name: own.get("annotations") or [] for name, own in record["annotation_sets"].items()}
    tokens = _segments(sets, "Token", convert)
    token_offsets = clean_segments(list(tokens), text)
    pos: list[Any] = [tokens[pair].get("category") for pair in token_offsets]
    span_sets = {name: list(filter(_is_span, own)) for name, own in sets.items()}
    if (chosen := source.reading.get("column")) is not None:
        layers = {str(chosen): span_sets.get(str(chosen), [])}
        resolver.note(
            f"Found no annotation set {chosen!r} in {{}}", "document", str(chosen) not in sets
        )
    else:
        resolver.note(
            f"Left out {{}} in {_MARKUP_SET!r}", "annotation", len(span_sets.pop(_MARKUP_SET, ()))
        )
        layers = {name: own for name, own in span_sets.items() if own}
    for name, annotations in (layers or {str(features.get("annotator") or ""): []}).items():
        spans = resolver.spans(text, list(map(_mention, annotations)), convert)
        yield Document(
            text,
            resolver.spans_if_annotated(spans, features.get("annotated") == "true"),
            str(features.get("vermeil.id") or document_id(source)),
            name or None,
            tokens=token_offsets,
            pos=pos if pos and all(type(tag) is str for tag in pos) else None,
            sentences=clean_segments(list(_segments(sets, "Sentence", convert)), text),
        )


def _to_record(document: Document) -> Record:
    """Return a document in the shape of bdocjs, with offsets in code points."""
    tags = [{"category": tag} for tag in document.pos or ()] or [{}] * len(document.tokens or ())
    structure = [
        *((*pair, "Sentence", {}) for pair in document.sentences or ()),
        *(
            (start, end, "Token", {"string": document.text[start:end], **tag})
            for (start, end), tag in zip(document.tokens or (), tags, strict=True)
        ),
    ]
    sets: dict[str, list[tuple[int, int, str, Record]]] = {"": structure}
    for span in document.spans or ():
        features = extra_fields(span) | ({} if span.score is None else {"score": span.score})
        features |= {_IS_SPAN: "true"} if span.label in _STRUCTURAL_TYPES else {}
        sets.setdefault(document.annotator or "", []).append(
            (span.start, span.end, span.label, features)
        )
    metadata = {
        "vermeil.id": document.id,
        "annotator": document.annotator,
        "annotated": "true" if document.spans == () else None,
    }
    saved, count = {}, 0
    for name, rows in sets.items():
        annotations = [
            {"id": number, "type": kind, "start": start, "end": end, "features": features}
            for number, (start, end, kind, features) in enumerate(rows, count)
        ]
        count += len(rows)
        saved[name] = {"name": name, "annotations": annotations, "next_annid": count}
    return {
        "name": document.id,
        "text": document.text,
        "features": {key: value for key, value in metadata.items() if value},
        "offset_type": "p",
        "annotation_sets": saved,
    }


def read_json(source: Source) -> Iterator[Document]:
    for line, record in json_records.read_records(source):
        if line:  # several in one file cannot all be named after it
            name = record.get("name") or f"{source.stem}#{line}"
            record["features"] = {"vermeil.id": name, **(record.get("features") or {})}
        unit = UTF16 if record.get("offset_type") == "j" else CODE_POINTS
        yield from _parse_documents(record, offset_converter(record["text"], unit), source)


def write_json(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    def render(document: Document) -> dict[str, bytes]:
        return {".bdocjs": json_records.dumps(_to_record(document))}

    write_document_files(documents_with_ids(batches), render, output, notes)


def _features(parent: Element) -> Record:
    def value(element: Element) -> Any:
        return _JAVA_NUMBER_TYPES.get(element.get("className"), str)(element.text or "")

    return {f.findtext("Name", ""): value(f.find("Value")) for f in parent.iterfind("Feature")}


def read_xml(source: Source) -> Iterator[Document]:
    """Read GATE XML. Annotations point to nodes in the text, so their unit need not be guessed."""
    root = safe_xml.parse_root(source, "GateDocument")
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
    metadata = root.find("GateDocumentFeatures")
    text, features = "".join(pieces), {} if metadata is None else _features(metadata)
    record = {"text": text, "features": features, "annotation_sets": sets}
    yield from _parse_documents(record, offset_converter(text, CODE_POINTS), source)


def _add_features(parent: Element, features: Record) -> None:
    for name, value in features.items():
        feature = add_child(parent, "Feature")
        kind = {float: "Double", int: "Long"}.get(type(value), "String")
        add_child(feature, "Name", name, className="java.lang.String")
        add_child(feature, "Value", value, className=f"java.lang.{kind}")


def _record_to_element(record: Record, notes: DataNotes) -> Element:
    text, sets = safe_xml.replace_illegal(record["text"], notes), record["annotation_sets"]
    places = offset_table(text, UTF16)  # GATE's own node ids are offsets as Java counts them
    root = etree.Element("GateDocument", version="3")
    _add_features(add_child(root, "GateDocumentFeatures"), record["features"])
    content = add_child(root, "TextWithNodes", "")
    edges = {
        a[edge] for own in sets.values() for a in own["annotations"] for edge in ("start", "end")
    }
    for start, end in pairwise([*sorted({0, *edges}), len(text)]):
        add_child(content, "Node", id=places[start]).tail = text[start:end]
    for name, own in sets.items():
        parent = add_child(root, "AnnotationSet", **({"Name": name} if name else {}))
        for a in own["annotations"]:
            nodes = {"StartNode": places[a["start"]], "EndNode": places[a["end"]]}
            _add_features(
                add_child(parent, "Annotation", Id=a["id"], Type=a["type"], **nodes), a["features"]
            )
    return root


def write_xml(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    def render(document: Document) -> dict[str, bytes]:
        root = _record_to_element(_to_record(document), notes)
        return {
            ".xml": etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
        }

    write_document_files(documents_with_ids(batches), render, output, notes)
