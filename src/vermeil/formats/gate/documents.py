"""Between a GATE document, in the shape that bdocjs has, and `Document`s."""

from collections.abc import Iterator
from typing import Any

from vermeil.corpus import Document
from vermeil.files.source import Source
from vermeil.formats.shared.document_files import id_of
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import FRAGMENTS, Holds
from vermeil.formats.shared.standoff import Mention, Pair, Ruler, as_segments, mention, other_fields

HOLDS = Holds(
    annotators=True, scores=True, tokens=True, pos=True, span_fields=True, unannotated=True
)
_STRUCTURE = ("Token", "SpaceToken", "Sentence", "Split")
_MARKUP_SET = "Original markups"
_OWN_FIELDS = ("start", "end", "label", "text", "score", FRAGMENTS)
_IS_SPAN = "vermeil.span"  # marks a span whose label is one of GATE's structural types


def _is_span(annotation: Record) -> bool:
    return annotation["type"] not in _STRUCTURE or _IS_SPAN in (annotation.get("features") or ())


def _mention(annotation: Record) -> Mention:
    features = annotation.get("features") or {}
    score = features.get("score") if type(features.get("score")) in (int, float) else None
    extras = {k: v for k, v in features.items() if k not in (*_OWN_FIELDS, _IS_SPAN)}
    return mention(
        annotation["start"], annotation["end"], annotation["type"], score=score, extras=extras
    )


def _segments(sets: dict[str, list[Record]], kind: str, measure: Ruler) -> dict[Pair, Record]:
    """The tokens or sentences, with their features, from the first set that has any."""
    for annotations in sets.values():
        own = [a for a in annotations if a["type"] == kind and not _is_span(a)]
        if own:
            return {(measure(a["start"]), measure(a["end"])): a.get("features") or {} for a in own}
    return {}


def documents_of(record: Record, measure: Ruler, source: Source) -> Iterator[Document]:
    text, features, placing = record["text"], record.get("features") or {}, source.placing()
    sets = {name: own.get("annotations") or [] for name, own in record["annotation_sets"].items()}
    tokens = _segments(sets, "Token", measure)
    token_offsets = as_segments(list(tokens), text)
    pos: list[Any] = [tokens[pair].get("category") for pair in token_offsets]
    marked = {name: list(filter(_is_span, own)) for name, own in sets.items()}
    if (chosen := source.reading.get("column")) is not None:
        layers = {str(chosen): marked.get(str(chosen), [])}
        placing.note(
            f"Found no annotation set {chosen!r} in {{}}", "document", str(chosen) not in sets
        )
    else:
        placing.note(
            f"Left out {{}} in {_MARKUP_SET!r}", "annotation", len(marked.pop(_MARKUP_SET, ()))
        )
        layers = {name: own for name, own in marked.items() if own}
    for name, annotations in (layers or {str(features.get("annotator") or ""): []}).items():
        spans = placing.spans(text, list(map(_mention, annotations)), measure)
        yield Document(
            text,
            placing.unless_unread(spans, features.get("annotated") == "true"),
            str(features.get("vermeil.id") or id_of(source)),
            name or None,
            tokens=token_offsets,
            pos=pos if pos and all(type(tag) is str for tag in pos) else None,
            sentences=as_segments(list(_segments(sets, "Sentence", measure)), text),
        )


def record_of(document: Document) -> Record:
    """With offsets in code points."""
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
        features = other_fields(span) | ({} if span.score is None else {"score": span.score})
        features |= {_IS_SPAN: "true"} if span.label in _STRUCTURE else {}
        sets.setdefault(document.annotator or "", []).append(
            (span.start, span.end, span.label, features)
        )
    about = {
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
        "features": {key: value for key, value in about.items() if value},
        "offset_type": "p",
        "annotation_sets": saved,
    }
