"""Citations: PubMed's XML, MEDLINE's tagged format (`.nbib`), and RIS.

A document's text is its title and then its abstract. In PubMed, its id is the PMID.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from vermeil.arrays import Ints, run_bounds, run_numbers
from vermeil.corpus import Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.source import BLOCK_CHARACTERS, Mapper, Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.safe_xml import Element

_LINE_BREAK = re.compile(r"[ \t]*[\r\n]\s*")
_OPENING = rb"<(?:MedlineCitation|BookDocument)(?:\s[^>]{0,300})?>\s*"
_PMID = rb"<PMID(?: Version=.(\d{1,3}).)?>\s*(\d{1,15})\s*</"
_VERSIONS = 1000  # a PMID times this, plus a version, numbers that version of the citation
_DELETIONS = b"<DeleteCitation"
_SCAN_OVERLAP = 500  # bytes, which is more than a match of _OPENING and _PMID
_RIS_FIELD = re.compile(r"([A-Z][A-Z0-9])\s{1,2}[-–](?:\s(.*))?")
# The tags of the title, of the abstract and of the id. RIS's own ID is unique only within a file.
_MEDLINE_TAGS = ("TI BTI TT", "AB", "PMID")
_RIS_TAGS = ("TI T1 CT BT", "AB N2", "AN DO")
_MEDLINE_FIELD = re.compile(r"([A-Za-z][A-Za-z0-9]{0,3}) *-(?: (.*))?")


def _single_line_text(element: Element | None) -> str:
    """Return an element's text on one line. Its line breaks come from markup such as MathML."""
    text = safe_xml.inner_text(element).strip()
    return _LINE_BREAK.sub(" ", text) if "\n" in text else text


def _child(element: Element | None, tag: str) -> Element | None:
    return None if element is None else next(element.iterchildren(tag), None)


def _xml_document(citation: Element) -> tuple[Document, str]:
    """Return a citation and its version. Each part of its abstract has a line of its own."""
    is_book = citation.tag == "BookDocument"
    article, pmid = citation if is_book else _child(citation, "Article"), _child(citation, "PMID")
    if pmid is None:
        raise ValueError("a record has no PMID")
    lines = [
        _single_line_text(_child(article, "ArticleTitle"))
        or _single_line_text(_child(_child(article, "Book"), "BookTitle"))
        or _single_line_text(_child(article, "VernacularTitle"))
    ]
    abstract = _child(article, "Abstract")
    for part in () if abstract is None else abstract.iterchildren("AbstractText"):
        heading = part.get("Label", "").strip()
        prefix = "" if heading in ("", "UNLABELLED") else f"{heading}: "
        lines.append((prefix + _single_line_text(part)).strip())
    document = Document("\n".join(filter(None, lines)), id=_single_line_text(pmid))
    return document, pmid.get("Version", "1")


def read_xml(source: Source) -> Iterator[Document]:
    """Read one record at a time, leaving out those that later files revise or delete."""
    root = safe_xml.root_name(source)
    if not root.startswith(("Pubmed", "Medline")):
        raise ValueError("its root is not <PubmedArticleSet>")
    records = (
        ["MedlineCitation"]
        if root.startswith("Medline")
        else ["PubmedArticle", "PubmedBookArticle"]
    )
    for element in safe_xml.iter_elements(source, *records, "DeleteCitation"):
        if element.tag == "DeleteCitation":
            source.note("Found the deletion of {}", "PMID", len(element))
            continue
        with source.expecting("PubMed XML", element.sourceline):
            citation = next(element.iter("MedlineCitation", "BookDocument"), element)
            document, version = _xml_document(citation)
        if f"{document.id}.{version}" in source.superseded:
            source.note("Left out {} that later input revises or deletes", "record")
        else:
            yield document


def _scan_pmids(source: Source) -> tuple[Ints, Ints]:
    """Return the versions that a file holds and those that it deletes, without parsing its XML."""
    present: list[tuple[bytes, bytes]] = []
    deleted: list[tuple[bytes, bytes]] = []
    rest, deleting = b"", False
    with source.binary() as stream:
        while piece := stream.read(BLOCK_CHARACTERS):
            window = rest + piece
            present += re.findall(_OPENING + _PMID, window)
            if deleting or _DELETIONS in window:
                listing, end, _ = window[max(window.find(_DELETIONS), 0) :].partition(
                    b"</DeleteCitation"
                )
                deleted += re.findall(_PMID, listing)
                deleting = not end
            rest = window[-_SCAN_OVERLAP:]
    return _version_numbers(present), _version_numbers(deleted)


def _version_numbers(found: list[tuple[bytes, bytes]]) -> Ints:
    numbers = [int(pmid) * _VERSIONS + int(version or 1) for version, pmid in found]
    return np.unique(np.array(numbers, np.int64))


def settle_revisions(sources: Sequence[Source], mapper: Mapper) -> None:
    """Mark in each file the records that a later file revises or deletes, or a higher version replaces."""
    scans = [numbers for scan in mapper(_scan_pmids, sources) for numbers in scan]
    numbers, scan = np.concatenate(scans), run_numbers(run_bounds(np.array(list(map(len, scans)))))
    order = np.argsort(numbers, kind="stable")
    latest = order[np.diff(numbers[order], append=-1) != 0]
    standing = latest[scan[latest] % 2 == 0]  # the odd scans are deletions
    is_stale = scan % 2 == 0
    is_stale[standing[np.diff(numbers[standing] // _VERSIONS, append=-1) != 0]] = False
    stale = np.flatnonzero(is_stale)
    bounds = np.searchsorted(scan[stale] // 2, np.arange(len(sources) + 1))
    for number, source in enumerate(sources):
        own = numbers[stale[bounds[number] : bounds[number + 1]]].tolist()
        source.superseded = frozenset(f"{n // _VERSIONS}.{n % _VERSIONS}" for n in own)


def _tagged_document(
    fields: dict[str, list[str]], titles: str, abstracts: str, ids: str
) -> Document:
    """Return a record as a document, from the first that it has among each kind of tags."""

    def value(*tags: str) -> str:
        return next((" ".join(filter(None, fields[tag])) for tag in tags if tag in fields), "")

    text = "\n".join(filter(None, [value(*titles.split()), value(*abstracts.split())]))
    return Document(text, id=value(*ids.split()) or None)


def read_ris(source: Source) -> Iterator[Document]:
    """Read the records from `TY` to `ER`. A line without a tag continues the field before it."""
    fields: dict[str, list[str]] = {}
    current: list[str] = []
    size = 0
    for number, line in source.lines():
        if (size := size + len(line)) > MAX_DOCUMENT_CHARACTERS:
            raise source.too_long(number, "the record", MAX_DOCUMENT_CHARACTERS)
        found = _RIS_FIELD.fullmatch(line.rstrip().lstrip("\ufeff"))
        if found and found[1] in ("TY", "ER") and fields:
            yield _tagged_document(fields, *_RIS_TAGS)
            fields, size = {}, 0
        if found:
            current = [] if found[1] == "ER" else fields.setdefault(found[1], [])
        current.append((found[2] or "" if found else line).strip())
    if fields:
        yield _tagged_document(fields, *_RIS_TAGS)


def read_medline(source: Source) -> Iterator[Document]:
    fields: dict[str, list[str]] = {}
    current: list[str] = []
    size = 0
    for number, line in source.lines():
        if (size := size + len(line)) > MAX_DOCUMENT_CHARACTERS:
            raise source.too_long(number, "the record", MAX_DOCUMENT_CHARACTERS)
        if not line.strip():
            continue
        if line[0].isspace() and fields:
            current.append(line.strip())
        elif found := _MEDLINE_FIELD.fullmatch(line.strip()):
            tag = found[1].upper()
            if tag == "PMID" and fields:
                yield _tagged_document(fields, *_MEDLINE_TAGS)
                fields, size = {}, 0
            current = fields.setdefault(tag, [])
            current.append((found[2] or "").strip())
        else:
            remedy = "Start a field as in 'TI  - ', and continue it after six spaces."
            raise source.error(number, f"{line[:60]!r} is not a MEDLINE field", remedy)
    if fields:
        yield _tagged_document(fields, *_MEDLINE_TAGS)
