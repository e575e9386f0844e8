"""Penn Treebank brackets and GENIA treebank XML, both read as phrase chunks."""

import re
from collections.abc import Iterator

from vermeil.corpus import Document
from vermeil.files.limits import MAX_MARKUP_CHARACTERS, MAX_TREE_DEPTH
from vermeil.files.source import Source
from vermeil.formats.shared import safe_xml
from vermeil.formats.shared.document_files import document_id
from vermeil.formats.shared.safe_xml import Element
from vermeil.formats.shared.standoff import find_in_order, join_tokens
from vermeil.formats.shared.tree_chunks import TRACE, TreeNode, chunked_document

_PENN_TOKEN = re.compile(r"[()]|[^() \t]+")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
_PENN_SPELLINGS = {**_BRACKETS, "``": '"', "''": '"'}
_CHARACTER_RANGE = re.compile(r":\[\d+\.\.\d+\]$")  # PennBioIE adds one to its labels
_GENIA_POS_TAGS = {
    "PERIOD": ".", "COMMA": ",", "COLON": ":", "LQT": "``", "RQT": "''",
    "LRB": "-LRB-", "RRB": "-RRB-", "PRPP": "PRP$", "WPP": "WP$",
}  # fmt: skip
_GENIA_FUNCTION_ATTRIBUTES = ("func", "adv", "tpc", "role")


def _penn_node(atoms: list[str], children: list[TreeNode]) -> TreeNode | None:
    """Return the node for a pair of brackets, or None for an omitted complementiser."""
    label = _CHARACTER_RANGE.sub("", atoms[0]) if atoms else ""
    if len(atoms) < 2:
        category, *rest = re.split("[-=]", label)
        return TreeNode(category, [part for part in rest if not part.isdecimal()], children)
    if children:
        raise ValueError(f"{atoms[1]!r} has no POS tag")
    word = " ".join(atoms[1:]).strip() or "_"
    if label == "-NONE-":
        return TRACE if word.startswith("*") else None
    return TreeNode(label, word=_PENN_SPELLINGS.get(word, word))


def _penn_trees(source: Source) -> Iterator[TreeNode]:
    """Yield the trees of a file in Penn Treebank brackets."""
    opened: list[tuple[list[str], list[TreeNode]]] = []
    began = number = size = 0
    try:
        for number, line in source.lines():
            size = len(line) + (size if opened or source.suffix != ".trees" else 0)
            if size > MAX_MARKUP_CHARACTERS:
                raise source.too_long(number, "the document", MAX_MARKUP_CHARACTERS)
            if not opened and line.lstrip().startswith((";", "*", "#")):
                continue
            for piece in _PENN_TOKEN.findall(line):
                if piece == "(":
                    began = began if opened else number
                    opened.append(([], []))
                    if len(opened) > MAX_TREE_DEPTH:
                        raise ValueError(f"it is nested more than {MAX_TREE_DEPTH} deep")
                elif not opened:
                    raise ValueError(f"{piece[:40]!r} stands outside any tree")
                elif piece != ")":
                    opened[-1][0].append(piece)
                elif node := _penn_node(*opened.pop()):
                    if opened:
                        opened[-1][1].append(node)
                    else:
                        yield node
        if opened:
            number = began
            raise ValueError("a bracket is never closed")
    except ValueError as error:
        raise source.error(
            number, f"the tree is malformed: {error}", "Check its brackets."
        ) from None


def _penn_document(trees: list[TreeNode], identifier: str | None) -> Document:
    text, tokens, _ = join_tokens([[word.word or "" for word in tree.words()] for tree in trees])
    return chunked_document(trees, text, tokens, identifier)


def read_penn(source: Source) -> Iterator[Document]:
    """Read a file as one document or, if it is a `.trees` file, each tree as a document."""
    if source.suffix == ".trees":
        yield from (_penn_document([tree], None) for tree in _penn_trees(source))
    elif trees := list(_penn_trees(source)):
        yield _penn_document(trees, document_id(source))


def _genia_text(element: Element) -> str:
    return re.sub(r"\s*\n\s*", " ", safe_xml.inner_text(element).strip())


def _genia_node(element: Element) -> TreeNode:
    category = element.get("cat", "")
    if element.tag == "tok":
        return TreeNode(_GENIA_POS_TAGS.get(category, category), word=_genia_text(element) or None)
    functions = list(filter(None, map(element.get, _GENIA_FUNCTION_ATTRIBUTES)))
    children = [_genia_node(child) for child in element.iterchildren("cons", "tok")]
    is_trace = not children and element.get("null", "ZERO") != "ZERO"
    return TreeNode(category, functions, [TRACE] if is_trace else children)


def read_genia(source: Source) -> Iterator[Document]:
    """Read each abstract as a document, keeping its own spacing."""
    found = False
    for citation in safe_xml.iter_elements(source, "MedlineCitation"):
        trees, pieces = list[TreeNode](), []
        for part in citation.iter("ArticleTitle", "AbstractText"):
            sentences = list(part.iter("sentence"))
            trees += map(_genia_node, sentences)
            pieces.append(" ".join(map(_genia_text, sentences)))
        text = "\n".join(filter(None, pieces))
        tokens = find_in_order([word.word or "" for tree in trees for word in tree.words()], text)
        if tokens:
            found = True
            yield chunked_document(
                trees, text, tokens, (citation.findtext("PMID") or "").strip() or None
            )
    if not found:
        raise ValueError("it holds no parsed sentence")
