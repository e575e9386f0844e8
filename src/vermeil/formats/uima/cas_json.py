"""UIMA CAS JSON 0.4, which INCEpTION exports."""

from collections.abc import Iterator

from vermeil.corpus import Document
from vermeil.files.source import Source
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.formats.uima.cas import CasAnnotation, to_document


def _annotation(structure: Record) -> CasAnnotation:
    """Convert a feature structure. A name that starts with @ refers to another structure."""
    features = {name: v for name, v in structure.items() if type(v) is str and name[:1] != "%"}
    if "@Governor" in structure:
        features["Governor"] = str(structure["@Governor"])
    offsets = (structure.get("begin", 0), structure["end"]) if "end" in structure else None
    return CasAnnotation(structure["%TYPE"], offsets, features)


def read(source: Source) -> Iterator[Document]:
    for _, cas in json_records.read_records(source):
        structures = cas["%FEATURE_STRUCTURES"]
        if type(structures) is dict:
            structures = [{"%ID": int(key), **own} for key, own in structures.items()]
        sofas = [own for own in structures if "sofaString" in own]
        if not sofas:
            raise source.error(None, "it holds no text (sofaString)", "Export it with its text.")
        sofa = next((own for own in sofas if own.get("sofaID") == "_InitialView"), sofas[0])
        source.note("Left out {} besides the first", "view", len(sofas) - 1)
        in_view = (own for own in structures if own.get("@sofa") == sofa["%ID"])
        yield to_document(sofa["sofaString"], map(_annotation, in_view), source)
