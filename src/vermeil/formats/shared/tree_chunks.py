"""Derives phrase chunks from a parse tree, by the rules of the CoNLL-2000 shared task.

The rules are those of Tjong Kim Sang and Buchholz (2000). Some phrases are first flattened into
their parents. A chunk is then a phrase's head word together with the words of the same phrase
before it, back to any other head.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from vermeil.corpus import Document, Span
from vermeil.formats.shared.standoff import Pair

_ALWAYS_FLATTENED = ("NAC", "QP", "NX", "X", "NML")
_FLATTENED_BEFORE_HEAD = {"NP": ("ADJP", "UCP"), "WHNP": ("WHADJP",), "ADJP": ("ADVP",)}
_HEAD_PHRASES = {"NP": ("NP",), "WHNP": ("WHNP", "NP"), "ADJP": ("ADJP",)}
_NOMINAL = ("NN", "JJ", "DT", "CD", "VBN", "VBG")
# The beginnings of the POS tags that can head each phrase. Clauses have none.
_HEAD_TAGS = {
    category: tuple(tags.split())
    for category, tags in {
        "ADJP": "JJ RB VB IN UH FW RP $ # DT NN",
        "ADVP": "RB IN TO DT PDT JJ RP FW LS UH CC NN CD VB",
        "CONJP": "CC IN RB",
        "INTJ": "UH RB NN VB FW JJ",
        "LST": "LS JJ :",
        "NP": "NN CD PRP JJ DT EX IN RB VB FW SYM UH WP WDT",
        "PP": "IN TO RB VBG VBN JJ RP CC FW",
        "PRT": "RP IN RB JJ",
        "SBAR": "IN WDT",
        "UCP": "JJ NN VB CD",
        "VP": "VB MD TO JJ NN POS FW SYM",
        "WHADJP": "JJ",
        "WHADVP": "WRB IN RB WDT",
        "WHNP": "WDT WP CD DT IN NN JJ RB",
        "WHPP": "IN TO",
    }.items()
}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


@dataclass(slots=True)
class TreeNode:
    """A node of a parse tree: a phrase, a word (whose category is its POS tag) or a trace."""

    category: str
    functions: Sequence[str] = ()  # such as SBJ and PRD
    children: list["TreeNode"] = field(default_factory=list)
    word: str | None = None

    def is_phrase(self, *categories: str) -> bool:
        return self.word is None and self.category in categories

    def is_word(self, tags: tuple[str, ...]) -> bool:
        return self.word is not None and self.category.startswith(tags)

    def words(self) -> Iterator["TreeNode"]:
        """Yield the words below this node, in order."""
        pending = [self]
        while pending:
            node = pending.pop()
            if node.word is not None:
                yield node
            pending += reversed(node.children)


TRACE = TreeNode("")


def _small_clause(clause: TreeNode) -> list[TreeNode] | None:
    """Return the part of a clause that joins the verb before it, or None if it stays apart.

    Examples are `expected [to take]` and `make [them fearful]`.
    """
    if not clause.is_phrase("S") or clause.functions or len(clause.children) < 2:
        return None
    subject, rest = clause.children[:2]
    if "SBJ" not in subject.functions:
        return None
    if rest.functions and rest.functions[-1] == "PRD":
        return clause.children
    is_empty = len(subject.children) == 1 and subject.children[0] is TRACE
    return clause.children[1:] if is_empty and rest.is_phrase("VP") and not rest.functions else None


def _verb_group(phrase: TreeNode) -> list[TreeNode]:
    """Return a VP's children, with the nested VPs and adverbs of its verb group flattened."""
    kept: list[TreeNode] = []
    pending, leading = deque(phrase.children), True  # whether only verbs and adverbs came so far
    while pending:
        child = pending.popleft()
        if child.is_phrase(*_ALWAYS_FLATTENED) or (kept and leading and child.is_phrase("VP")):
            pending.extendleft(reversed(child.children))
        elif kept and leading and (joining := _small_clause(child)):
            pending.extendleft(reversed(joining))
        else:
            kept.append(child)
            leading = leading and (
                child.is_word((*_HEAD_TAGS["VP"], "RB")) or child.is_phrase("ADVP")
            )
    head = _head_index(kept, "VP")
    return [
        part
        for at, child in enumerate(kept)
        for part in (child.children if at < head and child.is_phrase("ADVP") else [child])
    ]


def _flatten_premodifiers(children: list[TreeNode]) -> list[TreeNode]:
    """Flatten each NP that comes before its parent's own noun, as in `the [IL4] site`."""
    kept: deque[TreeNode] = deque()
    pending, before_noun = list(children), False
    while pending:
        child = pending.pop()
        if (
            before_noun
            and child.is_phrase("NP")
            and not child.functions
            and not _is_possessive(child)
        ):
            pending += child.children
        else:
            kept.appendleft(child)
            before_noun = child.is_word(_NOMINAL) or (before_noun and not child.is_phrase("PRN"))
    return list(kept)


def _is_possessive(phrase: TreeNode) -> bool:
    return bool(phrase.children) and phrase.children[-1].is_word(("POS",))


def _flatten(children: list[TreeNode], categories: tuple[str, ...]) -> list[TreeNode]:
    """Replace each phrase of the given categories with its children, at any depth."""
    return [
        part
        for child in children
        for part in (
            _flatten(child.children, categories) if child.is_phrase(*categories) else [child]
        )
    ]


def _flattened_children(phrase: TreeNode) -> list[TreeNode]:
    """Return a phrase's children, after flattening those that form no chunk of their own."""
    if phrase.category == "VP":
        return _verb_group(phrase)
    children = phrase.children
    if phrase.category == "NP":
        children = _flatten_premodifiers(_flatten(children, ("NML",)))
    kept: list[TreeNode] = []
    pending, may_flatten = deque(children), _FLATTENED_BEFORE_HEAD.get(phrase.category, ())
    while pending:
        child = pending.popleft()
        if child.is_phrase(*_ALWAYS_FLATTENED, *may_flatten):
            pending.extendleft(reversed(child.children))
            continue
        kept.append(child)
        owns_next = _is_possessive(child) and bool(pending) and pending[0].is_phrase("NP")
        is_head = (
            child.is_phrase(*_HEAD_PHRASES.get(phrase.category, ())) or "NOM" in child.functions
        )
        if is_head and not owns_next:
            may_flatten = ()
    return kept


def _head_index(children: list[TreeNode], category: str) -> int:
    """Return the position of the last word that can head the phrase, or -1."""
    tags = _HEAD_TAGS.get(category, ())
    return next((at for at in reversed(range(len(children))) if children[at].is_word(tags)), -1)


def _word_parents(phrase: TreeNode) -> Iterator[tuple[TreeNode, bool]]:
    """Yield each word's parent phrase after flattening, and whether the word is its head."""
    children = _flattened_children(phrase)
    head = _head_index(children, phrase.category)
    for at, child in enumerate(children):
        if child.word is not None:
            yield phrase, at == head
        elif child.children:
            yield from _word_parents(child)


def _split_at_open_brackets(first: int, last: int, words: list[TreeNode]) -> Iterator[Pair]:
    """Split a chunk at each bracket that it opens and does not close."""
    unclosed: list[int] = []
    for at in range(first, last):
        if words[at].word in _OPENING:
            unclosed.append(at)
        elif words[at].word in _CLOSING and unclosed:
            unclosed.pop()
    for at in [*unclosed, last]:
        if first < at:
            yield first, at
        first = at + 1


def tree_chunks(tree: TreeNode) -> Iterator[tuple[int, int, str]]:
    """Yield the first word, the last word (exclusive) and the label of each chunk."""
    words, parents = list(tree.words()), list(_word_parents(TreeNode("", children=[tree])))
    owners: list[TreeNode | None] = [None] * len(words)
    headed = None  # the phrase of the nearest head to the right
    for at, (parent, is_head) in reversed(list(enumerate(parents))):
        headed = parent if is_head else headed
        if parent is headed:
            owners[at] = parent
        elif words[at].category == "POS":  # `'s` opens the next NP
            following = owners[at + 1] if at + 1 < len(words) else None
            owners[at] = (
                following if following and following.category.endswith("NP") else TreeNode("NP")
            )
    for _, run in groupby(range(len(words)), lambda at: id(owners[at])):
        members = list(run)
        if owner := owners[members[0]]:
            for first, last in _split_at_open_brackets(members[0], members[-1] + 1, words):
                yield first, last, owner.category.removeprefix("WH")


def chunked_document(
    trees: Sequence[TreeNode], text: str, tokens: Sequence[Pair], identifier: str | None
) -> Document:
    """Return a document with the trees' chunks. `tokens` gives the offsets of all their words."""
    spans, sentences, pos = [], [], list[str]()
    for tree in trees:
        base = len(pos)
        pos += [word.category for word in tree.words()]
        if len(pos) > base:
            sentences.append((tokens[base][0], tokens[len(pos) - 1][1]))
            spans += [
                Span(tokens[base + a][0], tokens[base + b - 1][1], label)
                for a, b, label in tree_chunks(tree)
            ]
    return Document(text, spans, identifier, tokens=tokens, pos=pos, sentences=sentences)
