"""UIMA XMI, with DKPro's types by default.

dkpro-cassis writes it. Reading does not go through cassis, which needs every type in a file to be
declared, and real files often come without their type system.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from vermeil.corpus import Corpus, Document
from vermeil.errors import require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.document_files import (
    document_id,
    documents_with_ids,
    write_document_files,
)
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.safe_xml import Element
from vermeil.formats.shared.standoff import (
    UTF16,
    Mention,
    Pair,
    SpanResolver,
    clean_segments,
    make_mention,
    offset_converter,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(
    annotators=True, tokens=True, pos=True, span_fields=("concept",), unannotated=True
)
_DKPRO = "de.tudarmstadt.ukp.dkpro.core.api."
_ENTITY = f"{_DKPRO}ner.type.NamedEntity"
_TOKEN = f"{_DKPRO}segmentation.type.Token"
_SENTENCE = f"{_DKPRO}segmentation.type.Sentence"
_POS = f"{_DKPRO}lexmorph.type.pos.POS"
_FIELD = f"{_DKPRO}metadata.type.MetaDataStringField"
_TAGSET = f"{_DKPRO}metadata.type.TagsetDescription"
_XMI_ID = "{http://www.omg.org/XMI}id"
_LABEL_FEATURES = ("value", "chunkValue", "label")
_NOT_LABELS = (_XMI_ID, "sofa", "begin", "end", "identifier")
_BUILT_IN = ("de.tudarmstadt.ukp.", "org.dkpro.", "uima.", "org.apache.uima.")

ByType = dict[str, list[Element]]


def _type_name(element: Element) -> str:
    """Return an element's UIMA type. It comes from the namespace, since prefixes are arbitrary."""
    namespace, _, name = element.tag.lstrip("{").rpartition("}")
    return namespace.removeprefix("http:///").removesuffix(".ecore").replace("/", ".") + f".{name}"


def _span_types(by_type: ByType, chosen: str) -> list[str]:
    """Return the chosen type, or else the named entities, the chunks or the user's own types."""
    with_offsets = [name for name, own in by_type.items() if any("end" in e.attrib for e in own)]
    if chosen:
        return [name for name in with_offsets if f".{name}".lower().endswith(f".{chosen}".lower())]
    return (
        [name for name in with_offsets if name.startswith(f"{_DKPRO}ner.")]
        or [name for name in with_offsets if name.startswith(f"{_DKPRO}syntax.type.chunk.")]
        or [
            name
            for name in with_offsets
            if not name.startswith(_BUILT_IN)
            and not name.endswith(("Token", "Sentence", "Paragraph", "DocumentAnnotation"))
            and not any("Governor" in element.attrib for element in by_type[name])
        ]
    )


def _mention(element: Element, feature: str) -> Mention:
    """Convert an annotation to a mention, labelled by `feature` or else by its likeliest feature."""
    others = [name for name in element.attrib if name not in _NOT_LABELS]
    features = [feature] if feature else [*_LABEL_FEATURES, *(others if len(others) == 1 else ())]
    label = next(filter(None, map(element.get, features)), safe_xml.local_name(element))
    extras = {"concept": element.get("identifier")} if element.get("identifier") else None
    return make_mention(element.get("begin", 0), element.get("end", 0), label, extras=extras)


def read(source: Source) -> Iterator[Document]:
    root = safe_xml.parse_root(source, "XMI")
    sofas = [e for e in root if _type_name(e) == "uima.cas.Sofa" and "sofaString" in e.attrib]
    if not sofas:
        raise source.error(None, "it holds no text (sofaString)", "Export it with its text.")
    sofa = next((e for e in sofas if e.get("sofaID") == "_InitialView"), sofas[0])
    source.note("Left out {} besides the first", "view", len(sofas) - 1)
    by_type: ByType = defaultdict(list)
    for element in root:
        if element.get("sofa") == sofa.get(_XMI_ID):
            by_type[_type_name(element)].append(element)
    text, resolver = sofa.get("sofaString"), SpanResolver.for_source(source)
    convert = offset_converter(text, UTF16)

    def offsets(element: Element) -> Pair:
        return convert(int(element.get("begin", 0))), convert(int(element.get("end", 0)))

    kind, _, feature = str(source.reading.get("column") or "").partition(":")
    types = _span_types(by_type, kind)
    for name in by_type.keys() - {*types, _TOKEN, _SENTENCE}:
        if not name.startswith(
            ("uima.", f"{_DKPRO}metadata.", f"{_DKPRO}lexmorph.", f"{_DKPRO}segmentation.")
        ):
            source.note(
                f"Left out {{}} of type {name}; `column=...` picks a type",
                "annotation",
                len(by_type[name]),
            )
    spans = resolver.spans(text, [_mention(e, feature) for t in types for e in by_type[t]], convert)
    tokens = clean_segments(list(map(offsets, by_type[_TOKEN])), text)
    tags = {offsets(e): e.get("PosValue") for e in root if "PosValue" in e.attrib}
    metadata = {element.get("key"): element.get("value") for element in by_type[_FIELD]}
    judged = metadata.get("annotated") == "true" or any(
        e.get("layer") == _ENTITY for e in by_type[_TAGSET]
    )
    yield Document(
        text,
        resolver.spans_if_annotated(sorted(spans), judged),
        metadata.get("vermeil.id") or document_id(source),
        metadata.get("annotator"),
        tokens=tokens,
        pos=[tags[pair] for pair in tokens] if tokens and tags.keys() >= {*tokens} else None,
        sentences=clean_segments(list(map(offsets, by_type[_SENTENCE])), text),
    )


def _fill_cas(cas: Any, document: Document, notes: DataNotes) -> Any:
    """Add a document's text and annotations to an empty CAS, and return the CAS."""

    def add(name: str, start: int, end: int, **features: Any) -> Any:
        cleaned = {
            k: safe_xml.replace_illegal(v) if isinstance(v, str) else v for k, v in features.items()
        }
        annotation = cas.typesystem.get_type(name)(begin=start, end=end, **cleaned)
        cas.add(annotation)
        return annotation

    cas.sofa_string, cas.sofa_mime = safe_xml.replace_illegal(document.text, notes), "text/plain"
    metadata = {"vermeil.id": document.id, "annotator": document.annotator}
    for key, value in (metadata | {"annotated": document.spans == () and "true"}).items():
        if value:
            add(_FIELD, 0, 0, key=key, value=value)
    for pair in document.sentences or ():
        add(_SENTENCE, *pair)
    for number, pair in enumerate(document.tokens or ()):
        add(
            _TOKEN,
            *pair,
            pos=add(_POS, *pair, PosValue=document.pos[number]) if document.pos else None,
        )
    for span in document.spans or ():
        concept = (span.extras or {}).get("concept")
        add(_ENTITY, span.start, span.end, value=span.label, identifier=concept and str(concept))
    return cas


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    cassis = require("cassis", "xmi")
    types = cassis.load_dkpro_core_typesystem()

    def render(document: Document) -> dict[str, bytes]:
        return {
            ".xmi": _fill_cas(cassis.Cas(types), document, notes).to_xmi(pretty_print=True).encode()
        }

    common = {"TypeSystem.xml": types.to_xml().encode()}
    write_document_files(documents_with_ids(batches), render, output, notes, common)
