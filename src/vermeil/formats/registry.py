"""The table of file formats, by name.

A format's module has either or both of these functions:

    read(source: Source) -> Iterator[Corpus | Document]
    write(batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes)

A module that writes declares in `CAPABILITIES` what its files can store. Where formats share a module,
each adds its `variant` to the names that differ, as in `read_xml` and `read_json`. Modules load on
first use, so a command imports only the formats that it needs.
"""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from vermeil.errors import UsageError
from vermeil.files.output import PathName
from vermeil.files.source import file_suffix


@dataclass(frozen=True)
class Format:
    """A file format: its module under `vermeil.formats`, and its extensions."""

    module_name: str
    suffixes: tuple[str, ...]  # the first is given to files that Vermeil names itself
    writable: bool = True
    per_document: bool = False  # a file holds one document, so a corpus is a folder
    variant: str = ""  # tells apart the formats that share a module

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"vermeil.formats.{self.module_name}")

    @property
    def read(self) -> Any:
        return self._attribute("read", self.variant)

    @property
    def write(self) -> Any:
        return self._attribute("write", self.variant)

    @property
    def capabilities(self) -> Any:
        return self._attribute("CAPABILITIES", self.variant.upper())

    def _attribute(self, name: str, variant: str) -> Any:
        """Return the variant's own version of a name in the module, or else the shared one."""
        module = self.module
        return getattr(module, f"{name}_{variant}", None) or getattr(module, name)


# When writing, an extension that several formats share stands for the first of them.
FORMATS = {
    "jsonl": Format("native", (".jsonl", ".ndjson", ".json")),
    "conll": Format("conll", (".conll", ".iob", ".iob2", ".bio", ".bioes", ".bilou", ".bmes")),
    "conllu": Format("conllu", (".conllup", ".conllu", ".cupt")),
    "brat": Format("brat", (".ann",), per_document=True),
    "bioc-xml": Format("bioc", (".xml", ".bioc"), variant="xml"),
    "bioc-json": Format("bioc", (".json",), variant="json"),
    "pubtator": Format("pubtator", (".pubtator",)),
    "xmi": Format("uima.xmi", (".xmi",), per_document=True),
    "cas-json": Format("uima.cas_json", (".json",), writable=False, per_document=True),
    "webanno-tsv": Format("uima.webanno_tsv", (".tsv",), writable=False, per_document=True),
    "gate-xml": Format("gate", (".xml",), per_document=True, variant="xml"),
    "bdocjs": Format("gate", (".bdocjs",), per_document=True, variant="json"),
    "docbin": Format("docbin", (".spacy",)),
    "prodigy": Format("prodigy", (".jsonl",)),
    "doccano": Format("doccano", (".jsonl",)),
    "label-studio": Format("label_studio", (".json",)),
    "parquet": Format("huggingface", (".parquet",), variant="parquet"),
    "arrow": Format("huggingface", (".arrow", ".feather"), variant="arrow"),
    "records": Format("records", (".jsonl", ".json"), writable=False),
    "csv": Format("delimited", (".csv", ".tsv", ".tab")),
    "excel": Format("excel", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), writable=False),
    "csv-spans": Format("span_table", (".csv",), variant="csv"),
    "tsv-spans": Format("span_table", (".tsv", ".tab"), variant="tsv"),
    "excel-spans": Format("span_table", (".xlsx",), variant="excel"),
    "parquet-spans": Format("span_table", (".parquet",), variant="parquet"),
    "pubmed": Format("pubmed", (".xml",), writable=False, variant="xml"),
    "medline": Format("pubmed", (".nbib", ".medline"), writable=False, variant="medline"),
    "ris": Format("pubmed", (".ris",), writable=False, variant="ris"),
    "jats": Format(
        "articles", (".nxml", ".xml"), writable=False, per_document=True, variant="jats"
    ),
    "html": Format(
        "articles", (".html", ".htm", ".xhtml"), writable=False, per_document=True, variant="html"
    ),
    "docx": Format("articles", (".docx",), writable=False, per_document=True, variant="docx"),
    "inline-tags": Format("inline", (".txt",), writable=False, variant="tags"),
    "inline-spans": Format("inline", (".txt", ".sgml", ".sgm"), writable=False, variant="spans"),
    "penn": Format("treebank", (".mrg", ".tree", ".trees", ".ptb"), writable=False, variant="penn"),
    "genia": Format("treebank", (".xml",), writable=False, variant="genia"),
    "lines": Format("plain_text", (".txt",), variant="lines"),
    "paragraphs": Format("plain_text", (".txt",), writable=False, variant="paragraphs"),
    "text": Format("plain_text", (".txt",), per_document=True, variant="files"),
}
_ALIASES = {
    "native": "jsonl",
    "token-json": "records",
    "conllup": "conllu",
    "conll-u": "conllu",
    "bioc": "bioc-xml",
    "gate": "gate-xml",
    "uima": "xmi",
    "spacy": "docbin",
    "labelstudio": "label-studio",
    "tsv": "csv",
    "xlsx": "excel",
    "nbib": "medline",
    "txt": "lines",
}
# These endings of file names say more than the last extension alone.
_DOUBLE_SUFFIXES = {
    ".bioc.json": "bioc-json",
    ".gate.xml": "gate-xml",
    ".prodigy.jsonl": "prodigy",
    ".doccano.jsonl": "doccano",
}


def canonical_name(name: str) -> str:
    """Return the key in `FORMATS` for a format's name or alias."""
    key = name.lower().replace("_", "-")
    key = _ALIASES.get(key, key)
    if key not in FORMATS:
        raise UsageError.unknown("format", name, FORMATS)
    return key


def per_span_format(output: PathName, name: str | None) -> str:
    """Return the name of the format with a row for each span, for the file type that is meant."""
    is_unnamed = os.fspath(output) == "-" or os.fspath(output).endswith(("/", os.sep))
    kind = (name or ("csv" if is_unnamed else file_suffix(Path(output)))).lower().lstrip(".")
    for key, format in FORMATS.items():
        names = (key, format.variant, *(suffix[1:] for suffix in format.suffixes))
        if format.module_name == "span_table" and kind.removesuffix(".gz") in names:
            return key + (".gz" if kind.endswith(".gz") else "")
    raise UsageError(
        "`per_span=True` writes a table. Give the output the extension .csv, .tsv, .xlsx or .parquet."
    )


def format_for(output: PathName, name: str | None) -> Format:
    """Return the format to write: the one named, or the one that the extension stands for."""
    writable = {key: format for key, format in FORMATS.items() if format.writable}
    file_name, suffix = Path(output).name.lower().removesuffix(".gz"), file_suffix(Path(output))
    if name and name.endswith(".gz") and os.fspath(output).endswith(("/", os.sep, ".gz")):
        name = name.removesuffix(".gz")  # "jsonl.gz" asks for compressed shards
    if name and name.lower() == "bioc" and suffix == ".json":
        name = "bioc-json"
    name = name or next(
        (key for end, key in _DOUBLE_SUFFIXES.items() if file_name.endswith(end)), None
    )
    by_suffix = (key for key, format in writable.items() if (suffix or ".jsonl") in format.suffixes)
    chosen = canonical_name(name) if name else next(by_suffix, None)
    if chosen not in writable:
        raise UsageError(
            f"Vermeil cannot write {name or suffix!r}. Use an extension such as .jsonl or .conll, "
            f"or give `to_format=...` one of: {', '.join(writable)}."
        )
    return writable[chosen]
