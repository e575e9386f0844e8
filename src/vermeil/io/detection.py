"""Format detection, from a file's first bytes, its extension and the start of its text.

`identify` tries the cheapest evidence first. XML, JSON and other text each have a table of rules,
in which the first match wins, so a new dialect is one more row.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from vermeil.errors import InputError
from vermeil.files.source import Source, sibling
from vermeil.formats.registry import FORMATS, canonical_name
from vermeil.formats.shared import json_records
from vermeil.formats.shared.standoff import SpanResolver

_BY_MAGIC_BYTES = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_BY_SUFFIX_ALONE = ("brat", "docbin", "parquet", "arrow", "excel", "medline", "ris", "penn", "docx")
_BY_XML_ROOT = {
    "collection": "bioc-xml",
    "XMI": "xmi",
    "GateDocument": "gate-xml",
    "PubmedArticleSet": "pubmed",
    "PubmedBookArticleSet": "pubmed",
    "PubmedArticle": "pubmed",
    "MedlineCitationSet": "pubmed",
    "Annotation": "genia",
    "article": "jats",
    "pmc-articleset": "jats",
    "html": "html",
}
_BY_FIRST_LINES = {
    # After any comments, a declaration of the columns or a numbered row of ten fields.
    "conllu": (
        r"(?:#.*\n\s*)*?(?:# *global\.columns *="
        r"|\d[\d.-]*(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}$)"
    ),
    "webanno-tsv": r"#FORMAT=WebAnno TSV 3",
    "ris": r"(?:.*\n){0,8}?TY  - \w+ *\n[A-Z][A-Z0-9]  -",
    "pubtator": r"[^\s|]+\|[tT]\|",
    "medline": r"PMID- *\d",
    # After any comments, at least two open brackets and then a word.
    "penn": r"(?:[;*#].*\n\s*)*+(?:\(\s*(?:[A-Z][^\s()]*\s*)?){2,}+[^\s()]+\s*\)",
}
# An object, a list of them, an empty list, or spaCy's pairs of a text and an object.
_JSON_START = re.compile(
    r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$|\s*(?:\[\s*){1,2}"(?:[^"\\\n]|\\.)*+"\s*,\s*\{\s*"'
)
_XML_START_BYTES = re.compile(rb"\s*<(\?xml|!DOCTYPE|xmi:)")
_XML_START = re.compile(rf"\s*<(\?xml|({'|'.join(_BY_XML_ROOT)})[\s>])")
_HTML_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*<(?:!doctype\s+)?html[\s>]",
    re.I | re.S,
)
# A block that opens the file and is closed later. An article with <front> is JATS.
_HTML_FRAGMENT = re.compile(
    r"(?!.*<front>)\s*<(p|div|h[1-6]|head|body|ul|ol|table|section|article|main|header|blockquote)"
    r"[\s>].*</\1>",
    re.IGNORECASE | re.DOTALL,
)


class UnknownXmlError(InputError):
    """Well-formed XML of some other kind, which a folder may hold beside its corpus."""


def is_archive(source: Source) -> bool:
    """Return whether the file is a zip or tar archive. Office files are zips too, but not ones."""
    for name in ("excel", "docx"):
        if source.suffix in FORMATS[name].suffixes or source.reading.get("from_format") == name:
            return False
    return source.magic.startswith(b"PK\3\4") or source.magic[257:262] == b"ustar"


def identify(source: Source) -> str:
    """Return the name of the file's format. It is detected once, and kept in `source.format`."""
    if source.format is None:
        name = _detect_format(source)
        is_table = name in ("csv", "excel", "parquet")
        has_span_rows = is_table and FORMATS["csv-spans"].module.is_span_table(source, name)
        source.format = f"{name}-spans" if has_span_rows else name
    return source.format


def _detect_format(source: Source) -> str:
    if named := source.reading.get("from_format"):
        is_bioc_json = named.lower() == "bioc" and _JSON_START.match(source.head)
        return "bioc-json" if is_bioc_json else canonical_name(named)
    for magic, name in _BY_MAGIC_BYTES.items():
        if source.magic.startswith(magic):
            return name
    for name in _BY_SUFFIX_ALONE:
        if source.suffix in FORMATS[name].suffixes:
            return name
    if source.suffix == ".txt" and sibling(source.path, ".ann").is_file():
        return "brat"
    if source.suffix in FORMATS["html"].suffixes or _HTML_PAGE.match(source.magic):
        return "inline-spans" if _has_entity_elements(source) else "html"
    # XML declares its own encoding, so it is looked for before the text is decoded.
    if source.suffix in (".xml", ".xmi", ".nxml") or _XML_START_BYTES.match(source.magic):
        return _xml_format(source)
    if source.suffix in (*FORMATS["jsonl"].suffixes, ".bdocjs") or _JSON_START.match(source.head):
        return _json_format(source)
    if _HTML_FRAGMENT.match(source.head):
        return "inline-spans" if _has_entity_elements(source) else "html"
    if _XML_START.match(source.head):
        return _xml_format(source)
    return _text_format(source)


def _has_entity_elements(source: Source) -> bool:
    from vermeil.formats import inline

    return inline.has_marked_spans(source)


def _xml_format(source: Source) -> str:
    from vermeil.formats.inline import is_muc
    from vermeil.formats.shared.safe_xml import root_name

    if b"<enamex" in source.magic.lower() and is_muc(source):
        return "inline-spans"  # such files often lack a root
    root = root_name(source)
    if root not in _BY_XML_ROOT:
        with suppress(InputError):
            if is_muc(source):
                return "inline-spans"
        cause = f"XML with the root <{root}> is not a known format"
        remedy = (
            "Vermeil reads BioC, PubMed, JATS, GATE, GENIA and XMI. "
            'For plain text give `from_format="text"`.'
        )
        raise UnknownXmlError.at(source.name, None, cause, remedy)
    return _BY_XML_ROOT[root]


def _text_format(source: Source) -> str:
    from vermeil.formats import conll, delimited, inline, plain_text

    start = source.head.lstrip()
    for name, pattern in _BY_FIRST_LINES.items():
        if re.match(pattern, start, re.MULTILINE):
            return name
    is_table = source.suffix in FORMATS["csv"].suffixes
    rules: list[tuple[str, Callable[[Source], bool]]] = [
        ("conllu", lambda source: source.suffix in FORMATS["conllu"].suffixes),
        ("pubtator", lambda source: source.suffix in FORMATS["pubtator"].suffixes),
        ("inline-tags", inline.has_tagged_words),
        ("conll", lambda source: source.suffix in FORMATS["conll"].suffixes),
        ("csv", delimited.has_annotated_cells),
        ("conll", conll.has_tags),
        ("csv", lambda source: is_table or (source.root is None and delimited.has_header(source))),
        ("inline-spans", inline.has_marked_spans),
    ]
    if found := next((name for name, matches in rules if matches(source)), None):
        return found
    inline.refuse_loose_tags(source)
    if source.root is not None:  # in a folder, a file is a document
        return "text"
    if conll.has_bare_tokens(source):
        return "conll"
    return "paragraphs" if plain_text.is_hard_wrapped(source) else "lines"


@dataclass(frozen=True)
class _JsonSample:
    """The first records of a JSON file."""

    records: list[dict[str, Any]]
    source: Source

    def values(self, *fields: str) -> list[Any]:
        """Return every value that a record has for one of `fields`."""
        return [record[field] for record in self.records for field in fields if field in record]

    def items(self, *fields: str) -> list[Any]:
        """Return the items of those values that are lists."""
        return [item for value in self.values(*fields) if type(value) is list for item in value]

    def items_have(self, key: str, *fields: str) -> bool:
        """Return whether any of those items is an object that has `key`."""
        return any(type(item) is dict and key in item for item in self.items(*fields))


def _is_prodigy(sample: _JsonSample) -> bool:
    answers = {str(answer).strip().lower() for answer in sample.values("answer")}
    has_decisions = answers and answers <= {"accept", "reject", "ignore"}
    return bool(sample.values("_input_hash", "_task_hash") or has_decisions)


def _is_bioc(sample: _JsonSample) -> bool:
    return bool(
        sample.items("passages")
        or sample.items_have("passages", "documents", "PubTator3")
        or (sample.values("documents") and sample.values("key"))
    )


def _is_label_studio(sample: _JsonSample) -> bool:
    has_data = any(type(data) is dict for data in sample.values("data"))
    return bool(
        (has_data and not sample.values("text"))
        or sample.values("annotation_id")
        or sample.items_have("labels", "label", "labels", "ner")
    )


def _is_doccano(sample: _JsonSample) -> bool:
    texts = sample.values("text", "data", sample.source.reading.get("text_field") or "text")
    if not any(type(text) is str for text in texts) or sample.items("tokens", "tokenized_text"):
        return False
    spans = sample.items("label", "labels")
    marks = [mark for mark in sample.items("entities", "annotations") if type(mark) is dict]
    return (
        any(type(span) is list and [*map(type, span)] == [int, int, str] for span in spans)
        or any(mark.keys() >= {"start_offset", "label"} for mark in marks)
        or (not spans and [] in sample.values("label"))
    )


def _is_native(sample: _JsonSample) -> bool:
    from vermeil.formats import records

    return records.are_native(sample.records, sample.source.reading)


def _has_own_shape(sample: _JsonSample) -> bool:
    from vermeil.formats import records

    resolver = SpanResolver.for_source(sample.source)
    return _is_described(sample) or records.has_own_shape(sample.records, resolver)


def _is_described(sample: _JsonSample) -> bool:
    """Return whether the options name a field of this file, or say how to read its spans."""
    reading = sample.source.reading
    if reading.get("span_keys") or reading.get("offset_unit"):
        return bool(sample.items("label", "labels", "entities", "annotations"))
    column = str(reading.get("column") or "")
    return bool(column) and sample.source.contains(rf'"{re.escape(column)}"\s*:')


_JSON_RULES: list[tuple[str, Callable[[_JsonSample], object]]] = [
    ("prodigy", _is_prodigy),
    ("jsonl", _is_native),
    ("cas-json", lambda sample: sample.values("%FEATURE_STRUCTURES")),
    ("bdocjs", lambda sample: sample.values("annotation_sets")),
    ("bioc-json", _is_bioc),
    ("label-studio", _is_label_studio),
    ("doccano", lambda sample: _is_doccano(sample) and not _is_described(sample)),
    ("records", _has_own_shape),
]


def _json_format(source: Source) -> str:
    sample = _JsonSample(json_records.sample_records(source), source)
    return next((name for name, matches in _JSON_RULES if matches(sample)), "jsonl")
