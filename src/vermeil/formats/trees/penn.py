"""Penn Treebank brackets. A file is a document, except that in `.trees` each tree is one."""

import re
from collections.abc import Iterator

from vermeil.corpus import Document
from vermeil.files.limits import DEEPEST_TREE, LONGEST_WITH_MARKUP
from vermeil.files.source import Source
from vermeil.formats.shared.document_files import id_of
from vermeil.formats.shared.standoff import spaced
from vermeil.formats.trees.chunks import TRACE, Node, document_of

_PIECE = re.compile(r"[()]|[^() \t]+")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
_SPELLINGS = {**_BRACKETS, "``": '"', "''": '"'}
_CHARACTER_RANGE = re.compile(r":\[\d+\.\.\d+\]$")  # PennBioIE adds one to its labels


def _node(atoms: list[str], children: list[Node]) -> Node | None:
    """What a pair of brackets stands for: nothing, if it is an omitted complementiser."""
    label = _CHARACTER_RANGE.sub("", atoms[0]) if atoms else ""
    if len(atoms) < 2:
        category, *rest = re.split("[-=]", label)
        return Node(category, [part for part in rest if not part.isdecimal()], children)
    if children:
        raise ValueError(f"{atoms[1]!r} has no POS tag")
    word = " ".join(atoms[1:]).strip() or "_"
    if label == "-NONE-":
        return TRACE if word.startswith("*") else None
    return Node(label, word=_SPELLINGS.get(word, word))


def _trees(source: Source) -> Iterator[Node]:
    opened: list[tuple[list[str], list[Node]]] = []
    began = number = size = 0
    try:
        for number, line in source.lines():
            size = len(line) + (size if opened or source.suffix != ".trees" else 0)
            if size > LONGEST_WITH_MARKUP:
                raise source.too_long(number, "the document", LONGEST_WITH_MARKUP)
            if not opened and line.lstrip().startswith((";", "*", "#")):
                continue
            for piece in _PIECE.findall(line):
                if piece == "(":
                    began = began if opened else number
                    opened.append(([], []))
                    if len(opened) > DEEPEST_TREE:
                        raise ValueError(f"it is nested more than {DEEPEST_TREE} deep")
                elif not opened:
                    raise ValueError(f"{piece[:40]!r} stands outside any tree")
                elif piece != ")":
                    opened[-1][0].append(piece)
                elif node := _node(*opened.pop()):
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


def _document(trees: list[Node], identifier: str | None) -> Document:
    text, tokens, _ = spaced([[word.word or "" for word in tree.words()] for tree in trees])
    return document_of(trees, text, tokens, identifier)


def read(source: Source) -> Iterator[Document]:
    if source.suffix == ".trees":
        yield from (_document([tree], None) for tree in _trees(source))
    elif trees := list(_trees(source)):
        yield _document(trees, id_of(source))
