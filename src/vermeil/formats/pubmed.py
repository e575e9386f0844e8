"""PubMed XML, streamed. The text is the title and each part of the abstract, on a line each."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from vermeil.arrays import Ints, bounds_of, run_numbers
from vermeil.corpus import Document
from vermeil.files.source import BLOCK_CHARACTERS, Mapper, Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.safe_xml import Element

_LAYOUT = re.compile(r"[ \t]*[\r\n]\s*")
_OPENING = rb"<(?:MedlineCitation|BookDocument)(?:\s[^>]{0,300})?>\s*"
_PMID = rb"<PMID(?: Version=.1.)?>\s*(\d{1,15})\s*</"
_DELETIONS = b"<DeleteCitation"


def _line(element: Element | None) -> str:
    """Line breaks inside an element come from indented markup, such as MathML."""
    text = safe_xml.text_in(element).strip()
    return _LAYOUT.sub(" ", text) if "\n" in text else text


def _child(element: Element | None, tag: str) -> Element | None:
    return None if element is None else next(element.iterchildren(tag), None)


def _document(citation: Element) -> Document:
    is_book = citation.tag == "BookDocument"
    article, pmid = citation if is_book else _child(citation, "Article"), _child(citation, "PMID")
    if pmid is None:
        raise ValueError("a record has no PMID")
    lines = [
        _line(_child(article, "ArticleTitle"))
        or _line(_child(_child(article, "Book"), "BookTitle"))
        or _line(_child(article, "VernacularTitle"))
    ]
    abstract = _child(article, "Abstract")
    for part in () if abstract is None else abstract.iterchildren("AbstractText"):
        heading = part.get("Label", "").strip()
        lines.append((f"{heading}: " * (heading not in ("", "UNLABELLED")) + _line(part)).strip())
    version = pmid.get("Version", "1")
    return Document(
        "\n".join(filter(None, lines)), id=_line(pmid) + f".{version}" * (version != "1")
    )


def read(source: Source) -> Iterator[Document]:
    root = safe_xml.root_name(source)
    if not root.startswith(("Pubmed", "Medline")):
        raise ValueError("its root is not <PubmedArticleSet>")
    records = (
        ["MedlineCitation"]
        if root.startswith("Medline")
        else ["PubmedArticle", "PubmedBookArticle"]
    )
    for element in safe_xml.elements(source, *records, "DeleteCitation"):
        if element.tag == "DeleteCitation":
            source.note("Met the deletion of {}", "PMID", len(element))
            continue
        with source.expecting("PubMed XML", element.sourceline):
            document = _document(next(element.iter("MedlineCitation", "BookDocument"), element))
        if document.id in source.superseded:
            source.note("Left out {} that later input revises or deletes", "record")
        else:
            yield document


def _scan(source: Source) -> tuple[Ints, Ints]:
    """The PMIDs that a file holds and those that it deletes, without the cost of parsing it."""
    held: list[bytes] = []
    deleted: list[bytes] = []
    rest, deleting = b"", False
    with source.binary() as stream:
        while piece := stream.read(BLOCK_CHARACTERS):
            window = rest + piece
            held += re.findall(_OPENING + _PMID, window)
            if deleting or _DELETIONS in window:
                listing, end, _ = window[max(window.find(_DELETIONS), 0) :].partition(
                    b"</DeleteCitation"
                )
                deleted += re.findall(_PMID, listing)
                deleting = not end
            rest = window[-500:]
    return np.unique(np.array(held, np.int64)), np.unique(np.array(deleted, np.int64))


def settle_revisions(sources: Sequence[Source], mapper: Mapper) -> None:
    """Of the files that mention a PMID, only the last speaks for it."""
    scans = [pmids for scan in mapper(_scan, sources) for pmids in scan]
    pmids, scan = np.concatenate(scans), run_numbers(bounds_of(np.array(list(map(len, scans)))))
    order = np.argsort(pmids, kind="stable")
    stale = np.sort(order[:-1][np.diff(pmids[order]) == 0])
    bounds = np.searchsorted(scan[stale] // 2, np.arange(len(sources) + 1))
    for number, source in enumerate(sources):
        source.superseded = frozenset(
            map(str, pmids[stale[bounds[number] : bounds[number + 1]]].tolist())
        )
