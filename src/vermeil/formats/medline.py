"""MEDLINE's tagged format, which PubMed saves as `.nbib` or `.txt`."""

import re
from collections.abc import Iterator

from vermeil.corpus import Document
from vermeil.files.limits import LONGEST_DOCUMENT
from vermeil.files.source import Source

_FIELD = re.compile(r"([A-Za-z][A-Za-z0-9]{0,3}) *-(?: (.*))?")


def _document(fields: dict[str, list[str]]) -> Document:
    def value(*tags: str) -> str:
        return next((" ".join(filter(None, fields[tag])) for tag in tags if tag in fields), "")

    text = "\n".join(filter(None, [value("TI", "BTI", "TT"), value("AB")]))
    return Document(text, id=value("PMID") or None)


def read(source: Source) -> Iterator[Document]:
    fields: dict[str, list[str]] = {}
    current: list[str] = []
    size = 0
    for number, line in source.lines():
        if (size := size + len(line)) > LONGEST_DOCUMENT:
            raise source.too_long(number, "the record", LONGEST_DOCUMENT)
        if not line.strip():
            continue
        if line[0].isspace() and fields:
            current.append(line.strip())
        elif found := _FIELD.fullmatch(line.strip()):
            tag = found[1].upper()
            if tag == "PMID" and fields:
                yield _document(fields)
                fields, size = {}, 0
            current = fields.setdefault(tag, [])
            current.append((found[2] or "").strip())
        else:
            remedy = "Start a field as in 'TI  - ', and continue it after six spaces."
            raise source.error(number, f"{line[:60]!r} is not a MEDLINE field", remedy)
    if fields:
        yield _document(fields)
