"""The formats by name.

A format is a module with either or both of:

    read(source: Source) -> Iterator[Corpus | Document]
    write(batches: Iterable[Corpus], output: PathName, writing: Writing, tally: Tally) -> None

A module that writes says in `HOLDS` what its files can express. Modules load on first use, so no
command pays for a format that it does not meet.
"""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from vermeil.errors import UsageError
from vermeil.files.output import PathName
from vermeil.files.source import suffix_of


@dataclass(frozen=True)
class Format:
    module_name: str
    suffixes: tuple[str, ...]  # the first is given to files that Vermeil names itself
    writable: bool = True
    per_document: bool = False  # a file holds one document, so a corpus is a folder

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"vermeil.formats.{self.module_name}")


# Where several share an extension, it stands for the first when writing.
FORMATS = {
    "jsonl": Format("native", (".jsonl", ".ndjson", ".json")),
    "conll": Format("conll", (".conll", ".iob", ".iob2", ".bio", ".bioes", ".bilou", ".bmes")),
    "conllu": Format("conllu", (".conllup", ".conllu", ".cupt")),
    "brat": Format("brat", (".ann",), per_document=True),
    "bioc-xml": Format("bioc.as_xml", (".xml", ".bioc")),
    "bioc-json": Format("bioc.as_json", (".json",)),
    "pubtator": Format("pubtator", (".pubtator",)),
    "xmi": Format("xmi", (".xmi",), per_document=True),
    "gate-xml": Format("gate.as_xml", (".xml",), per_document=True),
    "bdocjs": Format("gate.as_json", (".bdocjs",), per_document=True),
    "docbin": Format("docbin", (".spacy",)),
    "prodigy": Format("prodigy", (".jsonl",)),
    "doccano": Format("doccano", (".jsonl",)),
    "label-studio": Format("label_studio", (".json",)),
    "parquet": Format("huggingface.parquet", (".parquet",)),
    "arrow": Format("huggingface.arrow", (".arrow", ".feather")),
    "token-json": Format("huggingface.as_json", (".jsonl", ".json"), writable=False),
    "csv": Format("delimited", (".csv", ".tsv", ".tab")),
    "excel": Format("excel", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), writable=False),
    "pubmed": Format("pubmed", (".xml",), writable=False),
    "medline": Format("medline", (".nbib", ".medline"), writable=False),
    "penn": Format("trees.penn", (".mrg", ".tree", ".trees", ".ptb"), writable=False),
    "genia": Format("trees.genia", (".xml",), writable=False),
    "lines": Format("lines", (".txt",)),
    "paragraphs": Format("paragraphs", (".txt",), writable=False),
    "text": Format("text", (".txt",), per_document=True),
}
_ALIASES = {
    "native": "jsonl",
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
# Endings that say more than the last extension alone.
_ENDINGS = {
    ".bioc.json": "bioc-json",
    ".gate.xml": "gate-xml",
    ".prodigy.jsonl": "prodigy",
    ".doccano.jsonl": "doccano",
}


def canonical(name: str) -> str:
    spelled = name.lower().replace("_", "-")
    if _ALIASES.get(spelled, spelled) not in FORMATS:
        raise UsageError.unknown("format", name, FORMATS)
    return _ALIASES.get(spelled, spelled)


def format_named(name: str) -> Format:
    return FORMATS[canonical(name)]


def format_for(output: PathName, name: str | None) -> Format:
    """The format to write: the one named, or the one that the extension stands for."""
    writable = {key: format for key, format in FORMATS.items() if format.writable}
    whole, suffix = Path(output).name.lower().removesuffix(".gz"), suffix_of(Path(output))
    if name and name.endswith(".gz") and os.fspath(output).endswith(("/", os.sep, ".gz")):
        name = name.removesuffix(".gz")  # as in --to jsonl.gz, for compressed shards
    if name and name.lower() == "bioc" and suffix == ".json":
        name = "bioc-json"
    name = name or next((key for end, key in _ENDINGS.items() if whole.endswith(end)), None)
    by_suffix = (key for key, format in writable.items() if (suffix or ".jsonl") in format.suffixes)
    chosen = canonical(name) if name else next(by_suffix, None)
    if chosen not in writable:
        raise UsageError(
            f"Vermeil cannot write {name or suffix!r}. Use an extension such as .jsonl or .conll, "
            f"or give --to one of: {', '.join(writable)}."
        )
    return writable[chosen]
