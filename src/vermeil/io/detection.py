"""Which format a file is in, judged by its first bytes, its extension and the start of its text."""

import re
from typing import Any

from vermeil.errors import InputError
from vermeil.files.source import Source, sibling
from vermeil.formats.registry import FORMATS, canonical
from vermeil.formats.shared import json_records

_BY_MAGIC = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_BY_SUFFIX = ("brat", "docbin", "parquet", "arrow", "excel", "medline", "penn")
_BY_XML_ROOT = {
    "collection": "bioc-xml",
    "XMI": "xmi",
    "GateDocument": "gate-xml",
    "PubmedArticleSet": "pubmed",
    "PubmedBookArticleSet": "pubmed",
    "PubmedArticle": "pubmed",
    "MedlineCitationSet": "pubmed",
    "Annotation": "genia",
}
_BY_START = {
    "conllu": r"(?:#.*\n\s*)*?(?:# *global\.columns *=|\d[\d.-]*(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}$)",
    "pubtator": r"[^\s|]+\|[tT]\|",
    "medline": r"PMID- *\d",
    "penn": r"(?:[;*#].*\n\s*)*+(?:\(\s*(?:[A-Z][^\s()]*\s*)?){2,}+[^\s()]+\s*\)",
}
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$')


def is_archive(source: Source) -> bool:
    if source.suffix in FORMATS["excel"].suffixes or source.reading.get("from_format") == "excel":
        return False
    return source.magic.startswith(b"PK\3\4") or source.magic[257:262] == b"ustar"


def detect(source: Source) -> str:
    if named := source.reading.get("from_format"):
        is_json = named.lower() == "bioc" and _JSON_START.match(source.head)
        return "bioc-json" if is_json else canonical(named)
    for magic, name in _BY_MAGIC.items():
        if source.magic.startswith(magic):
            return name
    for name in _BY_SUFFIX:
        if source.suffix in FORMATS[name].suffixes:
            return name
    if source.suffix == ".txt" and sibling(source.path, ".ann").is_file():
        return "brat"
    if source.suffix in (".xml", ".xmi") or re.match(rb"\s*<(\?xml|!DOCTYPE|xmi:)", source.magic):
        return _xml_format(source)
    if source.suffix in (*FORMATS["jsonl"].suffixes, ".bdocjs") or _JSON_START.match(source.head):
        return _json_format(json_records.sample(source))
    if re.match(rf"\s*<(\?xml|({'|'.join(_BY_XML_ROOT)})[\s>])", source.head):
        return _xml_format(source)
    return _text_format(source)


class UnknownXml(InputError):
    """Well-formed XML of some other kind, which a folder may hold beside its corpus."""


def _xml_format(source: Source) -> str:
    from vermeil.formats.shared.safe_xml import root_name

    root = root_name(source)
    if root not in _BY_XML_ROOT:
        remedy = "Vermeil reads BioC, PubMed, GATE, GENIA and XMI. For plain text give --from text."
        raise UnknownXml.at(
            source.name, None, f"XML with the root <{root}> is not a known format", remedy
        )
    return _BY_XML_ROOT[root]


def _json_format(records: list[dict[str, Any]]) -> str:
    def values(*fields: str) -> list[Any]:
        return [record[field] for record in records for field in fields if field in record]

    def items(*fields: str) -> list[Any]:
        return [item for value in values(*fields) if type(value) is list for item in value]

    def have(field: str, found: list[Any]) -> bool:
        return any(type(item) is dict and field in item for item in found)

    answers = [str(answer).strip().lower() for answer in values("answer")]
    if values("_input_hash", "_task_hash") or (
        answers and all(answer in ("accept", "reject", "ignore") for answer in answers)
    ):
        return "prodigy"
    if values("spans", "asked"):
        return "jsonl"
    if values("annotation_sets"):
        return "bdocjs"
    if items("passages") or have("passages", items("documents", "PubTator3")):
        return "bioc-json"
    if values("documents") and values("key"):
        return "bioc-json"
    marks = items("label", "labels", "ner")
    is_task = not values("text") and any(type(data) is dict for data in values("data"))
    if is_task or values("annotation_id") or have("labels", marks):
        return "label-studio"
    if (
        any(type(mark) is list and len(mark) == 3 and type(mark[2]) is str for mark in marks)
        or have("start_offset", items("entities", "annotations"))
        or (not marks and [] in values("label"))
    ):
        return "doccano"
    if items("tokens", "words") and (items("ner_tags", "tags") or not values("text")):
        return "token-json"
    return "jsonl"


def _text_format(source: Source) -> str:
    from vermeil.formats import conll, delimited, paragraphs

    start = source.head.lstrip()
    for name, pattern in _BY_START.items():
        if re.match(pattern, start, re.MULTILINE):
            return name
    for name in ("conllu", "pubtator", "conll"):
        if source.suffix in FORMATS[name].suffixes:
            return name
    if source.suffix in FORMATS["csv"].suffixes:
        return "conll" if conll.has_tags(source) else "csv"
    if conll.has_tags(source):
        return "conll"
    if source.root is not None:
        return "text"
    if delimited.has_header(source):
        return "csv"
    if conll.has_bare_tokens(source):
        return "conll"
    return "paragraphs" if paragraphs.is_hard_wrapped(source) else "lines"
