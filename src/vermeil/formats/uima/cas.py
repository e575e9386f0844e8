"""Turns the annotations of one UIMA document into a `Document`, whichever format they came in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vermeil.corpus import Document
from vermeil.files.source import Source
from vermeil.formats.shared.document_files import document_id
from vermeil.formats.shared.standoff import (
    UTF16,
    Mention,
    Pair,
    SpanResolver,
    clean_segments,
    offset_converter,
)

DKPRO = "de.tudarmstadt.ukp.dkpro.core.api."
ENTITY = f"{DKPRO}ner.type.NamedEntity"
TOKEN = f"{DKPRO}segmentation.type.Token"
SENTENCE = f"{DKPRO}segmentation.type.Sentence"
FIELD = f"{DKPRO}metadata.type.MetaDataStringField"
_TAGSET = f"{DKPRO}metadata.type.TagsetDescription"
_LABEL_FEATURES = ("value", "chunkValue", "label")
_LABEL_FEATURE_NAME = re.compile(r"label|value|type|kind|class|categor|tag|entit", re.IGNORECASE)
_BUILT_IN = ("de.tudarmstadt.ukp.", "org.dkpro.", "uima.", "org.apache.uima.")
_STRUCTURE = (
    *("uima.", "de.tudarmstadt.ukp.clarin.webanno.api.type.", "org.dkpro.core.api.pdf."),
    *(f"{DKPRO}{package}." for package in ("metadata", "lexmorph", "segmentation")),
)


@dataclass(frozen=True, slots=True)
class CasAnnotation:
    """A feature structure. `offsets` count UTF-16 units, and are None if it has no place in the text."""

    type: str
    offsets: Pair | None
    features: Mapping[str, str]


ByType = dict[str, list[CasAnnotation]]


def _span_types(by_type: ByType, chosen: str) -> list[str]:
    """Return the chosen type, or else the named entities, the chunks or the user's own types."""
    with_offsets = [name for name, own in by_type.items() if any(a.offsets for a in own)]
    if chosen:
        return [name for name in with_offsets if f".{name}".lower().endswith(f".{chosen}".lower())]
    return (
        [name for name in with_offsets if name.startswith(f"{DKPRO}ner.")]
        or [name for name in with_offsets if name.startswith(f"{DKPRO}syntax.type.chunk.")]
        or [
            name
            for name in with_offsets
            if not name.startswith(_BUILT_IN)
            and not name.endswith(("Token", "Sentence", "Paragraph", "DocumentAnnotation"))
            and not any("Governor" in annotation.features for annotation in by_type[name])
        ]
    )


def _label_features(annotations: list[CasAnnotation], short_name: str, source: Source) -> list[str]:
    """Return the features of one type that may hold its labels, with the most likely first."""
    names = dict.fromkeys(
        name
        for annotation in annotations
        for name, value in annotation.features.items()
        if name != "identifier" and value not in ("true", "false")
    )
    likely = [name for name in names if name.lower() == short_name.lower()]
    likely = likely or list(filter(_LABEL_FEATURE_NAME.search, names)) or list(names)
    usual = [name for name in _LABEL_FEATURES if name in names]
    if len(likely) > 1 and not usual:
        message = (
            f"Labelled {{}} as {short_name}; `column='{short_name}:{likely[0]}'` takes a feature's "
            "values as the labels"
        )
        source.note(message, "span", len(annotations))
    return usual or (likely if len(likely) == 1 else [])


def _mentions(annotations: list[CasAnnotation], feature: str, source: Source) -> Iterable[Mention]:
    """Convert annotations of one type, labelled by `feature` or else by their likeliest feature."""
    short_name = annotations[0].type.rpartition(".")[2]
    features = [feature] if feature else _label_features(annotations, short_name, source)
    for annotation in annotations:
        label = next(filter(None, map(annotation.features.get, features)), short_name)
        concept = annotation.features.get("identifier")
        extras = {"concept": concept} if concept else None
        yield Mention([annotation.offsets or (0, 0)], label, extras=extras)


def to_document(text: str, annotations: Iterable[CasAnnotation], source: Source) -> Document:
    by_type: ByType = defaultdict(list)
    for annotation in annotations:
        by_type[annotation.type].append(annotation)
    resolver, convert = SpanResolver.for_source(source), offset_converter(text, UTF16)

    def offsets(annotation: CasAnnotation) -> Pair:
        start, end = annotation.offsets or (0, 0)
        return convert(start), convert(end)

    kind, _, feature = str(source.reading.get("column") or "").partition(":")
    types = _span_types(by_type, kind)
    for name in sorted(by_type.keys() - {*types}):
        if not name.startswith(_STRUCTURE):
            message = f"Left out {{}} of type {name}; `column=...` picks a type"
            source.note(message, "annotation", len(by_type[name]))
    mentions = [mention for name in types for mention in _mentions(by_type[name], feature, source)]
    spans = sorted(resolver.spans(text, mentions, convert))
    tokens = clean_segments(list(map(offsets, by_type[TOKEN])), text)
    tagged = (a for own in by_type.values() for a in own if "PosValue" in a.features)
    tags = {offsets(annotation): annotation.features["PosValue"] for annotation in tagged}
    metadata = {a.features.get("key"): a.features.get("value") for a in by_type[FIELD]}
    judged = metadata.get("annotated") == "true" or any(
        annotation.features.get("layer") == ENTITY for annotation in by_type[_TAGSET]
    )
    if source.project_file:
        judged = source.project_file.is_finished
    # Several annotators' files of one text are named after them, and must match by their text.
    is_named = source.root is not None or source.format == "xmi"
    return Document(
        text,
        resolver.spans_if_annotated(spans, judged),
        metadata.get("vermeil.id") or (document_id(source) if is_named else None),
        metadata.get("annotator"),
        tokens=tokens,
        pos=[tags[pair] for pair in tokens] if tokens and tags.keys() >= {*tokens} else None,
        sentences=clean_segments(list(map(offsets, by_type[SENTENCE])), text),
    )
