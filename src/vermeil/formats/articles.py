"""The text of HTML pages, JATS articles (as in PubMed Central) and Word files.

A document has each heading, paragraph, list item and table cell on a line of its own.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator, Set

from lxml import etree

from vermeil.corpus import Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS, MAX_MARKUP_CHARACTERS
from vermeil.files.source import Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.document_files import document_id
from vermeil.formats.shared.safe_xml import Element

_HTML_BLOCKS = frozenset(
    "address article aside blockquote body br caption dd details div dl dt figcaption figure "
    "footer h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table td th title tr "
    "ul".split()
)
_HTML_SKIPPED = frozenset("script style noscript template nav svg select textarea button".split())
_JATS_BLOCKS = frozenset(
    "abstract article-title break caption def def-item disp-formula disp-quote fig label list "
    "list-item p sec subtitle table-wrap td term th title".split()
)
_JATS_SKIPPED = frozenset("tex-math annotation object-id ref-list supplementary-material".split())
_WORD_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WORD_SKIPPED = frozenset(("del", "moveFrom", "pPr", "Fallback"))  # a fallback repeats a text box
_SPACES = re.compile(r"[ \t\r\n\f]+")


def _lines(pieces: list[str]) -> str:
    return "\n".join(filter(None, map(str.strip, "".join(pieces).split("\n"))))


def _block_text(root: Element, blocks: Set[str], skipped: Set[str]) -> str:
    """Return an element's text, with a line for each block and other white space collapsed."""
    pieces = []
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        name = safe_xml.local_name(element)
        pieces.append("\n" * (name in blocks))
        if event == "end":
            pieces.append(_SPACES.sub(" ", element.tail or "") * (element is not root))
        elif name in skipped:
            walk.skip_subtree()
        else:
            pieces.append(_SPACES.sub(" ", element.text or ""))
    return re.sub("  +", " ", _lines(pieces))


def read_html(source: Source) -> Iterator[Document]:
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(source.whole_text(MAX_DOCUMENT_CHARACTERS).encode(), parser)
    text = "" if root is None else _block_text(root, _HTML_BLOCKS, _HTML_SKIPPED)
    yield Document(text, id=document_id(source))


def read_jats(source: Source) -> Iterator[Document]:
    """Read each article's title, abstracts and body, without its authors and references."""
    is_single = safe_xml.root_name(source) == "article"
    for article in safe_xml.iter_elements(source, "{*}article"):
        front = "{*}front/{*}article-meta/"
        paths = (f"{front}{{*}}title-group/{{*}}article-title", f"{front}{{*}}abstract", "{*}body")
        parts = [part for path in (*paths, "{*}floats-group") for part in article.iterfind(path)]
        ids = {
            own.get("pub-id-type"): (own.text or "").strip()
            for own in article.iterfind(f"{front}{{*}}article-id")
        }
        pmcid = ids.get("pmcid") or ids.get("pmc")
        identifier = (
            f"PMC{pmcid.removeprefix('PMC')}" if pmcid else ids.get("pmid") or ids.get("doi")
        )
        texts = (_block_text(part, _JATS_BLOCKS, _JATS_SKIPPED) for part in parts)
        yield Document(
            "\n".join(filter(None, texts)),
            id=identifier or (document_id(source) if is_single else None),
        )


def _word_body(source: Source) -> Element:
    errors = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, etree.XMLSyntaxError)
    with source.expecting("Word data", also=errors), zipfile.ZipFile(source.stored) as zipped:
        if zipped.getinfo("word/document.xml").file_size > MAX_MARKUP_CHARACTERS:
            raise source.too_long(None, "the document", MAX_MARKUP_CHARACTERS)
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(zipped.read("word/document.xml"), parser)


def read_docx(source: Source) -> Iterator[Document]:
    """Read the body as it would be with every tracked change accepted."""
    pieces = []
    walk = etree.iterwalk(_word_body(source), events=("start",), tag="{*}*")
    for _, element in walk:
        name = safe_xml.local_name(element)
        if name in _WORD_SKIPPED:
            walk.skip_subtree()
        elif name == "t":
            pieces.append(element.text or "")
        else:
            pieces.append("\n" if name == "p" else _WORD_CHARACTERS.get(name, ""))
    yield Document(_lines(pieces), id=document_id(source))
