"""UIMA XMI, with DKPro's types by default.

dkpro-cassis writes it. Reading does not go through cassis, which needs every type in a file to be
declared, and real files often come without their type system.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from vermeil.corpus import Corpus, Document
from vermeil.errors import require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.document_files import (
    documents_with_ids,
    write_document_files,
)
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.safe_xml import Element
from vermeil.formats.uima.cas import (
    DKPRO,
    ENTITY,
    FIELD,
    SENTENCE,
    TOKEN,
    CasAnnotation,
    to_document,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(
    annotators=True, tokens=True, pos=True, span_fields=("concept",), unannotated=True
)
_POS = f"{DKPRO}lexmorph.type.pos.POS"
_XMI_ID = "{http://www.omg.org/XMI}id"
_NOT_FEATURES = (_XMI_ID, "sofa", "begin", "end")


def _type_name(element: Element) -> str:
    """Return an element's UIMA type. It comes from the namespace, since prefixes are arbitrary."""
    namespace, _, name = element.tag.lstrip("{").rpartition("}")
    return namespace.removeprefix("http:///").removesuffix(".ecore").replace("/", ".") + f".{name}"


def _annotation(element: Element) -> CasAnnotation:
    has_offsets = "end" in element.attrib
    offsets = (int(element.get("begin", 0)), int(element.get("end"))) if has_offsets else None
    features = {name: value for name, value in element.items() if name not in _NOT_FEATURES}
    return CasAnnotation(_type_name(element), offsets, features)


def read(source: Source) -> Iterator[Document]:
    root = safe_xml.parse_root(source, "XMI")
    sofas = [e for e in root if _type_name(e) == "uima.cas.Sofa" and "sofaString" in e.attrib]
    if not sofas:
        raise source.error(None, "it holds no text (sofaString)", "Export it with its text.")
    sofa = next((e for e in sofas if e.get("sofaID") == "_InitialView"), sofas[0])
    source.note("Left out {} besides the first", "view", len(sofas) - 1)
    in_view = (element for element in root if element.get("sofa") == sofa.get(_XMI_ID))
    yield to_document(sofa.get("sofaString"), map(_annotation, in_view), source)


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
            add(FIELD, 0, 0, key=key, value=value)
    for pair in document.sentences or ():
        add(SENTENCE, *pair)
    for number, pair in enumerate(document.tokens or ()):
        add(
            TOKEN,
            *pair,
            pos=add(_POS, *pair, PosValue=document.pos[number]) if document.pos else None,
        )
    for span in document.spans or ():
        concept = (span.extras or {}).get("concept")
        add(ENTITY, span.start, span.end, value=span.label, identifier=concept and str(concept))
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
