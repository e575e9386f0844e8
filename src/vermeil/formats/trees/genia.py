"""The GENIA treebank's XML, which keeps each abstract's own spacing."""

import re
from collections.abc import Iterator

from vermeil.corpus import Document
from vermeil.files.source import Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.safe_xml import Element
from vermeil.formats.shared.standoff import locate
from vermeil.formats.trees.chunks import TRACE, Node, document_of

_SPELLED_OUT = {
    "PERIOD": ".", "COMMA": ",", "COLON": ":", "LQT": "``", "RQT": "''",
    "LRB": "-LRB-", "RRB": "-RRB-", "PRPP": "PRP$", "WPP": "WP$",
}  # fmt: skip
_FUNCTIONS = ("func", "adv", "tpc", "role")


def _text(element: Element) -> str:
    return re.sub(r"\s*\n\s*", " ", safe_xml.text_in(element).strip())


def _node(element: Element) -> Node:
    category = element.get("cat", "")
    if element.tag == "tok":
        return Node(_SPELLED_OUT.get(category, category), word=_text(element) or None)
    functions = list(filter(None, map(element.get, _FUNCTIONS)))
    children = [_node(child) for child in element.iterchildren("cons", "tok")]
    is_trace = not children and element.get("null", "ZERO") != "ZERO"
    return Node(category, functions, [TRACE] if is_trace else children)


def read(source: Source) -> Iterator[Document]:
    found = False
    for citation in safe_xml.elements(source, "MedlineCitation"):
        trees, pieces = list[Node](), []
        for part in citation.iter("ArticleTitle", "AbstractText"):
            sentences = list(part.iter("sentence"))
            trees += map(_node, sentences)
            pieces.append(" ".join(map(_text, sentences)))
        text = "\n".join(filter(None, pieces))
        tokens = locate([word.word or "" for tree in trees for word in tree.words()], text)
        if tokens:
            found = True
            yield document_of(
                trees, text, tokens, (citation.findtext("PMID") or "").strip() or None
            )
    if not found:
        raise ValueError("it holds no parsed sentence")
