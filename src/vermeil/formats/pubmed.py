"""PubMed records, as XML or in MEDLINE's tagged format (`.nbib`).

A document's text is its title and then its abstract, and its id is the PMID.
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
_PMID = rb"<PMID(?: Version=.1.)?>\s*(\d{1,15})\s*</"
_DELETIONS = b"<DeleteCitation"
_SCAN_OVERLAP = 500  # bytes, which is more than a match of _OPENING and _PMID
_MEDLINE_FIELD = re.compile(r"([A-Za-z][A-Za-z0-9]{0,3}) *-(?: (.*))?")


def _single_line_text(element: Element | None) -> str:
    """Return an element's text on one line. Its line breaks come from markup such as MathML."""
    text = safe_xml.inner_text(element).strip()
    return _LINE_BREAK.sub(" ", text) if "\n" in text else text


def _child(element: Element | None, tag: str) -> Element | None:
    return None if element is None else next(element.iterchildren(tag), None)


def _xml_document(citation: Element) -> Document:
    """Return a citation as a document, with each part of its abstract on a line of its own."""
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
    version = pmid.get("Version", "1")
    identifier = (
        _single_line_text(pmid) if version == "1" else f"{_single_line_text(pmid)}.{version}"
    )
    return Document("\n".join(filter(None, lines)), id=identifier)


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
            document = _xml_document(next(element.iter("MedlineCitation", "BookDocument"), element))
        if document.id in source.superseded:
            source.note("Left out {} that later input revises or deletes", "record")
        else:
            yield document


def _scan_pmids(source: Source) -> tuple[Ints, Ints]:
    """Return the PMIDs that a file holds and those that it deletes, without parsing its XML."""
    present: list[bytes] = []
    deleted: list[bytes] = []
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
    return np.unique(np.array(present, np.int64)), np.unique(np.array(deleted, np.int64))


def settle_revisions(sources: Sequence[Source], mapper: Mapper) -> None:
    """Mark in each file the PMIDs that a later file revises or deletes."""
    scans = [pmids for scan in mapper(_scan_pmids, sources) for pmids in scan]
    pmids, scan = np.concatenate(scans), run_numbers(run_bounds(np.array(list(map(len, scans)))))
    order = np.argsort(pmids, kind="stable")
    stale = np.sort(order[:-1][np.diff(pmids[order]) == 0])
    bounds = np.searchsorted(scan[stale] // 2, np.arange(len(sources) + 1))
    for number, source in enumerate(sources):
        source.superseded = frozenset(
            map(str, pmids[stale[bounds[number] : bounds[number + 1]]].tolist())
        )


def _medline_document(fields: dict[str, list[str]]) -> Document:
    def value(*tags: str) -> str:
        return next((" ".join(filter(None, fields[tag])) for tag in tags if tag in fields), "")

    text = "\n".join(filter(None, [value("TI", "BTI", "TT"), value("AB")]))
    return Document(text, id=value("PMID") or None)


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
                yield _medline_document(fields)
                fields, size = {}, 0
            current = fields.setdefault(tag, [])
            current.append((found[2] or "").strip())
        else:
            remedy = "Start a field as in 'TI  - ', and continue it after six spaces."
            raise source.error(number, f"{line[:60]!r} is not a MEDLINE field", remedy)
    if fields:
        yield _medline_document(fields)
